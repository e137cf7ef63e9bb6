"""A workbook's table: its cells as they are shown, and its numbers as they are stored."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, time
from itertools import chain
from typing import Any
from zipfile import ZipFile

import polars as pl

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote, quote_all
from poolcast.io.files.delimited import CELL_BYTES, table_from_lines
from poolcast.io.files.table import Expected, Reader, Table

_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")


class _Padded(int):
    """A whole number that is shown with leading zeros, as ids are."""

    digits = 0

    def __str__(self) -> str:
        return format(int(self), f"0{self.digits}d")


class _Sheet:
    """The cells that hold something. Empty columns are left out, however far apart the rest are."""

    def __init__(self, sheet: Any, xml: bytes, spent: int, reader: Reader) -> None:
        self.title, self._runtime, self.spent = sheet.title, reader.runtime, spent
        self._columns: dict[int, dict[int, Any]] = defaultdict(dict)
        """Values by column and then by row, both counted from 1."""
        self.valueless: set[str] = set()
        """Cells that have only a style, or a formula that was never worked out."""
        for row in self.rows(sheet):
            for cell in row:
                if (value := cell.value) is not None:
                    self._columns[cell.column][cell.row] = (
                        value if type(value) in (str, float) else _as_shown(cell)
                    )
                elif cell.data_type == "n":
                    self.valueless.add(cell.coordinate)
        self._columns = dict(sorted(self._columns.items()))
        self._merged = (
            [each.decode() for each in _MERGED.findall(xml)] if b"mergeCell" in xml else []
        )
        self._height = max(map(max, self._columns.values()), default=0)
        self._spend(self._height * len(self._columns))

    def rows(self, sheet: Any) -> Iterator[list[Any]]:
        from openpyxl.cell.read_only import EMPTY_CELL

        sheet.reset_dimensions()
        for row in sheet.iter_rows():
            self._runtime.checkpoint()
            self._spend(len(row) + 4)
            yield [cell for cell in row if cell is not EMPTY_CELL]

    def _spend(self, cells: int) -> None:
        self.spent += CELL_BYTES * cells
        self._runtime.check("max_table_bytes", self.spent, "the decoded table")

    def table(self, name: str, expected: Expected, reader: Reader) -> Table | None:
        rows = range(1, self._height + 1)

        def below_header(header_line: int) -> str:
            self._spread_merged(header_line)
            return self._text(rows[header_line:])

        lines = (self._text([row]) for row in rows)
        table = table_from_lines(name, lines, below_header, expected, reader)
        if table:
            for column in self._columns.values():
                header = str(column.get(table.header_line, "")).strip()
                stored = list(map(_number, map(column.get, rows)))
                table.stored_numbers[header] = pl.Series(header, stored, pl.Float64)
        return table

    def _text(self, rows: Sequence[int]) -> str:
        columns = [map(column.get, rows) for column in self._columns.values()]
        csv.writer(text := io.StringIO(newline=""), delimiter="\t").writerows(
            zip(*columns, strict=True)
        )
        return text.getvalue()

    def _spread_merged(self, header_line: int) -> None:
        """A merged cell's value is stored only at its top left, and holds for all that it spans."""
        from openpyxl.utils import range_boundaries

        for left, top, right, bottom in map(range_boundaries, self._merged):
            assert left and top and right and bottom  # noqa: PT018
            value = self._columns.get(left, {}).get(top)
            if top > header_line and value is not None:
                rows = range(top, min(bottom, self._height) + 1)
                spanned = [own for place, own in self._columns.items() if left <= place <= right]
                self._spend(len(rows) * len(spanned) + len(self._columns))
                for column in spanned:
                    column.update(dict.fromkeys(rows, value))


def read_workbook(name: str, data: bytes, expected: Expected, reader: Reader) -> Table:
    from openpyxl import load_workbook

    archive = ZipFile(io.BytesIO(data))
    spent = sum(part.file_size for part in archive.infolist())
    reader.runtime.check("max_table_bytes", spent, "the decoded table")
    found: list[tuple[_Sheet, Table]] = []
    hidden = []
    for each in load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
        if each.sheet_state != "visible":
            hidden.append(each.title)
            continue
        # Read row by row, openpyxl does not tell which cells are merged.
        xml = archive.read(each._worksheet_path)  # type: ignore[attr-defined]
        sheet = _Sheet(each, xml, spent, reader)
        if table := sheet.table(name, expected, reader):
            found.append((sheet, table))
        spent = sheet.spent
    if len(found) != 1:
        titles = quote_all([sheet.title for sheet, _ in found])
        which = f"sheets {titles} all have" if found else "no visible sheet has"
        fix = "Keep the table on one sheet"
        raise PoolcastError.of(Code.UNKNOWN_LAYOUT, quote(name), f"{which} {expected.needs}", fix)
    sheet, table = found[0]
    if hidden:
        table.note(f"hidden sheets {quote_all(hidden)} were not read")
    if sheet.valueless:
        formulas = load_workbook(io.BytesIO(data), read_only=True)[sheet.title]
        _require_values(name, sheet, formulas, table.header_line)
    return table


def _require_values(name: str, sheet: _Sheet, formulas: Any, header_line: int) -> None:
    for cell in chain.from_iterable(sheet.rows(formulas)):
        is_unknown = cell.data_type == "f" and cell.coordinate in sheet.valueless
        if is_unknown and cell.row >= header_line:
            where = f"{quote(name)}, cell {cell.coordinate}"
            fix = "Open the workbook in a spreadsheet program and save it"
            raise PoolcastError.of(Code.NOT_A_NUMBER, where, "its formula has no stored value", fix)


def _as_shown(cell: Any) -> object:
    value = cell.value
    if isinstance(value, datetime) and value.time() == time():
        return value.date()
    if type(value) is int and cell.has_style and set(cell.number_format) == {"0"}:
        value = _Padded(value)
        value.digits = len(cell.number_format)
    return value


def _number(value: Any) -> float | None:
    return float(value) if type(value) in (int, float, _Padded) else None
