"""Numbers and ids from cells, as people and programs write them."""

from collections.abc import Sequence

import polars as pl

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote
from poolcast.contract.wording import Option, Text, Words
from poolcast.io.files.delimited import FORMULA
from poolcast.io.files.table import Table

Faults = dict[int, PoolcastError]

_BLANKS = ["", "na", "n/a", "null", "none", "nan", "-", "<na>"]
_NOT_FINITE = r"^(#n/a|[+-]?inf(inity)?)$"
_NUMBER = (
    r"^[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{0}]\d{{3}})+|\d+)(?:[{1}]\d*)?|[{1}]\d+)(?:e[+-]?\d+)?%?$"
)
_MARKS = {"point": (",", "."), "comma": (".", ",")}  # for thousands, for decimals


def numbers(table: Table, columns: Sequence[str], faults: Faults | None = None) -> pl.DataFrame:
    """The columns as floats, null where blank. One decimal mark must fit them all.

    A cell that is no number refuses the table or, given ``faults``, is entered there by row.
    A failed lookup and infinity are then faults too, so that no default takes their place.
    """
    frame = table.frame.select(pl.nth([table.frame.get_column_index(name) for name in columns]))
    for column in frame:
        if not (column.dtype.is_numeric() or column.dtype in (pl.String, pl.Null)):
            fix = "Store numbers in it"
            raise table.refuse(
                Code.NOT_A_NUMBER, f"it holds {column.dtype}", fix, column=column.name
            )
    if not table.stored_numbers.keys() >= set(columns):
        return _from_cells(table, frame, faults)
    # A workbook's numeric cell is its number, whichever decimal mark the text beside it has.
    rows = table.places() - 1
    stored = [table.stored_numbers[name].gather(rows) for name in columns]
    texts = [own.set(known.is_not_null(), None) for own, known in zip(frame, stored, strict=True)]
    read = _from_cells(table, pl.DataFrame(texts), faults)
    return pl.DataFrame([known.fill_null(own) for own, known in zip(read, stored, strict=True)])


def _from_cells(table: Table, frame: pl.DataFrame, faults: Faults | None) -> pl.DataFrame:
    plain = frame.select((~pl.selectors.by_dtype(pl.Float32)).cast(pl.Float64, strict=False))
    plain = frame.with_columns(plain)
    texts = [column for column in frame if column.dtype == pl.String]
    all_read = all(plain[text.name].null_count() == text.null_count() for text in texts)
    if not texts or (
        all_read and table.delimiter != ";" and table.reader.reading.decimal != "comma"
    ):
        return plain
    cells = pl.concat(texts).str.to_lowercase().str.replace("−", "-").str.strip_chars()
    cells = cells.str.replace_all(r"(\d)[\s'’](\d{3}|%)", "$1$2")  # noqa: RUF001
    cells = cells.set(cells.is_in(_BLANKS), None)
    if faults is None:
        cells = cells.set(cells.str.contains(_NOT_FINITE), None)
    thousands, decimal = _MARKS[_decimal_mark(table, cells, [text.name for text in texts], faults)]
    cells = cells.str.replace_all(thousands, "", literal=True).str.replace(
        decimal, ".", literal=True
    )
    read = cells.str.replace("%", "e-2").cast(pl.Float64, strict=False)
    size = frame.height
    return plain.with_columns(read.slice(i * size, size).alias(t.name) for i, t in enumerate(texts))


def _decimal_mark(table: Table, cells: pl.Series, columns: list[str], faults: Faults | None) -> str:
    def refuse(at: int, code: Code, found: str, fix: Text) -> PoolcastError:
        column, row = divmod(at, table.frame.height)
        shown = quote(table.frame[columns[column]][row])
        return table.refuse(code, f"{shown} {found}", fix, row, columns[column])

    marks = [table.reader.reading.decimal] if table.reader.reading.decimal else list(_MARKS)
    misfits = {
        mark: (~cells.str.contains(_NUMBER.format(*_MARKS[mark]))).arg_true() for mark in marks
    }
    best = min(marks, key=lambda mark: len(misfits[mark]))
    for at in misfits[best]:
        error = refuse(
            at, Code.NOT_A_NUMBER, "is not a number", f"Write one, with a decimal {best}"
        )
        if faults is None:
            raise error
        faults[at % table.frame.height] = error
    if len(marks) > 1 and len(misfits["point"]) == len(misfits["comma"]):
        marked = (
            cells.scatter(misfits[best], None)
            .str.contains("[.,]" if table.delimiter == ";" else ",")
            .arg_true()
        )
        if len(marked):
            found = "could have a decimal mark or a thousands separator, and no other cell tells"
            fix = Words("Set {} or {}", Option("decimal", "point"), Option("decimal", "comma"))
            raise refuse(marked[0], Code.AMBIGUOUS_NUMBER, found, fix)
    return best


def holds_numbers(column: pl.Series) -> bool:
    """Whether any cell is a number, however it is written."""
    if column.dtype == pl.String:
        return column.str.contains(r"^[-+]?[.,]?\d[\d.,' ]*%?$").any()
    return column.dtype.is_numeric()


def fits_a_cell(column: pl.Series) -> bool:
    return not (column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary))


def ids(table: Table, name: str) -> pl.Series:
    """A key column, as written."""
    column = table.frame[name]
    if not fits_a_cell(column):
        fix = Words("Remove it, or name the keys with {}", Option("by"))
        raise table.refuse(
            Code.UNKNOWN_LAYOUT, f"a key cannot hold {column.dtype}", fix, column=name
        )
    if column.dtype != pl.String:
        return column
    if table.reader.runtime.limits:
        longest = column.str.len_chars().max()
        where = f"a cell of {quote(name)}"
        table.reader.runtime.check(
            "max_name_length", longest if isinstance(longest, int) else 0, where
        )
    # The apostrophe that keeps an id from running as a formula is not part of the id.
    if table.delimiter and column.str.starts_with("'").any():
        return column.str.replace(f"^'({FORMULA})", "$1")
    return column


def as_text(column: pl.Series) -> pl.Series:
    """Ids of any type in the form that CSV has them, so that files of different formats match."""
    if column.dtype.is_float():
        return column.cast(pl.String).str.strip_suffix(".0")
    if isinstance(column.dtype, pl.Duration):
        return column.dt.to_string("iso")
    text = column.cast(pl.String)
    if column.dtype.is_temporal():  # whatever its precision
        text = text.str.replace(r"(:\d\d)\.0+($|[+-])", "$1$2")
    return text.str.replace(r"^(\d{4}-\d\d-\d\d)[ T]00:00(:00(\.0+)?)?$", "$1")
