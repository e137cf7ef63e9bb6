"""A table of actuals: which rows and columns count, and what they say."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote, quote_all
from poolcast.contract.options import LARGEST_VALUE
from poolcast.contract.resolving import Resolved
from poolcast.contract.wording import Option, Words
from poolcast.data.forecasts import Actuals
from poolcast.data.index import Index, fold
from poolcast.io.files.formats import read_table
from poolcast.io.files.table import Expected, Reader, Source, Table
from poolcast.io.tables import headers
from poolcast.io.tables.cells import as_text, holds_numbers, numbers
from poolcast.io.tables.keys import describe, group
from poolcast.io.tables.mix_ups import read_as
from poolcast.io.tables.panel import Panel
from poolcast.io.tables.times import TimeColumns, read_all_times
from poolcast.numerics.kernel import Flags, Floats, Ints

_ACTUAL = headers.OBSERVED[:-1]
_MAYBE_ACTUAL = (
    "value",
    "demand",
    "sales",
    "quantity",
    "qty",
    "units",
    "sold",
    "units_sold",
    "target",
)
_YES, _NO = ["true", "1", "yes", "y", "t", "x"], ["false", "0", "no", "n", "f"]
STOCKOUT_MARKS = {
    **dict.fromkeys(
        ("stockout", "stock_out", "is_stockout", "out_of_stock", "oos", "sold_out"), _YES
    ),
    **dict.fromkeys(("in_stock", "instock", "is_in_stock"), _NO),
}
_NEEDS = "a date column and an actual column"


def read_actuals(
    source: Source, like: str | None, options: Resolved, reader: Reader
) -> tuple[Table, str, str]:
    """The table, and its date and value columns. The date's may be named ``like`` this."""
    with read_as("actuals", source, reader):
        table = read_table(source, Expected(partial(_is_header, options), _NEEDS), reader)
        _keep_observations(table)
        return table, *date_and_value(table, like, options)


def own_actuals(panel: Panel, times: TimeColumns, options: Resolved) -> Table:
    """Those that stand beside the forecasts, as y does in a cross-validation's frame."""
    keys, named = panel.keys, options.matching.actual_column
    kept = keys.frame.drop(name for name in (times.origin, times.step) if name)
    series = keys.find(headers.SERIES)
    if series and keys.frame[[name for name in (series, *times) if name]].is_unique().all():
        # Other keys then describe a forecast, as a promotion does, and must not split its series.
        marks = [name for name in kept.columns if fold(name) in STOCKOUT_MARKS]
        kept = kept[[name for name in (series, times.date, *marks) if name]]
    frames, lines = [], []
    for rows, slots in panel.rows:
        spare = rows.table.frame.drop(keys.frame.columns, strict=False)
        measures = spare.select(name for name in spare.columns if fold(name) in headers.OBSERVED)
        table = Table(rows.table.name, measures, keys.reader)
        if times.date and (column := table.find([named]) if named else _actual_column(table)):
            actual = numbers(rows.table, [column]).to_series().cast(pl.Float64).fill_nan(None)
            own = kept[slots // len(panel.forecasts.names)].with_columns(
                actual.alias(named or "actual")
            )
            frames.append(own.filter(actual.is_not_null()))
            lines.append(rows.table.places().filter(actual.is_not_null()))
            table.note(f"the actuals are its column {quote(column)}")
    if not frames:
        found = "no file was chosen for actuals, and the forecasts have no y beside a date"
        raise PoolcastError.of(Code.NO_ACTUALS, Option("actuals"), found, "Give their table")
    return Table(keys.name, pl.concat(frames), keys.reader, pl.concat(lines), keys.delimiter)


def _keep_observations(table: Table) -> None:
    """A hub's oracle also has rows of 0 and 1 for categories, which are no quantile's actual."""
    if kind := table.find(["output_type"]):
        others = table.frame[kind].cast(pl.String).is_in(["pmf", "cdf"]).fill_null(False)
        if others.any():
            table.note(f"skipped {others.sum():,} rows of output_type pmf or cdf")
            table.keep(~others)


