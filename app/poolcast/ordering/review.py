"""Which orders are worth a person's time, and how much."""

from typing import NamedTuple

import numpy as np

from poolcast.combining.disagreement import CONSENSUS, WEIGHT, Verdict
from poolcast.numerics.kernel import Flags, Floats, Ints
from poolcast.ordering.rule import Terms
from poolcast.ordering.working import Working

_LIGHT = 0.05  # of the weight: members or a camp with less are no reason
_MANY = 0.25  # of the weight, where the members form no camps
_ANOTHER_ORDER = 0.1  # of the larger of two
_LIKELY = 0.5
_MANY_COVERS = 3
_PER_SELLOUT = 0.5  # the share by which each one raises the shortage to be feared


class Record(NamedTuple):
    """What tables tell of each item, besides its terms."""

    stale: Flags
    no_recent_sale: Flags
    sellouts: Floats
    """Past cycles that sold out, discounted."""

    @classmethod
    def blank(cls, count: int) -> "Record":
        return cls(np.zeros(count, bool), np.zeros(count, bool), np.zeros(count))

    def part(self, items: slice | Ints) -> "Record":
        return Record(self.stale[items], self.no_recent_sale[items], self.sellouts[items])


def reasons(terms: Terms, working: Working, verdict: Verdict, record: Record) -> dict[str, Flags]:
    quantity, camp_weights = working.order.quantity, verdict.camps[:, WEIGHT]
    by_members = _weight_against(quantity, working.by_member.quantity, working.shares) >= _MANY
    by_camps = _weight_against(quantity, working.by_camp.quantity, camp_weights) >= _LIGHT
    disputed = np.where((camp_weights > 0).sum(axis=0) > 1, by_camps, by_members)
    # A slow mover's members always differ by a unit. That is no news if no camp would buy.
    anyone_buys = (quantity > 0) | (working.by_camp.quantity * camp_weights > 0).any(axis=0)
    a_cover = np.maximum(working.order.target, working.median_demand)
    return {
        "degraded": working.missing_share >= _LIGHT,
        "flagged": (verdict.kind != CONSENSUS) & disputed & anyone_buys,
        "targets_split": working.targets_split & by_members & anyone_buys,
        "runs_out": terms.stock_is_known & (working.arrival.chance_out > _LIKELY),
        "large_minimum": quantity
        > _MANY_COVERS * np.maximum(a_cover, terms.need(working.order.target)).clip(1),
        "max_stock": quantity < terms.wanted(working.order.target),
        "stale": record.stale,
        "no_recent_sale": record.no_recent_sale & (quantity > 0),
    }


def _weight_against(quantity: Floats, theirs: Floats, weights: Floats) -> Floats:
    differs = np.abs(theirs - quantity) > _ANOTHER_ORDER * np.maximum(theirs, quantity)
    return np.asarray((weights * differs).sum(axis=0) + 1e-9)


def at_stake(terms: Terms, working: Working, record: Record) -> Floats:
    """The expected cost of ordering too little or too much."""
    short, left = working.expected
    level = working.service_level(terms)
    # Without costs, a unit short costs itself, and a spare one as much less as the level implies.
    unit = np.nan_to_num(terms.unit_cost, nan=1)
    implied = np.array([unit, unit * (1 - level) / level])
    shortage_cost, leftover_cost = np.where(terms.costs.T > 0, terms.costs.T, implied)
    feared = short * (1 + _PER_SELLOUT * record.sellouts)
    avoidable = np.minimum(left, working.order.quantity)  # no choice today undoes an old glut
    return np.asarray(shortage_cost * feared + leftover_cost * avoidable)
