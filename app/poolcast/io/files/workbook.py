"""A workbook's table: its cells as they are shown, and its numbers as they are stored."""

import csv
import io
import re
from collections.abc import Iterator
from datetime import datetime, time
from itertools import product
from typing import Any, NamedTuple
from zipfile import ZipFile

import polars as pl

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote, quote_all
from poolcast.io.files.delimited import CELL_BYTES, table_from_lines
from poolcast.io.files.table import Expected, Reader, Table

_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")


class Cell(NamedTuple):
    text: str
    number: float | None


Place = tuple[int, int]  # row and column, from 1
_EMPTY = Cell("", None)


class _Sheet:
    """The cells that hold something. Empty columns are left out, however far apart the rest are."""

    def __init__(self, sheet: Any, xml: bytes, spent: int, reader: Reader) -> None:
        self.title, self._runtime, self.spent = sheet.title, reader.runtime, spent
        self.cells: dict[Place, Cell] = {}
        self.valueless: set[Place] = set()
        """Cells that have only a style, or a formula that was never worked out."""
        for cell in self.present(sheet):
            if cell.value is not None:
                self.cells[cell.row, cell.column] = _cell(cell)
            elif cell.data_type == "n":
                self.valueless.add((cell.row, cell.column))
        self._merged = [each.decode() for each in _MERGED.findall(xml)]
        self._columns = sorted({column for _, column in self.cells})
        self._height = max((row for row, _ in self.cells), default=0)
        self._spend(self._height * len(self._columns))

    def present(self, sheet: Any) -> Iterator[Any]:
        from openpyxl.cell.read_only import EMPTY_CELL

        sheet.reset_dimensions()
        for row in sheet.iter_rows():
            self._runtime.checkpoint()
            self._spend(len(row) + 4)
            yield from (cell for cell in row if cell is not EMPTY_CELL)

    def _spend(self, cells: int) -> None:
        self.spent += CELL_BYTES * cells
        self._runtime.check("max_table_bytes", self.spent, "the decoded table")

    def table(self, name: str, expected: Expected, reader: Reader) -> Table | None:
        lines = map(self._line, range(1, self._height + 1))

        def below_header(header_line: int) -> str:
            self._spread_merged(header_line)
            return "".join(lines)

        table = table_from_lines(name, lines, below_header, expected, reader)
        if table:
            rows = range(1, self._height + 1)
            for column in self._columns:
                header = self.cells.get((table.header_line, column), _EMPTY).text.strip()
                stored = [self.cells.get((row, column), _EMPTY).number for row in rows]
                table.stored_numbers[header] = pl.Series(header, stored, pl.Float64)
        return table

    def _line(self, row: int) -> str:
        texts = [self.cells.get((row, column), _EMPTY).text for column in self._columns]
        csv.writer(line := io.StringIO(newline=""), delimiter="\t").writerow(texts)
        return line.getvalue()

    def _spread_merged(self, header_line: int) -> None:
        """A merged cell's value is stored only at its top left, and holds for all that it spans."""
        from openpyxl.utils import range_boundaries

        for left, top, right, bottom in map(range_boundaries, self._merged):
            assert left and top and right and bottom  # noqa: PT018
            if top > header_line and (cell := self.cells.get((top, left))):
                rows = range(top, min(bottom, self._height) + 1)
                columns = [column for column in self._columns if left <= column <= right]
                self._spend(len(rows) * len(columns) + len(self._columns))
                self.cells |= dict.fromkeys(product(rows, columns), cell)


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
    for cell in sheet.present(formulas):
        is_unknown = cell.data_type == "f" and (cell.row, cell.column) in sheet.valueless
        if is_unknown and cell.row >= header_line:
            where = f"{quote(name)}, cell {cell.coordinate}"
            fix = "Open the workbook in a spreadsheet program and save it"
            raise PoolcastError.of(Code.NOT_A_NUMBER, where, "its formula has no stored value", fix)


def _cell(cell: Any) -> Cell:
    value = cell.value
    if isinstance(value, datetime) and value.time() == time():
        return Cell(str(value.date()), None)
    if type(value) not in (int, float):
        return Cell(str(value), None)
    is_padded = type(value) is int and cell.has_style and set(cell.number_format) == {"0"}
    return Cell(str(value).zfill(len(cell.number_format) if is_padded else 0), float(value))
