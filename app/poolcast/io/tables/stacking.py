"""The keys of several tables as one frame, under the first one's names."""

from collections.abc import Sequence

import polars as pl

from poolcast.contract.codes import Code
from poolcast.contract.errors import quote, quote_all
from poolcast.contract.tables import Timeline
from poolcast.contract.wording import Option, Words
from poolcast.data.index import fold
from poolcast.io.files.table import Table
from poolcast.io.tables.cells import as_text
from poolcast.io.tables.keys import group, pair_columns
from poolcast.io.tables.layouts import Rows
from poolcast.io.tables.matching import date_the_steps, stacked
from poolcast.io.tables.times import time_columns

_ANY_TARGET = ("target", "y", "value")  # what libraries call whatever they forecast
_SAME_KEYS = Words("Give every file the same key columns, or name them with {}", Option("by"))


def stack_keys(
    parts: Sequence[Rows], keys: Sequence[pl.DataFrame], timeline: Timeline
) -> pl.DataFrame:
    tables = [
        Table(part.table.name, frame, part.table.reader, part.table.lines, part.table.delimiter)
        for part, frame in zip(parts, keys, strict=True)
    ]
    date_the_steps(tables, timeline)
    pairs = [pair_columns(tables[0].frame.columns, table) for table in tables]
    shared = [name for name in tables[0].frame.columns if all(name in each for each in pairs)]
    targets: dict[str, Table] = {}
    for part, table, own in zip(parts, tables, pairs, strict=True):
        matched = {own[name] for name in shared}
        _check_left_out(table, matched)
        if target := part.target or _unmatched_target(table, matched):
            targets.setdefault(fold(target), table)
    _check_targets(targets)
    columns = [
        stacked([(table, own[name]) for table, own in zip(tables, pairs, strict=True)], timeline)
        for name in shared
    ]
    frame = pl.DataFrame(columns or None, height=sum(table.frame.height for table in tables))
    _check_origins(tables, frame, timeline)
    return frame


def _check_left_out(table: Table, shared: set[str]) -> None:
    """A key that some files lack can go only if it tells no two of this file's forecasts apart."""
    if not (extra := [name for name in table.frame.columns if name not in shared]):
        return
    kept = table.frame.drop(extra)
    if not shared or len(group(kept)[1]) < len(group(table.frame)[1]):
        found = f"other files lack its {quote_all(extra)}"
        raise table.refuse(Code.DIFFERENT_KEYS, found, _SAME_KEYS)
    table.note(f"{quote_all(extra)} not used as keys: other files lack them")


def _unmatched_target(table: Table, matched: set[str]) -> str | None:
    """What a table forecasts, if a key that other files lack says so."""
    name = table.find(["target_name", "target"])
    if name is None or name in matched:
        return None
    targets = as_text(table.frame[name]).unique()
    return targets[0] if len(targets) == 1 else None


def _check_targets(targets: dict[str, Table]) -> None:
    named = [name for name in targets if name not in _ANY_TARGET and not name.isdigit()]
    if len(named) > 1:
        one, other = named[:2]
        found = f"it forecasts {quote(other)}, and {quote(targets[one].name)} {quote(one)}"
        fix = "Give one target at a time, or the same name in both if they are one"
        raise targets[other].refuse(Code.DIFFERENT_TARGETS, found, fix)


def _check_origins(tables: Sequence[Table], keys: pl.DataFrame, timeline: Timeline) -> None:
    """A file without origins must not bring together those of other files that differ."""
    having, rows, start = [], [], 0
    for table in tables:
        if origin := time_columns(table, timeline, required=False).origin:
            having.append((table, origin))
            rows.append(keys[start : start + table.frame.height])
        start += table.frame.height
    if not 1 < len(having) < len(tables):
        return
    without = pl.concat(rows)
    origins = stacked(having, timeline).alias("".join(without.columns) + " origin")
    if len(group(without)[1]) < len(group(without.with_columns(origins))[1]):
        table, name = having[0]
        found = f"files differ in their {quote(name)}, and others have none"
        raise table.refuse(Code.DIFFERENT_KEYS, found, _SAME_KEYS)
