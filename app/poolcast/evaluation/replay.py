"""One order policy replayed over the origins, carrying stock forward with lost sales."""

from collections.abc import Mapping, Sequence

import numpy as np

from poolcast.combining.plan import Plan
from poolcast.combining.tally import Tally
from poolcast.contract.evaluation import Replay
from poolcast.contract.orders import Policy
from poolcast.contract.resolving import ORDER, Resolved, policy_for
from poolcast.contract.runtime import Runtime
from poolcast.contract.wording import Option, Words
from poolcast.evaluation.comparison import Losses
from poolcast.evaluation.forecasters import Field
from poolcast.evaluation.history import History
from poolcast.evaluation.scores import ratio
from poolcast.numerics.blocks import map_blocks
from poolcast.numerics.kernel import Flags, Floats, Ints, kernel
from poolcast.ordering.demand import Demand
from poolcast.ordering.effort import items_per_block
from poolcast.ordering.engine import order_items
from poolcast.ordering.rule import Terms, order_quantity

_MOST_UNASKED_TOTALS = 50_000  # about five seconds' work


def plan_replay(
    history: History, options: Resolved, runtime: Runtime, tally: Tally
) -> "Replayer | None":
    """Settle the policy, and note what will be replayed or why nothing will."""
    review = (
        options.policy.given().get("review_period") or history.stride() or int(history.step.max())
    )
    policy = policy_for({"review_period": review}, options.policy)
    runs = history.runs(policy.cover)
    if not len(runs):
        tally.note(f"orders were not replayed: no origin has the {policy.cover} steps of the cover")
        return None
    replayer = Replayer(history, runs, policy, runtime)
    asked = options.policy.given() or options.scoring.decide_by in replayer.metrics
    if not asked and len(runs) * len(history.forecasts.names) > _MOST_UNASKED_TOTALS:
        tally.note(
            Words(
                "orders were not replayed on so long a history; ask for it with {}",
                Option("service_level"),
            )
        )
        return None
    terms = f"lead time {policy.lead_time} and review period {policy.review_period}"
    tally.note(f"orders were replayed at service level {policy.level:g}, {terms}")
    if not replayer.follows.any():
        tally.note("no stock was carried forward, as no origins are one review period apart")
    return replayer


class Replayer:
    def __init__(self, history: History, runs: Ints, policy: Policy, runtime: Runtime) -> None:
        self._history, self._runs, self._policy, self._runtime = history, runs, policy, runtime
        series, origin = history.series.index[runs[:, 0]], history.origin[runs[:, 0]]
        self.follows = np.r_[
            False, (np.diff(series) == 0) & (np.diff(origin) == policy.review_period)
        ]
        self.metrics = {name: Losses(series, origin) for name in ("cost", "units_short")}

    def targets(self, field: Field, options: Resolved) -> dict[str, Floats]:
        """Each forecaster's stock to order up to, NaN where it has none."""
        plans = {name: field.plan_for(each, lower_bound=0) for name, each in field.methods.items()}
        own, pooled = self._plain_targets(plans, options.totalling.correlation)
        targets = dict(zip(self._history.forecasts.names, own, strict=False))
        targets |= zip(plans, pooled, strict=True)
        if field.recipe:
            given = options.totalling.given().get("correlation")
            plan = field.recipe_plan(ORDER, correlation=given)
            targets[field.recipe_name] = self._recipe_targets(plan)
        return targets

    def _plain_targets(self, plans: Mapping[str, Plan], correlation: float) -> Sequence[Floats]:
        """``(member, item)`` and ``(plan, item)`` targets. The plans differ only in method."""
        steps, cover = self._history.forecasts.take(self._runs.ravel()), self._policy.cover
        first = next(iter(plans.values()))
        roster, totalled = (
            first.roster(steps.names),
            [each.for_total(cover) for each in plans.values()],
        )
        items, runtime = len(self._runs), self._runtime
        lanes = items_per_block(steps, cover, first, correlation, runtime)
        level = np.array([[self._policy.level]])

        def work(part: slice) -> Sequence[Floats]:
            rows = slice(part.start * cover, part.stop * cover)
            demand = Demand(
                steps.values[rows], steps.status[rows], cover, roster, first, correlation, runtime
            )
            own = demand.grid.read(demand.members.values, demand.grid.stencil(level[0]))[:, 0]
            pooled = [
                demand.pooled(demand.members, plan)[0].quantiles(level)[0] for plan in totalled
            ]
            return np.where(demand.members.weights > 0, own, np.nan), np.where(
                demand.failed, np.nan, pooled
            )

        return map_blocks(work, items, lanes, runtime)

    def _recipe_targets(self, plan: Plan) -> Floats:
        correlation = plan.options.totalling.correlation
        steps = self._history.grouped_for(plan).take(self._runs.ravel())
        terms = Terms.of([self._policy] * len(self._runs))
        orders = order_items(steps, self._policy.cover, terms, plan, correlation, self._runtime)
        return np.where(orders.demand.report.failed, np.nan, orders.target)

    def replay(self, name: str, targets: Floats) -> Replay | None:
        """Replay a forecaster, and enter its losses among the metrics."""
        policy, history = self._policy, self._history
        sold = np.nan_to_num(history.sold[self._runs]).clip(0)
        terms = (policy.position, policy.min_order, policy.pack_size)
        short, left = _simulate(targets, sold, self.follows, policy.lead_time, *map(float, terms))
        known = ~np.isnan(history.actual[self._runs]).any(axis=1) & ~np.isnan(targets)
        short, left = np.where(known, short, np.nan), np.where(known, left, np.nan)
        shortage_cost = policy.shortage_cost or policy.level / (1 - policy.level)
        cost = shortage_cost * short + (policy.leftover_cost or 1) * left
        self.metrics["cost"].of[name], self.metrics["units_short"].of[name] = cost, short
        if not known.any():
            return None
        demand, units_short = sold[known, policy.lead_time :].sum(), float(short[known].sum())
        return Replay(
            cycles=int(known.sum()),
            service=float((short[known] <= 1e-9).mean()),
            fill_rate=ratio(demand - units_short, demand),
            units_short=units_short,
            units_left=float(left[known].sum()),
            cost=float(cost[known].sum()),
        )


@kernel
def _simulate(
    targets: Floats,
    demand: Floats,
    follows: Flags,
    lead_time: int,
    opening: float,
    min_order: float,
    pack_size: float,
) -> tuple[Floats, Floats]:
    """Each order is judged from its arrival to the next one's. A break in the origins restarts."""
    items, cover = demand.shape
    review = cover - lead_time
    short, left = np.zeros(items), np.zeros(items)
    stock, arrivals = 0.0, np.zeros(cover)
    for item in range(items):
        if not follows[item] or np.isnan(targets[item - 1]):
            stock, arrivals[:] = max(opening, 0.0), 0
        position = stock + arrivals.sum()
        arrivals[lead_time] += order_quantity(targets[item], position, min_order, pack_size)
        ahead = stock
        for step in range(cover):
            ahead += arrivals[step] - demand[item, step]
            if step >= lead_time:
                short[item] += max(-ahead, 0.0)
            ahead = max(ahead, 0.0)
            if step == review - 1:
                stock = ahead
        left[item] = ahead
        for step in range(cover):
            arrivals[step] = arrivals[step + review] if step < lead_time else 0.0
    return short, left
