"""What the libraries that make forecasts call their columns."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal

MEMBER = ("member", "model_id", "model", "model_name", "forecaster", ".model")
LEVEL = ("output_type_id", "quantile_level", "quantile", "level", "q", "tau")
VALUE = ("value", "predicted", "prediction", "forecast", "quantile")

SERIES = ("series", "unique_id", "item_id", "series_id", "id", "item", "sku")
ORIGIN = ("origin", "cutoff", "reference_date", "origin_date", "forecast_date")
STEP = ("step", "horizon")
DATE = (
    "date",
    "ds",
    "timestamp",
    "target_end_date",
    "target_date",
    "forecast_timestamp",
    "truth_date",
)
QUANTITY = ("quantity", "qty", "open_quantity", "open_qty", "units")
DUE = ("due", "due_date", "eta", "arrival_date", "delivery_date")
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
OBSERVED = (
    "actual",
    "observed",
    "observation",
    "oracle_value",
    "y",
    "actuals",
    "target_value",
    "true_value",
    "target",
)
COSTS = ("seconds", "memory_mb")

_LEVEL = re.compile(r"(p|q|quantile)?[\s_-]?(\d{0,3}[.,]?\d{1,20})\s?(%)?")
_EXTREME = re.compile(r"[pq]?0([.,]0+)?|1|q?1[.,]0+|[pq]100|(0|100) ?%", re.IGNORECASE)
_DIGITS_ONLY = re.compile(r"(?:p|q|quantile)[\s_-]?(\d{1,3})")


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


def levels_in(texts: Iterable[str]) -> dict[str, float]:
    """The texts that name a level. Three digits are thousandths if any of them is past 100.

    >>> levels_in(["sku", "q025", "q50", "q975"]), levels_in(["q010", "q090"])
    ({'q025': 0.025, 'q50': 0.5, 'q975': 0.975}, {'q010': 0.1, 'q090': 0.9})
    """
    levels = {text: level_in(text) for text in texts}
    long = {text: int(digits) for text, digits in _digits_of(levels).items() if len(digits) == 3}
    if max(long.values(), default=0) > 100:
        levels |= {text: number / 1000 for text, number in long.items()}
    return {text: level for text, level in levels.items() if level is not None}


def extremes_in(texts: Sequence[str]) -> list[str]:
    """The texts that name level 0 or 1. Among thousandths, q100 is p10."""
    levels = levels_in(texts)
    return [text for text in texts if _EXTREME.fullmatch(text) and levels.get(text) != 0.1]


def doubtful_level(texts: Iterable[str]) -> str | None:
    """One that may be hundredths or thousandths, as q025 may beside q50."""
    digits = _digits_of(texts)
    if max(map(int, digits.values()), default=0) > 100 or len(set(map(len, digits.values()))) < 2:
        return None
    return next((text for text, own in digits.items() if len(own) == 3 and own[0] == "0"), None)


def _digits_of(texts: Iterable[str]) -> dict[str, str]:
    matches = {text: _DIGITS_ONLY.fullmatch(text.strip().lower()) for text in texts}
    return {text: match[1] for text, match in matches.items() if match}
