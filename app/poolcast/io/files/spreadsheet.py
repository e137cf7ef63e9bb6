"""Writing a table as an Excel workbook, in which text stays text."""

from typing import IO, Any

import polars as pl
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT = 1_048_575, 16_384, 32_767
_LARGEST_EXACT = 10**15  # Excel keeps 15 digits
_DIGITS = 12
_WIDEST = 40
_UNWRITABLE = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"


def write_workbook(frame: pl.DataFrame, sink: IO[bytes]) -> None:
    names, columns = _as_excel_holds(pl.Series(frame.columns)), list(map(_as_excel_holds, frame))
    texts = [each for each in (names, *columns) if each.dtype == pl.String]
    too_long = any((each.str.len_chars() > _LONGEST_TEXT).any() for each in texts)
    if frame.height > _MOST_ROWS or frame.width > _MOST_COLUMNS or too_long:
        found = "the table has more rows, columns or text in a cell than a sheet holds"
        raise PoolcastError.of(Code.UNWRITABLE_OUTPUT, "output", found, "Write CSV or Parquet")
    book = Workbook(write_only=True)
    sheet = book.create_sheet("poolcast")
    sheet.freeze_panes = "B2"
    sheet.auto_filter.ref = f"A1:{get_column_letter(frame.width)}{frame.height + 1}"
    for place, (name, column) in enumerate(zip(names, columns, strict=True), start=1):
        widest = max([len(name) + 2, *(len(str(cell)) for cell in column.head(100))])
        sheet.column_dimensions[get_column_letter(place)].width = min(widest, _WIDEST) + 2

    def text(value: str) -> Any:
        cell = WriteOnlyCell(sheet, value)
        cell.data_type = "s"  # openpyxl takes =… for a formula, and #N/A for an error
        return cell

    header = list(map(text, names))
    for cell in header:
        cell.font = Font(bold=True)
    sheet.append(header)
    for row in zip(*(column.to_list() for column in columns), strict=True):
        sheet.append([text(own) if type(own) is str and own[:1] in "=#" else own for own in row])
    book.save(sink)


def _as_excel_holds(column: pl.Series) -> pl.Series:
    kind = column.dtype
    if kind.is_float():
        rounded = column.cast(pl.Float64).fill_nan(None)
        return rounded.zip_with(rounded % 1 == 0, rounded.round_sig_figs(_DIGITS))
    is_exact = kind.is_numeric() and not (column.cast(pl.Float64).abs() >= _LARGEST_EXACT).any()
    is_plain_time = isinstance(kind, pl.Datetime) and not kind.time_zone
    if is_exact or is_plain_time or kind in (pl.Boolean, pl.Date):
        return column
    text = column.dt.to_string("iso") if kind.is_temporal() else column.cast(pl.String)
    return text.str.replace_all(_UNWRITABLE, "\ufffd")
