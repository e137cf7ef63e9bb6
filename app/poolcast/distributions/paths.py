"""Demand along fixed paths through the steps, for what a convolution cannot give.

That is stock which runs out on the way, deliveries on certain steps, whole units and exact point
masses. The paths follow the copula of ``copula.py`` and are the same on every run. They fill its
space far more evenly than random draws would, and each step takes every level exactly once.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from poolcast.distributions.curve import Grid, Stencil, between
from poolcast.distributions.delays import NO_DELAYS, Delays, fill_stretches
from poolcast.distributions.normal import probit
from poolcast.numerics.kernel import Flags, Floats, Ints, greater, inline, kernel, lesser, pick

Ranks = NDArray[np.uint16]

_LANES = 136  # at a time, so that their curves stay in the cache
_LANES_TO_SORT = 64  # and their peaks too
_EVEN_STRIDES = (0.6180339887498949, 0.41421356237309515, 0.30277563773199456)
_DELAY_STRIDES = (0.7320508075688772, 0.6457513110645907)
_TAIL_PATHS = (2, 10)  # from each end: the two that the tail beyond the paths is drawn through


class StepCurves(NamedTuple):
    """Each lane is one member's forecast of one item."""

    values: Floats
    """``(step, level, lane)``, with a last row more: the upper tail, one z past the top level."""
    whole: Flags
    """The lanes whose demand is rounded to whole units."""
    grid: Grid

    def lanes(self, chosen: slice) -> "StepCurves":
        return self._replace(values=self.values[:, :, chosen].copy(), whole=self.whole[chosen])


class Course(NamedTuple):
    """What is read off a path: the peak of its running total plus ``offset``.

    Both are ``(step, lane)``, and may end before the steps do.
    """

    cap: Floats
    """The most that the running total can be after each step."""
    offset: Floats
    """Minus infinity at the steps that do not count."""
    delays: Delays | None = None

    @classmethod
    def of_total(cls, steps: int, lanes: int) -> "Course":
        offset = np.full((steps, lanes), -np.inf)
        offset[-1] = 0
        return cls(np.full((steps, lanes), np.inf), offset)

    def lanes(self, chosen: slice | Ints) -> "Course":
        delays = self.delays.lanes(chosen) if self.delays else None
        return Course(self.cap[:, chosen].copy(), self.offset[:, chosen].copy(), delays)

    def pruned(self, grid: Grid) -> "Course":
        """Where no step is negative, without the caps and offsets that the next step makes idle."""
        if grid.lower < 0:
            return self
        cap, offset = self.cap.copy(), self.offset.copy()
        rises = self.cap[:-1] <= self.cap[1:]
        offset[:-1][rises & (self.offset[:-1] <= self.offset[1:])] = -np.inf
        cap[:-1][(self.cap[:-1] == self.cap[1:]) & (offset[:-1] == -np.inf)] = np.inf
        return Course(cap, offset, self.delays)


class Means(NamedTuple):
    """Over the paths of a course."""

    total: Floats
    peak: Floats
    excess: Floats
    """The peak where it is above 0."""
    chance: Floats
    """That it is."""


class Paths(NamedTuple):
    count: int  # type: ignore[assignment]
    correlation: float

    def quantiles(self, curves: StepCurves, course: Course, wanted: Grid) -> Floats:
        """``(level, lane)``, of the course's peak."""
        steps, _, lanes = curves.values.shape
        if steps == 1 and not course.delays:  # the levels themselves will do for paths
            in_order = np.arange(len(wanted.levels), dtype=np.uint16)[:, None]
            peaks = np.empty((lanes, len(in_order)))
            _walk(curves, course, in_order, _stencil(curves.grid, wanted.levels), peaks)
            return peaks.T
        ends = np.array(_TAIL_PATHS) / self.count
        within = wanted.levels[(wanted.levels > ends[1]) & (wanted.levels < 1 - ends[1])]
        reached = Grid.of(np.r_[ends, within, 1 - ends[::-1]], wanted.lower, wanted.upper)
        below, part = np.divmod(reached.levels * self.count - 0.5, 1)
        below, read = below.astype(np.int64), np.empty((1, len(below), lanes))
        # Rows a power of two apart would evict one another.
        room = np.empty((min(lanes, _LANES_TO_SORT), self.count + 8))
        for start in range(0, lanes, _LANES_TO_SORT):
            own = slice(start, start + _LANES_TO_SORT)
            self._walk(curves.lanes(own), course.lanes(own), room[: lanes - start])
            peaks = room[: lanes - start, : self.count]
            peaks.sort()
            low, high = peaks[:, below], peaks[:, below + 1]
            read[0, :, own] = (low + part * (high - low)).T
        return np.asarray(reached.read(read, reached.stencil(wanted.levels))[0])

    def means(self, curves: StepCurves, course: Course) -> Means:
        out = np.empty((len(Means._fields), len(curves.whole)))
        for start in range(0, len(curves.whole), _LANES):
            own = slice(start, start + _LANES)
            out[:, own] = self._walk(curves.lanes(own), course.lanes(own), np.empty((0, 0)))
        return Means(*out)

    def _walk(self, curves: StepCurves, course: Course, peaks: Floats) -> Floats:
        stencil = _stencil_by_rank(tuple(curves.grid.levels.tolist()), self.count)
        return _walk(curves, course, _ranks(*self, len(course.cap)), stencil, peaks)


