"""Tables of past forecasts and of actuals, joined into a history."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from poolcast.contract.codes import Code
from poolcast.contract.errors import quote, quote_all
from poolcast.contract.options import LARGEST_VALUE
from poolcast.contract.resolving import Resolved
from poolcast.contract.wording import Option, Words
from poolcast.evaluation.history import Groups, History, Observed
from poolcast.io.files.formats import read_table
from poolcast.io.files.table import Expected, Reader, Source, Table, fold
from poolcast.io.tables import headers
from poolcast.io.tables.cells import as_text, ids, numbers, times
from poolcast.io.tables.keys import describe, group, pair_columns
from poolcast.io.tables.panel import read_panel, wanted_levels
from poolcast.io.tables.steps import TimeColumns, periods, read_steps, time_columns
from poolcast.numerics.kernel import Flags, Floats, Ints

_VALUES = (*headers.OBSERVED[:-1], "value", "demand", "sales", "quantity", "target")
_YES, _NO = ["true", "1", "yes", "y", "t", "x"], ["false", "0", "no", "n", "f", ""]
_NEEDS = "a date column and an actual column"


def read_history(
    sources: Sequence[Source], actuals: Source, options: Resolved, reader: Reader
) -> History:
    wanted = wanted_levels(options)
    panel = read_panel(sources, options.reading, wanted and sorted(wanted), reader)
    keys, columns = panel.keys, time_columns(panel.keys, options.timeline)
    table = read_table(actuals, Expected(partial(_is_header, options), _NEEDS), reader)
    date_column = table.find(filter(None, [columns.date, *headers.DATE]))
    value_column = (
        table.require(options.matching.actual_column)
        if options.matching.actual_column
        else table.find(_VALUES)
    )
    if not (date_column and value_column and table.frame.height):
        found = f"it needs rows with {_NEEDS}; it has {quote_all(table.frame.columns)}"
        raise table.refuse(
            Code.MISSING_COLUMN,
            found,
            Words("Name them with {} and {}", Option("date_column"), Option("actual_column")),
        )

    others = [name for name in keys.frame.columns if name not in columns]
    series, observed_series, named = _match_series(keys, others, table, value_column, options)
    observed_dates = _times(table, date_column)
    origin, period, step, moment, observed_period = _timeline(
        keys, columns, series.index, observed_dates
    )
    reader.runtime.check("max_steps", int(step.max()), "the furthest step")
    _require_distinct(
        keys, series.index, origin, period, [name for name in others if name not in named]
    )

    value, stockout = numbers(table, [value_column]).to_series().to_numpy(), _stockouts(table)
    if len(absurd := np.flatnonzero(np.abs(value) > LARGEST_VALUE)):
        raise table.refuse(
            Code.NOT_FINITE, "it is beyond ±1e100", "Correct it", int(absurd[0]), value_column
        )
    both = pl.DataFrame(
        {"series": np.r_[observed_series, series.index], "period": np.r_[observed_period, period]}
    )
    place, firsts = group(both)
    row_of = firsts[place]  # for actuals and forecasts alike: the first row with that key
    _require_agreement(table, row_of[: len(value)], value, stockout, [*named.values(), date_column])
    row = np.minimum(row_of[len(value) :], len(value))
    sold = np.r_[value, np.nan][row]
    if np.isnan(sold).all():
        found = f"none is for a forecast such as {describe(keys.frame, 0)}"
        raise table.refuse(
            Code.NO_ACTUALS, found, "Write the series and the dates as the forecasts do"
        )

    kept = firsts[firsts < len(value)]
    kept = kept[~np.isnan(value[kept]) & ~stockout[kept]]
    kept = kept[np.lexsort((observed_period[kept], observed_series[kept]))]
    return History(
        forecasts=panel.forecasts,
        levels=panel.levels,
        sold=sold,
        stockout=np.r_[stockout, False][row],
        series=series,
        origin=origin,
        period=period,
        step=step,
        moment=np.r_[observed_dates.to_physical(), 0][row] if moment is None else moment,
        dated=observed_dates.dtype != pl.Int64,
        keys={
            name: _groups(keys.frame, [name]) for name in (*others, *filter(None, [columns.origin]))
        },
        costs=panel.costs,
        observed=Observed(observed_series[kept], observed_period[kept], value[kept]),
    )


def _is_header(options: Resolved, header: Sequence[str]) -> bool:
    names = set(map(fold, header))
    dates = (
        [fold(options.timeline.date_column or ""), *headers.DATE]
        if options.timeline.date_column
        else headers.DATE
    )
    return len(names - {""}) > 1 and not names.isdisjoint(dates)


def _groups(frame: pl.DataFrame, columns: list[str]) -> Groups:
    if not columns:
        return Groups(np.zeros(frame.height, np.int64), ["all"])
    index, firsts = group(frame[columns])
    texts = [as_text(frame[name].gather(firsts)).fill_null("") for name in columns]
    return Groups(index, list(map(" / ".join, zip(*texts, strict=True))))


def _match_series(
    keys: Table, others: list[str], table: Table, value_column: str, options: Resolved
) -> tuple[Groups, Ints, dict[str, str]]:
    """The forecasts' series, each actual's index among them, and the columns that were paired."""
    wanted = [keys.require(name) for name in options.matching.series_column or ()] or others
    candidates = Table(table.name, table.frame.drop(value_column), table.reader)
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
    series = _groups(keys.frame, list(pairs))
    if not pairs:
        return series, np.zeros(table.frame.height, np.int64), pairs
    firsts = np.unique(series.index, return_index=True)[1]
    theirs, their_firsts = group(pl.DataFrame([ids(table, name) for name in pairs.values()]))
    columns = []
    for key, name in pairs.items():
        distinct = (keys.frame[key].gather(firsts), ids(table, name).gather(their_firsts))
        columns.append(pl.concat(map(as_text, distinct)))
    return series, group(pl.DataFrame(columns))[0][len(firsts) :][theirs], pairs


def _times(table: Table, name: str) -> pl.Series:
    read = times(table, name)
    if read.null_count():
        raise table.refuse(
            Code.NOT_A_DATE,
            "it is blank",
            "Date the row, or remove it",
            read.is_null().arg_true()[0],
            name,
        )
    return read


def _timeline(
    keys: Table, columns: TimeColumns, series: Ints, observed: pl.Series
) -> tuple[Ints, Ints, Ints, Ints | None, Ints]:
    """Each forecast's origin, period, step and date, and each actual's period."""
    if not (columns.date or (columns.origin and columns.step)):
        found = "it needs a date, or an origin and a step"
        raise keys.refuse(
            Code.MISSING_COLUMN, found, Words("Name the column with {}", Option("date_column"))
        )
    given = {name: _times(keys, name) for name in (columns.date, columns.origin) if name}
    if any((each.dtype == pl.Int64) != (observed.dtype == pl.Int64) for each in given.values()):
        found = "one of the forecasts and the actuals has dates, the other period numbers"
        raise keys.refuse(Code.NOT_A_DATE, found, "Write both the same way")
    # An origin may fall between periods, as a Monday does among weeks that end on Saturday.
    timed = given[columns.date or str(columns.origin)]
    observed_period, counted = (each.to_numpy() for each in periods(observed, timed))
    if columns.step:
        step = read_steps(keys, columns, series)
        if step.min() < 1:
            raise keys.refuse(
                Code.NOT_A_NUMBER, "it is blank", "Number it", int(step.argmin()), columns.step
            )
    elif columns.origin:
        issued = given[columns.origin].to_physical().to_numpy()
        frame = pl.DataFrame({"period": counted, "issued": issued})
        step = (
            frame.select(pl.col("period") - pl.col("period").min().over("issued") + 1)
            .to_series()
            .to_numpy()
        )
    else:
        keys.note("it has neither origin nor step, so each forecast is taken as one step ahead")
        step = np.ones(len(counted), np.int64)
    if columns.date:
        period, moment = counted, timed.to_physical().to_numpy()
    else:  # as written, since a hub's horizon 0 is its origin's own period
        ahead = numbers(keys, [str(columns.step)]).to_series().cast(pl.Int64).to_numpy()
        period, moment = counted + ahead, None
    origin = period - step
    if columns.origin:  # one origin is one time, even if its steps skip days
        frame = pl.DataFrame({"origin": origin, "issued": given[columns.origin], "series": series})
        origin = (
            frame.select(pl.col("origin").min().over("issued", "series")).to_series().to_numpy()
        )
    return origin, period, step, moment, observed_period


def _require_distinct(
    keys: Table, series: Ints, origin: Ints, period: Ints, unmatched: list[str]
) -> None:
    place, firsts = group(pl.DataFrame([series, origin, period]))
    if len(firsts) < len(place):
        row = int(np.flatnonzero(firsts[place] != np.arange(len(place)))[0])
        found = f"{describe(keys.frame, row)} has the same actual and origin as another forecast"
        fix = (
            f"Add {quote_all(unmatched)} to the actuals"
            if unmatched
            else "Correct its step or its date"
        )
        raise keys.refuse(Code.DIFFERENT_KEYS, found, fix)


def _stockouts(table: Table) -> Flags:
    if (name := table.find(["stockout", "stock_out", "out_of_stock"])) is None:
        return np.zeros(table.frame.height, bool)
    marks = as_text(table.frame[name]).str.to_lowercase().fill_null("").replace("nan", "")
    if len(odd := (~marks.is_in(_YES + _NO)).arg_true()):
        found = f"{quote(marks[odd[0]])} is neither true nor false"
        raise table.refuse(Code.NOT_A_FLAG, found, "Write true, false, 1 or 0", odd[0], name)
    return marks.is_in(_YES).to_numpy()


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
