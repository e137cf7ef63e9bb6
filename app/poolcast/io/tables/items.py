"""The items table: matching its rows to the forecasts."""

from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np
import polars as pl

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError
from poolcast.contract.orders import Policy
from poolcast.contract.resolving import Resolved
from poolcast.data.past import Policies
from poolcast.io.files.table import Reader, Source, Table
from poolcast.io.tables.keyed import read_keyed
from poolcast.io.tables.keys import describe
from poolcast.io.tables.mix_ups import read_as
from poolcast.io.tables.terms import read_terms
from poolcast.io.tables.times import time_columns
from poolcast.numerics.kernel import Flags


class Matched(NamedTuple):
    policies: Policies
    """For each item that has forecasts."""
    unforecast: pl.DataFrame
    """The keys of the rows that match none."""
    others: pl.DataFrame
    """The columns that are not terms: a row for each item, and then for each of those."""
    listed: Flags
    by_origin: bool = False
    """Whether the table has a row for each origin, as one of past stocks has."""

    @classmethod
    def alike(cls, policy: Policy, count: int) -> "Matched":
        return cls([policy] * count, pl.DataFrame(), pl.DataFrame(), np.ones(count, bool))

    def only(self, kept: Flags) -> "Matched":
        rows = np.r_[kept, np.ones(self.unforecast.height, bool)]
        return self._replace(
            policies=list(compress(self.policies, kept)),
            others=self.others.filter(rows) if self.others.width else self.others,
            listed=self.listed[kept],
        )


def read_policies(
    source: Source, keys: pl.DataFrame, options: Resolved, reader: Reader, *, stock: bool = True
) -> Matched:
    """A replay keeps its own ``stock``, and takes only the other terms."""
    with read_as("items", source, reader):
        keyed = read_keyed(source, keys, "terms such as on_hand", options.timeline, reader)
        assert keyed
        table, own, columns, row_key, item_key = keyed
        policies, others = read_terms(table, columns, options.policy, stock=stock)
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
    firsts = np.unique(row_key, return_index=True)[1]
    spare = np.sort(firsts[~row_is_forecast[firsts]])
    row_of = dict(zip(row_key[firsts].tolist(), firsts.tolist(), strict=True))
    rows = pl.Series([*map(row_of.get, item_key.tolist()), *spare.tolist()], dtype=pl.Int64)
    return Matched(
        [by_key.get(key, absent) for key in item_key.tolist()],
        own[spare],
        pl.DataFrame([table.frame[name].gather(rows) for name in others]),
        forecast_is_listed,
        time_columns(Table("forecasts", keys, reader), options.timeline, required=False).origin
        in own.columns,
    )
