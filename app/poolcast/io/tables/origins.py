"""When each item's forecast was made: choosing the latest, and telling which are too old."""

import numpy as np

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote
from poolcast.contract.frequency import parse_frequency
from poolcast.contract.orders import Policy
from poolcast.contract.resolving import Resolved
from poolcast.contract.wording import Option, Words
from poolcast.data.calendar import Calendar
from poolcast.data.clock import Clock, Times
from poolcast.data.past import Policies
from poolcast.io.files.table import Table
from poolcast.io.tables.index import Items, least_of, read_calendar
from poolcast.io.tables.keys import group
from poolcast.io.tables.times import read_times, time_columns
from poolcast.numerics.kernel import Flags, Ints


class Origins:
    """Without an origin column, an item's first date tells its age."""

    def __init__(self, items: Items, keys: Table, options: Resolved) -> None:
        self._keys, self._options = keys, options
        columns = time_columns(keys, options.timeline)
        self.is_first_date = not columns.origin
        self.series = items.keys.drop(columns.origin) if columns.origin else items.keys
        self.times: Times | None = None
        """Each item's. None unless every forecast has one."""
        if not (name := columns.origin or columns.date):
            return
        try:
            times, given = read_times(keys, name)
        except PoolcastError:  # labels, as of a backtest's folds
            return
        if given.all():
            assert items.index.item is not None
            rows = np.lexsort((times.wall - times.offset, items.index.item))
            firsts = rows[np.unique(items.index.item[rows], return_index=True)[1]]
            self.times = times.take(firsts)

    def latest(self) -> Flags:
        """The items that are their series' newest."""
        series = group(self.series)[0] if self.series.width else np.zeros(self.series.height, int)
        if self.times is None:
            if series.max(initial=-1) + 1 < len(series):
                self._keys.note("its origins are not all times, so each was ordered for")
            return np.ones(len(series), bool)
        instants = self.times.wall - self.times.offset
        return np.asarray(-instants == least_of(series, -instants))

    def judge(self, policies: Policies, kept: Flags) -> tuple[Policies, Flags]:
        """An error in place of each policy whose forecast is too old, and which others lag."""
        given, fresh = self._options.catalogue, np.zeros(len(policies), bool)
        if self.times is None:
            if given.as_of or given.max_age is not None:
                fix = Words("Give every forecast an origin, or leave {} out", Option("as_of"))
                raise self._keys.refuse(Code.MISSING_COLUMN, "its forecasts have no age", fix)
            return policies, fresh
        if not given.as_of and len(np.unique(self.times.wall[kept])) < 2:
            return policies, fresh
        calendar = self._calendar(self.times)
        clock = calendar.clock if calendar else Clock.of([], [self.times], self._options.timeline)
        moments = clock.moments(self.times)
        newest = moments[kept].max(initial=moments.min())
        if calendar is None:
            self._cannot_count()
            return policies, moments < newest
        today = clock.moment_of(given.as_of, Option("as_of")) if given.as_of else newest
        age = _periods_before(today, moments, calendar) + bool(given.as_of and self.is_first_date)
        judged = list(policies)
        for item in np.flatnonzero(age > 0).tolist():
            if isinstance(policy := judged[item], Policy):
                most = max(policy.review_period, 1) if given.max_age is None else given.max_age
                if age[item] > most:
                    judged[item] = _too_old(clock.text(moments[item]), age[item], clock.text(today))
        # An origin is the last period observed, so it is usual for today to be the next.
        return judged, (age > 1) | (_periods_before(newest, moments, calendar) > 0)

    def _calendar(self, times: Times) -> Calendar | None:
        timeline = self._options.timeline
        guess = read_calendar(self._keys, timeline)
        if guess and guess.spaced.clock.dated == times.dated:
            return guess.spaced
        frequency = timeline.named_frequency or (None if times.dated else parse_frequency("1"))
        return Calendar(frequency, Clock.of([], [times], timeline)) if frequency else None

    def _cannot_count(self) -> None:
        given, found = self._options.catalogue, "nothing says how long its periods are"
        fix = Words("Give {}, so that the age of forecasts can be judged", Option("frequency"))
        if given.as_of or given.max_age is not None:
            raise self._keys.refuse(Code.AMBIGUOUS_FREQUENCY, found, fix)
        self._keys.note(Words("some forecasts are older than others, and {}. {}", found, fix))


def _periods_before(today: int | np.int64, moments: Ints, calendar: Calendar) -> Ints:
    return -calendar.steps(np.full(len(moments), today), moments)


def _too_old(made: str, age: int, today: str) -> PoolcastError:
    found = f"it dates from {quote(made)}, {age:,} periods before {quote(today)}"
    fix = Words("Forecast the item again, or raise {}", Option("max_age"))
    return PoolcastError.of(Code.STALE_FORECAST, "forecast", found, fix)
