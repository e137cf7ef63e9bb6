"""Sorting items into lots of like terms, and setting aside those that cannot be ordered."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError
from poolcast.contract.orders import Assumed, Policy
from poolcast.contract.recipe import Recipe
from poolcast.contract.wording import Option, Words
from poolcast.data.index import NO_STEP, Index
from poolcast.data.past import Policies
from poolcast.numerics.kernel import Ints
from poolcast.ordering.rule import Terms

_GAP_FIX = Words(
    "Forecast every step; if periods are longer or are skipped on purpose, set {} or number them "
    "in a step column",
    Option("frequency"),
)


class Lot(NamedTuple):
    items: Ints
    rows: Ints
    """``(item, step)``: the forecasts over each item's cover."""
    terms: Terms
    assumed: list[Assumed]


class Runs(NamedTuple):
    """Each item's steps in their order."""

    rows: Ints
    starts: Ints
    """Where each item's begin in ``rows``, and where the last one's end."""
    gaps: dict[int, PoolcastError]

    @classmethod
    def of(cls, index: Index) -> "Runs":
        """An item starts at step 1 or, as a hub's horizon 0 does, before it."""
        assert index.item is not None
        assert index.step is not None
        rows = np.lexsort((index.step, index.item))
        item, step = index.item[rows], index.step[rows]
        starts = np.r_[0, np.bincount(item, minlength=index.items).cumsum()]
        expected = np.minimum(step[starts[item]], 1) + np.arange(len(rows)) - starts[item]
        gaps: dict[int, PoolcastError] = {}
        for at in np.flatnonzero((step != expected) | (step == NO_STEP)).tolist():
            if (own := int(item[at])) not in gaps:
                found = _gap(int(step[at]), int(expected[at]))
                gaps[own] = PoolcastError.of(Code.STEP_GAP, "steps", found, _GAP_FIX)
        return cls(rows, starts, gaps)


def _gap(step: int, expected: int) -> str:
    if step == NO_STEP:
        return "a step is blank"
    return f"step {step} comes twice" if step < expected else f"step {expected} is missing"


def arrange(
    index: Index, policies: Policies, recipe: Recipe | None
) -> tuple[list[Lot], dict[int, PoolcastError]]:
    runs = Runs.of(index)
    alike: dict[tuple[int, ...], dict[int, Policy]] = defaultdict(dict)
    refused: dict[int, PoolcastError] = {}
    lengths = np.diff(runs.starts).tolist()
    for item, (policy, steps) in enumerate(zip(policies, lengths, strict=True)):
        if isinstance(policy, PoolcastError):
            refused[item] = policy
        elif error := runs.gaps.get(item) or _uncovered(policy, steps):
            refused[item] = error
        else:
            timing = policy.unmet == "lost", policy.has_late_delivery, policy.lead_time_sd > 0
            alike[policy.cover, policy.lead_time, *timing][item] = policy
    lots = []
    for (cover, *_), own in alike.items():
        items = np.array(list(own), np.int64)
        rows = runs.rows[runs.starts[items, None] + np.arange(cover)]
        assumed = [policy.assumed for policy in own.values()]
        lots.append(Lot(items, rows, Terms.of(list(own.values()), cover, recipe), assumed))
    return lots, refused


def _uncovered(policy: Policy, steps: int) -> PoolcastError | None:
    if steps > 1 and not {"lead_time", "review_period"} & policy.model_fields_set:
        found = f"there are {steps} steps, but nothing says how many the order must cover"
        fix = Words("Give {} or {}", Option("lead_time"), Option("review_period"))
        return PoolcastError.of(Code.COVER_REQUIRED, "steps", found, fix)
    if steps < policy.cover:
        found = f"{steps} where the lead time and the review period need {policy.cover}"
        ahead = "Forecast further ahead"
        if steps == 1:
            ahead += ". In JSON, give each member 'steps', a list of quantiles for each period"
        return PoolcastError.of(Code.TOO_FEW_STEPS, "steps", found, ahead)
    return None
