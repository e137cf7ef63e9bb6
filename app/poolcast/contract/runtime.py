"""What a door lends to the engine: threads, somewhere to report progress, and limits."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace

from poolcast.contract.limits import Limits, exceeded


def _ignore(done: int, total: int) -> None:
    pass


@dataclass(frozen=True)
class Runtime:
    threads: int = os.cpu_count() or 1
    progress: Callable[[int, int], None] = _ignore
    limits: Limits | None = None

    def quiet(self) -> "Runtime":
        """For a part of the work, whose progress is not that of the whole."""
        return replace(self, progress=_ignore)

    def check(self, limit: str, amount: float, where: str) -> None:
        """Refuse an amount past the named limit. Only the service sets limits."""
        if self.limits and amount > (allowed := getattr(self.limits, limit)):
            raise exceeded(limit, allowed, amount, where)

    def check_size(self, forecasts: int, members: int, levels: int) -> None:
        """Call before making an array of this shape."""
        self.check("max_forecasts", forecasts, "forecasts")
        self.check("max_members", members, "members")
        self.check("max_levels", levels, "levels")
        self.check("max_values", forecasts * members * levels, "forecasts × members × levels")
