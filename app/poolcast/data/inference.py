"""Telling the calendar from the dates, and refusing where it cannot be told."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError
from poolcast.contract.frequency import BUSINESS_DAILY, DAILY, DAY, HOUR, WEEKLY, Frequency
from poolcast.contract.wording import Option, Text, Words
from poolcast.data import days
from poolcast.data.calendar import Calendar
from poolcast.data.clock import Clock
from poolcast.numerics.kernel import Ints

Pairs = tuple[Ints, Ints]
"""Earlier moments, and a later one for each."""

_SHORTEST_MONTH = 25  # days from one month's first or last weekday to the next's
_SUMMER_TIME = HOUR


class Dates:
    """Dates that come in runs, such as those of one series, or of one series and origin."""

    def __init__(self, moments: Ints, runs: Ints, origins: Ints | None = None) -> None:
        self.moments, self.runs, self.origins = moments, runs, origins

    @cached_property
    def neighbours(self) -> Pairs:
        order = np.lexsort((self.moments, self.runs))
        moments, runs = self.moments[order], self.runs[order]
        follows = (np.diff(runs) == 0) & (np.diff(moments) != 0)
        return _distinct(moments[:-1][follows], moments[1:][follows])

    @cached_property
    def from_origins(self) -> Pairs:
        origins = self.moments if self.origins is None else self.origins
        return _distinct(origins[self.moments > origins], self.moments[self.moments > origins])


class Guess(NamedTuple):
    calendar: Calendar
    """The plainest on which the dates lie."""
    spaced: Calendar
    """The same, or a multiple of it such as two weeks, if the dates keep to that."""
    rival: Calendar | None
    """Another that would number the steps differently."""
    likely: bool
    """Whether the first is much the likelier, as it is when its periods follow one another."""


def guess_calendar(dates: Dates, clock: Clock, named: Frequency | None) -> Guess:
    """From forecasts alone. What lies between origins tells nothing: they may be any way apart."""
    scale = _Scale(clock, dates)
    if calendar := scale.named(named):
        _require_fit(calendar, dates.neighbours, "forecasts")
        return Guess(calendar, calendar, None, True)
    spacing = scale.spacing_of_forecasts(dates)
    calendar = scale.calendar(_plainest(spacing))
    spaced = scale.calendar(spacing) if len(dates.neighbours[0]) else calendar
    if calendar.frequency.unit == "number":
        return Guess(calendar, spaced, None, True)
    pairs = _joined(dates.neighbours, dates.from_origins)
    rival = spaced if spaced != calendar else scale.finer_than(calendar.frequency, pairs)
    is_unambiguous = calendar.frequency == DAILY and rival == spaced
    return Guess(calendar, spaced, rival, is_unambiguous or _consecutive(calendar, pairs) > 0)


def shared_calendar(
    forecasts: Dates | None,
    steps: Ints | None,
    series: Ints,
    actuals: Dates,
    clock: Clock,
    named: Frequency | None,
) -> Calendar:
    """The one calendar of forecasts, with their ``steps`` as written, and of their actuals."""
    if forecasts is None:
        forecasts, both = actuals, actuals
    else:
        both = Dates(np.r_[forecasts.moments, actuals.moments], np.r_[series, actuals.runs])
    scale = _Scale(clock, Dates(both.moments, both.runs), forecasts)
    calendar = scale.named(named) or _agreed(scale, forecasts, steps, actuals)
    _require_fit(calendar, both.neighbours, "forecasts and actuals")
    return calendar


def ambiguous(where: Text, one: Calendar, other: Calendar) -> PoolcastError:
    found = f"the dates may be {one.frequency} or {other.frequency}, which gives other steps"
    fix = Words("Name their calendar, as in {}", Option("frequency", one.frequency))
    return PoolcastError.of(Code.AMBIGUOUS_FREQUENCY, where, found, fix)


class _Scale:
    """Makes the calendars that suit some moments: of numbers, of days, or of parts of a day."""

    def __init__(self, clock: Clock, dates: Dates, forecasts: Dates | None = None) -> None:
        self._clock = clock
        self._time_of_day = _time_of_day(dates, forecasts or dates, clock) if clock.dated else None

    def calendar(self, frequency: Frequency) -> Calendar:
        return Calendar(frequency, self._clock, self._time_of_day or 0)

    def named(self, frequency: Frequency | None) -> Calendar | None:
        """None if it says nothing of these moments, as "daily" says nothing of period numbers."""
        if frequency is None or self._clock.dated == (frequency.unit == "number"):
            return None
        if frequency.unit == "day" and self._time_of_day is None:
            frequency = Frequency("microsecond", frequency.every * DAY)
        return self.calendar(frequency)

    def spacing(self, pairs: Pairs) -> Frequency:
        """The longest period by which all the pairs are apart."""
        earlier, later = pairs
        if not self._clock.dated:
            return Frequency("number", _common(later - earlier))
        if self._time_of_day is None:
            return Frequency("microsecond", _common(later - earlier, HOUR))
        first, second = map(self.calendar(DAILY).day_of, pairs)
        gaps = second - first
        if len(gaps) and gaps.min() >= _SHORTEST_MONTH and days.same_in_month(first, second).all():
            return Frequency("month", _common(days.month_of(second) - days.month_of(first)))
        business = self.calendar(BUSINESS_DAILY)
        over_a_weekend = (gaps == 3) & (business.steps(earlier, later) == 1)
        if over_a_weekend.any() and business.apart(earlier, later).all():
            return BUSINESS_DAILY
        return Frequency("day", _common(gaps))

    def spacing_of_forecasts(self, dates: Dates) -> Frequency:
        """Origins may fall between periods, so they count only where the dates need help."""
        spacing = self.spacing(dates.neighbours)
        # Dates a day apart may yet be business days, if they follow a Friday.
        if len(dates.neighbours[0]) and spacing == _plainest(spacing) and spacing != DAILY:
            return spacing
        return self.spacing(_joined(dates.neighbours, dates.from_origins))

    def finer_than(self, frequency: Frequency, pairs: Pairs) -> Calendar | None:
        if frequency.unit == "month" and frequency.every > 1:
            return self.calendar(Frequency("month"))
        if frequency.unit == "microsecond":
            return None
        if frequency != DAILY:
            return self.calendar(DAILY)
        business = self.calendar(BUSINESS_DAILY)
        skips_a_weekend = (business.steps(*pairs) != self.calendar(DAILY).steps(*pairs)).any()
        return business if skips_a_weekend and business.apart(*pairs).all() else None


def _agreed(scale: _Scale, forecasts: Dates, steps: Ints | None, actuals: Dates) -> Calendar:
    own, own_is_sure = _calendar_of(scale, scale.spacing_of_forecasts(forecasts), forecasts, 1)
    theirs, theirs_is_sure = _calendar_of(scale, scale.spacing(actuals.neighbours), actuals, 2)
    if not len(actuals.neighbours[0]) or own == theirs:
        return own
    if own.frequency.unit == "number":
        unit = math.gcd(scale.spacing_of_forecasts(forecasts).every, theirs.frequency.every)
        return scale.calendar(Frequency("number", unit))
    if {own.frequency, theirs.frequency} == {DAILY, BUSINESS_DAILY}:
        every = np.r_[forecasts.moments, actuals.moments]
        on_weekdays = days.is_weekday(own.day_of(every)).all()
        return scale.calendar(BUSINESS_DAILY if on_weekdays else DAILY)

    if steps is not None and forecasts.origins is not None:
        if _explains(theirs, forecasts, steps):
            return theirs
        own_is_sure = own_is_sure or _explains(own, forecasts, steps)
    elif steps is not None and steps.min() == steps.max() > 1:
        own_is_sure = False  # one step a week, say, of daily forecasts
    own_is_finer = own.frequency.rough_length < theirs.frequency.rough_length
    if own_is_finer and not theirs_is_sure:
        return own
    if not own_is_sure:
        return theirs
    found = f"the forecasts are {own.frequency} and the actuals {theirs.frequency}"
    finer = own if own_is_finer else theirs
    fix = Words(
        "Give actuals for the forecasts' periods; if each row of both is for one {} period, set {}",
        finer.frequency,
        Option("frequency", finer.frequency),
    )
    raise PoolcastError.of(Code.DIFFERENT_CALENDARS, "forecasts and actuals", found, fix)


def _calendar_of(
    scale: _Scale, spacing: Frequency, dates: Dates, enough: int
) -> tuple[Calendar, bool]:
    """A calendar, and whether enough periods follow one another to be sure of it."""
    spaced, plain = scale.calendar(spacing), scale.calendar(_plainest(spacing))
    if _consecutive(spaced, dates.neighbours) >= 2:
        return spaced, True
    return plain, _consecutive(plain, dates.neighbours) >= enough


def _explains(calendar: Calendar, forecasts: Dates, steps: Ints) -> bool:
    """Whether the steps as written count its periods, from 1 or from 0."""
    assert forecasts.origins is not None
    behind = np.unique(calendar.steps(forecasts.origins, forecasts.moments) - steps)
    return behind.tolist() in ([0], [1], [-1])


def _require_fit(calendar: Calendar, pairs: Pairs, where: Text) -> None:
    if len(odd := np.flatnonzero(~calendar.apart(*pairs))):
        earlier, later = (calendar.clock.text(moments[odd[0]]) for moments in pairs)
        found = f"{earlier} and {later} are not both dates of one {calendar.frequency} calendar"
        fix = Words("Date each period of a series the same way, or correct {}", Option("frequency"))
        raise PoolcastError.of(Code.DIFFERENT_CALENDARS, where, found, fix)


def _plainest(spacing: Frequency) -> Frequency:
    """Two weeks are weekly dates with gaps, and two days daily ones."""
    unit, every = spacing
    if unit == "day":
        return WEEKLY if every % 7 == 0 else DAILY
    if unit == "month":
        return Frequency(unit, next(months for months in (12, 3, 1) if every % months == 0))
    if unit == "microsecond":
        return spacing if every % DAY == 0 else Frequency(unit, math.gcd(every, HOUR))
    return Frequency(unit)


def _time_of_day(dates: Dates, forecasts: Dates, clock: Clock) -> int | None:
    """When the periods are stamped, if they are whole days; None if they are parts of a day."""
    times = np.unique(dates.moments % DAY)
    if times.tolist() == [0]:
        return 0
    first = int(times[0])
    drift = np.abs((times - first + DAY // 2) % DAY - DAY // 2).max()
    if drift > (_SUMMER_TIME if clock.zoned else 0):
        return None
    earlier, later = dates.neighbours if len(dates.neighbours[0]) else forecasts.from_origins
    if forecasts.origins is not None and not len(forecasts.neighbours[0]):
        earlier, later = _joined((earlier, later), forecasts.from_origins)
    return first if (later - earlier >= DAY - _SUMMER_TIME).all() else None


def _consecutive(calendar: Calendar, pairs: Pairs) -> int:
    return int(np.count_nonzero(calendar.steps(*pairs) == 1))


def _common(gaps: Ints, otherwise: int = 1) -> int:
    return int(np.gcd.reduce(gaps)) or otherwise


def _joined(one: Pairs, other: Pairs) -> Pairs:
    return np.r_[one[0], other[0]], np.r_[one[1], other[1]]


def _distinct(earlier: Ints, later: Ints) -> Pairs:
    """Series share their dates, so few pairs are left."""
    order = np.lexsort((earlier, later))
    earlier, later = earlier[order], later[order]
    is_new = np.ones(len(order), bool)
    is_new[1:] = (np.diff(earlier) != 0) | (np.diff(later) != 0)
    return earlier[is_new], later[is_new]
