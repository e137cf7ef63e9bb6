"""A table as it was read, before its layout is known."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import polars as pl

from poolcast.combining.tally import Tally
from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote, suggest
from poolcast.contract.runtime import Runtime
from poolcast.contract.tables import Reading
from poolcast.contract.wording import Text, Words
from poolcast.data.index import fold


class Source(NamedTuple):
    """Something to read a table from."""

    name: str
    content: Path | bytes | bytearray | pl.DataFrame
    member: str | None = None
    """Whose forecasts they are, if no column says. Default: from the file's name."""
    keys: Mapping[str, str] | None = None
    """Columns that its ``key=value`` folders stand for."""


class Expected(NamedTuple):
    """What kind of table is wanted, so that its header can be told from a title above it."""

    is_header: Callable[[Sequence[str]], bool]
    needs: str
    """The columns it needs, in words."""
    fix: Callable[[Sequence[str]], str] | None = None
    """Advice for a table that has this header instead."""


@dataclass(frozen=True)
class Reader:
    """What reading needs besides the source."""

    runtime: Runtime = field(default_factory=Runtime)
    tally: Tally = field(default_factory=Tally)
    reading: Reading = field(default_factory=Reading.model_construct)


@dataclass
class Table:
    name: str
    frame: pl.DataFrame
    reader: Reader
    lines: pl.Series | None = None
    """In a text file or a workbook, the line of each row."""
    delimiter: str | None = None
    header_line: int = 0
    stored_numbers: dict[str, pl.Series] = field(default_factory=dict)
    """In a workbook, each column's numeric cells by line from the first. Null at the others."""

    def find(self, names: Iterable[str]) -> str | None:
        """The first of these columns that the table has."""
        folded = {fold(column): column for column in self.frame.columns}
        return next((folded[fold(name)] for name in names if fold(name) in folded), None)

    def require(self, name: str) -> str:
        if (column := self.find([name])) is None:
            raise self.refuse(
                Code.MISSING_COLUMN, f"no column {quote(name)}", suggest(name, self.frame.columns)
            )
        return column

    def keep(self, rows: pl.Series) -> None:
        self.lines = self.places().filter(rows)
        self.frame = self.frame.filter(rows)

    def places(self) -> pl.Series:
        return (
            pl.int_range(1, self.frame.height + 1, eager=True) if self.lines is None else self.lines
        )

    def note(self, text: Text) -> None:
        self.reader.tally.note(Words("{}: {}", quote(self.name), text), of_input=True)

    def refuse(
        self, code: Code, found: Text, fix: Text, row: int | None = None, column: str | None = None
    ) -> PoolcastError:
        where = quote(self.name)
        if row is not None:
            where += f", {'line' if self.delimiter else 'row'} {self.places()[row]}"
        if column is not None:
            where += f", column {quote(column)}"
        return PoolcastError.of(code, where, found, fix)
