"""Callers' Polars, pandas and Arrow tables, in and out."""

import os
import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from poolcast.combining.tally import Tally
from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, PoolcastNote
from poolcast.io.files.folders import folder_sources
from poolcast.io.files.formats import ODD_OFFSET, from_arrow
from poolcast.io.files.table import Source


def _library(table: Any) -> str:
    """Which library's table this is, told without importing any."""
    modules = {each.__module__.partition(".")[0] for each in type(table).__mro__}
    return next((name for name in ("pandas", "pyarrow") if name in modules), "polars")


def sources(tables: Any, name: str, tally: Tally) -> list[Source]:
    """A table or a path, a list of them, or a mapping from each member's name to its table."""
    if isinstance(tables, Mapping):
        found = [source(table, str(member), named=True) for member, table in tables.items()]
    elif isinstance(tables, list | tuple):
        found = [source(table, f"{name}[{i}]") for i, table in enumerate(tables)]
    else:
        found = [source(tables, name)]
    if not found:
        raise PoolcastError.of(Code.EMPTY_TABLE, name, "no table", "Pass at least one")
    return [each for given in found for each in _unfolded(given, tally)]


def _unfolded(given: Source, tally: Tally) -> list[Source]:
    """A folder stands for the tables in it."""
    if isinstance(given.content, Path) and given.content.is_dir():
        return [each._replace(member=given.member) for each in folder_sources(given.content, tally)]
    return [given]


def source(table: Any, name: str, *, named: bool = False) -> Source:
    if isinstance(table, str | os.PathLike):
        return Source(str(table), Path(table), name if named else None)
    if _library(table) == "pandas":
        keyed = any(level is not None for level in table.index.names)  # as AutoGluon's are
        table = table.reset_index() if keyed else table
        odd = [name for name, dtype in table.dtypes.items() if re.search(ODD_OFFSET, str(dtype))]
        table = pl.from_pandas(table.astype(dict.fromkeys(odd, "string")))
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
    tables = list(given.values()) if isinstance(given, Mapping) else given
    library = _library(tables[0] if isinstance(tables, list | tuple) else tables)
    if library == "pandas":
        return result.to_pandas()
    return result.to_arrow() if library == "pyarrow" else result


def warn_of_notes(tally: Tally) -> None:
    for note in tally.notes():
        warnings.warn(note, PoolcastNote, stacklevel=3)
