"""What a door lends to the engine: threads, somewhere to report progress, and limits."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from dataclasses import dataclass, replace
from functools import cache

from poolcast.contract.limits import GROWTH, Limits, exceeded, overgrown
from poolcast.contract.recipe import Recipe
from poolcast.contract.wording import Text


def _ignore(done: int, total: int) -> None:
    pass


def _carry_on() -> None:
    pass


@cache
def usable_cores() -> int:
    """Those that this process may use: a container's quota and its affinity count."""
    from joblib import cpu_count  # slow to load, and small work needs no threads

    return int(cpu_count())


@dataclass(frozen=True)
class Runtime:
    threads: int | None = None
    """Default: one for each usable core."""
    progress: Callable[[int, int], None] = _ignore
    checkpoint: Callable[[], None] = _carry_on
    """Called between blocks of work, from any thread. It raises to stop work that nobody awaits."""
    limits: Limits | None = None
    find_recipe: Callable[[str], Recipe] = Recipe.load
    """The service replaces this, so that a name reaches nothing outside its recipe folder."""

    def quiet(self) -> "Runtime":
        """For a part of the work, whose progress is not that of the whole."""
        return replace(self, progress=_ignore)

    def check(self, limit: str, amount: float, where: Text) -> None:
        """Refuse an amount past the named limit. Only the service sets limits."""
        if self.limits and amount > (allowed := getattr(self.limits, limit)):
            raise exceeded(limit, allowed, amount, where)

    def check_size(self, forecasts: int, members: int, levels: int) -> None:
        """Call before making an array of this shape."""
        self.check("max_forecasts", forecasts, "forecasts")
        self.check("max_members", members, "members")
        self.check("max_levels", levels, "levels")
        self.check("max_values", forecasts * members * levels, "forecasts × members × levels")

    def check_growth(self, made: float, source: int, what: Text) -> None:
        """Call before making so many bytes from a source of so many."""
        if self.limits and made > GROWTH * source + self.limits.max_growth_bytes:
            raise overgrown(self.limits.max_growth_bytes, made, source, what)
        self.check("max_table_bytes", made, what)


def map_ahead[Item, Result](
    threads: Executor, work: Callable[[Item], Result], items: Iterable[Item], most: int
) -> Iterator[Result]:
    """``threads.map``, but only about ``most`` items ahead of the results that were taken."""
    started = deque[Future[Result]]()
    for item in items:
        started.append(threads.submit(work, item))
        if len(started) > most:
            yield started.popleft().result()
    while started:
        yield started.popleft().result()
