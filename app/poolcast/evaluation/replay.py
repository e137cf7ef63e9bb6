"""One order policy replayed over the origins, carrying stock forward with lost sales."""

import numpy as np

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
from poolcast.numerics.kernel import Floats, Ints
from poolcast.ordering.engine import Cover
from poolcast.ordering.simulator import simulate

_MOST_UNASKED_TOTALS = 50_000  # about five seconds' work


def plan_replay(
    history: History, options: Resolved, runtime: Runtime, tally: Tally
) -> "Replayer | None":
    """Settle the policy, and note what will be replayed or why nothing will."""
    review = options.policy.given().get("review_period") or history.stride() or history.horizon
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
        series, origin = history.series.of_row[runs[:, 0]], history.origin[runs[:, 0]]
        self.follows = np.r_[
            False, (np.diff(series) == 0) & (np.diff(origin) == policy.review_period)
        ]
        self.metrics = {name: Losses(series, origin) for name in ("cost", "units_short")}

    def targets(self, field: Field, options: Resolved) -> dict[str, Floats]:
        """Each forecaster's stock to order up to, NaN where it has none."""
        cover, level = self._policy.cover, self._policy.level
        steps = self._history.forecasts.take(self._runs.ravel())
        totalling = options.totalling.given()
        plans = [field.order_plan(method, totalling) for method in field.methods.values()]
        plain = Cover(steps, cover, plans[0], self._runtime).targets(level, plans)
        targets = dict(zip(steps.names, plain.by_member, strict=False))
        targets |= zip(field.methods, plain.by_method, strict=True)
        if field.recipe:
            learned = Cover(steps, cover, field.recipe_plan(ORDER, **totalling), self._runtime)
            targets[field.recipe_name] = learned.targets(level).by_method[0]
        return targets

    def replay(self, name: str, targets: Floats) -> Replay | None:
        """Replay a forecaster, and enter its losses among the metrics."""
        policy, history = self._policy, self._history
        sold = np.nan_to_num(history.sold[self._runs]).clip(0)
        terms = (policy.position, policy.min_order, policy.pack_size)
        short, left = simulate(targets, sold, self.follows, policy.lead_time, *map(float, terms))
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
