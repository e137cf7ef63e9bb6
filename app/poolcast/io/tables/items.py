"""The items table: each series' own stock and terms."""

from difflib import get_close_matches
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote, quote_all
from poolcast.contract.orders import POLICY_FIELDS, Policy
from poolcast.contract.resolving import Resolved, policy_for
from poolcast.contract.wording import as_plain
from poolcast.data.index import fold
from poolcast.io.files.formats import read_table
from poolcast.io.files.table import Expected, Reader, Source, Table
from poolcast.io.tables.cells import Faults, ids, numbers
from poolcast.io.tables.headers import ORIGIN
from poolcast.io.tables.keys import group, pair_columns, role_of
from poolcast.io.tables.matching import stacked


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
    policies = _policies(table, set(pairs.values()), options.policy)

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
    absent = table.refuse(Code.NO_ITEM, "it has no row for this forecast", "Add one")
    return Matched(
        [by_key.get(key, absent) for key in item_key.tolist()],
        own.filter(~np.isin(row_key, item_key)).unique(maintain_order=True),
    )


def _is_header(key_names: set[str], header: list[str]) -> bool:
    return sum(map(bool, header)) > 1 and not key_names.isdisjoint(map(fold, header))


def _policies(table: Table, keys: set[str], defaults: Policy) -> list[Policy | PoolcastError]:
    columns = {name: column for name in POLICY_FIELDS if (column := table.find([name]))}
    _check_others(
        table, keys | set(columns.values()), [name for name in POLICY_FIELDS if name not in columns]
    )
    if "on_hand" not in columns and "on_hand" not in defaults.model_fields_set:
        table.note("it has no on_hand column, so nothing is taken to be in stock")
    if not columns:
        return [defaults] * table.frame.height
    policies: list[Policy | PoolcastError] = []
    faults: Faults = {}
    terms = numbers(table, list(columns.values()), faults).fill_nan(None)
    for row, cells in enumerate(terms.iter_rows()):
        own = dict(zip(columns, cells, strict=True))
        if row in faults:
            policies.append(faults[row])
        elif own.get("on_hand", 0) is None:
            fix = "Count the stock, or write 0"
            policies.append(
                table.refuse(Code.BLANK_ON_HAND, "it is blank", fix, row, columns["on_hand"])
            )
        else:
            try:
                policies.append(policy_for(own, defaults))
            except PoolcastError as error:
                fault = error.faults[0].spelled(as_plain)  # here the terms are columns
                found = f"{fault.where}: {fault.found}"
                policies.append(table.refuse(Code.INVALID_ITEM, found, fault.fix, row))
    return policies


_SYNONYMS = {"stock": "on_hand", "inventory": "on_hand", "moq": "min_order", "pack": "pack_size"}


def _check_others(table: Table, used: set[str], lacking: list[str]) -> None:
    """Other columns are passed over, unless one looks like a term under another name."""
    others = [column for column in table.frame.columns if column not in used]
    for column in others:
        name = fold(column)[:100]
        close = [term for term in lacking if term in name or _SYNONYMS.get(name) == term]
        if close := close or get_close_matches(name, lacking, n=1, cutoff=0.8):
            fix = f"Name it {close[0]} if that is what it holds, or else remove it"
            raise table.refuse(Code.UNKNOWN_FIELD, f"column {quote(column)} is not a term", fix)
    if others:
        table.note(f"columns {quote_all(others)} were not used")
