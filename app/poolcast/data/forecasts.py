"""What every reader turns its input into."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from poolcast.data.index import UNINDEXED, Index
from poolcast.numerics.kernel import Codes, Flags, Floats, Ints


@dataclass(slots=True)
class Forecasts:
    """A batch of forecasts that draw on the same members."""

    names: tuple[str, ...]
    values: NDArray[Any]
    """``(forecast, member, level)``, of any real type. The engine never writes to it."""
    status: Codes
    """``(forecast, member)``: USED, or what the reader found, such as MISSING or FAILED."""
    index: Index = UNINDEXED
    details: dict[tuple[int, int], str] = field(default_factory=dict)
    """The reader's words for a status, by forecast and member."""
    costs: dict[str, Floats] = field(default_factory=dict)
    """``(forecast, member)`` running costs, for those of seconds and memory_mb that are given."""

    def __len__(self) -> int:
        return len(self.values)

    def of_member(self, i: int) -> "Forecasts":
        own = slice(i, i + 1)
        return Forecasts(self.names[own], self.values[:, own], self.status[:, own])

    def take(self, rows: Ints) -> "Forecasts":
        if len(rows) == len(self) and (rows == np.arange(len(rows))).all():
            return self
        details = {}
        if self.details:
            place = {row: i for i, row in enumerate(rows.tolist())}
            for (row, member), words in self.details.items():
                if row in place:
                    details[place[row], member] = words
        costs = {name: cost[rows] for name, cost in self.costs.items()}
        index = self.index.take(rows)
        return Forecasts(self.names, self.values[rows], self.status[rows], index, details, costs)


@dataclass(slots=True)
class Actuals:
    """One for each series and period. Series are numbered as the forecasts' are."""

    index: Index
    value: Floats
    """NaN where it is blank."""
    stockout: Flags
