"""Counting in periods. A moment is a period number, or else microseconds since 1970."""

from dataclasses import dataclass

import numpy as np

from poolcast.contract.frequency import DAY, HOUR, Frequency
from poolcast.data import days
from poolcast.data.clock import Clock
from poolcast.numerics.kernel import Flags, Ints


@dataclass(frozen=True)
class Calendar:
    frequency: Frequency
    clock: Clock
    time_of_day: int = 0
    """When a day's period is stamped."""

    def day_of(self, moments: Ints) -> Ints:
        slack = HOUR if self.clock.zoned else 0  # summer time moves a local stamp by an hour
        return (moments - self.time_of_day + slack) // DAY

    def _ticks(self, moments: Ints) -> Ints:
        """Moments counted in the frequency's unit."""
        unit = self.frequency.unit
        if unit in ("number", "microsecond"):
            return moments
        day = self.day_of(moments)
        if unit == "business_day":
            return days.business_number(day)
        return days.month_of(day) if unit == "month" else day

    def periods(self, moments: Ints) -> Ints:
        """Within a series, consecutive periods differ by one."""
        return self._ticks(moments) // self.frequency.every

    def steps(self, origins: Ints, dates: Ints) -> Ints:
        """How many periods end after each origin and by its date.

        An origin may fall between periods, as a Monday does among weeks that end on Saturday.
        """
        ticks = self._ticks(dates) - self._ticks(origins)
        if self.frequency.unit == "month":
            ticks += days.later_in_month(self.day_of(dates), self.day_of(origins))
        steps = -(-ticks // self.frequency.every)
        return np.where(dates > origins, np.maximum(steps, 1), np.minimum(steps, 0))

    def advanced(self, moments: Ints, steps: Ints, like: Ints) -> Ints:
        """So many periods later. Months are stamped as the moments that they are ``like``."""
        unit, ticks = self.frequency.unit, steps * self.frequency.every
        if unit in ("number", "microsecond"):
            return moments + ticks
        day = self.day_of(moments)
        if unit == "business_day":
            later = days.business_day(days.business_number(day) + ticks)
        elif unit == "month":
            later = days.months_later(day, ticks, self.day_of(like))
        else:
            later = day + ticks
        return moments + (later - day) * DAY

    def apart(self, earlier: Ints, later: Ints) -> Flags:
        """Tell which pairs of moments are whole periods apart."""
        ticks = self._ticks(later) - self._ticks(earlier)
        whole: Flags = (ticks > 0) & (ticks % self.frequency.every == 0)
        if self.frequency.unit == "business_day":
            whole &= days.is_weekday(self.day_of(earlier)) & days.is_weekday(self.day_of(later))
        if self.frequency.unit == "month":
            whole &= days.same_in_month(self.day_of(earlier), self.day_of(later))
        return whole
