"""Demand over the cover: each member totalled first, so that a split survives the sum."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from poolcast.combining.methods import pool
from poolcast.combining.methods.quantile_mean import quantile_mean
from poolcast.combining.plan import Plan
from poolcast.combining.roster import Roster
from poolcast.combining.screening import Block, admit, screen
from poolcast.data.status import DEGRADED, EXCLUDED, UNWEIGHTED, over_steps
from poolcast.distributions.counts import are_counts, are_sparse
from poolcast.distributions.curve import ANCHORS
from poolcast.distributions.paths import Course
from poolcast.numerics.kernel import Codes, Flags, Floats, Ints
from poolcast.numerics.weights import shares_of
from poolcast.ordering.distribution import Blend, Curves, Distribution, Guarded, to_trace_on
from poolcast.ordering.rule import Terms
from poolcast.ordering.totalling import Members, Totaller


class Given(NamedTuple):
    """A block of items' forecasts, with the step fastest, and what a recipe holds for each."""

    values: NDArray[Any]
    read_as: Codes
    correction_rows: Ints | None
    factors: Floats | None


class Steps:
    """A block of items' steps, screened. A member takes part in all of an item's or in none."""

    def __init__(
        self, given: Given, cover: int, roster: Roster, plan: Plan, terms: Terms | None
    ) -> None:
        block, status, _ = screen(given.values, given.read_as, roster, plan)
        self.block, self.plan = block.times(given.factors), plan
        self.correction_rows = given.correction_rows
        self.status = np.ascontiguousarray(status.reshape(len(status), -1, cover).swapaxes(1, 2))
        self._roster, self._item_status = roster, over_steps(self.status)
        self.by_item, self.failed = admit(block.values, self._item_status, roster, plan)
        """The members' weights in each item."""
        if given.factors is not None:
            factors = given.factors.reshape(len(status), -1, cover)
            self.by_item = self.by_item.times(np.exp(np.log(factors).mean(axis=2)))
        weights = self.by_item.weights
        self.members = Members(block.values, weights, np.zeros(weights.shape, bool), plan.grid)
        self.whole: Flags = np.zeros(weights.shape[1], bool)
        """The items whose demand is taken to come in whole units."""
        if terms is not None:
            self._find_whole_units(terms)

    def rough_means(self) -> Floats:
        """``(item, step)``: the weighted mean of all the members' quantiles."""
        shares = shares_of(self.members.weights)[:, :, None]
        return np.asarray((shares * self.members.by_item().mean(axis=1)).sum(axis=0).clip(0))

    def missing_share(self) -> Floats:
        """Of the weight, in each item. One whose weight is unknown counts as the heaviest."""
        status = self._item_status
        weights = np.where(status == UNWEIGHTED, 1, self._roster.weights[:, None])
        missing = (weights * (status >= DEGRADED)).sum(axis=0)
        return np.asarray(
            missing / (missing + (weights * (status < EXCLUDED)).sum(axis=0)).clip(1e-300)
        )

    def _find_whole_units(self, terms: Terms) -> None:
        steps, weights = self.members.by_item(), self.members.weights
        may_be = terms.whole | (~terms.continuous & (terms.pack_size % 1 == 0))
        counts = are_counts(steps) & (weights > 0) & may_be
        sparse = (shares_of(weights) * are_sparse(steps)).sum(axis=0) >= 0.5 - 1e-9
        self.members = self.members._replace(counts=counts)
        self.whole = terms.whole | counts.any(axis=0) | (sparse & may_be)


class Demand:
    """The members' totals or, with a ``course``, what it makes of their steps."""

    def __init__(
        self, steps: Steps, totaller: Totaller | None, course: Course | None = None
    ) -> None:
        """Without a totaller, each item has one step, whose curves are taken as they are."""
        self.steps, self._totaller, self._course = steps, totaller, course
        self.members, self.grid = steps.by_item, steps.plan.grid
        """The members' totals, at the levels of ``grid``."""
        if totaller:
            totals, self.grid = totaller.totals(steps.members, course)
            self.members = self.members._replace(values=totals)
        self.plan = steps.plan.within(self.grid.lower, self.grid.upper)
        pooled, self.weights = self.pooled(self.members)
        self.combined = self._calibrated(pooled)
        """All the members pooled, with the recipe applied."""

    def pooled(self, members: Block) -> tuple[Distribution, Floats]:
        """Combine some of the members; also return the weights that the method used."""
        plan, exists = self.plan, members.counts > 0
        on_grid = self.grid.read(members.values, self.grid.stencil(plan.grid.levels))
        coarse = members._replace(values=on_grid)
        pooled: Distribution
        if plan.method == "mixture":
            pooled = Curves(members.values, members.weights, self.grid)
        elif plan.method == "guarded_pool":
            pooled = Guarded(coarse, plan, members.values, self.grid)
        else:
            quantiles, weights = pool(coarse, plan)
            return Curves.of_curve(quantiles, plan.grid, exists), weights
        if plan.mean_share:
            mean = Curves.of_curve(quantile_mean(coarse, plan), plan.grid, exists)
            pooled = Blend(pooled, mean, plan.mean_share, to_trace_on(self.grid, plan))
        return pooled, members.weights

    def _calibrated(self, pooled: Distribution) -> Distribution:
        """Move the pooled demand by as much as calibration moves the total of the combined steps.

        Totalling the calibrated steps alone would blur a split that persists from step to step.
        """
        if not self.steps.plan.stages.calibrator:
            return pooled
        plan, usable = self.steps.plan.with_tails, ~self.steps.failed
        cover = self._totaller.cover if self._totaller else 1
        block = self.steps.block.only(np.repeat((self.members.weights > 0) & usable, cover, axis=1))
        stages, each_step = plan.stages, pool(block, plan)[0]
        before = stages.uncorrected(each_step)
        after = stages.corrected(each_step, self.steps.correction_rows)
        if not self._totaller:
            return Curves.of_curve(after, stages.grid, usable)
        used = np.array([usable, usable], np.float64)
        both = Members(np.stack([before, after]), used, np.zeros(used.shape, bool), stages.grid)
        totals, fine = self._totaller.totals(both, self._course, smooth=True)
        moved = np.sort(pooled.quantiles(fine.levels[:, None]) + totals[1] - totals[0], axis=0)
        return Curves.of_curve(moved.clip(fine.lower, fine.upper), fine, usable)

    def anchors(self, tail_levels: Floats | None = None) -> Floats:
        """``(member, anchor, lane)``: p10, p50, p90, and then any level of each lane's own."""
        values = self.members.values
        fixed = self.grid.read(values, self.grid.stencil(ANCHORS))
        if tail_levels is None:
            return fixed
        return np.concatenate([fixed, self.grid.read_each(values, tail_levels)[:, None]], axis=1)
