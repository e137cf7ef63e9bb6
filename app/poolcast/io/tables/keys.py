"""The columns that identify a forecast: choosing them, pairing them across files, grouping."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from poolcast.contract.errors import quote, quote_all
from poolcast.data.index import fold
from poolcast.io.files.table import Table
from poolcast.io.tables import headers
from poolcast.io.tables.cells import ids
from poolcast.io.tables.layouts import Rows
from poolcast.numerics.kernel import Ints


def group(keys: pl.DataFrame) -> tuple[Ints, Ints]:
    """Number the distinct rows in order of first appearance; also return each one's first row."""
    if not (keys.width and keys.height):
        return np.zeros(keys.height, np.int64), np.arange(min(keys.height, 1))
    keys = pl.DataFrame([column.alias(str(i)) for i, column in enumerate(keys)])
    # Rows of one forecast tend to be adjacent, so only the first of each run is hashed.
    changes = pl.any_horizontal(pl.all().ne_missing(pl.all().shift())) | (
        pl.int_range(pl.len()) == 0
    )
    starts = keys.select(changes).to_series()
    heads, run_starts = keys.filter(starts), np.flatnonzero(starts.to_numpy())
    first = np.arange(heads.height)
    if heads.hash_rows().n_unique() < heads.height:  # or else no run repeats another
        runs = heads.with_row_index("run")
        first = runs.select(pl.col("run").first().over(keys.columns)).to_series().to_numpy()
    is_first = first == np.arange(len(first))
    number_of_run = (is_first.cumsum() - 1)[first]
    return np.repeat(number_of_run, np.diff(run_starts, append=keys.height)), run_starts[is_first]


def describe(keys: pl.DataFrame, row: int) -> str:
    return ", ".join(f"{column.name[:60]}={quote(column[int(row)])}" for column in keys)


def role_of(name: str) -> Sequence[str]:
    """The names that mean the same as this one."""
    return next((role for role in headers.ROLES if fold(name) in role), ())


def find_like(table: Table, name: str) -> str | None:
    return table.find([name, *role_of(name)])


def pair_columns(names: Sequence[str], table: Table) -> dict[str, str]:
    """The table's column for each name that it has one for: the same name, or else a synonym."""
    pairs = {name: column for name in names if (column := table.find([name]))}
    for name in names:
        free = (table.find([synonym]) for synonym in role_of(name) if name not in pairs)
        if column := next((each for each in free if each and each not in pairs.values()), None):
            pairs[name] = column
    return pairs


def keys_of(rows: Rows, member: str | None, by: Sequence[str] | None) -> pl.DataFrame:
    table = rows.table
    if by is not None:
        names = list(dict.fromkeys(find_like(table, name) or table.require(name) for name in by))
    else:
        others = [name for name in table.frame.columns if name not in rows.spent and name != member]
        measures = [name for name in others if _is_measure(table.frame[name])]
        names = [name for name in others if name not in measures]
        if unused := [name for name in measures if fold(name) not in headers.COSTS]:
            table.note(f"{quote_all(unused)} not used: point forecasts and actuals are not keys")
    columns = [ids(table, name) for name in names]
    size = table.frame.height
    columns += [
        pl.repeat(text, size, eager=True).alias(key) for key, text in rows.constants.items()
    ]
    return pl.DataFrame(columns or None, height=size)


def _is_measure(column: pl.Series) -> bool:
    name = fold(column.name)
    if name not in (*headers.POINT, *headers.OBSERVED, *headers.COSTS):
        return False
    if column.dtype != pl.String:
        return True
    return (
        name in headers.COSTS or column.str.contains(r"(?i)^([-+−\d\s.,e]*|nan?|n/a|null)$").all()
    )