def _walk(
    curves: StepCurves, course: Course, ranks: Ranks, stencil: Stencil, peaks: Floats
) -> Floats:
    """Fill the ``(lane, path)`` peaks or, if that has no rows, return the rows of ``Means``."""
    lower, upper, whole = curves.grid.lower, curves.grid.upper, curves.whole.astype(np.float64)
    demand = (curves.values, whole, lower, upper, *stencil)
    cap, offset, delays = course.pruned(curves.grid)
    plain = ((cap == np.inf) & (offset == -np.inf)).all(axis=1) & (not delays and not whole.any())
    lateness = _lateness(len(ranks)) if delays else np.empty((0, 2))
    return _walk_lanes(demand, ranks, (cap, offset, plain), delays or NO_DELAYS, lateness, peaks)


def _stencil(grid: Grid, levels: Floats) -> Stencil:
    near, far, fraction = grid.stencil(levels)
    upper = grid.beyond(levels) & (levels > grid.levels[-1])
    far[upper], fraction[upper] = len(grid.levels), probit(levels[upper]) - grid.z[-1]
    return Stencil(near, far, fraction)


@lru_cache(maxsize=16)
def _stencil_by_rank(levels: tuple[float, ...], count: int) -> Stencil:
    return _stencil(Grid.of(levels), (np.arange(count) + 0.5) / count)


@lru_cache(maxsize=16)
def _ranks(count: int, correlation: float, steps: int) -> Ranks:
    """``(path, step)``: which of ``count`` evenly spaced levels each path takes at each step.

    Steps are sums of cosine waves. The slowest waves decide most of any running total, so they get
    the most even points. Each path has its mirror image.
    """
    pairs = count // 2
    place = np.arange(pairs) + 0.5
    columns = [place / count, *(place * stride % 1 for stride in _EVEN_STRIDES)]
    shuffles = np.random.RandomState(0)  # unlike a Generator's, its stream is frozen
    columns += [shuffles.permutation(place) / pairs for _ in range(steps - len(columns))]
    table = probit((np.arange(count) + 0.5) / count)
    waves = table[(np.transpose(columns[:steps]) * count).astype(np.int64)]
    # Chance leaves the waves a little correlated, which would change the variance of every total.
    exact = min(steps, pairs // 4)
    unit, triangle = np.linalg.qr(waves[:, :exact])
    waves[:, :exact] = unit * np.sign(triangle.diagonal()) * np.sqrt(pairs)

    shapes = np.cos(np.outer(np.arange(steps), np.arange(steps) + 0.5) * np.pi / steps)
    shapes[0] *= np.sqrt(1 + (steps - 1) * correlation)
    shapes[1:] *= np.sqrt(2 * (1 - correlation))
    z = waves @ shapes
    return np.ascontiguousarray(np.r_[z, -z].argsort(axis=0).argsort(axis=0), np.uint16)


@lru_cache(maxsize=4)
def _lateness(count: int) -> Floats:
    """``(path, 2)``: of this order and the next, in standard deviations."""
    z = probit(np.outer(_DELAY_STRIDES, np.arange(count // 2) + 0.5) % 1)
    z /= np.sqrt((z**2).mean(axis=1, keepdims=True))
    return np.concatenate([z, -z], axis=1).T.copy()


StepDemand = tuple[Floats, Floats, float, float, Ints, Ints, Floats]
"""The curves, where they are whole, their bounds, and the stencil of each rank."""

Rules = tuple[Floats, Floats, Flags]
"""A course's cap and offset, and the steps at which demand is only added up."""


@kernel
def _walk_lanes(
    demand: StepDemand, ranks: Ranks, rules: Rules, delays: Delays, lateness: Floats, peaks: Floats
) -> Floats:
    paths, lanes = len(ranks), len(demand[1])
    total, peak, means = np.empty(lanes), np.empty(lanes), np.zeros((4, lanes))
    stretches = np.ones((2, lanes))
    for path in range(paths):
        if len(lateness):
            fill_stretches(delays, lateness[path, 0], lateness[path, 1], stretches)
        _follow(demand, ranks[path], rules, delays.lead_time, stretches, total, peak)
        for lane in range(len(peaks)):
            peaks[lane, path] = peak[lane]
        for lane in range(0 if len(peaks) else lanes):
            means[0, lane] += total[lane] * (1 / paths)
            means[1, lane] += peak[lane] * (1 / paths)
            means[2, lane] += greater(peak[lane], 0.0) * (1 / paths)
            means[3, lane] += pick(peak[lane] > 1e-9, 1 / paths, 0.0)
    return means


@inline
def _follow(
    demand: StepDemand,
    ranks: Ranks,
    rules: Rules,
    lead_time: int,
    stretches: Floats,
    total: Floats,
    peak: Floats,
) -> None:
    values, whole, lower, upper, near, far, fraction = demand
    cap, offset, plain = rules
    for lane in range(len(total)):
        total[lane], peak[lane] = 0.0, -np.inf
    for step in range(len(ranks)):
        rank = ranks[step]
        start, end, share = values[step, near[rank]], values[step, far[rank]], fraction[rank]
        if plain[step]:
            for lane in range(len(total)):
                total[lane] += between(start[lane], end[lane], share, lower, upper)
            continue
        most, added, stretch = cap[step], offset[step], stretches[int(step >= lead_time)]
        for lane in range(len(total)):
            units = start[lane] + share * (end[lane] - start[lane])
            units = pick(whole[lane] > 0, np.floor(units + 0.5), units)
            units = lesser(greater(units, lower), upper) * stretch[lane]
            running = lesser(total[lane] + units, most[lane])
            total[lane], peak[lane] = running, greater(running + added[lane], peak[lane])
