"""Weekdays and months, on arrays of days since 1970."""

from collections.abc import Callable

import numpy as np

from poolcast.numerics.kernel import Flags, Ints

_FROM_MONDAY = 3  # the first day of 1970 was a Thursday


def is_weekday(day: Ints) -> Flags:
    return (day + _FROM_MONDAY) % 7 < 5


def business_number(day: Ints) -> Ints:
    """A weekend has its Friday's."""
    week, weekday = np.divmod(day + _FROM_MONDAY, 7)
    return np.asarray(5 * week + np.minimum(weekday, 4))


def business_day(number: Ints) -> Ints:
    week, weekday = np.divmod(number, 5)
    return np.asarray(7 * week + weekday - _FROM_MONDAY)


def month_of(day: Ints) -> Ints:
    return day.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)


def _first_day(month: Ints) -> Ints:
    return month.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)


def _last_day(month: Ints) -> Ints:
    return _first_day(month + 1) - 1


def _last_weekday(month: Ints) -> Ints:
    return business_day(business_number(_last_day(month)))


def _first_weekday(month: Ints) -> Ints:
    return business_day(business_number(_first_day(month) - 1) + 1)


# Besides a fixed day of the month, the days that stand for months.
_STAMPS: tuple[Callable[[Ints], Ints], ...] = (_last_day, _last_weekday, _first_weekday)


def _same_day_in(month: Ints, day: Ints) -> Ints:
    """That day of the month, or the last if the month is too short."""
    return np.minimum(_first_day(month) + day - _first_day(month_of(day)), _last_day(month))


def same_in_month(one: Ints, other: Ints) -> Flags:
    """Tell which pairs of days stand for their months in the same way."""
    own, theirs = month_of(one), month_of(other)
    same: Flags = (one == _same_day_in(own, other)) | (other == _same_day_in(theirs, one))
    for stamp in _STAMPS:
        if not same.all():
            same |= (one == stamp(own)) & (other == stamp(theirs))
    return same


def later_in_month(day: Ints, other: Ints) -> Flags:
    month = month_of(day)
    is_later = (day > _same_day_in(month, other)) | (day == _last_day(month))
    later: Flags = is_later & ~same_in_month(day, other)
    return later


def months_later(day: Ints, months: Ints, like: Ints) -> Ints:
    """February 28 leads to March 31 if the days that it is ``like`` end their months."""
    known, target = np.unique(np.r_[like, day]), month_of(day) + months
    on_one_day = len(np.unique(known - _first_day(month_of(known)))) == 1
    for stamp in _STAMPS:
        if (known == stamp(month_of(known))).all() and (stamp is _last_day or not on_one_day):
            return stamp(target)
    return _same_day_in(target, day)
