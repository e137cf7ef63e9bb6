"""The items table: matching its rows to the forecasts."""

from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote_all
from poolcast.contract.orders import Policy
from poolcast.contract.resolving import Resolved
from poolcast.data.index import fold
from poolcast.io.files.formats import read_table
from poolcast.io.files.table import Expected, Reader, Source, Table
from poolcast.io.tables.cells import ids
from poolcast.io.tables.headers import ORIGIN
from poolcast.io.tables.keys import describe, group, pair_columns, role_of
from poolcast.io.tables.matching import stacked
from poolcast.io.tables.terms import read_terms


class Matched(NamedTuple):
    policies: list[Policy | PoolcastError]
    """For each item that has forecasts."""
    unforecast: pl.DataFrame
    """The keys of the rows that match none."""


def read_policies(source: Source, keys: pl.DataFrame, options: Resolved, reader: Reader) -> Matched:
    key_names = {name for key in keys.columns for name in (fold(key), *role_of(key))}
    needs = f"one of the keys {quote_all(keys.columns)} beside terms such as on_hand"
    table = read_table(source, Expected(partial(_is_header, key_names), needs), reader)
    pairs = pair_columns(keys.columns, table)
    if not pairs:
        raise table.refuse(
            Code.MISSING_COLUMN, f"it needs {needs}", "Name the column as the forecasts do"
        )
    own = pl.DataFrame([ids(table, column).alias(key) for key, column in pairs.items()])
    unpaired = [key for key in keys.columns if key not in pairs and role_of(key) != ORIGIN]
    if unpaired and len(group(keys[[*pairs, *unpaired]])[1]) > len(group(keys[list(pairs)])[1]):
        table.note(f"it has no {quote_all(unpaired)}, so one row's stock stands for each of them")
    policies = read_terms(table, set(pairs.values()), options.policy)

    sides = (
        Table(table.name, own, reader, table.lines, table.delimiter),
        Table("forecasts", keys, reader),
    )
    both = pl.DataFrame(
        [stacked([(side, key) for side in sides], options.timeline) for key in pairs]
    )
    row_key, item_key = np.split(group(both)[0], [own.height])
    by_key: dict[int, Policy | PoolcastError] = {}
    for row, key in enumerate(row_key.tolist()):
        twice = partial(
            table.refuse, Code.DUPLICATE_ITEM, "the item is repeated", "Keep one row", row
        )
        by_key[key] = twice() if key in by_key else policies[row]
    forecast_is_listed, row_is_forecast = np.isin(item_key, row_key), np.isin(row_key, item_key)
    if not (forecast_is_listed.all() or row_is_forecast.all()):  # their ids may be spelled apart
        listed = describe(own, int(row_is_forecast.argmin()))
        forecast = describe(keys[list(pairs)], int(forecast_is_listed.argmin()))
        table.note(
            f"{(~row_is_forecast).sum():,} rows have no forecast, such as {listed}; "
            f"{(~forecast_is_listed).sum():,} forecast items have no row, such as {forecast}"
        )
    absent = table.refuse(Code.NO_ITEM, "it has no row for this forecast", "Add one")
    return Matched(
        [by_key.get(key, absent) for key in item_key.tolist()],
        own.filter(~row_is_forecast).unique(maintain_order=True),
    )


def _is_header(key_names: set[str], header: list[str]) -> bool:
    return sum(map(bool, header)) > 1 and not key_names.isdisjoint(map(fold, header))
