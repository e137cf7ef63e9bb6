"""The layouts that forecasts come in. Each is recognised by its header, and read into Rows."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import polars as pl

from poolcast.contract.codes import Code
from poolcast.contract.errors import quote, quote_all
from poolcast.contract.levels import canonical
from poolcast.data.index import fold
from poolcast.io.files.table import Expected, Table
from poolcast.io.tables import headers
from poolcast.io.tables.cells import numbers
from poolcast.io.tables.headers import doubtful_level, levels_in
from poolcast.numerics.kernel import Ints

_INTERVAL = re.compile(r"(.+)-(lo|hi)-(\d{1,2}(?:\.\d+)?)", re.IGNORECASE)
_GRANITE = re.compile(r"(.+?)(?:_prediction)?_q(0?\.\d+)", re.IGNORECASE)


@dataclass
class Rows:
    """Quantiles of a table's rows. The table's columns that are not ``spent`` may be keys."""

    table: Table
    levels: list[float]
    values: pl.DataFrame
    """A column for each level or, with ``level_of``, just one."""
    spent: set[str]
    level_of: Ints | None = None
    """In a long table, each row's index into ``levels``."""
    member: str | None = None
    """The member, where the header names it."""
    constants: dict[str, str] = field(default_factory=dict)
    """Keys that the header gives."""
    target: str | None = None
    """What is forecast, where the header names it and it is no key."""


class Layout(NamedTuple):
    matches: Callable[[Sequence[str]], bool]
    read: Callable[[Table], list[Rows]]


def _checked(table: Table, levels: Iterable[float]) -> list[float]:
    try:
        return [canonical(level) for level in levels]
    except ValueError as error:
        raise table.refuse(Code.UNKNOWN_LAYOUT, str(error), "Correct or remove it") from None


def _levels_named(table: Table, texts: Sequence[str]) -> dict[str, float]:
    if text := doubtful_level(texts):
        percent = int(text.strip()[-3:])
        found = f"{quote(text)} could be p{percent} or p{percent / 10:g}"
        raise table.refuse(Code.AMBIGUOUS_COLUMN, found, "Rename it as one of these")
    return levels_in(texts)


def _wide(table: Table, by_level: Sequence[tuple[float, str]]) -> Rows:
    levels, columns = _checked(table, (level for level, _ in by_level)), [c for _, c in by_level]
    if twins := [c for c, level in zip(columns, levels, strict=True) if levels.count(level) > 1]:
        found = f"columns {quote_all(twins)} name the same level"
        raise table.refuse(Code.DUPLICATE_COLUMN, found, "Keep one")
    return Rows(table, levels, numbers(table, columns), set(columns))


def _is_plain(header: Sequence[str]) -> bool:
    return len(levels_in(header)) >= 2


def _read_plain(table: Table) -> list[Rows]:
    """p10, q0.1 or 0.1 in the header, as Chronos and AutoGluon also write it."""
    found = [(level, name) for name, level in _levels_named(table, table.frame.columns).items()]
    if all(level < 0.01 and name[0] in "pP" for level, name in found):
        table.note("p0.1 and the like were read as level 0.1")
        found = [(level * 100, name) for level, name in found]
    return [_wide(table, found)]


def _is_intervals(header: Sequence[str]) -> bool:
    return any(map(_INTERVAL.fullmatch, header))


def _read_intervals(table: Table) -> list[Rows]:
    """statsforecast: Model-lo-80 is p10, Model-hi-80 is p90, and Model is p50."""
    by_member: dict[str, list[tuple[float, str]]] = defaultdict(list)
    for name in table.frame.columns:
        if match := _INTERVAL.fullmatch(name):
            member, side, width = match.groups()
            half = Decimal(width) / (-200 if side.lower() == "lo" else 200)
            by_member[member].append((float(Decimal("0.5") + half), name))
    parts = []
    for member, by_level in by_member.items():
        middle = table.find([f"{member}-median", member])
        parts.append(_wide(table, by_level + ([(0.5, middle)] if middle else [])))
        parts[-1].member = member
    spent = set().union(*(part.spent for part in parts))
    # A model without intervals leaves a column of point forecasts.
    points = [
        column.name
        for column in table.frame
        if column.name not in spent
        and not any(fold(column.name) in role for role in headers.ROLES)
        and (
            column.dtype.is_float()
            or (column.dtype == pl.String and column.str.contains(r"^-?\d+[.,]\d+$").any())
        )
    ]
    if points:
        table.note(f"columns {quote_all(points)} have no intervals and were not used")
    for part in parts:
        part.spent = spent | set(points)
    return parts


def _is_granite(header: Sequence[str]) -> bool:
    return any(map(_GRANITE.fullmatch, header))


