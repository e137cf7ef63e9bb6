"""The planner's formula as a rival: order up to mean + z·σ·√cover, whatever is lost meanwhile.

The mean is one member's. σ is the root mean square of its errors on that series, as far as they
were known. The member and z are those that cost least in hindsight, which flatters the formula.
"""

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from poolcast.distributions.curve import Grid
from poolcast.evaluation.cycles import SLIVER, Cycles
from poolcast.numerics.kernel import Flags, Floats, Ints
from poolcast.ordering.rule import Terms
from poolcast.ordering.simulator import Outcome, simulate

_FIRST_TRIED = np.array([0, 0.8, 1.6, 2.4])
_TRIED = np.r_[np.arange(-1, 3, 0.2), 3, 3.5, 4, 5, 6, 8, 12].round(1) + 0.0


class Formula(NamedTuple):
    member: int
    z: float
    outcome: Outcome
    """For all the lots' items, end to end."""
    service: Floats
    """Rising, over a range of z."""
    left: Floats
    """The units left over at each of those."""

    def left_at(self, service: float) -> float | None:
        """The least that it leaves over for this service, if it can give it."""
        if not self.service[0] <= service <= self.service[-1]:
            return None
        reached, firsts = np.unique(self.service, return_index=True)
        return float(np.interp(service, reached, self.left[firsts]))


def best_formula(lots: Sequence[Cycles], members: Floats, grid: Grid, judged: Flags) -> Formula:
    """``members`` is ``(member, level, forecast)``, NaN where one made none."""
    costs = np.concatenate([lot.costs() for lot in lots], axis=1) * judged
    means = members.mean(axis=1)
    spreads = (members[:, -1] - members[:, 0]) / (grid.z[-1] - grid.z[0])
    present = (~np.isnan(means)).sum(axis=0).clip(1)
    # The others' mean stands in for an absent member.
    means, spreads = (
        np.where(np.isnan(each), np.nansum(each, axis=0) / present, each)
        for each in (means, spreads)
    )

    def replayed(member: int, zs: Floats) -> tuple[Outcome, Floats]:
        parts = [_replay(lot, means[member], spreads[member], zs) for lot in lots]
        outcome = Outcome(*np.concatenate(parts, axis=-1))
        return outcome, outcome.short @ costs[0] + outcome.left @ costs[1]

    member = int(np.argmin([replayed(each, _FIRST_TRIED)[1].min() for each in range(len(means))]))
    (short, left), cost = replayed(member, _TRIED)
    best, service = int(cost.argmin()), (short[:, judged] <= SLIVER).mean(axis=1)
    outcome = Outcome(short[best], left[best])
    curve = np.maximum.accumulate(service), left[:, judged].sum(axis=1)
    return Formula(member, float(_TRIED[best]), outcome, *curve)


def _replay(lot: Cycles, means: Floats, spreads: Floats, zs: Floats) -> Outcome:
    mean = means[lot.rows]
    terms, sigma = lot.terms(), _sigma(lot, mean, spreads[lot.rows].mean(axis=1))
    margin = np.hypot(sigma * lot.cover**0.5, mean.mean(axis=1) * terms.lead_time_sd)
    targets = mean.sum(axis=1) + zs[:, None] * margin
    lead_time, steps_in = lot.policies[0].lead_time, count(0, lot.policies[0].review_period)

    def rule(items: Ints, terms: Terms) -> Floats:
        target = targets[:, items].ravel()
        if next(steps_in) < lead_time:
            # A run starts with nothing on its way. The formula would buy for the sales lost
            # meanwhile, and be judged on that glut, which no going concern has.
            demand = np.tile(mean[items, :lead_time], (len(zs), 1))
            lacking = (demand - terms.arrivals[:, :lead_time]).cumsum(axis=1).max(axis=1)
            target = target - terms.lost * (lacking - terms.stock).clip(0)
        return terms.quantity(target.round())

    return simulate(terms, lot.demand, lot.previous(), rule, len(zs))


def _sigma(lot: Cycles, mean: Floats, stated: Floats) -> Floats:
    """Until a series has any errors, the spread that the member states stands in."""
    review = lot.policies[0].review_period
    squares = ((lot.demand - mean)[:, :review] ** 2).mean(axis=1) * lot.known
    starts = np.flatnonzero(np.diff(lot.series, prepend=-1))
    sums, counts = (
        np.concatenate([own.cumsum() for own in np.split(each, starts[1:])])
        for each in (squares, lot.known)
    )
    latest = lot.a_review_before()[0]
    seen = (latest >= 0) & (counts[latest] > 0)
    return np.where(seen, np.sqrt(sums[latest] / counts[latest].clip(1)), stated)
