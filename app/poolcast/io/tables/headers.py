"""What the libraries that make forecasts call their columns."""

import re
from decimal import Decimal

MEMBER = ("member", "model_id", "model", "model_name", "forecaster")
LEVEL = ("output_type_id", "quantile_level", "quantile", "level", "q", "tau")
VALUE = ("value", "predicted", "prediction", "forecast", "quantile")

SERIES = ("series", "unique_id", "item_id", "series_id", "id", "item", "sku")
ORIGIN = ("origin", "cutoff", "reference_date", "origin_date", "forecast_date")
STEP = ("step", "horizon")
DATE = ("date", "ds", "timestamp", "target_end_date", "target_date")
ROLES = (SERIES, ORIGIN, STEP, DATE)

POINT = (
    "mean",
    "median",
    "predictions",
    "prediction",
    "point",
    "point_forecast",
    "forecast",
    "yhat",
)
OBSERVED = ("actual", "observed", "observation", "oracle_value", "y", "actuals", "target")
COSTS = ("seconds", "memory_mb")

_LEVEL = re.compile(r"(p|q|quantile)?[\s_-]?(\d{0,3}[.,]?\d{1,20})\s?(%)?")


def level_in(text: str) -> float | None:
    """The level that a header or a cell names, which may be out of range.

    >>> [level_in(text) for text in ("P2.5", "q0.1", "0,1", "q90", "5%", "2024", "price")]
    [0.025, 0.1, 0.1, 0.9, 0.05, None, None]
    """
    match = _LEVEL.fullmatch(text.strip().lower())
    if not match:
        return None
    letter, digits, percent = match.groups()
    number = Decimal(digits.replace(",", "."))
    if percent or letter == "p" or (letter and number >= 1):
        return float(number / 100) if number <= 100 else None
    return float(number) if letter or 0 < number < 1 else None
