"""How each item's order came about."""

from typing import NamedTuple

import numpy as np

from poolcast.combining.disagreement import P50, SPLIT, Verdict, judge
from poolcast.numerics.kernel import Flags, Floats
from poolcast.numerics.weights import shares_of
from poolcast.ordering.decision import Choice, Decider
from poolcast.ordering.rule import Terms
from poolcast.ordering.simulator import Outcome
from poolcast.ordering.supply import Arrival


class Working(NamedTuple):
    """The last axis of every array is the item."""

    order: Choice
    level: Floats
    """At which the target lies."""
    median_demand: Floats
    expected: Outcome
    arrival: Arrival
    whole: Flags
    """Whether demand was taken to come in whole units."""
    shares: Floats
    """The members' weights."""
    missing_share: Floats
    """The weight that those who were left out would have had."""
    by_member: Choice
    """What each member alone would order."""
    by_camp: Choice
    if_camp_is_right: Outcome
    targets_split: Flags

    def service_level(self, terms: Terms) -> Floats:
        """The one that was asked for, or the one that a fill rate came to."""
        return np.where(terms.by_fill_rate, self.level, terms.service_level)

    @classmethod
    def of(cls, decider: Decider, verdict: Verdict, median_demand: Floats) -> "Working":
        required, camp_of = decider.required, verdict.camp_of
        stock = decider.terms.position + decider.order.quantity

        camp_targets, short, left = np.zeros((3, *camp_of.shape))
        for camp in range(camp_of.max(initial=-1) + 1):
            alone = required.pooled(required.members.only(camp_of == camp))[0]
            camp_targets[camp] = alone.quantiles(decider.level[None])[0]
            short[camp], left[camp] = decider.outcome(alone, stock, camp_of == camp)

        # The members' own targets are judged as their medians were.
        anchors = required.anchors(decider.level)
        anchors[:, P50] = member_targets = anchors[:, -1].copy()
        tolerance = required.plan.options.pooling.tolerance
        by_target = judge(anchors, required.members, decider.order.target, tolerance)
        return cls(
            order=decider.order,
            level=decider.level.copy(),
            median_demand=median_demand,
            expected=decider.expected(stock),
            arrival=decider.arrival(),
            whole=decider.steps.whole,
            shares=shares_of(required.members.weights),
            missing_share=decider.steps.missing_share(),
            by_member=decider.choice(member_targets),
            by_camp=decider.choice(camp_targets),
            if_camp_is_right=Outcome(short, left),
            targets_split=by_target.kind == SPLIT,
        )
