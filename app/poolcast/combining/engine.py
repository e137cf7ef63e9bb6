"""Combining a batch: screen, pool, read the output levels, judge the disagreement."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from poolcast.combining.calibration import CALIBRATIONS, to_whole_units
from poolcast.combining.disagreement import Verdict, judge
from poolcast.combining.methods import REWEIGHERS, pool
from poolcast.combining.plan import Plan
from poolcast.combining.report import Report
from poolcast.combining.screening import screen
from poolcast.combining.tally import Tally
from poolcast.contract.runtime import Runtime
from poolcast.data.forecasts import Forecasts
from poolcast.numerics.blocks import lanes_for, map_blocks
from poolcast.numerics.kernel import Floats, Ints


@dataclass(slots=True)
class Combined:
    """The last axis of every array is the forecast. Values of one that failed mean nothing."""

    quantiles: Floats
    """``(output level, forecast)``, NaN where the forecast failed."""
    report: Report
    verdict: Verdict

    def count(self, tally: Tally) -> None:
        tally.add(self.report.status, self.verdict.kind, self.report.failed)

    def calibrations(self) -> Ints:
        """Each answer's index into CALIBRATIONS. In a total, one step's fallback counts."""
        calibrator, count = self.report.plan.calibrator, len(self.report.failed)
        if not (calibrator and calibrator.by and count):
            return np.full(count, int(bool(calibrator)))
        rows = self.report.forecasts.groups_in(slice(None)).reshape(count, -1)
        return np.where(
            rows.min(axis=1) > 0, CALIBRATIONS.index("group"), CALIBRATIONS.index("fallback")
        )


def finish(pooled: Floats, plan: Plan, forecasts: Forecasts, part: slice) -> tuple[Floats, Floats]:
    """Apply the recipe, and read the output levels and the median."""
    if plan.calibrator:
        curve = plan.pooled_grid.read(pooled[None], plan.to_final)[0]
        pooled = plan.calibrator.apply(curve, forecasts.groups_in(part))
    if plan.output_is_final:
        return pooled, pooled[plan.to_output_and_median.near[-1]]
    read: Floats = plan.final_grid.read(pooled[None], plan.to_output_and_median)[0]
    quantiles = read[: len(plan.labels)]
    if plan.whole_units:
        quantiles = to_whole_units(quantiles, plan.output_levels, read[-2], plan.grid.lower)
    return quantiles, read[-1]


def combine_forecasts(
    forecasts: Forecasts, plan: Plan, runtime: Runtime, *, camps: bool = False
) -> Combined:
    """Combine every forecast. Describing the ``camps`` takes as much memory as the input."""
    roster = plan.admitted_roster(forecasts, runtime)

    def work(part: slice) -> Sequence[NDArray[Any]]:
        block, status, failed = screen(forecasts.values[part], forecasts.status[part], roster, plan)
        pooled, weights = pool(block, plan)
        quantiles, median = finish(pooled, plan, forecasts, part)
        anchors = plan.grid.read(block.values, plan.to_anchors)
        verdict = judge(anchors, block, median, plan.options.pooling.tolerance)
        described = verdict.padded_camps() if camps else verdict.camps[:0]
        own_weights = weights if plan.method in REWEIGHERS else weights[:0]
        return quantiles, status, failed, own_weights, *verdict[:-1], described

    lanes = lanes_for(len(roster.names) * len(plan.grid.levels))
    quantiles, status, failed, weights, *verdict = map_blocks(work, len(forecasts), lanes, runtime)
    report = Report(forecasts, plan, roster, status, failed, weights if len(weights) else None)
    if report.any_failed:
        quantiles[:, failed] = np.nan
    return Combined(quantiles, report, Verdict(*verdict))
