"""Callers' Polars, pandas and Arrow tables, in and out."""

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from poolcast.combining.tally import Tally
from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, PoolcastNote
from poolcast.data.index import fold
from poolcast.io.files.folders import folder_sources
from poolcast.io.files.formats import from_arrow
from poolcast.io.files.table import Source
from poolcast.io.tables import headers
from poolcast.library.pandas import from_pandas, to_pandas


def _library(table: Any) -> str:
    """Which library's table this is, told without importing any."""
    modules = {each.__module__.partition(".")[0] for each in type(table).__mro__}
    return next((name for name in ("pandas", "pyarrow") if name in modules), "polars")


def sources(tables: Any, name: str, tally: Tally) -> list[Source]:
    """A table or a path, a list of them, or a mapping from each member's name to its table."""
    if isinstance(tables, Mapping):
        found = [
            each for member, own in tables.items() for each in _of_member(own, str(member), tally)
        ]
    elif isinstance(tables, list | tuple):
        found = [source(table, f"{name}[{i}]") for i, table in enumerate(tables)]
    else:
        found = [source(tables, name)]
    if not found:
        raise PoolcastError.of(Code.EMPTY_TABLE, name, "no table", "Pass at least one")
    return [each for given in found for each in _unfolded(given, tally)]


def _of_member(tables: Any, member: str, tally: Tally) -> list[Source]:
    if not isinstance(tables, list | tuple):
        return [source(tables, member, named=True)]
    found = [source(table, member, named=True) for table in tables]
    return [each._replace(content=_with_steps(each.content, tally)) for each in found]


def _with_steps(window: Any, tally: Tally) -> Any:
    """AutoGluon's backtest is a list of windows, none of which names its origin."""
    if not isinstance(window, pl.DataFrame) or window.columns[:2] != ["item_id", "timestamp"]:
        return window
    if not {*headers.ORIGIN, *headers.STEP}.isdisjoint(map(fold, window.columns)):
        return window
    tally.note("each table in a member's list was taken as a window, with steps from 1")
    return window.with_columns(
        step=pl.col("timestamp").rank("dense").over("item_id").cast(pl.Int64)
    )


def _flat(given: Any) -> list[Any]:
    inner = list(given.values()) if isinstance(given, Mapping) else given
    return (
        [each for own in inner for each in _flat(own)]
        if isinstance(inner, list | tuple)
        else [given]
    )


def paths(given: Any) -> list[Any]:
    return [each for each in _flat(given) if isinstance(each, str | os.PathLike)]


def optional(table: Any, name: str) -> Source | None:
    return None if table is None else source(table, name)


def _unfolded(given: Source, tally: Tally) -> list[Source]:
    """A folder stands for the tables in it."""
    if isinstance(given.content, Path) and given.content.is_dir():
        return [each._replace(member=given.member) for each in folder_sources(given.content, tally)]
    return [given]


def source(table: Any, name: str, *, named: bool = False) -> Source:
    if isinstance(table, str | os.PathLike):
        return Source(str(table), Path(table), name if named else None)
    if _library(table) == "pandas":
        table = from_pandas(table)
    elif isinstance(table, pl.LazyFrame):
        table = table.collect()
    elif _library(table) == "pyarrow":
        table = from_arrow(table)
    if not isinstance(table, pl.DataFrame):
        fix = "Pass a Polars, pandas or Arrow table, or a path"
        raise PoolcastError.of(Code.INVALID_REQUEST, name, f"got {type(table).__name__}", fix)
    return Source(name, table, name)


def like(given: Any, result: pl.DataFrame) -> Any:
    """The result as the kind of table that was given."""
    tables = _flat(given)
    library = _library(tables[0])
    if library == "pandas":
        return to_pandas(result, [each for each in tables if _library(each) == "pandas"])
    return result.to_arrow() if library == "pyarrow" else result


def warn_of_notes(tally: Tally) -> None:
    for note in tally.notes():
        warnings.warn(note, PoolcastNote, stacklevel=3)