def _read_granite(table: Table) -> list[Rows]:
    """Granite's frames: sales_q0.1, or sales_prediction_q0.1 with a list of steps in each cell."""
    by_target: dict[str, list[tuple[float, str]]] = defaultdict(list)
    for name in table.frame.columns:
        if match := _GRANITE.fullmatch(name):
            by_target[match[1]].append((float(match[2]), name))
    quantiles = [name for by_level in by_target.values() for _, name in by_level]
    points = [table.find([name]) for each in by_target for name in (each, f"{each}_prediction")]
    table.frame = table.frame.drop(name for name in points if name)
    _unpack_steps(table, quantiles)
    parts = [_wide(table, by_level) for by_level in by_target.values()]
    for target, part in zip(by_target, parts, strict=True):
        part.spent = set(quantiles)
        if len(parts) > 1:
            part.constants = {"target_name": target}
        else:
            part.target = target
    return parts


def _unpack_steps(table: Table, columns: list[str]) -> None:
    """Give each step a row, if the cells hold lists."""
    first = table.frame[columns[0]]
    if first.dtype == pl.String and first.str.starts_with("[").any():
        lists = [table.frame[name].str.extract_all(r"[^\[\],\s]+") for name in columns]
    elif isinstance(first.dtype, pl.List | pl.Array):
        lists = [table.frame[name].cast(pl.List(pl.Float64)) for name in columns]
    else:
        return
    lengths = lists[0].list.len().fill_null(0)
    for cells in lists:
        if len(odd := ((cells.list.len().fill_null(0) != lengths) | (lengths == 0)).arg_true()):
            found, fix = "the lists are empty or differ in length", "Give each level every step"
            raise table.refuse(Code.WRONG_LENGTH, found, fix, odd[0], cells.name)
    counts = lengths.to_numpy().astype(np.int64)
    size = int(counts.sum()) * table.frame.width * 16
    table.reader.runtime.check("max_table_bytes", size, "the decoded table")
    row = np.repeat(np.arange(len(counts)), counts)
    step = pl.Series("step", np.arange(len(row)) - (counts.cumsum() - counts)[row] + 1)
    table.lines = table.places().gather(row)
    table.frame = table.frame.drop(columns)[row].with_columns(step, *(c.explode() for c in lists))
    if (date := table.find(headers.DATE)) and not table.find(headers.ORIGIN):
        table.frame = table.frame.rename({date: "origin"})
        table.note(f"beside lists of steps, {quote(date)} is the origin and is called so")


def _long_columns(header: Sequence[str]) -> tuple[str, str] | None:
    named = {fold(name): name for name in header}
    pairs = ((level, value) for level in headers.LEVEL for value in headers.VALUE if level != value)
    return next(((named[a], named[b]) for a, b in pairs if a in named and b in named), None)


def _read_long(table: Table) -> list[Rows]:
    """A column of levels and a column of values, as hubverse has it."""
    level, value = _long_columns(table.frame.columns) or ("", "")
    spent = {level, value}
    if kind := table.find(["output_type"]):
        spent.add(kind)
        _keep_hubverse_quantiles(table, kind)
    written = table.frame[level].cast(pl.String).fill_null("")
    texts = written.unique(maintain_order=True)
    table.reader.runtime.check("max_levels", len(texts) // 10, "levels")  # ten spellings of each
    named = _levels_named(table, texts.to_list())
    if unread := [text for text in texts if text not in named]:
        row = (written == unread[0]).arg_true()[0]
        fix = "Write a level inside (0, 1), such as 0.9 or p90"
        raise table.refuse(Code.NOT_A_LEVEL, f"{quote(unread[0])} is not a level", fix, row, level)
    levels, index = np.unique(_checked(table, named.values()), return_inverse=True)
    level_of = index[written.cast(pl.Enum(texts)).to_physical().to_numpy()]
    return [Rows(table, levels.tolist(), numbers(table, [value]), spent, level_of)]


def _keep_hubverse_quantiles(table: Table, kind: str) -> None:
    wanted = table.frame[kind].cast(pl.String).str.to_lowercase().eq_missing("quantile")
    if not wanted.all():
        others = table.frame[kind].filter(~wanted)
        kinds = quote_all(others.unique(maintain_order=True).to_list())
        table.note(f"skipped {len(others):,} rows of output_type {kinds}")
        table.keep(wanted)
    # R writes NA where a target has no horizon. Elsewhere NA may be Namibia.
    for name in (table.find(headers.STEP), table.find(headers.DATE)):
        if name and table.delimiter:
            table.frame = table.frame.with_columns(table.frame[name].replace("NA", None))


LAYOUTS = [
    Layout(_is_intervals, _read_intervals),
    Layout(_is_granite, _read_granite),
    Layout(_is_plain, _read_plain),
    Layout(lambda header: _long_columns(header) is not None, _read_long),
]

FORECASTS = Expected(
    lambda header: any(layout.matches(header) for layout in LAYOUTS),
    "quantile columns (p10, q0.1, 0.1 or Model-lo-80), or a level and a value column",
    "Export quantiles or intervals under such names: point forecasts cannot be pooled",
)


def read_rows(table: Table) -> list[Rows]:
    table.reader.runtime.check("max_values", table.frame.width**2, "columns × columns")
    for layout in LAYOUTS:
        if layout.matches(table.frame.columns):
            return layout.read(table)
    found = f"no {FORECASTS.needs}; it has {quote_all(table.frame.columns)}"
    raise table.refuse(Code.UNKNOWN_LAYOUT, found, "Name its columns so")
