"""Combining a batch: screen, pool, apply the recipe, judge the disagreement."""

from typing import NamedTuple

import numpy as np

from poolcast.combining.disagreement import Verdict, judge
from poolcast.combining.methods import has_own_weights, pool
from poolcast.combining.plan import Plan
from poolcast.combining.report import Report
from poolcast.combining.result import Bands, Combined
from poolcast.combining.screening import screen
from poolcast.contract.runtime import Runtime
from poolcast.data.forecasts import Forecasts
from poolcast.numerics.blocks import lanes_for, map_blocks
from poolcast.numerics.kernel import Codes, Flags, Floats


class Pooled(NamedTuple):
    """A block's share of a ``Combined``."""

    quantiles: Floats
    status: Codes
    failed: Flags
    own_weights: Floats | None
    verdict: Verdict
    bands: Bands | None


def combine_forecasts(
    forecasts: Forecasts, plan: Plan, runtime: Runtime, *, camps: bool = False, bands: bool = False
) -> Combined:
    """Combine every forecast. Describing the ``camps`` takes as much memory as the input."""
    roster, rows = plan.admitted_roster(forecasts, runtime), plan.stages.rows(forecasts)
    factors = plan.factors(forecasts, roster)

    def work(part: slice) -> Pooled:
        block, status, failed = screen(forecasts.values[part], forecasts.status[part], roster, plan)
        block = block.times(None if factors is None else factors[:, part])
        own_rows = None if rows is None else rows[part]
        pooled, weights = pool(block, plan)
        quantiles, median = plan.stages.answer(pooled, own_rows)
        anchors = plan.grid.read(block.values, plan.to_anchors)
        verdict = judge(anchors, block, median, plan.options.pooling.tolerance)
        drawn = None
        if bands:
            at_anchors = plan.at_anchors
            drawn = Bands(
                anchors, at_anchors.stages.answer(pool(block, at_anchors)[0], own_rows)[0]
            )
        own_weights = weights if has_own_weights(plan) else None
        verdict = verdict.with_every_camp() if camps else verdict.without_camps()
        return Pooled(quantiles, status, failed, own_weights, verdict, drawn)

    lanes = lanes_for(len(roster.names) * len(plan.grid.levels))
    pooled = map_blocks(work, len(forecasts), lanes, runtime)
    report = Report(forecasts, plan, roster, pooled.status, pooled.failed, pooled.own_weights)
    if report.any_failed:
        pooled.quantiles[:, pooled.failed] = np.nan
    return Combined(pooled.quantiles, report, pooled.verdict, rows, pooled.bands)
