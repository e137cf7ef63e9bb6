"""Totals, targets and orders for a batch of items that share a cover."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from poolcast.combining.disagreement import judge
from poolcast.combining.engine import Pooled
from poolcast.combining.methods import has_own_weights
from poolcast.combining.plan import Plan
from poolcast.combining.result import Bands, Combined
from poolcast.contract.runtime import Runtime
from poolcast.data.forecasts import Forecasts
from poolcast.distributions.curve import ANCHORS
from poolcast.numerics.blocks import map_blocks, overwrite
from poolcast.numerics.kernel import Floats
from poolcast.ordering.decision import Decider
from poolcast.ordering.demand import Demand, Given, Steps
from poolcast.ordering.effort import items_per_block
from poolcast.ordering.report import CoverReport
from poolcast.ordering.rule import Terms
from poolcast.ordering.totalling import Totaller
from poolcast.ordering.working import Working

type Work[Record] = Callable[[Steps, Totaller | None, slice], Record]


class Decisions(NamedTuple):
    """NaN where an item has no order."""

    quantity: Floats
    expected_short: Floats


class Cover:
    """Items whose forecasts follow one another, ``cover`` steps each."""

    def __init__(self, steps: Forecasts, cover: int, plan: Plan, runtime: Runtime) -> None:
        self._steps, self._cover, self._plan, self._runtime = steps, cover, plan, runtime
        self._roster, self._rows = plan.admitted_roster(steps, runtime), plan.stages.rows(steps)
        self._factors = plan.factors(steps, self._roster)
        self._totaller = Totaller(cover, plan.options.totalling.correlation, runtime)

    def totals(self, *, bands: bool = False, rough: bool = False) -> Combined:
        """Combine the members' totals."""

        def work(steps: Steps, totaller: Totaller | None, items: slice) -> Pooled:
            demand = Demand(steps, totaller)
            return _pooled(demand, demand.anchors(), bands=bands)[0]

        return self._combined(self._each_block(work, self._totaller._replace(rough=rough)))

    def orders(self, terms: Terms, *, bands: bool = False) -> tuple[Combined, Working]:
        def work(steps: Steps, totaller: Totaller | None, items: slice) -> tuple[Pooled, Working]:
            decider = Decider(steps, totaller, terms.part(items))
            anchors = decider.demand.anchors(decider.level)
            pooled, median = _pooled(decider.demand, anchors, bands=bands)
            return pooled, Working.of(decider, pooled.verdict, median)

        pooled, working = self._each_block(work, self._totaller, terms)
        return self._combined(pooled), working

    def decisions(self, terms: Terms) -> Decisions:
        """The same orders without their working, and roughly totalled, for a replay."""

        def work(steps: Steps, totaller: Totaller | None, items: slice) -> Decisions:
            decider = Decider(steps, totaller, terms.part(items))
            quantity = decider.order.quantity
            short = decider.expected(decider.terms.position + quantity).short
            return Decisions(*np.where(steps.failed, np.nan, [quantity, short]))

        return self._each_block(work, self._totaller._replace(rough=True), terms)

    def _each_block[Record](
        self, work: Work[Record], totaller: Totaller, terms: Terms | None = None
    ) -> Record:
        forecasts, cover, plan, runtime = self._steps, self._cover, self._plan, self._runtime

        def on_block(items: slice) -> Record:
            part = slice(items.start * cover, items.stop * cover)
            rows = None if self._rows is None else self._rows[part]
            factors = None if self._factors is None else self._factors[:, part]
            given = Given(forecasts.values[part], forecasts.status[part], rows, factors)
            own = None if terms is None else terms.part(items)
            steps = Steps(given, cover, self._roster, plan, own)
            if cover > 1 or (own and own.lead_time_sd.any()):
                return work(steps, totaller, items)
            # One step needs no totalling, but counts need a finer curve than their quantiles make.
            record = work(steps, None, items)
            if (counted := steps.members.counts.max(axis=0)).any():
                overwrite(record, work(steps, totaller, items), counted)
            return record

        lanes = items_per_block(forecasts, cover, plan, runtime, rough=totaller.rough)
        return map_blocks(on_block, len(forecasts) // cover, lanes, runtime)

    def _combined(self, pooled: Pooled) -> Combined:
        report = CoverReport(
            self._steps, self._plan, self._roster, pooled.status, pooled.failed, pooled.own_weights
        )
        return Combined(pooled.quantiles, report, pooled.verdict, self._rows, pooled.bands)


def _pooled(demand: Demand, anchors: Floats, *, bands: bool) -> tuple[Pooled, Floats]:
    """Also returns the median."""
    plan, steps, combined = demand.plan, demand.steps, demand.combined
    levels, places = np.unique([*plan.output_levels, 0.5], return_inverse=True)
    read = combined.quantiles(levels[:, None])[places]
    quantiles, median = read[:-1], read[-1]
    verdict = judge(anchors, demand.members, median, plan.options.pooling.tolerance)
    drawn = None
    if bands:
        drawn = Bands(anchors[:, :3].copy(), combined.quantiles(np.array(ANCHORS)[:, None]))
    own_weights = demand.weights.copy() if has_own_weights(plan) else None
    verdict = verdict.with_every_camp()
    return Pooled(quantiles, steps.status, steps.failed, own_weights, verdict, drawn), median
