"""What ordering returns."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from poolcast.combining.disagreement import CONSENSUS
from poolcast.combining.result import Combined
from poolcast.combining.tally import Tally
from poolcast.contract.errors import PoolcastError
from poolcast.contract.levels import label
from poolcast.contract.orders import Assumed
from poolcast.contract.wording import Option, Words
from poolcast.numerics.kernel import Flags, Floats, Ints
from poolcast.ordering.decision import Choice
from poolcast.ordering.rule import Terms
from poolcast.ordering.simulator import Outcome, run_cover
from poolcast.ordering.supply import Arrival

REVIEW_REASONS = ("degraded", "flagged", "targets_split")
LARGEST_EXACT = 2**53
"""From here on, a float does not hold every whole number of units."""


class Working(NamedTuple):
    """The last axis of every array is the item."""

    order: Choice
    expected: Outcome
    arrival: Arrival
    whole: Flags
    """Whether demand was taken to come in whole units."""
    by_member: Choice
    """What each member alone would order."""
    by_camp: Choice
    if_camp_is_right: Outcome
    targets_split: Flags


@dataclass(slots=True)
class Orders:
    """For a lot of items that share a cover."""

    items: Ints
    cover: int
    terms: Terms
    assumed: list[Assumed]
    """Each item's terms that were taken by default."""
    demand: Combined
    working: Working
    steps: Combined | None = None
    """For a picture: each step of the cover, combined."""

    @property
    def correlation(self) -> float:
        return self.demand.report.plan.options.totalling.correlation

    @property
    def is_tuned(self) -> bool:
        recipe = self.demand.report.plan.options.recipe
        return bool(recipe and recipe.tuning)

    @property
    def need(self) -> Floats:
        return self.terms.need(self.working.order.target)

    @property
    def stock(self) -> Floats:
        """The position with the order."""
        return self.terms.position + self.working.order.quantity

    def scenarios(self) -> dict[str, tuple[float, Outcome]]:
        """Each demand that the caller named, and how the orders fare if it is spread evenly."""
        outcomes = {}
        for name, demand in self.demand.report.plan.options.scenarios.named().items():
            steps = np.full(self.terms.arrivals.shape, demand / self.cover)
            outcome = run_cover(self.terms, self.working.order.quantity, steps)[0]
            outcomes[name] = demand, Outcome(*np.round(outcome, 9))
        return outcomes

    def review(self) -> Flags:
        """``(reason, item)``, for the REVIEW_REASONS."""
        flagged = self.demand.verdict.kind != CONSENSUS
        return np.stack([self.demand.report.degraded, flagged, self.working.targets_split])

    def extrapolated(self) -> list[str | None]:
        """Each item's level as a label, if it is beyond the members' and not an output."""
        plan, levels = self.demand.report.plan, self.terms.level
        beyond = {
            level: label(level) for level in np.unique(levels[plan.grid.beyond(levels)]).tolist()
        }
        unlisted = {level: name for level, name in beyond.items() if name not in plan.extrapolated}
        return [unlisted.get(level) for level in levels.tolist()]


@dataclass(slots=True)
class Ordered:
    """Every item is in one of the lots, or was refused."""

    lots: list[Orders]
    refused: dict[int, PoolcastError]

    def count(self, tally: Tally) -> None:
        """Those that failed are counted when their errors are worded."""
        tally.reviews = tally.reviews or 0
        for orders in self.lots:
            orders.demand.count(tally)
            to_review = orders.review().any(axis=0) & ~orders.demand.report.failed
            tally.reviews += int(to_review.sum())
            for taken in dict.fromkeys(orders.assumed):
                _note_defaults(dict(taken), tally)
            if orders.is_tuned and (orders.terms.tuning_applied < 1).any():
                tally.note("on terms that it was not tuned on, the recipe's tuning applies in part")


def _note_defaults(assumed: dict[str, float], tally: Tally) -> None:
    for name in ("on_hand", "lead_time", "review_period"):
        if name in assumed:
            tally.note(
                Words("where {} is not given, it is taken as {}", Option(name), str(assumed[name]))
            )
