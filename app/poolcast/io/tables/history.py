"""Tables of past forecasts and of actuals, on one calendar."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote, quote_all
from poolcast.contract.options import LARGEST_VALUE
from poolcast.contract.resolving import Resolved
from poolcast.contract.wording import Option, Words
from poolcast.data.forecasts import Actuals, Forecasts
from poolcast.data.index import Groups, Index, fold
from poolcast.io.files.formats import read_table
from poolcast.io.files.table import Expected, Reader, Source, Table
from poolcast.io.tables import headers
from poolcast.io.tables.cells import as_text, holds_numbers, ids, numbers
from poolcast.io.tables.index import groups_of, note_history
from poolcast.io.tables.keys import describe, group, pair_columns
from poolcast.io.tables.panel import Panel, read_panel
from poolcast.io.tables.timeline import place_in_time
from poolcast.io.tables.times import TimeColumns, read_all_times, time_columns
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
_STOCKOUT_MARKS = {
    **dict.fromkeys(
        ("stockout", "stock_out", "is_stockout", "out_of_stock", "oos", "sold_out"), _YES
    ),
    **dict.fromkeys(("in_stock", "instock", "is_in_stock"), _NO),
}
_NEEDS = "a date column and an actual column"


def read_history(
    sources: Sequence[Source], actuals: Source | None, options: Resolved, reader: Reader
) -> tuple[Forecasts, Actuals, Resolved]:
    """Also returns the options with the table's levels."""
    if "levels" in options.pooling.model_fields_set:
        options = options.changed(levels=sorted(options.pooling.levels))
    panel = read_panel(sources, options, reader, keep_rows=actuals is None)
    keys, columns = panel.keys, time_columns(panel.keys, options.timeline)
    if actuals is None:
        table = _own_actuals(panel, columns, options)
    else:
        table = read_table(actuals, Expected(partial(_is_header, options), _NEEDS), reader)
    _keep_observations(table)
    date_column, value_column = _date_and_value(table, columns.date, options)

    others = [
        name
        for name in keys.frame.columns
        if name not in columns and fold(name) not in _STOCKOUT_MARKS
    ]
    spent = [date_column, value_column]
    series, their_series, named = _match_series(keys, others, table, spent, options)
    observed = read_all_times(table, date_column)
    index, theirs = place_in_time(keys, columns, series.of_row, observed, their_series, options)
    breakdowns = [*others, columns.origin] if columns.origin else others
    by_key = {name: groups_of(keys.frame, [name]) for name in breakdowns}
    forecasts = replace(panel.forecasts, index=replace(index, series=series, keys=by_key))

    assert index.step is not None
    ahead = np.ones(len(forecasts), bool) if columns.step else index.step > 0
    note_history(keys, ahead)
    if not ahead.any():
        fix = "Give the last date observed as the origin, or number the steps in a column"
        raise keys.refuse(Code.EMPTY_TABLE, "no forecast is dated after its origin", fix)
    _require_distinct(keys, forecasts.index, [name for name in others if name not in named])

    theirs = replace(theirs, series=Groups(their_series, series.names))
    sold = _actuals(table, theirs, value_column, [*named.values(), date_column])
    _note_unmatched(
        Table(keys.name, keys.frame.filter(ahead), reader),
        forecasts.index.take(np.flatnonzero(ahead)),
        Table(table.name, table.frame[[*named.values(), date_column]], reader),
        theirs,
    )
    return forecasts.take(np.flatnonzero(ahead)), sold, options.changed(levels=panel.levels)


def _own_actuals(panel: Panel, times: TimeColumns, options: Resolved) -> Table:
    """Those that stand beside the forecasts, as y does in a cross-validation's frame."""
    keys, named = panel.keys, options.matching.actual_column
    kept = keys.frame.drop(name for name in (times.origin, times.step) if name)
    series = keys.find(headers.SERIES)
    if series and keys.frame[[name for name in (series, *times) if name]].is_unique().all():
        # Other keys then describe a forecast, as a promotion does, and must not split its series.
        marks = [name for name in kept.columns if fold(name) in _STOCKOUT_MARKS]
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
        found = "none were given, and the forecasts have no y or actual beside a date"
        raise PoolcastError.of(Code.NO_ACTUALS, Option("actuals"), found, "Give their table")
    return Table(keys.name, pl.concat(frames), keys.reader, pl.concat(lines), keys.delimiter)


