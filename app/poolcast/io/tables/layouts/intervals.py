"""One model's central intervals, as R, BigQuery and Prophet write them."""

import re
from collections.abc import Sequence
from decimal import Decimal

import polars as pl

from poolcast.contract.codes import Code
from poolcast.contract.wording import Option, Words
from poolcast.io.files.table import Table
from poolcast.io.tables.cells import numbers
from poolcast.io.tables.layouts.rows import (
    Layout,
    Rows,
    columns_like,
    has_column,
    interval_ends,
    wide,
)

_R_END = re.compile(r"(?P<side>Lo|Hi)[ .](?P<width>\d{1,2}(?:\.\d+)?)")
_FABLE_END = re.compile(r"(?P<width>\d{1,2}(?:\.\d+)?)%_(?P<side>lower|upper)")
_BIGQUERY = ("prediction_interval_lower_bound", "forecast_value", "prediction_interval_upper_bound")
_BIGQUERY_REST = re.compile(r"confidence_(level|interval_\w+)|standard_error|ai_forecast_status")
_PROPHET = ("yhat_lower", "yhat", "yhat_upper")


def _ends(table: Table, pattern: re.Pattern[str]) -> list[tuple[float, str]]:
    by_level = []
    for match in columns_like(table, pattern):
        low, high = interval_ends(Decimal(match["width"]) / 100)
        by_level.append((low if match["side"] in ("Lo", "lower") else high, match.string))
    return by_level


def _read_r(table: Table) -> list[Rows]:
    """The forecast package, whose point forecast is the median unless it was told otherwise."""
    middle = table.find(["Point Forecast", "Point.Forecast"])
    return [wide(table, _ends(table, _R_END) + ([(0.5, middle)] if middle else []))]


def _read_fable(table: Table) -> list[Rows]:
    """Its mean is the median only of a normal distribution, which it writes as N(100, 244)."""
    texts = [column for column in table.frame if column.dtype == pl.String]
    shapes = [each for each in texts if each.str.contains(r"^(\w*N|t)\(|^sample\[").any()]
    is_normal = shapes and all(each.str.starts_with("N(").all() for each in shapes)
    middle = table.find([".median", ".mean"] if is_normal else [".median"])
    rows = wide(table, _ends(table, _FABLE_END) + ([(0.5, middle)] if middle else []))
    if not middle:
        table.note("it has no .median, and its .mean may differ from that, so it has no p50")
    rows.spent |= {".mean", *(each.name for each in shapes)}
    return [rows]


def _around(table: Table, columns: Sequence[str], width: float) -> Rows:
    low, high = interval_ends(Decimal(str(width)))
    return wide(table, list(zip((low, 0.5, high), columns, strict=True)))


def _read_bigquery(table: Table) -> list[Rows]:
    column = table.require("confidence_level")
    widths = numbers(table, [column]).to_series().drop_nulls().unique()
    if len(widths) != 1 or not 0 < widths[0] < 1:
        found, fix = "it needs one value inside (0, 1)", "Export each level to a file of its own"
        raise table.refuse(Code.DIFFERENT_LEVELS, found, fix, column=column)
    rows = _around(table, _BIGQUERY, widths[0])
    rows.spent.update(filter(_BIGQUERY_REST.fullmatch, table.frame.columns))
    return [rows]


def _read_prophet(table: Table) -> list[Rows]:
    if (width := table.reader.reading.interval_width) is None:
        found = "Prophet's table does not say how much lies between yhat_lower and yhat_upper"
        fix = Words("Give the model's own, such as its default, {}", Option("interval_width", 0.8))
        raise table.refuse(Code.UNKNOWN_LAYOUT, found, fix)
    rows, columns = _around(table, _PROPHET, width), table.frame.columns
    for part in (name for name in columns if f"{name}_lower" in columns):  # trend, weekly and so on
        rows.spent |= {part, f"{part}_lower", f"{part}_upper"}
    rows.spent |= {"cap", "floor"}
    return [rows]


R_FORECAST = Layout(has_column(_R_END), _read_r, "R forecast", ("Point Forecast", "Lo 80", "Hi 80"))
FABLE = Layout(has_column(_FABLE_END), _read_fable, "fable", (".mean", "80%_lower", "80%_upper"))
BIGQUERY = Layout(
    lambda header: set(_BIGQUERY) <= set(header), _read_bigquery, "BigQuery", _BIGQUERY
)
PROPHET = Layout(lambda header: set(_PROPHET) <= set(header), _read_prophet, "Prophet", _PROPHET)
