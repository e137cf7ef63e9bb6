"""Totals, targets and orders for a batch of items that share a cover."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from poolcast.combining.disagreement import P50, SPLIT, judge
from poolcast.combining.engine import Pooled
from poolcast.combining.methods import has_own_weights
from poolcast.combining.plan import Plan
from poolcast.combining.result import Bands, Combined
from poolcast.contract.runtime import Runtime
from poolcast.data.forecasts import Forecasts
from poolcast.distributions.curve import ANCHORS
from poolcast.numerics.blocks import Record, map_blocks
from poolcast.numerics.kernel import Floats
from poolcast.ordering.demand import CoverReport, Demand, Distribution, Steps
from poolcast.ordering.effort import items_per_block
from poolcast.ordering.result import Choice, Outcome, Working
from poolcast.ordering.rule import Terms


class Targets(NamedTuple):
    """The stock to order up to, NaN where there is none."""

    by_member: Floats
    """``(member, item)``"""
    by_method: Floats
    """``(plan, item)``"""


class Cover:
    """Items whose forecasts follow one another, ``cover`` steps each."""

    def __init__(self, steps: Forecasts, cover: int, plan: Plan, runtime: Runtime) -> None:
        self._steps, self._cover, self._plan, self._runtime = steps, cover, plan, runtime
        self._roster, self._rows = plan.admitted_roster(steps, runtime), plan.stages.rows(steps)
        self._factors = plan.factors(steps, self._roster)

    def totals(self, *, bands: bool = False) -> Combined:
        """Combine the members' totals."""

        def work(demand: Demand, items: slice) -> Pooled:
            return _pooled(demand, demand.anchors(), *demand.combined(), bands=bands)

        return self._combined(self._each_block(work))

    def orders(self, terms: Terms, *, bands: bool = False) -> tuple[Combined, Working]:
        def work(demand: Demand, items: slice) -> tuple[Pooled, Working]:
            own = terms.part(items)
            combined, weights = demand.combined()
            anchors = demand.anchors(own.service_level)
            pooled = _pooled(demand, anchors, combined, weights, bands=bands)
            return pooled, _working(demand, anchors, combined, pooled, own)

        pooled, working = self._each_block(work)
        return self._combined(pooled), working

    def targets(self, level: float, methods: Sequence[Plan] | None = None) -> Targets:
        """By this plan, or by each of several that differ from it only in their method."""
        plans = [plan.for_total(self._cover) for plan in methods or [self._plan]]

        def work(demand: Demand, items: slice) -> Targets:
            own = demand.grid.read(demand.members.values, demand.grid.stencil([level]))[:, 0]
            pooled = [demand.combined(plan)[0].quantiles(np.array([[level]]))[0] for plan in plans]
            return Targets(
                np.where(demand.members.weights > 0, own, np.nan),
                np.where(demand.failed, np.nan, pooled),
            )

        return self._each_block(work)

    def _each_block(self, work: Callable[[Demand, slice], Record]) -> Record:
        steps, cover, plan, runtime = self._steps, self._cover, self._plan, self._runtime

        def on_demand(items: slice) -> Record:
            part = slice(items.start * cover, items.stop * cover)
            rows = None if self._rows is None else self._rows[part]
            values, status = steps.values[part], steps.status[part]
            factors = None if self._factors is None else self._factors[:, part]
            block = Steps(values, status, rows, factors)
            return work(Demand(block, cover, self._roster, plan, runtime), items)

        lanes = items_per_block(steps, cover, plan, runtime)
        return map_blocks(on_demand, len(steps) // cover, lanes, runtime)

    def _combined(self, pooled: Pooled) -> Combined:
        report = CoverReport(
            self._steps, self._plan, self._roster, pooled.status, pooled.failed, pooled.own_weights
        )
        return Combined(pooled.quantiles, report, pooled.verdict, self._rows, pooled.bands)


def _pooled(
    demand: Demand, anchors: Floats, combined: Distribution, weights: Floats, *, bands: bool
) -> Pooled:
    plan = demand.plan
    levels, places = np.unique([*plan.output_levels, 0.5], return_inverse=True)
    read = combined.quantiles(levels[:, None])[places]
    quantiles, median = read[:-1], read[-1]
    verdict = judge(anchors, demand.members, median, plan.options.pooling.tolerance)
    drawn = None
    if bands:
        drawn = Bands(anchors[:, :3].copy(), combined.quantiles(np.array(ANCHORS)[:, None]))
    own_weights = weights if has_own_weights(plan) else None
    return Pooled(
        quantiles, demand.step_status, demand.failed, own_weights, verdict.with_every_camp(), drawn
    )


def _working(
    demand: Demand, anchors: Floats, combined: Distribution, pooled: Pooled, terms: Terms
) -> Working:
    def choice(target: Floats) -> Choice:
        return Choice(target, terms.quantity(target))

    level, camp_of = terms.service_level[None], pooled.verdict.camp_of
    order = choice(combined.quantiles(level)[0])
    stock = terms.position + order.quantity

    camp_targets, short, left = np.zeros((3, *camp_of.shape))
    for camp in range(camp_of.max(initial=-1) + 1):
        alone = demand.pooled(demand.members.only(camp_of == camp))[0]
        camp_targets[camp] = alone.quantiles(level)[0]
        short[camp], left[camp] = alone.short_and_left(stock)

    # The members' own targets are judged as their medians were.
    member_targets, by_target = anchors[:, -1], anchors.copy()
    by_target[:, P50] = member_targets
    tolerance = demand.plan.options.pooling.tolerance
    return Working(
        order=order,
        expected=Outcome(*combined.short_and_left(stock)),
        by_member=choice(member_targets),
        by_camp=choice(camp_targets),
        if_camp_is_right=Outcome(short, left),
        targets_split=judge(by_target, demand.members, order.target, tolerance).kind == SPLIT,
    )
