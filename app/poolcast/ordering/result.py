"""What ordering returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from poolcast.combining.result import Combined
from poolcast.combining.tally import Tally
from poolcast.contract.errors import PoolcastError
from poolcast.contract.levels import label
from poolcast.contract.orders import Assumed
from poolcast.contract.wording import Option, Words
from poolcast.numerics.kernel import Flags, Floats, Ints
from poolcast.ordering import review
from poolcast.ordering.rule import Terms
from poolcast.ordering.simulator import Outcome, run_cover
from poolcast.ordering.working import Working

LARGEST_EXACT = 2**53
"""From here on, a float does not hold every whole number of units."""


@dataclass(slots=True)
class Orders:
    """For a lot of items that share a cover."""

    items: Ints
    cover: int
    terms: Terms
    assumed: list[Assumed]
    """Each item's terms that were taken by default."""
    record: review.Record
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
    def stock(self) -> Floats:
        """The position with the order."""
        return self.terms.position + self.working.order.quantity

    def scenarios(self) -> dict[str, tuple[float, Outcome]]:
        """Each demand that the caller named, and how the orders fare if it is spread evenly."""
        outcomes = {}
        for name, demand in self.demand.report.plan.options.scenarios.named().items():
            steps = np.full(self.terms.arrivals.shape, demand / self.cover)
            outcome = run_cover(self.terms, self.working.order.quantity, steps).outcome
            outcomes[name] = demand, Outcome(*np.round(outcome, 9))
        return outcomes

    def reasons(self) -> dict[str, Flags]:
        """For a review."""
        return review.reasons(self.terms, self.working, self.demand.verdict, self.record)

    def needs_review(self) -> Flags:
        return np.asarray(np.any(list(self.reasons().values()), axis=0))

    def figures(self) -> dict[str, NDArray[Any]]:
        """Those that every door gives, by their names in an answer."""
        terms, working = self.terms, self.working
        figures = {
            "at_stake": review.at_stake(terms, working, self.record),
            "due_step": terms.lead_time + 1,
            "service_level": working.service_level(terms),
            "unmet": np.where(terms.lost, "lost", "backordered"),
            "demand_units": np.where(working.whole, "whole", "continuous"),
            "target": working.order.target,
            "position": terms.position,
            "need": terms.need(working.order.target),
            "stock_at_arrival": working.arrival.stock,
            "chance_out_before_arrival": working.arrival.chance_out,
            "arriving_after_cover": terms.after_cover,
            "expected_shortage": working.expected.short,
            "expected_leftover": working.expected.left,
        }
        if self.is_tuned:
            figures |= {"tuning_applied": terms.tuning_applied, "tuned_level": terms.level}
        return figures

    def values(self) -> Floats:
        """What each order costs, NaN without a unit cost."""
        return (self.working.order.quantity * self.terms.unit_cost).round(8)

    def projections(self) -> Floats:
        """``(3, item, step)``: the stock with the order, if demand over the cover is at its p10,
        p50 and p90. It needs the ``steps``."""
        assert self.steps
        assert self.demand.bands
        shape = self.steps.quantiles.mean(axis=0).reshape(-1, self.cover).clip(1e-12)
        shape /= shape.sum(axis=1, keepdims=True)
        totals, quantity = self.demand.bands.combined, self.working.order.quantity
        return np.array(
            [run_cover(self.terms, quantity, shape * each[:, None]).by_step for each in totals]
        )

    def extrapolated(self) -> list[str | None]:
        """Each item's level as a label, if it is beyond the members' and not an output."""
        plan, levels = self.demand.report.plan, self.working.level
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
            to_review = orders.needs_review() & ~orders.demand.report.failed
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
