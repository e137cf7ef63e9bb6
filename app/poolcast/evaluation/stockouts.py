"""Sales in a stockout are a lower bound on demand.

Leaving those periods out would leave out the busiest. Each is given a demand from the part of a
pooled forecast that lies at or above the sale. A quantile under the sale is then missed for
certain, and one above it as often as that forecast implies.
"""

from dataclasses import replace

import numpy as np

from poolcast.combining.engine import combine_forecasts
from poolcast.combining.plan import Plan
from poolcast.combining.tally import Tally
from poolcast.contract.runtime import Runtime
from poolcast.distributions.copula import fine_grid
from poolcast.evaluation.history import History
from poolcast.numerics.kernel import Floats

_AT_ONCE = 10_000
# Multiples of these fall evenly over (0, 1), and stand in for random draws.
_BY_PERIOD, _BY_SERIES = 0.6180339887498949, 0.41421356237309515


def with_stockouts_estimated(history: History, plan: Plan, runtime: Runtime) -> History:
    """A stockout with no sale says nothing of demand, and stays unknown."""
    rows = np.flatnonzero(history.stockout & (history.sold > 0))
    if not len(rows):
        return history
    fine = fine_grid(tuple(plan.grid.levels.tolist()))
    traced = Plan(plan.options.changed(output_levels=fine.levels.tolist()))
    draws, estimate = _draws(history), np.full(len(history.sold), np.nan)
    for part in np.array_split(rows, -(-len(rows) // _AT_ONCE)):
        curve = combine_forecasts(history.forecasts.take(part), traced, runtime.quiet()).quantiles
        sold = history.sold[part]
        under = np.r_[0, (fine.levels[:-1] + fine.levels[1:]) / 2, 1][(curve < sold).sum(axis=0)]
        level = (under + (1 - under) * draws[part]).clip(fine.levels[0], fine.levels[-1])
        estimate[part] = np.maximum(fine.read_each(curve[None], level)[0], sold)
    return replace(history, estimate=estimate.round() if history.is_whole else estimate)


def _draws(history: History) -> Floats:
    """One for each series and period, whatever the order of the rows."""
    rank = history.series.ranks()[history.series.of_row]
    periods = history.period - history.period.min()
    return np.asarray((0.5 + periods * _BY_PERIOD + rank * _BY_SERIES) % 1)


def note_stockouts(history: History, tally: Tally) -> None:
    estimated = int((history.stockout & ~np.isnan(history.estimate)).sum())
    if estimated:
        tally.note(
            f"for {estimated:,} forecasts the actual was a stockout: the sale was taken as a lower "
            "bound, and the demand above it estimated from the pooled forecast"
        )
    if unknown := int(history.stockout.sum()) - estimated:
        tally.note(f"{unknown:,} forecasts were left out: a stockout with no sale, or no pool")
