"""A table that goes with the forecasts, as items and open orders do: matching its rows to them."""

from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from poolcast.contract.codes import Code
from poolcast.contract.errors import quote_all
from poolcast.contract.tables import Timeline
from poolcast.data.index import fold
from poolcast.io.files.formats import read_table
from poolcast.io.files.table import Expected, Reader, Source, Table
from poolcast.io.tables.cells import ids
from poolcast.io.tables.headers import ORIGIN
from poolcast.io.tables.keys import group, pair_columns, role_of
from poolcast.io.tables.matching import stacked
from poolcast.numerics.kernel import Ints


class Keyed(NamedTuple):
    table: Table
    keys: pl.DataFrame
    """The rows' keys, named as the forecasts name them."""
    columns: set[str]
    """The table's own names for those."""
    of_row: Ints
    of_item: Ints
    """A row is for each item whose number is the same."""


def read_keyed(
    source: Source,
    keys: pl.DataFrame,
    beside: str,
    timeline: Timeline,
    reader: Reader,
    *,
    may_be_empty: bool = False,
) -> Keyed | None:
    """``keys`` has a row for each item. None for an empty table, where that is allowed."""
    key_names = {name for key in keys.columns for name in (fold(key), *role_of(key))}
    needs = _needs(keys, beside)
    table = read_table(source, Expected(partial(_is_header, key_names), needs), reader)
    if may_be_empty and table.frame.is_empty():
        return None
    return match_rows(table, keys, beside, timeline)


def match_rows(table: Table, keys: pl.DataFrame, beside: str, timeline: Timeline) -> Keyed:
    reader, pairs = table.reader, pair_columns(keys.columns, table)
    if not pairs:
        fix = "Name the column as the forecasts do"
        raise table.refuse(Code.MISSING_COLUMN, f"it needs {_needs(keys, beside)}", fix)
    own = pl.DataFrame([ids(table, column).alias(key) for key, column in pairs.items()])
    unpaired = [key for key in keys.columns if key not in pairs and role_of(key) != ORIGIN]
    if unpaired and len(group(keys[[*pairs, *unpaired]])[1]) > len(group(keys[list(pairs)])[1]):
        table.note(f"it has no {quote_all(unpaired)}, so one row stands for each of them")
    sides = (
        Table(table.name, own, reader, table.lines, table.delimiter),
        Table("forecasts", keys, reader),
    )
    both = pl.DataFrame([stacked([(side, key) for side in sides], timeline) for key in pairs])
    of_row, of_item = np.split(group(both)[0], [own.height])
    return Keyed(table, own, set(pairs.values()), of_row, of_item)


def _needs(keys: pl.DataFrame, beside: str) -> str:
    return f"one of the keys {quote_all(keys.columns)} beside {beside}"


def _is_header(key_names: set[str], header: list[str]) -> bool:
    return sum(map(bool, header)) > 1 and not key_names.isdisjoint(map(fold, header))
