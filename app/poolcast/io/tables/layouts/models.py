"""A set of columns for each model, as Nixtla's libraries and TimesFM write them."""

import re
from collections import defaultdict
from dataclasses import replace
from decimal import Decimal

import polars as pl

from poolcast.contract.codes import Code
from poolcast.contract.errors import quote_all
from poolcast.data.index import fold
from poolcast.io.files.table import Table
from poolcast.io.tables import headers
from poolcast.io.tables.cells import holds_numbers
from poolcast.io.tables.layouts.rows import (
    Layout,
    Rows,
    columns_like,
    has_column,
    interval_ends,
    wide,
)

_INTERVAL = re.compile(r"(.+)-(lo|hi)-(\d{1,2}(?:\.\d+)?)", re.IGNORECASE)
_QUANTILE = re.compile(r"(.+)(?:-q-|_ql)(\d{1,2}(?:\.\d+)?)", re.IGNORECASE)

ByModel = dict[str, list[tuple[float, str]]]


def _read_intervals(table: Table) -> list[Rows]:
    """Model-lo-80 is p10, Model-hi-80 is p90, and Model is p50."""
    by_model: ByModel = defaultdict(list)
    for match in columns_like(table, _INTERVAL):
        model, side, width = match.groups()
        low, high = interval_ends(Decimal(width) / 100)
        if low < high:
            by_model[model].append((low if side.lower() == "lo" else high, match.string))
    for model, by_level in by_model.items():
        if middle := table.find([f"{model}-median", f"{model}-lo-0", f"{model}-lo-0.0", model]):
            by_level.append((0.5, middle))
    return _parts(table, by_model, _INTERVAL)


def _read_quantiles(table: Table) -> list[Rows]:
    """Model-q-0.1, Model-q-10 and Model_ql0.1 are p10."""
    by_model: ByModel = defaultdict(list)
    for match in columns_like(table, _QUANTILE):
        level = Decimal(match[2])
        by_model[match[1]].append((float(level if level < 1 else level / 100), match.string))
    return _parts(table, by_model, _QUANTILE)


def _parts(table: Table, by_model: ByModel, pattern: re.Pattern[str]) -> list[Rows]:
    if not by_model:
        raise table.refuse(Code.DIFFERENT_LEVELS, "it has a single level", "Give two or more")
    parts = [replace(wide(table, own), member=model) for model, own in by_model.items()]
    spent = {name for name in table.frame.columns if name in by_model or pattern.fullmatch(name)}
    spent.update(*(part.spent for part in parts))
    if points := [each.name for each in table.frame.drop(spent) if _is_point(table, each)]:
        table.note(f"columns {quote_all(points)} have no intervals and were not used")
    return [replace(part, spent=spent | set(points)) for part in parts]


def _is_point(table: Table, column: pl.Series) -> bool:
    """A model without intervals leaves a column of point forecasts."""
    if any(fold(column.name) in role for role in headers.ROLES) or not holds_numbers(column):
        return False
    if column.dtype.is_float() or column.cast(pl.String).str.contains(r"^-?\d+[.,]\d+$").any():
        return True
    # Whole numbers may be a key, but not if they tell no rows apart and change within a series.
    series, date = table.find(headers.SERIES), table.find(headers.DATE)
    if not (series and date):
        return False
    item = list(filter(None, [series, table.find(headers.ORIGIN)]))
    is_spare = table.frame[[*item, date]].is_unique().all()
    return is_spare and table.frame.n_unique([*item, column.name]) > table.frame.n_unique(item)


MODEL_INTERVALS = Layout(
    has_column(_INTERVAL),
    _read_intervals,
    "intervals by model",
    ("Model", "Model-lo-80", "Model-hi-80"),
)
MODEL_QUANTILES = Layout(
    has_column(_QUANTILE), _read_quantiles, "quantiles by model", ("Model-q-10", "Model-q-90")
)
