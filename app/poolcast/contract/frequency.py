"""The length of a period, and its names."""

import re
from typing import Literal, NamedTuple

Unit = Literal["number", "microsecond", "day", "business_day", "month"]

SECOND = 1_000_000
MINUTE, HOUR, DAY = 60 * SECOND, 3_600 * SECOND, 86_400 * SECOND
_ROUGHLY = {"number": 1, "microsecond": 1, "day": DAY, "business_day": DAY, "month": 30 * DAY}
_LONGEST = 2**60


class Frequency(NamedTuple):
    unit: Unit
    every: int = 1

    @property
    def rough_length(self) -> int:
        return self.every * _ROUGHLY[self.unit]

    def __str__(self) -> str:
        """
        >>> str(Frequency("day", 7)), str(Frequency("day", 14)), str(parse_frequency("15min"))
        ('weekly', '2 weeks', '15 minutes')
        """
        for period in _PERIODS:
            unit, every = period.frequency
            if unit == self.unit and self.every % every == 0:
                count = self.every // every
                return period.adjective if count == 1 else f"{count} {period.noun}s"
        raise AssertionError("every unit has a period of 1")


class _Period(NamedTuple):
    frequency: Frequency
    noun: str
    adjective: str
    abbreviations: str
    """Those of pandas and Polars."""


DAILY, BUSINESS_DAILY, WEEKLY = Frequency("day"), Frequency("business_day"), Frequency("day", 7)

# Within a unit, the longest first.
_PERIODS = (
    _Period(Frequency("month", 12), "year", "yearly", "y ys ye a as annual"),
    _Period(Frequency("month", 3), "quarter", "quarterly", "q qs qe"),
    _Period(Frequency("month"), "month", "monthly", "M MS ME BME BMS mo"),
    _Period(WEEKLY, "week", "weekly", "w"),
    _Period(DAILY, "day", "daily", "d"),
    _Period(BUSINESS_DAILY, "business_day", "business_daily", "b business"),
    _Period(Frequency("microsecond", HOUR), "hour", "hourly", "h"),
    _Period(Frequency("microsecond", MINUTE), "minute", "1 minute", "m min t"),
    _Period(Frequency("microsecond", SECOND), "second", "1 second", "s"),
    _Period(Frequency("microsecond"), "microsecond", "1 microsecond", "us"),
    _Period(Frequency("number"), "period", "1 period", ""),
)
_NAMED = {
    name: period.frequency
    for period in _PERIODS
    for name in (period.noun, f"{period.noun}s", period.adjective, *period.abbreviations.split())
}
_WRITTEN = re.compile(r"(\d{1,15})?\s*([A-Za-z_ ]*?)(?:-[A-Z]{3})?")  # as W-SAT is, in pandas


def parse_frequency(text: str) -> Frequency:
    if (match := _WRITTEN.fullmatch(text.strip())) and text.strip() != "m":  # month, or minute?
        count, name = int(match[1] or 1), match[2].replace(" ", "_") or "period"
        one = _NAMED.get(name) or _NAMED.get(name.lower())
        if one and 0 < count * one.rough_length < _LONGEST:
            return Frequency(one.unit, count * one.every)
    raise ValueError(
        "write hourly, daily, business_daily, weekly, monthly, quarterly or yearly, "
        "or a count such as '15 minutes' or '2 weeks'"
    )
