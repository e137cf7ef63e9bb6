"""Orders, and plain totals, for a batch of items that share a cover."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from poolcast.combining.disagreement import CONSENSUS, P50, SPLIT, Verdict, judge
from poolcast.combining.engine import Combined
from poolcast.combining.methods import REWEIGHERS
from poolcast.combining.plan import Plan
from poolcast.combining.tally import Tally
from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError
from poolcast.contract.levels import label
from poolcast.contract.orders import Policy
from poolcast.contract.runtime import Runtime
from poolcast.contract.wording import Option, Words
from poolcast.data.forecasts import Forecasts
from poolcast.numerics.blocks import map_blocks
from poolcast.numerics.kernel import Flags, Floats
from poolcast.ordering.demand import CoverReport, Demand, Distribution
from poolcast.ordering.effort import items_per_block
from poolcast.ordering.rule import Terms

REVIEW_REASONS = ("degraded", "flagged", "targets_split")


@dataclass(slots=True)
class Orders:
    """The last axis of every array is the item."""

    demand: Combined
    cover: int
    correlation: float
    terms: Terms
    target: Floats
    quantity: Floats
    short_and_left: Floats
    """``(2, item)``: the expected units short and left over."""
    member_targets: Floats
    """``(member, item)``"""
    by_camp: Floats
    """``(camp, 3, item)``: its own target, then the units short and left over if it is right."""
    targets_split: Flags

    def review(self) -> Flags:
        """``(reason, item)``, for the REVIEW_REASONS."""
        flagged = self.demand.verdict.kind != CONSENSUS
        return np.stack([self.demand.report.degraded, flagged, self.targets_split])

    def count(self, tally: Tally) -> None:
        self.demand.count(tally)
        to_review = self.review().any(axis=0) & ~self.demand.report.failed
        tally.reviews = (tally.reviews or 0) + int(to_review.sum())

    def extrapolated(self) -> list[str | None]:
        """Each item's service level as a label, if it is beyond the members' levels."""
        levels = self.terms.service_level
        beyond = self.demand.report.plan.grid.beyond(levels)
        return [label(p) if out else None for p, out in zip(levels.tolist(), beyond, strict=True)]


def cover_of(policy: Policy, steps: int) -> int:
    """How many of the steps an order must cover."""
    if steps > 1 and not {"lead_time", "review_period"} & policy.model_fields_set:
        found = f"there are {steps} steps, but nothing says how many the order must cover"
        fix = Words("Give {} or {}", Option("lead_time"), Option("review_period"))
        raise PoolcastError.of(Code.COVER_REQUIRED, "steps", found, fix)
    if steps < policy.cover:
        found = f"{steps} where the lead time and the review period need {policy.cover}"
        raise PoolcastError.of(Code.TOO_FEW_STEPS, "steps", found, "Forecast further ahead")
    return policy.cover


def total_forecasts(
    steps: Forecasts, cover: int, plan: Plan, correlation: float, runtime: Runtime
) -> Combined:
    """Combine the members' totals over each run of ``cover`` forecasts."""
    terms = Terms.of([Policy()] * (len(steps) // cover))
    return order_items(steps, cover, terms, plan, correlation, runtime).demand


def order_items(
    steps: Forecasts, cover: int, terms: Terms, plan: Plan, correlation: float, runtime: Runtime
) -> Orders:
    """Order for each run of ``cover`` forecasts."""
    roster, tolerance = plan.admitted_roster(steps, runtime), plan.options.pooling.tolerance

    def work(part: slice) -> Sequence[NDArray[Any]]:
        rows, own = slice(part.start * cover, part.stop * cover), terms.part(part)
        demand = Demand(
            steps.values[rows], steps.status[rows], cover, roster, plan, correlation, runtime
        )
        pooled, weights = demand.pooled(demand.members)
        pooled = demand.calibrated(pooled, steps.groups_in(rows))
        quantiles, target = demand.output(pooled), pooled.quantiles(own.service_level[None])[0]
        quantity = own.quantity(target)
        stock = own.position + quantity

        anchors = demand.anchors(own.service_level)
        verdict = judge(anchors, demand.members, quantiles[-1], tolerance)
        by_camp = np.zeros((len(roster.names), 3, len(target)))
        for camp in range(len(verdict.camps)):
            alone: Distribution = demand.pooled(demand.members.only(verdict.camp_of == camp))[0]
            by_camp[camp, 0] = alone.quantiles(own.service_level[None])
            by_camp[camp, 1:] = alone.short_and_left(stock)
        anchors[:, P50] = anchors[:, -1]
        targets_split = judge(anchors, demand.members, target, tolerance).kind == SPLIT
        return (
            *(quantiles[:-1], demand.step_status, demand.failed, weights),
            *(
                target,
                quantity,
                pooled.short_and_left(stock),
                anchors[:, -1],
                by_camp,
                targets_split,
            ),
            *(*verdict[:-1], verdict.padded_camps()),
        )

    items = len(steps) // cover
    lanes = items_per_block(steps, cover, plan, correlation, runtime)
    quantiles, status, failed, weights, *rest = map_blocks(work, items, lanes, runtime)
    own_weights = weights if plan.method in REWEIGHERS else None
    report = CoverReport(steps, plan, roster, status, failed, own_weights)
    demand = Combined(quantiles, report, Verdict(*rest[6:]))
    return Orders(demand, cover, correlation, terms, *rest[:6])
