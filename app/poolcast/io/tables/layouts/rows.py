"""What a layout is read into, and the steps that its readers share."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

import polars as pl

from poolcast.contract.codes import Code
from poolcast.contract.errors import quote, quote_all
from poolcast.contract.levels import canonical
from poolcast.io.files.table import Table
from poolcast.io.tables.cells import numbers
from poolcast.io.tables.headers import doubtful_level, levels_in
from poolcast.numerics.kernel import Ints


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
    layout: str = ""
    target: str | None = None
    """What is forecast, where the header names it and it is no key."""


class Layout(NamedTuple):
    matches: Callable[[Sequence[str]], bool]
    read: Callable[[Table], list[Rows]]
    name: str = "custom"
    example: tuple[str, ...] = ()
    """Columns by which it is known, to show to someone whose table nearly has them."""


def has_column(pattern: re.Pattern[str]) -> Callable[[Sequence[str]], bool]:
    return lambda header: any(map(pattern.fullmatch, header))


def columns_like(table: Table, pattern: re.Pattern[str]) -> list[re.Match[str]]:
    return list(filter(None, map(pattern.fullmatch, table.frame.columns)))


def columns_by_target(table: Table, pattern: re.Pattern[str]) -> dict[str, list[tuple[float, str]]]:
    """The pattern's groups are a target and a level."""
    by_target = defaultdict(list)
    for match in columns_like(table, pattern):
        by_target[match[1]].append((float(match[2]), match.string))
    return by_target


def checked(table: Table, levels: Iterable[float]) -> list[float]:
    try:
        return [canonical(level) for level in levels]
    except ValueError as error:
        raise table.refuse(Code.UNKNOWN_LAYOUT, str(error), "Correct or remove it") from None


def levels_named(table: Table, texts: Sequence[str]) -> dict[str, float]:
    if text := doubtful_level(texts):
        percent = int(text.strip()[-3:])
        found = f"{quote(text)} could be p{percent} or p{percent / 10:g}"
        raise table.refuse(Code.AMBIGUOUS_COLUMN, found, "Rename it as one of these")
    return levels_in(texts)


def wide(table: Table, by_level: Sequence[tuple[float, str]]) -> Rows:
    levels, columns = checked(table, (level for level, _ in by_level)), [c for _, c in by_level]
    if twins := [c for c, level in zip(columns, levels, strict=True) if levels.count(level) > 1]:
        found = f"columns {quote_all(twins)} name the same level"
        raise table.refuse(Code.DUPLICATE_COLUMN, found, "Keep one")
    return Rows(table, levels, numbers(table, columns), set(columns))


def interval_ends(width: Decimal) -> tuple[float, float]:
    """The levels at the ends of a central interval that holds this share."""
    return float((1 - width) / 2), float((1 + width) / 2)


def by_targets(parts: dict[str, Rows]) -> list[Rows]:
    """The rows of each target that a header names. Several are told apart by a key."""
    spent = set().union(*(part.spent for part in parts.values()))
    for target, part in parts.items():
        part.spent = spent
        if len(parts) > 1:
            part.constants = {"target_name": target}
        else:
            part.target = target
    return list(parts.values())
