"""Pooled demand, in the forms that the methods give it."""

from typing import NamedTuple

import numpy as np

from poolcast.combining.methods.guarded_pool import GuardedCurve
from poolcast.combining.plan import Plan
from poolcast.combining.screening import Block
from poolcast.distributions.copula import fine_grid
from poolcast.distributions.curve import Grid, area_under_cdf
from poolcast.distributions.mixture import mixture_quantiles
from poolcast.numerics.kernel import Flags, Floats, kernel
from poolcast.numerics.weights import shares_of


class Curves(NamedTuple):
    """A mixture of curves. Any method but ``mixture`` gives a single one."""

    values: Floats
    """``(curve, level, lane)``"""
    weights: Floats
    grid: Grid

    @classmethod
    def of_curve(cls, quantiles: Floats, grid: Grid, exists: Flags) -> "Curves":
        return cls(np.where(exists, quantiles, 0)[None], exists[None].astype(np.float64), grid)

    def quantiles(self, levels: Floats) -> Floats:
        """At rising levels, ``(level, lane)`` or ``(level, 1)``."""
        return mixture_quantiles(*self, np.ascontiguousarray(levels))

    def traced(self) -> "Curves":
        return self

    def short_and_left(self, stock: Floats) -> Floats:
        """``(2, lane)``: the expected units short and left over."""
        return _short_and_left(self.values, shares_of(self.weights), self.grid, stock)


class Guarded:
    """Demand under ``guarded_pool``, which no curve through the members' levels describes."""

    def __init__(self, members: Block, plan: Plan, in_full: Floats, grid: Grid) -> None:
        """``in_full`` are the members' totals on a ``grid`` that may be finer than the plan's."""
        self._curve = GuardedCurve(members, plan, (in_full, grid))
        self._traced_on, self._exists = to_trace_on(grid, plan), members.counts > 0

    def quantiles(self, levels: Floats) -> Floats:
        if levels.shape[1] == 1:
            return self._curve.at(levels.ravel())
        return np.array([self._curve.at_each(row) for row in levels])

    def traced(self) -> Curves:
        return _traced(self, self._traced_on, self._exists)


class Blend(NamedTuple):
    """A method's quantiles, averaged with the members' weighted mean."""

    pooled: Curves | Guarded
    mean: Curves
    share: float
    traced_on: Grid

    def quantiles(self, levels: Floats) -> Floats:
        pooled, mean = self.pooled.quantiles(levels), self.mean.quantiles(levels)
        return (1 - self.share) * pooled + self.share * mean

    def traced(self) -> Curves:
        return _traced(self, self.traced_on, self.mean.weights[0] > 0)


Distribution = Curves | Guarded | Blend


def to_trace_on(grid: Grid, plan: Plan) -> Grid:
    """The grid of the totals or, if that is just the members' own, a fine one."""
    if len(grid.levels) > len(plan.grid.levels):
        return grid
    return fine_grid(tuple(grid.levels.tolist()))._replace(lower=grid.lower, upper=grid.upper)


def _traced(demand: Distribution, fine: Grid, exists: Flags) -> Curves:
    """One curve through many of its quantiles."""
    return Curves.of_curve(demand.quantiles(fine.levels[:, None]), fine, exists)


@kernel
def _short_and_left(values: Floats, shares: Floats, grid: Grid, stock: Floats) -> Floats:
    lanes, z = len(stock), grid.z
    out, top = np.zeros((2, lanes)), np.empty(lanes)
    left, left_at_top = np.empty(lanes), np.empty(lanes)
    for member in range(len(values)):
        curve = values[member]
        for lane in range(lanes):
            tail_sd = (curve[-1, lane] - curve[-2, lane]) / (z[-1] - z[-2])
            top[lane] = max(curve[-1, lane] + tail_sd * (9 - z[-1]), stock[lane])
        area_under_cdf(curve, grid, stock, left)
        area_under_cdf(curve, grid, top, left_at_top)
        for lane in range(lanes):
            if shares[member, lane] > 0:
                short = top[lane] - stock[lane] - (left_at_top[lane] - left[lane])
                out[0, lane] += shares[member, lane] * max(short, 0.0)
                out[1, lane] += shares[member, lane] * left[lane]
    return out
