"""The orders that could have been placed in a history, and the demand that each then met."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from poolcast.combining.plan import Plan
from poolcast.combining.tally import Tally
from poolcast.contract.errors import PoolcastError, quote
from poolcast.contract.orders import Policy
from poolcast.contract.recipe import Recipe
from poolcast.contract.resolving import policy_for
from poolcast.contract.runtime import Runtime
from poolcast.contract.wording import Words
from poolcast.data.forecasts import Forecasts
from poolcast.data.past import Policies
from poolcast.evaluation.history import History
from poolcast.numerics.kernel import Flags, Floats, Ints
from poolcast.ordering.engine import Cover, Decisions
from poolcast.ordering.rule import Terms

LONGEST_RUN = 104
"""Orders follow one another, so a longer run would be slow. It starts again."""
SLIVER = 1e-9  # of a unit, which is no shortage


class Cycles(NamedTuple):
    """Items that share a lead time and a review period, by series and then origin."""

    rows: Ints
    """``(item, step)``: the forecasts over each one's cover."""
    series: Ints
    origin: Ints
    demand: Floats
    """``(item, step)``. Where it is unknown, the sales or 0."""
    known: Flags
    policies: list[Policy]

    @classmethod
    def of(cls, history: History, rows: Ints, policies: list[Policy]) -> "Cycles":
        actual, first = history.actual[rows], rows[:, 0]
        demand = np.nan_to_num(np.where(np.isnan(actual), history.sold[rows], actual)).clip(0)
        series, known = history.series.of_row[first], ~np.isnan(actual.sum(axis=1))
        return cls(rows, series, history.origin[first], demand, known, policies)

    @property
    def cover(self) -> int:
        return int(self.rows.shape[1])

    @property
    def in_cycle(self) -> Floats:
        """Each item's demand from its order's arrival on."""
        return np.asarray(self.demand[:, self.policies[0].lead_time :].sum(axis=1))

    def only(self, chosen: Flags) -> "Cycles":
        policies = [self.policies[i] for i in np.flatnonzero(chosen).tolist()]
        return Cycles._make([*(each[chosen] for each in self[:-1]), policies])

    def terms(self, recipe: Recipe | None = None) -> Terms:
        return Terms.of(self.policies, self.cover, recipe)

    def a_review_before(self) -> tuple[Ints, Flags]:
        """Each item's latest that is at least a review period older, and whether it is just so."""
        review, since = self.policies[0].review_period, self.origin - self.origin.min()
        place = self.series * (since.max() + review + 1) + since
        latest = place.searchsorted(place - review, side="right") - 1
        latest[(latest < 0) | (self.series[latest] != self.series)] = -1
        return latest, (latest >= 0) & (place[latest] == place - review)

    def previous(self) -> Ints:
        """The item whose stock each one starts from, or -1."""
        latest, adjoins = self.a_review_before()
        turn = (self.origin - self.origin.min()) // self.policies[0].review_period
        return np.where(adjoins & (turn % LONGEST_RUN > 0), latest, -1)

    def costs(self) -> Floats:
        """``(2, item)``: of a unit short and a unit left. A service level implies them."""
        return np.array([each.costs for each in self.policies]).T

    def decisions(
        self, forecasts: Forecasts, items: Ints, terms: Terms, plan: Plan, runtime: Runtime
    ) -> Decisions:
        """As ``order`` would decide."""
        steps = forecasts.take(self.rows[items].ravel())
        return Cover(steps, self.cover, plan, runtime).decisions(terms)


def cycles_in(history: History, policies: Policies, tally: Tally) -> list[Cycles]:
    """Where no review period is given, it is the spacing of the origins."""
    review = history.stride() or history.horizon
    settled: dict[int, Policy] = {}
    lots: dict[tuple[int, int], dict[int, Policy]] = defaultdict(dict)
    refused = {}
    for series in np.unique(history.series.of_row).tolist():
        policy = policies[series]
        if isinstance(policy, PoolcastError):
            refused[series] = policy
            continue
        if id(policy) not in settled:
            own = policy.given().get("review_period") or review
            settled[id(policy)] = policy_for({"review_period": own}, policy)
        policy = settled[id(policy)]
        lots[policy.lead_time, policy.review_period][series] = policy
    if refused:
        series, error = next(iter(refused.items()))
        name, why = quote(history.series.names[series]), error.faults[0].sentence()
        count = f"{len(refused):,}"
        tally.note(Words("{} series were not replayed; for {}, {}", count, name, why))
    found = []
    for (lead_time, review_period), own in lots.items():
        rows = history.runs(cover := lead_time + review_period)
        rows = rows[np.isin(history.series.of_row[rows[:, 0]], list(own))]
        if len(rows):
            each = [own[series] for series in history.series.of_row[rows[:, 0]].tolist()]
            found.append(Cycles.of(history, rows, each))
        else:
            tally.note(
                f"orders were not replayed for {len(own):,} series: no origin has the {cover} "
                "steps of the cover"
            )
    return found
