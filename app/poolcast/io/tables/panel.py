"""Tables of forecasts as the engine's arrays, with the keys of each forecast beside them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from poolcast.combining.plan import Plan
from poolcast.contract.resolving import Resolved
from poolcast.data import status
from poolcast.data.forecasts import Forecasts
from poolcast.io.files.table import Reader, Source, Table
from poolcast.io.tables import headers
from poolcast.io.tables.cells import numbers
from poolcast.io.tables.description import Description, File
from poolcast.io.tables.keys import group
from poolcast.io.tables.layouts import Rows
from poolcast.io.tables.levels import common_levels, require_one_grid
from poolcast.io.tables.parts import Part, default_members, read_file, usable_parts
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
    description: Description


class Shape(NamedTuple):
    names: tuple[str, ...]
    levels: list[float]
    failed: int
    """How many of the members, at the end, have only a result that says that they failed."""


class Outline(NamedTuple):
    """What depends on all the tables at once. It takes none of their quantiles to work out."""

    keys: Table
    shape: Shape
    slots: list[Ints]
    """For each row of each part: its forecast × the number of members + its member."""
    size: int
    """The bytes of the tables, decoded."""
    description: Description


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
    defaults = default_members(sources)
    files = [read_file(*each, reader) for each in zip(sources, defaults, strict=True)]
    parts, failed = usable_parts(files)
    outline = outline_of(parts, failed, options, reader)
    keys, slots, (names, levels, _) = outline.keys, outline.slots, outline.shape
    rows, shape = [part.rows for part in parts], (keys.frame.height, len(names))
    forecasts = fill(rows, slots, outline.shape, keys.frame.height)
    forecasts.costs = {
        name: cost.reshape(shape) for name, cost in _costs(rows, slots, forecasts.status.size)
    }
    kept = list(zip(rows, slots, strict=True)) if keep_rows else []
    return Panel(keys, forecasts, levels, outline.size, kept, outline.description)


def outline_of(
    parts: Sequence[Part], failed: Sequence[str], options: Resolved, reader: Reader
) -> Outline:
    rows = [part.rows for part in parts]
    if "levels" not in options.pooling.model_fields_set:
        require_one_grid(rows)
    stacked = stack_keys(rows, [part.keys for part in parts], options.timeline)
    member_names = pl.concat([part.members for part in parts])
    names = member_names.unique(maintain_order=True)
    forecast_of, firsts = group(stacked)
    reader.runtime.check_size(len(firsts), len(names), 1)
    member_of = member_names.cast(pl.Enum(names)).to_physical().to_numpy()
    starts = np.cumsum([len(part.members) for part in parts])[:-1]
    wanted = options.pooling.given().get("levels")
    members = np.split(member_of, starts)
    levels = common_levels(rows, members, names.to_list(), wanted)
    # One that has forecasts in another file is merely missing from the rest.
    absent = [name for name in failed if name not in names]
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
    files = _files(rows, members, names)
    description = Description(files, len(names), levels, key_table, options.timeline)
    reader.tally.preface = description.as_note
    return Outline(key_table, Shape(tuple(names), levels, len(absent)), slots, size, description)


def _files(rows: Sequence[Rows], members: Sequence[Ints], names: pl.Series) -> list[File]:
    files: dict[int, File] = {}
    for part, member_of in zip(rows, members, strict=True):
        file = files.setdefault(id(part.table), File(part.table.name, part.layout, []))
        own = names.gather(np.flatnonzero(np.bincount(member_of)))
        file.members.extend([name for name in own if name not in file.members])
    return list(files.values())


def fill(rows: Sequence[Rows], slots: list[Ints], shape: Shape, count: int) -> Forecasts:
    names, levels, failed = shape
    values, read_as = _scatter(rows, slots, levels, count * len(names))
    read_as = read_as.reshape(count, len(names))
    read_as[:, len(names) - failed :] = status.FAILED
    return Forecasts(names, values.reshape(count, len(names), len(levels)), read_as)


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
