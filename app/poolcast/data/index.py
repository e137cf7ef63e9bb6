"""What each forecast or actual is for: its series, its time and its other keys."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from poolcast.contract.errors import PoolcastError
from poolcast.contract.options import whole
from poolcast.data.calendar import Calendar
from poolcast.numerics.kernel import Ints

NO_STEP = -(2**40)
"""Stands for a blank."""


def fold(name: str) -> str:
    """A key's name without its case and spacing: ``" On hand"`` is ``on_hand``."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


class Groups(NamedTuple):
    """A key's distinct values as text, and which of them each row has."""

    of_row: Ints
    names: list[str]

    @classmethod
    def of(cls, values: NDArray[Any]) -> "Groups":
        distinct, of_row = np.unique(values, return_inverse=True)
        return cls(of_row.ravel(), list(map(_as_name, distinct.tolist())))

    @classmethod
    def listed(cls, values: Iterable[object]) -> "Groups":
        numbers: dict[str, int] = {}
        of_row = [numbers.setdefault(_as_name(value), len(numbers)) for value in values]
        return cls(np.array(of_row, np.int64), list(numbers))

    def take(self, rows: Ints) -> "Groups":
        return Groups(self.of_row[rows], self.names)

    def ranks(self) -> Ints:
        """Each name's place among the sorted names, which the rows' order does not change."""
        return np.argsort(np.argsort(self.names))


def _as_name(value: object) -> str:
    """As a table's cell would have it."""
    if value is None:
        return ""
    return str(value).lower() if isinstance(value, bool) else str(whole(value))


class Doubt(NamedTuple):
    """Other steps that the same dates would have on another calendar."""

    step: Ints
    unlikely: bool
    error: PoolcastError
    """To raise if the difference matters."""

    def take(self, rows: Ints) -> "Doubt":
        return self._replace(step=self.step[rows])


@dataclass(frozen=True, slots=True)
class Index:
    """Each array has an entry for each row. A reader fills in what its source has and the work
    needs; the rest is None."""

    series: Groups | None = None
    series_keys: tuple[str, ...] = ()
    """The columns that name it, in a history."""
    keys: Mapping[str, Groups] = field(default_factory=dict)
    group: Groups | None = None
    """A key that has no name: JSON and arrays give it for whichever key a recipe wants."""

    step: Ints | None = None
    """As written, or else the periods from the origin."""
    counted: bool = False
    """Whether the steps are merely counted, from 1 for the first that was given."""
    doubt: Doubt | None = None
    item: Ints | None = None
    """Which of the ``items`` it is a step of. An item is a series at an origin."""
    items: int = 0

    calendar: Calendar | None = None
    origin: Ints | None = None
    """The last period whose actual was known."""
    period: Ints | None = None
    moment: Ints | None = None
    """The period's date, on the calendar's clock."""

    @classmethod
    def of_items(cls, items: int, steps: int) -> "Index":
        """For items that follow one another, each with so many steps."""
        item, step = np.divmod(np.arange(items * steps), steps)
        return cls(step=step + 1, counted=True, item=item, items=items)

    def key(self, name: str) -> Groups | None:
        return next((own for key, own in self.keys.items() if fold(key) == fold(name)), None)

    def take(self, rows: Ints) -> "Index":
        parts = ("series", "group", "step", "doubt", "item", "origin", "period", "moment")
        given = {name: getattr(self, name) for name in parts}
        taken = {name: part.take(rows) for name, part in given.items() if part is not None}
        return replace(
            self, keys={name: key.take(rows) for name, key in self.keys.items()}, **taken
        )


UNINDEXED = Index()
