"""Finding the items in a table of forecasts, and the step of each of their rows."""

from typing import NamedTuple

import numpy as np
import polars as pl

from poolcast.contract.codes import Code
from poolcast.contract.errors import quote
from poolcast.contract.tables import Timeline
from poolcast.io.files.table import Table
from poolcast.io.tables import headers
from poolcast.io.tables.cells import numbers, times
from poolcast.io.tables.keys import group
from poolcast.numerics.kernel import Ints

NO_STEP = -1
_HOUR, _DAY = 3_600, 86_400


class TimeColumns(NamedTuple):
    origin: str | None
    step: str | None
    date: str | None


def time_columns(keys: Table, given: Timeline) -> TimeColumns:
    named = (given.origin_column, given.step_column, given.date_column)
    usual = (headers.ORIGIN, headers.STEP, headers.DATE)
    return TimeColumns(
        *(
            keys.require(name) if name else keys.find(role)
            for name, role in zip(named, usual, strict=True)
        )
    )


def periods(*columns: pl.Series) -> list[pl.Series]:
    """Number times so that consecutive periods differ by one, whether hours, days or months."""
    every = pl.concat(columns).drop_nulls().unique().sort()
    if every.dtype != pl.Int64:
        day = every.dt.day()
        monthly = len(every) > 1 and (
            day.n_unique() == 1 or (day == every.dt.days_in_month()).all()
        )
        monthly = monthly and every.dt.time().n_unique() == 1
        columns = tuple(
            (each.dt.year() * 12 + each.dt.month()).cast(pl.Int64)
            if monthly
            else each.dt.epoch("s")
            for each in columns
        )
        every = pl.concat(columns).drop_nulls().unique().sort()
        if not monthly and _whole_days(every.to_numpy()):
            columns = tuple((each - every[0] + _DAY // 2) // _DAY for each in columns)
            every = pl.concat(columns).drop_nulls().unique().sort()
    if every.is_empty():
        return list(columns)
    # Period numbers count in ones unless all their gaps say otherwise.
    unit = int(np.gcd.reduce(np.diff(every.to_numpy()))) or 1
    return [(each - every[0]) // unit for each in columns]


def _whole_days(seconds: Ints) -> bool:
    """Whether the times are days apart, give or take the hour of a change to summer time."""
    gaps = np.diff(seconds)
    odd = (gaps + _HOUR) % _DAY - _HOUR
    return bool(
        len(gaps) and (gaps >= _DAY - _HOUR).all() and np.isin(odd, (-_HOUR, 0, _HOUR)).all()
    )


def read_steps(keys: Table, columns: TimeColumns, item_of: Ints) -> Ints:
    """Each row's step, from 1: by its step column, or else by its date. NO_STEP where blank."""
    if columns.step:
        written = numbers(keys, [columns.step]).to_series().fill_nan(None)
        if len(odd := ((written != written.round()) | (written.abs() > 1e9)).arg_true()):
            found = f"{quote(written[odd[0]])} is not a whole number of steps"
            raise keys.refuse(Code.NOT_A_NUMBER, found, "Number them 1, 2, 3", odd[0], columns.step)
        steps = written.cast(pl.Int64)
        if (steps < 1).any():
            keys.note(f"{quote(columns.step)} starts at {steps.min()!s}, which is taken as step 1")
            steps = steps - steps.min() + 1
    elif columns.date:
        (dates,) = periods(times(keys, columns.date))
        frame = pl.DataFrame({"date": dates, "item": item_of})
        if columns.origin:  # items that share an origin share their first date
            frame = frame.with_columns(item=keys.frame[columns.origin])
        steps = frame.select(pl.col("date") - pl.col("date").min().over("item") + 1).to_series()
    else:
        return np.ones(len(item_of), np.int64)
    return steps.fill_null(NO_STEP).to_numpy()


class Items(NamedTuple):
    """The things to order for: one for each series and origin."""

    keys: pl.DataFrame
    rows: Ints
    """The forecasts, by item and then by step."""
    starts: Ints
    """Where each item's begin in ``rows``, and where the last one's end."""
    faults: dict[int, str]
    """What is wrong with an item's steps."""


def find_items(keys: Table, columns: TimeColumns) -> Items:
    identity = keys.frame.drop(name for name in (columns.step, columns.date) if name)
    item_of, firsts = group(identity)
    steps = read_steps(keys, columns, item_of)
    rows = np.lexsort((steps, item_of))
    starts = np.r_[0, np.bincount(item_of).cumsum()]
    expected = np.arange(len(rows)) - starts[item_of[rows]] + 1
    faults: dict[int, str] = {}
    for at in np.flatnonzero(steps[rows] != expected).tolist():
        step = steps[rows[at]]
        if step == NO_STEP:
            found = "a step is blank"
        elif step < expected[at]:
            found = f"step {step} comes twice"
        else:
            found = f"step {expected[at]} is missing"
        faults.setdefault(int(item_of[rows[at]]), found)
    return Items(
        identity[firsts] if identity.width else pl.DataFrame(height=1), rows, starts, faults
    )
