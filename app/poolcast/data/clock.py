"""Putting times on one clock, so that they can be compared."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from typing import NamedTuple

import numpy as np

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote
from poolcast.contract.frequency import DAY
from poolcast.contract.tables import Timeline, zone_of
from poolcast.contract.wording import Option, Text, Words
from poolcast.numerics.kernel import Flags, Ints

_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)


class Times(NamedTuple):
    """Times as they were written, none of them blank."""

    where: Text
    dated: bool
    """If not, they are period numbers."""
    wall: Ints
    """What the clock on the wall showed, in microseconds since 1970."""
    zoned: Flags
    offset: Ints
    """From UTC, where ``zoned``; else 0."""

    def take(self, rows: Ints | Flags) -> "Times":
        return self._replace(wall=self.wall[rows], zoned=self.zoned[rows], offset=self.offset[rows])


class Clock(NamedTuple):
    dated: bool
    zoned: bool = False
    """Whether moments are in UTC. If not they are as on the wall, which is all that a date is."""
    zone: tzinfo | None = None
    """The caller's."""

    @classmethod
    def of(cls, dates: Sequence[Times], origins: Sequence[Times], timeline: Timeline) -> "Clock":
        """The clock that all of these can be read on."""
        every = [*dates, *origins]
        if odd := [each for each in every if each.dated != every[0].dated]:
            found = Words(
                "of it and {}, one has dates and the other period numbers", every[0].where
            )
            raise PoolcastError.of(Code.NOT_A_DATE, odd[0].where, found, "Write both the same way")
        by_wall = cls(every[0].dated, False, zone_of(timeline.timezone))
        if not by_wall.dated:
            return by_wall
        named = timeline.named_frequency
        are_days = all(_at_midnight(by_wall.moments(each)) for each in dates or origins)
        if are_days and not (named and named.unit == "microsecond"):
            return by_wall
        zoned = [each for each in every if each.zoned.any()]
        bare = [each for each in every if not each.zoned.all()]
        if zoned and bare and not by_wall.zone:
            raise _zone_needed(bare[0].where, Words("those of {}", zoned[0].where))
        return by_wall._replace(zoned=bool(zoned or by_wall.zone))

    def moments(self, times: Times) -> Ints:
        moments, zone = times.wall.copy(), self.zone
        if self.zoned:
            moments -= times.offset
            if not times.zoned.all():
                moments[~times.zoned] = _each(times, ~times.zoned, moments, self._in_utc)
        elif zone and times.zoned.any() and not _at_midnight(times.wall):
            instants = moments - times.offset
            moments[times.zoned] = _each(times, times.zoned, instants, self._on_the_wall)
        return moments

    def _in_utc(self, wall: datetime) -> datetime:
        """An hour that comes twice, as summer time ends, is taken as its first."""
        instant = wall.replace(tzinfo=self.zone).astimezone(UTC).replace(tzinfo=None)
        if self._on_the_wall(instant) != wall:
            raise ValueError(f"{wall} is skipped when summer time starts")
        return instant

    def _on_the_wall(self, instant: datetime) -> datetime:
        return instant.replace(tzinfo=UTC).astimezone(self.zone).replace(tzinfo=None)

    def text(self, moment: int | np.int64) -> str:
        if not self.dated:
            return str(moment)
        written = (_EPOCH + int(moment) * _MICROSECOND).isoformat()
        return f"{written}Z" if self.zoned else written.removesuffix("T00:00:00")

    def moment_of(self, text: str, where: Text) -> int:
        """One time that a caller wrote, such as the last date to use."""
        try:
            if not self.dated:
                return int(text)
            time = datetime.fromisoformat(text)
        except ValueError:
            fix = "Write it like 2026-01-31" if self.dated else "Write a period's number"
            raise PoolcastError.of(Code.NOT_A_DATE, where, f"got {quote(text)}", fix) from None
        offset, wall = time.utcoffset(), (time.replace(tzinfo=None) - _EPOCH) // _MICROSECOND
        if self.zoned and offset is None and not self.zone:
            raise _zone_needed(where, "the forecasts' hours")
        zoned, ahead = np.array([offset is not None]), (offset or timedelta()) // _MICROSECOND
        times = Times(where, True, np.array([wall]), zoned, np.array([ahead]))
        return int(self.moments(times)[0])


def _at_midnight(moments: Ints) -> bool:
    return not (moments % DAY).any()


def _each(
    times: Times, chosen: Flags, moments: Ints, convert: Callable[[datetime], datetime]
) -> Ints:
    distinct, index = np.unique(moments[chosen], return_inverse=True)
    try:
        converted = [convert(_EPOCH + each * _MICROSECOND) for each in distinct.tolist()]
    except (ValueError, OverflowError) as error:
        fix = Words("Correct it, or check {}", Option("timezone"))
        raise PoolcastError.of(Code.NOT_A_DATE, times.where, str(error), fix) from None
    return np.array([(each - _EPOCH) // _MICROSECOND for each in converted], np.int64)[index]


def _zone_needed(where: Text, others: Text) -> PoolcastError:
    found = Words("it has times without a zone, and {} have one", others)
    fix = Words("Name their zone, as in {}, or write their offsets", Option("timezone", "UTC"))
    return PoolcastError.of(Code.AMBIGUOUS_TIMEZONE, where, found, fix)
