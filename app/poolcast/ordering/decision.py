"""From a block's forecasts and terms to a target, an order, and what will come of it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from poolcast.contract.runtime import Runtime
from poolcast.numerics.kernel import Flags, Floats
from poolcast.ordering.demand import Demand, Steps
from poolcast.ordering.distribution import Distribution
from poolcast.ordering.fill_rate import target_for_shortage
from poolcast.ordering.rule import Terms
from poolcast.ordering.simulator import Outcome
from poolcast.ordering.supply import Arrival, Supply
from poolcast.ordering.totalling import Totaller


class Choice(NamedTuple):
    target: Floats
    quantity: Floats


class Decider:
    def __init__(self, steps: Steps, totaller: Totaller | None, terms: Terms) -> None:
        self.steps, self.terms = steps, terms
        self._totaller, self._supply = totaller, Supply(terms)
        course = self._supply.requirement() if self._supply.matters else None
        self.required = Demand(steps, totaller, course)
        """The position that would just avoid a shortage in the cycle."""
        self.level = terms.level
        self.order = self.choice(self.required.combined.quantiles(self.level[None])[0])
        if terms.by_fill_rate.any():
            self._aim_at_fill_rate()

    @cached_property
    def demand(self) -> Demand:
        return Demand(self.steps, self._totaller) if self._supply.matters else self.required

    def _aim_at_fill_rate(self) -> None:
        terms, lead_time = self.terms, self.terms.shared_lead_time
        by_step = self.steps.rough_means()
        in_cycle = by_step[:, min(lead_time, by_step.shape[1] - 1) :].sum(axis=1)
        total = self.demand.combined.traced().short_and_left(np.zeros(len(in_cycle)))[0]
        allowed = (1 - terms.level) * total * in_cycle / by_step.sum(axis=1).clip(1e-300)
        owed_before = None
        if 0 < lead_time < by_step.shape[1] and not terms.lost.all():
            owed_before = Demand(self.steps, self._totaller, self._supply.until_arrival())
        target, level = target_for_shortage(
            self.required.combined.traced(),
            owed_before.combined.traced() if owed_before else None,
            allowed,
        )
        target = np.where(terms.by_fill_rate, target, self.order.target)
        self.level = np.where(terms.by_fill_rate, level, self.level)
        self.order = Choice(target, terms.quantity(target))

    def choice(self, target: Floats) -> Choice:
        # A curve stands for a count of k from k - 0.5 to k + 0.5.
        target = np.where(self.steps.whole, np.floor(target + 0.5), target)
        return Choice(target, self.terms.quantity(target))

    def expected(self, stock: Floats) -> Outcome:
        """With this position, by all the members and what a recipe has seen of real shortages."""
        short, left = self.outcome(self.required.combined, stock)
        return Outcome(short * self.terms.shortage_factor, left)

    def outcome(self, required: Distribution, stock: Floats, camp: Flags | None = None) -> Outcome:
        """With this position, by all the members or by those of one ``(member, item)`` camp."""
        short, left = required.traced().short_and_left(stock)
        if not self._supply.is_late:
            return Outcome(short, left)
        assert self._totaller
        members, demand = self.steps.members, self.demand
        total = demand.combined if camp is None else demand.pooled(demand.members.only(camp))[0]
        if camp is not None:
            members = members._replace(weights=members.weights * camp)
        # A late delivery makes good a backorder, but not a lost sale.
        if_lost = left + self._supply.too_late(members, self._totaller)
        return Outcome(
            short, np.where(self.terms.lost, if_lost, total.traced().short_and_left(stock)[1])
        )

    def arrival(self) -> Arrival:
        plan = self.steps.plan
        single = Totaller(1, plan.options.totalling.correlation, Runtime())
        return self._supply.arrival(self.steps.members, self._totaller or single)
