"""One table of forecasts, read by itself: its rows, their keys and their members."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
import polars as pl

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote_all
from poolcast.io.files.formats import read_table
from poolcast.io.files.table import Reader, Source, Table
from poolcast.io.tables import headers
from poolcast.io.tables.cells import as_text, ids
from poolcast.io.tables.keys import group, keys_of
from poolcast.io.tables.layouts import FORECASTS, Rows, read_rows
from poolcast.io.tables.levels import target_column
from poolcast.io.tables.mix_ups import read_as
from poolcast.numerics.kernel import Ints


class Part(NamedTuple):
    """Rows of one table, with the keys and the member of each."""

    rows: Rows
    keys: pl.DataFrame
    members: pl.Series

    def telling(self) -> Ints:
        """The rows that bring a new forecast, member or grid: they alone shape the outline."""
        grids = pl.DataFrame({"member": self.members, "level": self.rows.level_of})
        if target := target_column(self.rows):
            grids = grids.with_columns(target=self.rows.table.frame[target])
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


class FileRead(NamedTuple):
    name: str
    member: str
    """Whose it is, if it names none."""
    parts: list[Part]
    """Empty if it was skipped."""
    failure: PoolcastError | None = None
    """If it is a result that says that its model failed."""


def read_file(source: Source, member: str, reader: Reader) -> FileRead:
    try:
        with read_as("forecasts", source, reader):
            return FileRead(source.name, member, _read_parts(source, member, reader))
    except PoolcastError as error:
        if error.code != Code.FAILED:
            raise
        reader.tally.note(error.faults[0].sentence(), of_input=True)
        return FileRead(source.name, member, [], error)


def usable_parts(files: Sequence[FileRead]) -> tuple[list[Part], list[str]]:
    """Also returns the members whose results say that they failed."""
    failures = {file.member: file.failure for file in files if file.failure}
    if parts := [part for file in files for part in file.parts]:
        return parts, list(failures)
    where = quote_all([file.name for file in files])
    empty = PoolcastError.of(Code.EMPTY_TABLE, where, "no row is a quantile", "Check the export")
    raise next(iter(failures.values()), empty)


def _read_parts(source: Source, default: str, reader: Reader) -> list[Part]:
    reader.runtime.checkpoint()
    table, parts = read_table(source, FORECASTS, reader), []
    had_rows = not table.frame.is_empty()
    for rows in read_rows(table):
        if table.frame.is_empty():
            if had_rows:  # as a hub's model that gives only other output types
                return []
            if PurePath(source.name).name.startswith("part"):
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
