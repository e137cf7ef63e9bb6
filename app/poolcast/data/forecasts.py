"""The arrays that every door turns its input into."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from poolcast.numerics.kernel import Codes, Ints


@dataclass(slots=True)
class Forecasts:
    """A batch of forecasts that draw on the same members."""

    names: tuple[str, ...]
    values: NDArray[Any]
    """``(forecast, member, level)``, of any real type. The engine never writes to it."""
    status: Codes
    """``(forecast, member)``: USED, or what the reader found, such as MISSING or FAILED."""
    details: dict[tuple[int, int], str] = field(default_factory=dict)
    """The reader's words for a status, by forecast and member."""
    groups: Ints | None = None
    """Each forecast's row among a calibration's corrections. 0, or None, is the overall one."""

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Ints) -> "Forecasts":
        groups = None if self.groups is None else self.groups[rows]
        return Forecasts(self.names, self.values[rows], self.status[rows], {}, groups)

    def groups_in(self, part: slice) -> Ints:
        return (
            np.zeros(len(self.status[part]), np.int64) if self.groups is None else self.groups[part]
        )
