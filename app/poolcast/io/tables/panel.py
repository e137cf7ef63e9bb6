"""Tables of forecasts as the engine's arrays, with the keys of each forecast beside them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
import polars as pl

from poolcast.combining.plan import Plan
from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote_all
from poolcast.contract.resolving import Resolved
from poolcast.data import status
from poolcast.data.forecasts import Forecasts
from poolcast.io.files.formats import read_table
from poolcast.io.files.table import Reader, Source, Table
from poolcast.io.tables import headers
from poolcast.io.tables.cells import as_text, ids, numbers
from poolcast.io.tables.keys import group, keys_of
from poolcast.io.tables.layouts import FORECASTS, Rows, read_rows
from poolcast.io.tables.levels import common_levels, require_one_grid
from poolcast.io.tables.stacking import stack_keys
from poolcast.numerics.kernel import Floats, Ints

_ROWS_AT_ONCE = 65_536


@dataclass
class Panel:
    keys: Table
    """One row for each forecast, in order of first appearance."""
    forecasts: Forecasts
    levels: list[float]
    size: int
    """The bytes of the tables, decoded."""
    rows: list[tuple[Rows, Ints]]
    """If they were kept: the rows as they were read, with their slots as in the outline."""


class Part(NamedTuple):
    """Rows of one table, with the keys and the member of each."""

    rows: Rows
    keys: pl.DataFrame
    members: pl.Series

    def telling(self) -> Ints:
        """The rows that bring a new forecast, member or level: they alone shape the outline."""
        grids = pl.DataFrame({"member": self.members, "level": self.rows.level_of})
        return np.union1d(group(self.keys)[1], group(grids)[1])

    def outlined(self, at: Ints, table: Table) -> "Part":
        """These rows, without their quantiles."""
        rows = replace(self.rows_at(at), table=table, values=pl.DataFrame())
        keys = self.keys[at] if self.keys.width else pl.DataFrame(height=len(at))
        return Part(rows, keys, self.members[at])

    def rows_at(self, at: Ints) -> Rows:
        """These rows' quantiles, without the table that they came from."""
        rows = self.rows
        table = Table(rows.table.name, pl.DataFrame(), Reader())
        level_of = None if rows.level_of is None else rows.level_of[at]
        return replace(rows, table=table, values=rows.values[at], level_of=level_of)


class Outline(NamedTuple):
    """What depends on all the tables at once. It takes none of their quantiles to work out."""

    keys: Table
    names: tuple[str, ...]
    levels: list[float]
    slots: list[Ints]
    """For each row of each part: its forecast × the number of members + its member."""
    size: int
    """The bytes of the tables, decoded."""


def read_planned(
    sources: Sequence[Source], options: Resolved, reader: Reader
) -> tuple[Panel, Plan]:
    """Read a panel, and plan to combine it at its own levels."""
    panel = read_panel(sources, options, reader)
    return panel, Plan(options.changed(levels=panel.levels))


def read_panel(
    sources: Sequence[Source], options: Resolved, reader: Reader, *, keep_rows: bool = False
) -> Panel:
    """Read the tables into one panel, at the levels asked for or else at all that they have."""
    parts, failed = _read_all(sources, reader)
    if "levels" not in options.pooling.model_fields_set:
        require_one_grid([part.rows for part in parts])
    # One that has forecasts in another file is merely missing from the rest.
    absent = [name for name in failed if not any(name in part.members for part in parts)]
    keys, names, levels, slots, size = outline_of(parts, options, reader, absent)
    rows, shape = [part.rows for part in parts], (keys.frame.height, len(names))
    forecasts = fill(rows, slots, names, levels, keys.frame.height)
    forecasts.status[:, [i for i, name in enumerate(names) if name in absent]] = status.FAILED
    forecasts.costs = {
        name: cost.reshape(shape) for name, cost in _costs(rows, slots, forecasts.status.size)
    }
    return Panel(
        keys, forecasts, levels, size, list(zip(rows, slots, strict=True)) if keep_rows else []
    )


def _read_all(sources: Sequence[Source], reader: Reader) -> tuple[list[Part], list[str]]:
    """Also returns the members whose results say that they failed."""
    parts, failures = [], {}
    for source, default in zip(sources, default_members(sources), strict=True):
        try:
            parts += read_parts(source, default, reader, may_skip=True)
        except PoolcastError as error:
            if error.code != Code.FAILED:
                raise
            failures[default] = error
            reader.tally.note(error.faults[0].sentence())
    if parts:
        return parts, list(failures)
    where = quote_all([source.name for source in sources])
    empty = PoolcastError.of(Code.EMPTY_TABLE, where, "no row is a quantile", "Check the export")
    raise next(iter(failures.values()), empty)


def read_parts(
    source: Source, default: str, reader: Reader, *, may_skip: bool = False
) -> list[Part]:
    """Read one table. ``default`` is the member, if the table names none."""
    reader.runtime.checkpoint()
    table, parts = read_table(source, FORECASTS, reader), []
    had_rows = not table.frame.is_empty()
    for rows in read_rows(table):
        if table.frame.is_empty():
            if may_skip and had_rows:  # as a hub's model that gives only other output types
                return []
            if may_skip and PurePath(source.name).name.startswith("part"):
                table.note("it is an empty part of a data set")
                return []
            raise table.refuse(Code.EMPTY_TABLE, "it has no forecasts", "Check the export")
        named = reader.reading.member_column
        column = table.require(named) if named else table.find(headers.MEMBER)
        column = None if rows.member else column
        parts.append(
            Part(rows, keys_of(rows, column, reader.reading.by), _members(rows, column, default))
        )
    return parts


