"""The one curve through a set of quantiles.

It is linear between them, ties are point masses, and each tail is the normal through the two
outermost quantiles on its side, cut at the bounds.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from poolcast.contract.levels import SAME_LEVEL
from poolcast.distributions.normal import cdf_integral, probit
from poolcast.numerics.kernel import Floats, Ints, greater, inline, kernel, lesser, pick

ANCHORS = (0.1, 0.5, 0.9)
"""The levels that describe a member: its median and its width."""


class Stencil(NamedTuple):
    """Where levels fall on a grid: each is ``q[near] + fraction * (q[far] - q[near])``."""

    near: Ints
    far: Ints
    fraction: Floats


class Grid(NamedTuple):
    """What a curve needs besides its quantiles: rising levels, their z, and the bounds."""

    levels: Floats
    z: Floats
    lower: float
    upper: float

    @classmethod
    def of(
        cls, levels: Sequence[float] | Floats, lower: float = -np.inf, upper: float = np.inf
    ) -> Self:
        return cls(np.array(levels, dtype=np.float64), probit(levels), float(lower), float(upper))

    def stencil(self, wanted: Sequence[float] | Floats) -> Stencil:
        levels, last = self.levels, len(self.levels) - 1
        wanted = np.asarray(wanted, dtype=np.float64)
        near = np.maximum(np.searchsorted(levels, wanted + SAME_LEVEL, side="right") - 1, 0)
        far = np.where(near < last, near + 1, last - 1)
        fraction = (wanted - levels[near]) / (levels[far] - levels[near])
        tail = self.beyond(wanted)
        z_near, z_far = self.z[near[tail]], self.z[far[tail]]
        fraction[tail] = (probit(wanted[tail]) - z_near) / (z_far - z_near)
        fraction[np.abs(wanted - levels[near]) <= SAME_LEVEL] = 0
        return Stencil(near, far, fraction)

    def beyond(self, wanted: Sequence[float] | Floats) -> np.ndarray:
        """Tell which levels lie outside the grid, in a tail."""
        wanted = np.asarray(wanted)
        outside = (wanted < self.levels[0] - SAME_LEVEL) | (wanted > self.levels[-1] + SAME_LEVEL)
        return np.asarray(outside)

    def read(self, quantiles: Floats, stencil: Stencil) -> Floats:
        """Read ``(curve, level, lane)`` quantiles at the stencil's levels."""
        out = np.empty((len(quantiles), len(stencil.near), quantiles.shape[2]))
        _read(quantiles, *stencil, self.lower, self.upper, out)
        return out

    def read_each(self, quantiles: Floats, levels: Floats) -> Floats:
        """Read ``(curve, level, lane)`` quantiles at a level of each lane's own."""
        near, far, fraction = self.stencil(levels)
        start, end = (quantiles[:, index, np.arange(len(levels))] for index in (near, far))
        return np.asarray(start + fraction * (end - start)).clip(self.lower, self.upper)


@kernel
def _read(
    quantiles: Floats,
    near: Ints,
    far: Ints,
    fraction: Floats,
    lower: float,
    upper: float,
    out: Floats,
) -> None:
    for curve in range(len(quantiles)):
        for i in range(len(near)):
            start, end, share = quantiles[curve, near[i]], quantiles[curve, far[i]], fraction[i]
            row = out[curve, i]
            for lane in range(len(row)):
                row[lane] = between(start[lane], end[lane], share, lower, upper)


@inline
def between(start: float, end: float, share: float, lower: float, upper: float) -> float:
    """The curve at one place of a stencil."""
    return lesser(greater(start + share * (end - start), lower), upper)


@inline
def area_under_cdf(curve: Floats, grid: Grid, x: Floats, area: Floats) -> None:
    """Fill ``area`` with the mean of ``max(x - X, 0)``, where X follows ``(level, lane)``."""
    levels, z, lower, upper = grid
    for lane in range(len(x)):
        area[lane] = _area_in_tails(curve[:, lane], z, lower, upper, x[lane])
    for i in range(len(levels) - 1):
        start, end, level, rise = curve[i], curve[i + 1], levels[i], levels[i + 1] - levels[i]
        for lane in range(len(x)):
            covered = lesser(lesser(x[lane], upper), end[lane]) - start[lane]
            mean_level = level + rise * covered / (end[lane] - start[lane]) / 2
            area[lane] += pick(covered > 0, covered * mean_level, 0.0)


@inline
def _area_in_tails(quantiles: Floats, z: Floats, lower: float, upper: float, x: float) -> float:
    area, x = max(x - upper, 0.0), min(x, upper)
    first, last = quantiles[0], quantiles[-1]
    sd = (quantiles[1] - first) / (z[1] - z[0])
    if sd > 0 and x > lower:
        ends = z[0] + (lower - first) / sd, z[0] + (min(x, first) - first) / sd
        area += sd * (cdf_integral(ends[1]) - cdf_integral(ends[0]))
    sd = (last - quantiles[-2]) / (z[-1] - z[-2])
    if x > last:
        lacking = cdf_integral(-z[-1]) - cdf_integral(-z[-1] - (x - last) / sd)
        area += x - last - sd * lacking
    return area
