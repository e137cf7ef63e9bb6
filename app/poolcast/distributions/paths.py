"""Demand along fixed paths through the steps, for what a convolution cannot give.

That is stock which runs out on the way, deliveries on certain steps, whole units and exact point
masses. The paths follow the copula of ``copula.py`` and are the same on every run. They fill its
space far more evenly than random draws would, and each step takes every level exactly once.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from poolcast.distributions.curve import Grid, Stencil
from poolcast.distributions.delays import Delays
from poolcast.distributions.normal import probit
from poolcast.numerics.kernel import Flags, Floats, Ints, greater, kernel, lesser, pick

Ranks = NDArray[np.uint16]

_LANES = 64  # at a time, so that their curves stay in the cache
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


class Paths(NamedTuple):
    count: int  # type: ignore[assignment]
    correlation: float

    def quantiles(self, curves: StepCurves, course: Course, wanted: Grid) -> Floats:
        """``(level, lane)``, of the course's peak."""
        steps, _, lanes = curves.values.shape
        if steps == 1 and not course.delays:  # the levels themselves will do for paths
            in_order = np.arange(len(wanted.levels), dtype=np.uint16)[:, None]
            return _peaks(curves, course, in_order, _stencil(curves.grid, wanted.levels)).T
        ends = np.array(_TAIL_PATHS) / self.count
        within = wanted.levels[(wanted.levels > ends[1]) & (wanted.levels < 1 - ends[1])]
        reached = Grid.of(np.r_[ends, within, 1 - ends[::-1]], wanted.lower, wanted.upper)
        below, part = np.divmod(reached.levels * self.count - 0.5, 1)
        below, read = below.astype(np.int64), np.empty((1, len(below), lanes))
        for start in range(0, lanes, _LANES):
            own = slice(start, start + _LANES)
            peaks = self._peaks(curves.lanes(own), course.lanes(own))
            peaks.sort()
            low, high = peaks[:, below], peaks[:, below + 1]
            read[0, :, own] = (low + part * (high - low)).T
        return np.asarray(reached.read(read, reached.stencil(wanted.levels))[0])

    def means(self, curves: StepCurves, course: Course) -> Floats:
        """``(2, lane)``: the mean of the course's peak, and the chance that it is above 0."""
        out = np.empty((2, len(curves.whole)))
        for start in range(0, len(curves.whole), _LANES):
            own = slice(start, start + _LANES)
            peaks = self._peaks(curves.lanes(own), course.lanes(own))
            out[:, own] = peaks.mean(axis=1), (peaks > 1e-9).mean(axis=1)
        return out

    def _peaks(self, curves: StepCurves, course: Course) -> Floats:
        stencil = _stencil_by_rank(tuple(curves.grid.levels.tolist()), self.count)
        return _peaks(curves, course, _ranks(*self, len(course.cap)), stencil)


def _peaks(curves: StepCurves, course: Course, ranks: Ranks, stencil: Stencil) -> Floats:
    lower, upper, whole = curves.grid.lower, curves.grid.upper, curves.whole.astype(np.float64)
    lead_time, stretches = 0, np.ones((2, 1, len(whole)))
    if delays := course.delays:
        lead_time, stretches = delays.lead_time, delays.stretches(*_lateness(len(ranks)))
    (near, far, fraction), (cap, offset, _) = stencil, course
    padded = _walk(
        curves.values,
        whole,
        lower,
        upper,
        ranks,
        near,
        far,
        fraction,
        cap,
        offset,
        lead_time,
        stretches,
    )
    return padded[:, : len(ranks)]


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
    """``(2, path, 1)``: of this order and the next, in standard deviations."""
    z = probit(np.outer(_DELAY_STRIDES, np.arange(count // 2) + 0.5) % 1)
    z /= np.sqrt((z**2).mean(axis=1, keepdims=True))
    return np.concatenate([z, -z], axis=1)[:, :, None]


@kernel
def _walk(
    values: Floats,
    whole: Floats,
    lower: float,
    upper: float,
    ranks: Ranks,
    near: Ints,
    far: Ints,
    fraction: Floats,
    cap: Floats,
    offset: Floats,
    lead_time: int,
    stretches: Floats,
) -> Floats:
    paths, steps = ranks.shape
    lanes = len(whole)
    out = np.empty((lanes, paths + 8))  # rows a power of two apart would evict one another
    total, peak = np.empty(lanes), np.empty(lanes)
    for path in range(paths):
        for lane in range(lanes):
            total[lane], peak[lane] = 0.0, -np.inf
        for step in range(steps):
            rank = ranks[path, step]
            start, end, share = values[step, near[rank]], values[step, far[rank]], fraction[rank]
            most, added = cap[step], offset[step]
            stretch = stretches[int(step >= lead_time), min(path, stretches.shape[1] - 1)]
            for lane in range(lanes):
                demand = start[lane] + share * (end[lane] - start[lane])
                demand = pick(whole[lane] > 0, np.floor(demand + 0.5), demand)
                demand = lesser(greater(demand, lower), upper) * stretch[lane]
                running = lesser(total[lane] + demand, most[lane])
                total[lane], peak[lane] = running, greater(running + added[lane], peak[lane])
        for lane in range(lanes):
            out[lane, path] = peak[lane]
    return out
