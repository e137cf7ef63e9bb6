"""The columns that identify a forecast: choosing them, matching them across files, grouping."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from poolcast.combining.kernel import Ints
from poolcast.contract.errors import quote, quote_all
from poolcast.tables import headers
from poolcast.tables.cells import as_text, ids, times
from poolcast.tables.layouts import Rows
from poolcast.tables.table import Table, fold


def group(keys: pl.DataFrame) -> tuple[Ints, Ints]:
    """Number the distinct rows in order of first appearance; also return each one's first row."""
    keys = keys.select(column.alias(str(i)) for i, column in enumerate(keys))
    if keys.is_empty():
        return np.zeros(keys.height, np.int64), np.arange(min(keys.height, 1))
    # Rows of one forecast tend to be adjacent, so only the first of each run is hashed.
    changes = pl.any_horizontal(pl.all().ne_missing(pl.all().shift())) | (
        pl.int_range(pl.len()) == 0
    )
    starts = keys.select(changes).to_series()
    heads = keys.filter(starts).with_row_index("run")
    first = heads.select(pl.col("run").first().over(keys.columns)).to_series().to_numpy()
    is_first = first == np.arange(len(first))
    run_starts = np.flatnonzero(starts.to_numpy())
    number_of_run = (is_first.cumsum() - 1)[first]
    return np.repeat(number_of_run, np.diff(run_starts, append=keys.height)), run_starts[is_first]


def describe(keys: pl.DataFrame, row: int) -> str:
    return ", ".join(f"{column.name[:60]}={quote(column[int(row)])}" for column in keys)


def role_of(name: str) -> Sequence[str]:
    """The names that mean the same as this one."""
    return next((role for role in headers.ROLES if fold(name) in role), ())


def find_like(table: Table, name: str) -> str | None:
    return table.find([name, *role_of(name)])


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


def align(parts: Sequence[Rows], keys: list[pl.DataFrame]) -> pl.DataFrame:
    """Stack the parts' keys, under the first one's names and in one type a column."""
    if len({id(part.table) for part in parts}) == 1:
        return (
            pl.concat(keys) if keys[0].width else pl.DataFrame(height=sum(k.height for k in keys))
        )
    tables = [
        Table(part.table.name, frame, part.table.reader)
        for part, frame in zip(parts, keys, strict=True)
    ]
    _date_the_steps(parts, tables)
    lead, taken = tables[0], [set[str]() for _ in tables]
    stacked = []
    # Exact names pair up first, so that "id" does not take the place of "series".
    exact = [name for name in lead.frame.columns if all(table.find([name]) for table in tables)]
    for name in sorted(lead.frame.columns, key=lambda name: name not in exact):
        twins = [find_like(table, name) for table in tables]
        if all(twin and twin not in used for twin, used in zip(twins, taken, strict=True)):
            columns = [
                t.frame[str(twin)].alias(name) for t, twin in zip(tables, twins, strict=True)
            ]
            if len({column.dtype for column in columns}) > 1 or (
                role_of(name) == headers.DATE and columns[0].dtype == pl.String
            ):
                columns = [as_text(column) for column in columns]
            stacked.append(pl.concat(columns))
            for twin, used in zip(twins, taken, strict=True):
                used.add(str(twin))
    for table, used in zip(tables, taken, strict=True):
        _check_left_out(table, used)
    stacked.sort(key=lambda column: lead.frame.get_column_index(column.name))
    return pl.DataFrame(stacked or None, height=sum(table.frame.height for table in tables))


def _check_left_out(table: Table, shared: set[str]) -> None:
    """A key that some files lack can go only if it tells no two of this file's forecasts apart."""
    if not (extra := [name for name in table.frame.columns if name not in shared]):
        return
    kept = table.frame.drop(extra)
    if not shared or len(group(kept)[1]) < len(group(table.frame)[1]):
        fix = "Give every file the same key columns, or name them with `by`"
        raise table.refuse("different_keys", f"other files lack its {quote_all(extra)}", fix)
    table.note(f"{quote_all(extra)} not used as keys: other files lack them")


def _date_the_steps(parts: Sequence[Rows], tables: list[Table]) -> None:
    """Date the steps of files that have only an origin, by the spacing of the others' dates."""
    undated = [
        t for part, t in zip(parts, tables, strict=True) if part.undated and t.find(["origin"])
    ]
    dated = [
        (t, name) for t in tables if (name := t.find(headers.DATE)) and not t.find(headers.STEP)
    ]
    if not undated or not dated:
        return
    dates = times(*dated[0]).drop_nulls().unique().sort()
    if len(dates) < 2 or dates.dtype == pl.Int64:
        return
    if (dates.dt.truncate("1mo") == dates).all():
        periods, unit = dates.dt.year() * 12 + dates.dt.month(), "mo"
    else:
        periods, unit = dates.dt.epoch("s"), "s"
    count = periods.diff().drop_nulls().sort()[0]
    for table in undated:
        origins = times(table, "origin")
        later = origins.dt.offset_by((table.frame["step"] * count).cast(pl.String) + unit)
        table.frame = table.frame.with_columns(as_text(later).alias("date"))
        table.note(f"steps were dated at the spacing of the dates in {quote(dated[0][0].name)}")
