"""CSV and its relatives, as tables of text."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from itertools import islice

import polars as pl

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote, quote_all
from poolcast.io.files.table import Expected, Reader, Table

FORMULA = r"[=+\-@\t\r]"
"""What a spreadsheet takes for the start of a formula."""

_LINE = re.compile(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n")
_TITLE_LINES = 50
_LONGEST_HEADER = 100_000
CELL_BYTES = 16


def read_delimited(name: str, data: bytes, expected: Expected, reader: Reader) -> Table:
    text, encoding = decode(data)
    if "\n" not in text:
        text = text.replace("\r", "\n")
    top = list(islice(_LINE.finditer(text), _TITLE_LINES))  # StringIO would copy it all, fourfold
    lines = (line[0] for line in top)
    table = table_from_lines(name, lines, lambda n: text[top[n - 1].end() :], expected, reader)
    if table is None:
        header = re.split(r"[,;\t|]", text[:2000].strip().partition("\n")[0].strip())
        found, fix = "it is empty", "Check the export"
        if text.strip():
            found = f"no header with {expected.needs}; it starts {quote_all(header)}"
            fix = expected.fix(header) if expected.fix else fix
        raise PoolcastError.of(Code.UNKNOWN_LAYOUT, quote(name), found, fix)
    if not encoding.startswith("utf"):
        table.note(f"not UTF-8, so read as {encoding}")
    return table


def decode(data: bytes) -> tuple[str, str]:
    """The text, and the encoding that its byte-order mark or its bytes imply."""
    from bs4.dammit import UnicodeDammit

    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    return decoded.unicode_markup or "", decoded.original_encoding or "utf-8"


def split_line(line: str) -> tuple[list[str], str]:
    """A line's cells and its delimiter."""
    sniffer = csv.Sniffer()
    sniffer.preferred = ["\t", ";", "|", ","]  # beside any of the others, a comma is a decimal mark
    try:
        delimiter = sniffer.sniff(re.sub("[\"']", "", line), "\t;|,").delimiter
    except csv.Error:
        delimiter = ","
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells], delimiter


def table_from_lines(
    name: str, lines: Iterator[str], below: Callable[[int], str], expected: Expected, reader: Reader
) -> Table | None:
    """Find the header among the first lines. ``below`` gives the text that follows a line."""
    full_lines = set()
    for number, line in enumerate(islice(lines, _TITLE_LINES), start=1):
        header, delimiter = split_line(line[:_LONGEST_HEADER])
        if expected.is_header(header):
            if (len(header), delimiter) in full_lines and _has_number(header):
                return None  # it is a row of data, under a header of another kind
            table = Table(name, pl.DataFrame(), reader, delimiter=delimiter, header_line=number)
            if number > 1:
                table.note(f"skipped {number - 1} line(s) above the header")
            _read_rows(table, header, below(number))
            return table
        if all(header):
            full_lines.add((len(header), delimiter))
    return None


def _has_number(cells: list[str]) -> bool:
    return any(re.fullmatch(r"[\d.,]+", cell) for cell in cells)


def _read_rows(table: Table, header: list[str], text: str) -> None:
    assert table.delimiter
    header_line = table.header_line
    # One column more than the header has, to see what spills over.
    names = [str(i) for i in range(len(header) + 1)]
    text, runtime = text.rstrip("\r\n"), table.reader.runtime
    lines = text.count("\n") + 1
    runtime.check("max_table_bytes", lines * len(names) * CELL_BYTES, "the decoded table")
    if runtime.limits:
        unwritten = lines * (len(header) - 1) - text.count(table.delimiter)
        runtime.check_growth(unwritten * CELL_BYTES, len(text), "the cells that short lines lack")
    data = f"{table.delimiter.join(names)}\n{text}".encode()
    try:
        frame = pl.read_csv(data, separator=table.delimiter, infer_schema=False)
    except pl.exceptions.PolarsError:
        raise _find_broken_line(table, text, len(header), header_line) from None
    del data
    table.frame = frame.select(pl.all().str.strip_chars()).select(
        pl.when(pl.all() != "").then(pl.all())
    )
    table.lines = pl.int_range(header_line + 1, header_line + 1 + frame.height, eager=True)
    filled = table.frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    if not filled.all():
        table.keep(filled)
    if table.frame[names[-1]].is_not_null().any():
        raise _find_broken_line(table, text, len(header), header_line)
    table.frame = name_columns(table, table.frame.get_columns()[:-1], header)


def name_columns(table: Table, columns: list[pl.Series], header: list[str]) -> pl.DataFrame:
    """Name the columns, leaving out nameless ones that are empty or only number the rows."""
    kept: dict[str, pl.Series] = {}
    for i, (name, column) in enumerate(zip(header, columns, strict=True), start=1):
        if name.casefold() in kept:
            raise table.refuse(
                Code.DUPLICATE_COLUMN, f"two columns are named {quote(name)}", "Rename one"
            )
        if name and not re.fullmatch(r"Unnamed: \d+|__index_level_\d+__", name):
            kept[name.casefold()] = column.alias(name)
        elif (i == 1 or name) and (label := _row_labels(column, [*header, *kept])):
            table.note(f"column {i} has no name, and is called {quote(label)}")
            kept[label] = column.alias(label)
        elif column.is_not_null().any():
            if column.dtype.is_nested() or not column.cast(pl.String).str.contains(r"^\d+$").all():
                raise table.refuse(
                    Code.UNKNOWN_LAYOUT, f"column {i} has no name", "Name or remove it"
                )
            table.note(f"column {i} has no name, and was taken for row numbers")
    return pl.DataFrame(list(kept.values()))


def _row_labels(column: pl.Series, header: list[str]) -> str | None:
    """A name for the index that pandas and R write, unless it only numbers the rows."""
    if not (column.dtype == pl.String or column.dtype.is_temporal()) or column.has_nulls():
        return None
    texts, taken = column.cast(pl.String), {name.casefold() for name in header}
    if texts.str.contains(r"^\d+$").all():
        # R's forecast package numbers the periods of a series that has no calendar.
        return (
            "date" if taken & {"point forecast", "point.forecast"} and "date" not in taken else None
        )
    is_dated = texts.str.contains(r"^\d{4}(-\d\d| ?Q[1-4]$)|^[A-Z][a-z]{2} \d{4}$").all()
    name = "date" if is_dated else "row_name"
    return None if name in taken else name


def _find_broken_line(table: Table, text: str, width: int, header_line: int) -> PoolcastError:
    rows = csv.reader(io.StringIO(text), delimiter=table.delimiter or ",", strict=True)
    found, start = "a quote mark stands inside a cell that is not quoted", 0
    try:
        for row in rows:
            if len(row) > width + 1 or any(row[width:]):
                found = f"{len(row)} cells where the header has {width}"
                break
            start = rows.line_num
        else:
            start = text[: text.find('"') + 1].count("\n")
    except csv.Error:
        found = "a quoted cell is not closed properly"
    where = f"{quote(table.name)}, line {header_line + start + 1}"
    fix = 'Put cells that hold the delimiter or a quote mark in quotes, as in "1,5" or "12"" pipe"'
    return PoolcastError.of(Code.UNREADABLE_TABLE, where, found, fix)
