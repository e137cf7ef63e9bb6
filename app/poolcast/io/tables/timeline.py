"""Placing past forecasts and their actuals on one calendar."""

from dataclasses import replace

import numpy as np
import polars as pl

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError
from poolcast.contract.frequency import parse_frequency
from poolcast.contract.resolving import Resolved
from poolcast.contract.wording import Option, Words
from poolcast.data.calendar import Calendar
from poolcast.data.clock import Clock, Times
from poolcast.data.index import Index
from poolcast.data.inference import Dates, shared_calendar
from poolcast.io.files.table import Table
from poolcast.io.tables.index import least_of, written_steps
from poolcast.io.tables.keys import group
from poolcast.io.tables.times import TimeColumns, read_all_times
from poolcast.numerics.kernel import Ints

_MOST_PERIODS = 2**36  # so that a series and a period make one number


def place_in_time(
    keys: Table,
    columns: TimeColumns,
    series: Ints,
    observed: Times,
    their_series: Ints,
    options: Resolved,
) -> tuple[Index, Index]:
    """The times of the forecasts and of the actuals. A step under 1 that was not written so marks
    a forecast as history."""
    if not (columns.date or (columns.origin and columns.step)):
        found = "it needs a date, or an origin and a step"
        fix = Words("Name the column with {}", Option("date_column"))
        raise keys.refuse(Code.MISSING_COLUMN, found, fix)
    dates = [read_all_times(keys, columns.date)] if columns.date else []
    origins = [read_all_times(keys, columns.origin)] if columns.origin else []
    clock = Clock.of([*dates, observed], origins, options.timeline)
    moment = clock.moments(dates[0]) if dates else None
    issued = clock.moments(origins[0]) if origins else None
    written = written_steps(keys, columns.step, blanks=False) if columns.step else None

    item = series if issued is None else group(pl.DataFrame([series, issued]))[0]
    own = None if moment is None else Dates(moment, item, issued)
    actuals = Dates(clock.moments(observed), their_series)
    named = options.timeline.named_frequency
    calendar = shared_calendar(own, written, series, actuals, clock, named)
    calendar = _as_fitted(calendar, actuals, options)

    if written is not None:
        step = written
    elif issued is not None and moment is not None:
        step = calendar.steps(issued, moment)
    else:
        keys.note("it has neither origin nor step, so each forecast is taken as one step ahead")
        step = np.ones(len(series), np.int64)
    keys.reader.runtime.check("max_steps", int(np.abs(step).max()), "the furthest step")
    if moment is None:
        assert issued is not None
        moment = _dates_of(issued, step, series, actuals, calendar)

    period, their_period = calendar.periods(moment), calendar.periods(actuals.moments)
    first_step = 1 if written is None else min(int(step.min()), 1)
    origin = period - (step - first_step + 1)
    if issued is not None:
        # One origin is one time, even if its steps skip periods.
        origin = least_of(item, np.minimum(origin, period - calendar.steps(issued, moment)))
    if np.ptp(np.r_[origin, period, their_period]) > _MOST_PERIODS:
        found = "they lie too many periods apart"
        raise PoolcastError.of(
            Code.NOT_A_DATE, "the dates", found, "Correct the one that is far off"
        )
    forecasts = Index(step=step, calendar=calendar, origin=origin, period=period, moment=moment)
    return forecasts, Index(calendar=calendar, period=their_period, moment=actuals.moments)


def _as_fitted(calendar: Calendar, actuals: Dates, options: Resolved) -> Calendar:
    """A recipe that is to be scored must be for the same calendar."""
    if options.timeline.frequency or not (options.recipe and options.recipe.frequency):
        return calendar
    fitted = replace(calendar, frequency=parse_frequency(options.recipe.frequency))
    units = {fitted.frequency.unit, calendar.frequency.unit}
    if fitted == calendar or "number" in units:
        return calendar
    if units == {"day", "business_day"} and fitted.apart(*actuals.neighbours).all():
        return fitted
    found = f"it was fitted on {fitted.frequency} periods, and these are {calendar.frequency}"
    fix = Words("Fit it again, or insist with {}", Option("frequency", calendar.frequency))
    raise PoolcastError.of(Code.RECIPE_CONFLICT, Option("recipe"), found, fix)


def _dates_of(issued: Ints, step: Ints, series: Ints, actuals: Dates, calendar: Calendar) -> Ints:
    """Dates as the series' actuals have them. A hub's horizon 0 is its origin's own period."""
    known, firsts = np.unique(actuals.runs, return_index=True)
    place = known.searchsorted(series).clip(max=len(known) - 1)
    model = np.where(known[place] == series, actuals.moments[firsts[place]], actuals.moments[0])
    return calendar.advanced(model, step - calendar.steps(issued, model), like=actuals.moments)
