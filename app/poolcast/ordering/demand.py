"""Demand over the cover: each member totalled first, so that a split survives the sum."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from poolcast.combining.methods import pool
from poolcast.combining.methods.guarded_pool import GuardedCurve
from poolcast.combining.methods.quantile_mean import quantile_mean
from poolcast.combining.plan import Plan
from poolcast.combining.report import Report
from poolcast.combining.roster import Roster
from poolcast.combining.screening import Block, admit, screen
from poolcast.contract.runtime import Runtime
from poolcast.data.forecasts import Forecasts
from poolcast.data.status import over_steps
from poolcast.distributions.copula import fine_grid
from poolcast.distributions.curve import ANCHORS, Grid, area_under_cdf
from poolcast.distributions.mixture import mixture_quantiles
from poolcast.distributions.totals import member_totals
from poolcast.numerics.kernel import Codes, Flags, Floats, Ints, kernel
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

    def short_and_left(self, stock: Floats) -> Floats:
        """``(2, lane)``: the expected units short and left over."""
        return _short_and_left(self.values, shares_of(self.weights), *self.grid, stock)


class Guarded:
    """Demand under ``guarded_pool``, which no curve through the members' levels describes."""

    def __init__(self, members: Block, plan: Plan) -> None:
        self._curve = GuardedCurve(members, plan)
        self._grid, self._exists = plan.grid, members.counts > 0

    def quantiles(self, levels: Floats) -> Floats:
        if levels.shape[1] == 1:
            return self._curve.at(levels.ravel())
        return np.array([self._curve.at_each(row) for row in levels])

    def short_and_left(self, stock: Floats) -> Floats:
        return _traced(self, self._grid, self._exists).short_and_left(stock)


class Blend(NamedTuple):
    """A method's quantiles, averaged with the members' weighted mean."""

    pooled: Curves | Guarded
    mean: Curves
    share: float

    def quantiles(self, levels: Floats) -> Floats:
        pooled, mean = self.pooled.quantiles(levels), self.mean.quantiles(levels)
        return (1 - self.share) * pooled + self.share * mean

    def short_and_left(self, stock: Floats) -> Floats:
        return _traced(self, self.mean.grid, self.mean.weights[0] > 0).short_and_left(stock)


Distribution = Curves | Guarded | Blend


def _traced(demand: Distribution, grid: Grid, exists: Flags) -> Curves:
    """One curve through many of its quantiles."""
    fine = fine_grid(tuple(grid.levels.tolist()))._replace(lower=grid.lower, upper=grid.upper)
    return Curves.of_curve(demand.quantiles(fine.levels[:, None]), fine, exists)


@kernel
def _short_and_left(
    values: Floats,
    shares: Floats,
    levels: Floats,
    z: Floats,
    lower: float,
    upper: float,
    stock: Floats,
) -> Floats:
    out = np.zeros((2, len(stock)))
    for member in range(len(values)):
        for lane in range(len(stock)):
            if shares[member, lane] > 0:
                curve, held = values[member, :, lane], stock[lane]
                tail_sd = (curve[-1] - curve[-2]) / (z[-1] - z[-2])
                top = max(curve[-1] + tail_sd * (9 - z[-1]), held)
                left = area_under_cdf(curve, levels, z, lower, upper, held)
                short = top - held - (area_under_cdf(curve, levels, z, lower, upper, top) - left)
                out[0, lane] += shares[member, lane] * max(short, 0.0)
                out[1, lane] += shares[member, lane] * left
    return out


class Steps(NamedTuple):
    """A block of items' forecasts, with the step fastest, and what a recipe holds for each."""

    values: NDArray[Any]
    read_as: Codes
    correction_rows: Ints | None
    factors: Floats | None