def date_and_value(table: Table, like: str | None, options: Resolved) -> tuple[str, str]:
    date, named = table.find(filter(None, [like, *headers.DATE])), options.matching.actual_column
    value = table.require(named) if named else _actual_column(table)
    if not (date and value and table.frame.height):
        found = f"it needs rows with {_NEEDS}; it has {quote_all(table.frame.columns)}"
        fix = Words("Name them with {} and {}", Option("date_column"), Option("actual_column"))
        raise table.refuse(Code.MISSING_COLUMN, found, fix)
    return date, value


def _actual_column(table: Table) -> str | None:
    """A name that can only mean the actual comes before one that merely may."""
    for names in (_ACTUAL, _MAYBE_ACTUAL):
        columns = [column for column in table.frame if fold(column.name) in names]
        numeric = list(filter(holds_numbers, columns))  # a hub's target is a key
        if rivals := [each.name for each in numeric[1:] if not each.equals(numeric[0])]:
            found = f"any of {quote_all([numeric[0].name, *rivals])} could be the actual"
            fix = Words("Choose with {}", Option("actual_column"))
            raise table.refuse(Code.AMBIGUOUS_COLUMN, found, fix)
        if columns:
            return (numeric or columns)[0].name
    return None


def distinct_actuals(table: Table, index: Index, column: str, keys: list[str]) -> Actuals:
    """One for each series and period: a row may be repeated, but must then say the same."""
    value, stockout = numbers(table, [column]).to_series().to_numpy(), _stockouts(table)
    if len(absurd := np.flatnonzero(np.abs(value) > LARGEST_VALUE)):
        raise table.refuse(
            Code.NOT_FINITE, "it is beyond ±1e100", "Correct it", int(absurd[0]), column
        )
    assert index.series
    place, firsts = group(pl.DataFrame([index.series.of_row, index.period]))
    counted = np.ones(len(place), bool)
    if revised := table.find(["as_of"]):
        counted = _latest_revisions(table, revised, place)
        rows = np.flatnonzero(counted)
        firsts = rows[np.unique(place[rows], return_index=True)[1]]
    agree_with = np.where(counted, firsts[place], np.arange(len(place)))
    _require_agreement(table, agree_with, value, stockout, keys)
    return Actuals(index.take(firsts), value[firsts], stockout[firsts])


def _latest_revisions(table: Table, column: str, place: Ints) -> Flags:
    times = read_all_times(table, column)
    revisions = pl.DataFrame({"place": place, "time": times.wall - times.offset})
    latest = revisions.select(pl.col("time") == pl.col("time").max().over("place")).to_series()
    if not latest.all():
        table.note(f"skipped {(~latest).sum():,} actuals that a later {quote(column)} revises")
    return latest.to_numpy()


def _is_header(options: Resolved, header: Sequence[str]) -> bool:
    names = set(map(fold, header))
    dates = (
        [fold(options.timeline.date_column or ""), *headers.DATE]
        if options.timeline.date_column
        else headers.DATE
    )
    return len(names - {""}) > 1 and not names.isdisjoint(dates)


def _stockouts(table: Table) -> Flags:
    """A blank marks none."""
    stockout = np.zeros(table.frame.height, bool)
    for name in table.frame.columns:
        if fold(name) not in STOCKOUT_MARKS:
            continue
        marks = as_text(table.frame[name]).str.to_lowercase().fill_null("").replace("nan", "")
        if len(odd := (~marks.is_in([*_YES, *_NO, ""])).arg_true()):
            found = f"{quote(marks[odd[0]])} is neither true nor false"
            raise table.refuse(Code.NOT_A_FLAG, found, "Write true, false, 1 or 0", odd[0], name)
        stockout |= marks.is_in(STOCKOUT_MARKS[fold(name)]).to_numpy()
    return stockout


def _require_agreement(
    table: Table, first: Ints, value: Floats, stockout: Flags, keys: list[str]
) -> None:
    same = ((value == value[first]) | (np.isnan(value) & np.isnan(value[first]))) & (
        stockout == stockout[first]
    )
    if not same.all():
        row = int(same.argmin())
        found = f"two different actuals for {describe(table.frame[keys], row)}"
        raise table.refuse(
            Code.CONFLICTING_ACTUALS,
            found,
            "Keep one, or give the forecasts' series column its name here",
            row,
        )