def _keep_observations(table: Table) -> None:
    """A hub's oracle also has rows of 0 and 1 for categories, which are no quantile's actual."""
    if kind := table.find(["output_type"]):
        others = table.frame[kind].cast(pl.String).is_in(["pmf", "cdf"]).fill_null(False)
        if others.any():
            table.note(f"skipped {others.sum():,} rows of output_type pmf or cdf")
            table.keep(~others)


def _date_and_value(table: Table, like: str | None, options: Resolved) -> tuple[str, str]:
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


def _actuals(table: Table, index: Index, column: str, keys: list[str]) -> Actuals:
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


def _match_series(
    keys: Table, others: list[str], table: Table, spent: list[str], options: Resolved
) -> tuple[Groups, Ints, dict[str, str]]:
    """The forecasts' series, each actual's index among them, and the columns that were paired."""
    wanted = [keys.require(name) for name in options.matching.series_column or ()] or others
    candidates = Table(table.name, table.frame.drop(spent), table.reader)
    pairs = pair_columns(wanted, candidates)
    if (
        options.matching.series_column
        and len(wanted) == 1
        and not pairs
        and (usual := table.find(headers.SERIES))
    ):
        pairs = {wanted[0]: usual}
    if options.matching.series_column and len(pairs) < len(wanted):
        table.require(next(name for name in wanted if name not in pairs))
    series = groups_of(keys.frame, list(pairs))
    if not pairs:
        return series, np.zeros(table.frame.height, np.int64), pairs
    firsts = np.unique(series.of_row, return_index=True)[1]
    theirs, their_firsts = group(pl.DataFrame([ids(table, name) for name in pairs.values()]))
    columns = []
    for key, name in pairs.items():
        distinct = (keys.frame[key].gather(firsts), ids(table, name).gather(their_firsts))
        columns.append(pl.concat(map(as_text, distinct)))
    return series, group(pl.DataFrame(columns))[0][len(firsts) :][theirs], pairs


def _require_distinct(keys: Table, index: Index, unmatched: list[str]) -> None:
    assert index.series
    place, firsts = group(pl.DataFrame([index.series.of_row, index.origin, index.period]))
    if len(firsts) < len(place):
        row = int(np.flatnonzero(firsts[place] != np.arange(len(place)))[0])
        found = f"{describe(keys.frame, row)} has the same actual and origin as another forecast"
        fix = (
            f"Add {quote_all(unmatched)} to the actuals"
            if unmatched
            else "Correct its step or its date"
        )
        raise keys.refuse(Code.DIFFERENT_KEYS, found, fix)


def _note_unmatched(keys: Table, index: Index, actuals: Table, theirs: Index) -> None:
    """Actuals without a forecast are usual, so they are counted only beside the converse."""
    assert index.series
    assert theirs.series
    ours = pl.DataFrame({"series": index.series.of_row, "period": index.period})
    sold = pl.DataFrame({"series": theirs.series.of_row, "period": theirs.period})
    unscored = ours.with_row_index().join(sold, on=ours.columns, how="anti", maintain_order="left")
    if unscored.is_empty():
        return
    example = describe(keys.frame, unscored["index"][0])
    note = f"{unscored.height:,} of {ours.height:,} forecasts have no actual, such as {example}"
    spare = sold.with_row_index().join(ours, on=ours.columns, how="anti", maintain_order="left")
    if spare.height:
        # One of a series that has no forecast at all is likeliest to show how the ids differ.
        row = spare["index"][int((spare["series"].to_numpy() >= len(index.series.names)).argmax())]
        note += (
            f"; {spare.height:,} actuals have no forecast, such as {describe(actuals.frame, row)}"
        )
    actuals.note(note)


def _stockouts(table: Table) -> Flags:
    """A blank marks none."""
    stockout = np.zeros(table.frame.height, bool)
    for name in table.frame.columns:
        if fold(name) not in _STOCKOUT_MARKS:
            continue
        marks = as_text(table.frame[name]).str.to_lowercase().fill_null("").replace("nan", "")
        if len(odd := (~marks.is_in([*_YES, *_NO, ""])).arg_true()):
            found = f"{quote(marks[odd[0]])} is neither true nor false"
            raise table.refuse(Code.NOT_A_FLAG, found, "Write true, false, 1 or 0", odd[0], name)
        stockout |= marks.is_in(_STOCKOUT_MARKS[fold(name)]).to_numpy()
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
