"""The items table: matching its rows to the forecasts."""

from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError
from poolcast.contract.orders import Policy
from poolcast.contract.resolving import Resolved
from poolcast.io.files.table import Reader, Source
from poolcast.io.tables.keyed import read_keyed
from poolcast.io.tables.keys import describe
from poolcast.io.tables.terms import read_terms


class Matched(NamedTuple):
    policies: list[Policy | PoolcastError]
    """For each item that has forecasts."""
    unforecast: pl.DataFrame
    """The keys of the rows that match none."""


def read_policies(
    source: Source, keys: pl.DataFrame, options: Resolved, reader: Reader, *, stock: bool = True
) -> Matched:
    """A replay keeps its own ``stock``, and takes only the other terms."""
    keyed = read_keyed(source, keys, "terms such as on_hand", options.timeline, reader)
    assert keyed
    table, own, columns, row_key, item_key = keyed
    policies = read_terms(table, columns, options.policy, stock=stock)
    by_key: dict[int, Policy | PoolcastError] = {}
    for row, key in enumerate(row_key.tolist()):
        twice = partial(
            table.refuse, Code.DUPLICATE_ITEM, "the item is repeated", "Keep one row", row
        )
        by_key[key] = twice() if key in by_key else policies[row]
    forecast_is_listed, row_is_forecast = np.isin(item_key, row_key), np.isin(row_key, item_key)
    if not (forecast_is_listed.all() or row_is_forecast.all()):  # their ids may be spelled apart
        listed = describe(own, int(row_is_forecast.argmin()))
        forecast = describe(keys[own.columns], int(forecast_is_listed.argmin()))
        table.note(
            f"{(~row_is_forecast).sum():,} rows have no forecast, such as {listed}; "
            f"{(~forecast_is_listed).sum():,} forecast items have no row, such as {forecast}"
        )
    absent = table.refuse(Code.NO_ITEM, "it has no row for this forecast", "Add one")
    return Matched(
        [by_key.get(key, absent) for key in item_key.tolist()],
        own.filter(~row_is_forecast).unique(maintain_order=True),
    )
