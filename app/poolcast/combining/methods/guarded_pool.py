"""The linear pool, never more certain than the median member.

Above level 0.5 it is the greater of ``linear_pool`` and ``quantile_median``, below it the lesser,
and at 0.5 ``linear_pool``. Both rise with the level, so the result cannot cross.
"""

import numpy as np

from poolcast.combining.methods.linear_pool import linear_pool
from poolcast.combining.methods.quantile_median import quantile_median
from poolcast.combining.plan import Plan
from poolcast.combining.screening import Block
from poolcast.contract.levels import SAME_LEVEL
from poolcast.distributions.curve import Grid
from poolcast.numerics.kernel import Floats, greater, kernel, lesser, pick


def guarded_pool(block: Block, plan: Plan) -> Floats:
    if plan.pooled_grid is not plan.grid:
        return GuardedCurve(block, plan).at(plan.pooled_grid.levels)
    pooled = linear_pool(block, plan)
    _guard(pooled, quantile_median(block, plan), plan.grid.levels)
    return pooled


class GuardedCurve:
    """The guarded pool at any level.

    A curve through its values at the members' levels would not do: that curve's tail can be
    thinner than the median member's. So both pools are read at the level, and guarded there.

    The linear pool's tail is drawn through two narrowed values, and can overshoot even members
    that are identical. It may pass the outermost member only by what their differences explain.
    """

    def __init__(self, block: Block, plan: Plan, finer: tuple[Floats, Grid] | None = None) -> None:
        """Members that are known on a ``finer`` grid too are read there."""
        self._block, self._grid, self._plan = block, plan.grid, plan
        self._members, self._their_grid = finer or (block.values, plan.grid)
        self._is_finer = len(self._their_grid.levels) > len(plan.grid.levels)
        pools = np.stack([linear_pool(block, plan), quantile_median(block, plan)])
        self._pools = np.where(block.counts > 0, pools, 0)
        lowest, highest = _extremes(block.values, block.weights)
        self._widest_gap = (highest - lowest).max(axis=0)

    def at(self, levels: Floats) -> Floats:
        """``(level, lane)``, at levels that all lanes share."""
        stencil = self._grid.stencil(levels)
        pooled, median = self._grid.read(self._pools, stencil)
        members = self._their_grid.read(self._members, self._their_grid.stencil(levels))
        if self._is_finer:
            median = self._median_of(members)
        pooled = self._near(members, pooled, stencil.fraction[:, None])
        _guard(pooled, median, levels)
        return pooled

    def at_each(self, levels: Floats) -> Floats:
        """``(lane,)``, at a level of each lane's own."""
        pooled, median = self._grid.read_each(self._pools, levels)
        members = self._their_grid.read_each(self._members, levels)[:, None].copy()
        if self._is_finer:
            median = self._median_of(members)[0]
        pooled = self._near(members, pooled[None], self._grid.stencil(levels).fraction).T.copy()
        _guard(pooled, median[:, None].copy(), levels)
        return pooled.ravel()

    def _median_of(self, members: Floats) -> Floats:
        median = quantile_median(self._block._replace(values=members), self._plan)
        return np.where(self._block.counts > 0, median, 0)

    def _near(self, members: Floats, pooled: Floats, fraction: Floats) -> Floats:
        # In a tail the fraction is negative: how many of the outermost gaps the level lies beyond.
        slack = self._widest_gap * (1 - np.minimum(fraction, 0))
        lowest, highest = _extremes(members, self._block.weights)
        return pooled.clip(lowest - slack, highest + slack)


@kernel
def _guard(pooled: Floats, median: Floats, levels: Floats) -> None:
    for i in range(len(levels)):
        row, limit = pooled[i], median[i]
        if levels[i] > 0.5 + SAME_LEVEL:
            for lane in range(len(row)):
                row[lane] = greater(row[lane], limit[lane])
        elif levels[i] < 0.5 - SAME_LEVEL:
            for lane in range(len(row)):
                row[lane] = lesser(row[lane], limit[lane])


@kernel
def _extremes(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """``(level, lane)``: the lowest and the highest member. Both are 0 where there is none."""
    members, levels, lanes = values.shape
    lowest, highest = np.full((levels, lanes), np.inf), np.full((levels, lanes), -np.inf)
    for level in range(levels):
        low, high = lowest[level], highest[level]
        for member in range(members):
            own, weight = values[member, level], weights[member]
            for lane in range(lanes):
                low[lane] = lesser(pick(weight[lane] > 0, own[lane], np.inf), low[lane])
                high[lane] = greater(pick(weight[lane] > 0, own[lane], -np.inf), high[lane])
        for lane in range(lanes):
            if low[lane] > high[lane]:
                low[lane] = high[lane] = 0.0
    return lowest, highest