def outline_of(
    parts: Sequence[Part], options: Resolved, reader: Reader, absent: Sequence[str] = ()
) -> Outline:
    """``absent`` members have no rows, and come last."""
    rows = [part.rows for part in parts]
    stacked = stack_keys(rows, [part.keys for part in parts], options.timeline)
    member_names = pl.concat([part.members for part in parts])
    names = member_names.unique(maintain_order=True)
    forecast_of, firsts = group(stacked)
    reader.runtime.check_size(len(firsts), len(names), 1)
    member_of = member_names.cast(pl.Enum(names)).to_physical().to_numpy()
    starts = np.cumsum([len(part.members) for part in parts])[:-1]
    wanted = options.pooling.given().get("levels")
    levels = common_levels(rows, np.split(member_of, starts), names.to_list(), wanted)
    names = pl.concat([names, pl.Series(absent, dtype=pl.String)])
    reader.runtime.check_size(len(firsts), len(names), len(levels))
    size = int(stacked.estimated_size() + member_names.estimated_size())
    size += sum(8 * part.values.height * part.values.width for part in rows)
    what = f"{len(firsts):,} forecasts × {len(names)} members in {len(member_names):,} rows"
    reader.runtime.check_growth(len(firsts) * len(names) * (8 * len(levels) + 16), size, what)

    slots = np.split(forecast_of * len(names) + member_of, starts)
    lead = rows[0].table
    unique = stacked[firsts] if stacked.width else pl.DataFrame(height=1)
    key_table = Table(lead.name, unique, reader, delimiter=lead.delimiter)
    key_table.lines = pl.concat([each.table.places() for each in rows]).gather(firsts)
    return Outline(key_table, tuple(names), levels, slots, size)


def fill(
    rows: Sequence[Rows], slots: list[Ints], names: tuple[str, ...], levels: list[float], count: int
) -> Forecasts:
    shape = (count, len(names))
    values, read_as = _scatter(rows, slots, levels, count * len(names))
    return Forecasts(names, values.reshape(*shape, len(levels)), read_as.reshape(shape))


def default_members(sources: Sequence[Source]) -> list[str]:
    """A file's name without its extension or a hub's date; its folder's, if files share a name."""
    paths = [PurePath(source.name.removesuffix(".gz")) for source in sources]
    if len({path.name for path in paths}) == 1 < len({path.parent.name for path in paths}):
        names = [path.parent.name for path in paths]
    else:
        names = [re.sub(r"^\d{4}-\d\d-\d\d-(?=.)", "", path.stem) for path in paths]
    return [each.member or name or "forecasts" for each, name in zip(sources, names, strict=True)]


def _members(rows: Rows, column: str | None, default: str) -> pl.Series:
    table = rows.table
    if column is None:
        return pl.repeat(rows.member or default, table.frame.height, eager=True).alias("member")
    names = ids(table, column)
    names = names if names.dtype == pl.String else as_text(names)
    if len(blank := (names.fill_null("") == "").arg_true()):
        fix = "Name the member, or remove the row"
        raise table.refuse(Code.MISSING_MEMBER, "the member is blank", fix, blank[0], column)
    return names.alias("member")


def _scatter(
    parts: Sequence[Rows], slots: list[Ints], levels: list[float], size: int
) -> tuple[Floats, np.ndarray]:
    """Put each row in its slot, of which there is one for each forecast and member."""
    narrow = all(dtype == pl.Float32 for part in parts for dtype in part.values.dtypes)
    values = np.zeros((size, len(levels)), np.float32 if narrow else np.float64)
    place = {level: i for i, level in enumerate(levels)}
    cells, sent = np.zeros(size, np.int32), np.zeros(size, bool)
    # Where every row has every level, a slot's count of cells tells all.
    whole = all(part.level_of is None and set(levels) <= set(part.levels) for part in parts)
    filled = np.zeros((0 if whole else size, len(levels)), bool)
    for part, slot in zip(parts, slots, strict=True):
        sent[slot] = True
        columns = np.array([place.get(level, -1) for level in part.levels])
        if part.level_of is not None:
            used = columns[part.level_of] >= 0
            at = (slot[used], columns[part.level_of[used]])
            values[at], filled[at] = part.values.to_series().to_numpy()[used], True
            np.add.at(cells, at[0], np.int32(1))
            continue
        order = [i for i in np.argsort(columns).tolist() if columns[i] >= 0]
        np.add.at(cells, slot, np.int32(len(order)))
        for start in range(0, len(slot) if order else 0, _ROWS_AT_ONCE):
            rows = slot[start : start + _ROWS_AT_ONCE]
            where = rows if whole else np.ix_(rows, columns[order])
            values[where] = part.values[start : start + _ROWS_AT_ONCE, order].to_numpy(order="c")
            if not whole:
                filled[where] = True
    distinct = len(levels) if whole else filled.sum(axis=1)
    faults = [~sent, cells > distinct, np.less(distinct, len(levels))]
    codes = [np.uint8(code) for code in (status.MISSING, status.DUPLICATE, status.WRONG_LENGTH)]
    return values, np.select(faults, codes, np.uint8(status.USED))


def _costs(parts: Sequence[Rows], slots: list[Ints], size: int) -> Iterator[tuple[str, Floats]]:
    for name in headers.COSTS:
        columns = [part.table.find([name]) for part in parts]
        if any(columns):
            cost = np.full(size, np.nan)
            for part, slot, column in zip(parts, slots, columns, strict=True):
                if column:
                    cost[slot] = numbers(part.table, [column]).to_series().to_numpy()
            yield name, cost