class Demand:
    """A block of items' demand."""

    def __init__(
        self, given: Steps, cover: int, roster: Roster, plan: Plan, runtime: Runtime
    ) -> None:
        steps, status, _ = screen(given.values, given.read_as, roster, plan)
        steps = steps.times(given.factors)
        self.step_status = np.ascontiguousarray(
            status.reshape(len(status), -1, cover).swapaxes(1, 2)
        )
        self.status = over_steps(self.step_status)
        self.members, self.failed = admit(steps.values, self.status, roster, plan)
        """The members' totals, at the levels of ``grid``."""
        if given.factors is not None:
            by_item = given.factors.reshape(len(status), -1, cover)
            self.members = self.members.times(np.exp(np.log(by_item).mean(axis=2)))
        self.grid, self.plan = plan.grid, plan.for_total(cover)
        self._steps, self._step_plan, self._cover = steps, plan, cover
        self._correction_rows, correlation = (
            given.correction_rows,
            plan.options.totalling.correlation,
        )
        self._total = partial(member_totals, correlation=correlation, checkpoint=runtime.checkpoint)
        if cover > 1:
            used = self.members.weights
            totals, self.grid = self._total(steps.values, cover, used, plan.grid)
            self.members = self.members._replace(values=totals)

    def pooled(self, members: Block, plan: Plan | None = None) -> tuple[Distribution, Floats]:
        """Combine some of the members; also return the weights that the method used."""
        plan = plan or self.plan
        exists = members.counts > 0
        on_grid = self.grid.read(members.values, self.grid.stencil(plan.grid.levels))
        coarse = members._replace(values=on_grid)
        pooled: Distribution
        if plan.method == "mixture":
            pooled = Curves(members.values, members.weights, self.grid)
        elif plan.method == "guarded_pool":
            pooled = Guarded(coarse, plan)
        else:
            quantiles, weights = pool(coarse, plan)
            return Curves.of_curve(quantiles, plan.grid, exists), weights
        if plan.mean_share:
            mean = Curves.of_curve(quantile_mean(coarse, plan), plan.grid, exists)
            pooled = Blend(pooled, mean, plan.mean_share)
        return pooled, members.weights

    def combined(self, plan: Plan | None = None) -> tuple[Distribution, Floats]:
        """All the members pooled, with the recipe applied, and the weights that were used."""
        pooled, weights = self.pooled(self.members, plan)
        return self._calibrated(pooled), weights

    def _calibrated(self, pooled: Distribution) -> Distribution:
        """Move the pooled demand by as much as calibration moves the total of the combined steps.

        Totalling the calibrated steps alone would blur a split that persists from step to step.
        """
        if not self._step_plan.stages.calibrator:
            return pooled
        plan, usable = self._step_plan.with_tails, ~self.failed
        steps = self._steps.only(
            np.repeat((self.members.weights > 0) & usable, self._cover, axis=1)
        )
        stages, each_step = plan.stages, pool(steps, plan)[0]
        before = stages.uncorrected(each_step)
        after = stages.corrected(each_step, self._correction_rows)
        if self._cover == 1:
            return Curves.of_curve(after, stages.grid, usable)
        both = np.stack([before, after])
        used = np.array([usable, usable], np.float64)
        totals, fine = self._total(both, self._cover, used, stages.grid)
        moved = np.sort(pooled.quantiles(fine.levels[:, None]) + totals[1] - totals[0], axis=0)
        return Curves.of_curve(moved.clip(fine.lower, fine.upper), fine, usable)

    def anchors(self, tail_levels: Floats | None = None) -> Floats:
        """``(member, anchor, lane)``: p10, p50, p90, and then any level of each lane's own."""
        values = self.members.values
        fixed = self.grid.read(values, self.grid.stencil(ANCHORS))
        if tail_levels is None:
            return fixed
        return np.concatenate([fixed, self.grid.read_each(values, tail_levels)[:, None]], axis=1)


class CoverReport(Report):
    """A report on totals, which says at which step a member went wrong."""

    def __init__(
        self,
        steps: Forecasts,
        plan: Plan,
        roster: Roster,
        step_status: Codes,
        failed: Flags,
        own_weights: Floats | None,
    ) -> None:
        super().__init__(steps, plan, roster, over_steps(step_status), failed, own_weights)
        self._step_status = step_status

    def _found(self, forecast: int, member: int, status: int) -> str:
        by_step = self._step_status[member, :, forecast] == status
        step = int(by_step.argmax())
        found = super()._found(forecast * len(by_step) + step, member, status)
        return found if by_step.all() or not self._with_values else f"at step {step + 1}, {found}"
