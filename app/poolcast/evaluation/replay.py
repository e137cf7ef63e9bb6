"""Every forecaster's orders replayed over the same cycles, beside the planner's formula."""

from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple

import numpy as np

from poolcast.combining.plan import Plan
from poolcast.combining.report import Report
from poolcast.combining.tally import Tally
from poolcast.contract.evaluation import PlannersFormula, Replay, ReplayedOrder
from poolcast.contract.resolving import ORDER, Resolved
from poolcast.contract.runtime import Runtime
from poolcast.contract.wording import Option, Words
from poolcast.data.forecasts import Forecasts
from poolcast.data.past import Policies
from poolcast.evaluation.comparison import Losses
from poolcast.evaluation.cycles import SLIVER, Cycles, cycles_in
from poolcast.evaluation.forecasters import Field
from poolcast.evaluation.formula import best_formula
from poolcast.evaluation.history import History
from poolcast.evaluation.scores import ratio
from poolcast.numerics.kernel import Flags, Floats, Ints
from poolcast.ordering.rule import Terms
from poolcast.ordering.simulator import Outcome, simulate

METRICS = ("cost", "units_short")
_MOST_UNASKED_TOTALS = 50_000  # a few seconds' work
_VALUES_PER_ROW = 100  # what a row of the report weighs


class Orderer(NamedTuple):
    name: str
    forecasts: Forecasts
    plan: Plan


class Run(NamedTuple):
    """One forecaster's orders. Each array has an entry for each item."""

    short: Floats
    left: Floats
    expected_short: Floats
    stood_in: Floats
    """1 where the pool ordered for it."""
    position: Floats
    quantity: Floats


class Replayed(NamedTuple):
    by_name: dict[str, Replay]
    formula: PlannersFormula
    metrics: dict[str, Losses]
    rows: list[ReplayedOrder]


def replay_orders(
    history: History,
    field: Field,
    policies: Policies | None,
    options: Resolved,
    runtime: Runtime,
    tally: Tally,
) -> Replayed | None:
    """Notes what was replayed, or why nothing was."""
    asked = (
        policies
        or options.policy.given()
        or options.scoring.replay_rows
        or options.scoring.decide_by in METRICS
    )
    lots = cycles_in(history, policies or [options.policy] * len(history.series.names), tally)
    totals = sum(len(lot.rows) for lot in lots) * len(history.forecasts.names)
    if not asked and totals > _MOST_UNASKED_TOTALS:
        words = "orders were not replayed on so long a history; ask for it with {}"
        tally.note(Words(words, Option("service_level")))
        return None
    sound = [_can_be_pooled(field.pool.report, lot.rows) for lot in lots]
    lots = [lot.only(own) for lot, own in zip(lots, sound, strict=True) if own.any()]
    if not any(lot.known.any() for lot in lots):
        if sound:
            tally.note("orders were not replayed: no cover has both a pool and all its actuals")
        return None
    _note_terms(lots, tally, own=policies is not None)
    return _Replayer(history, field, lots, options, runtime).replay()


def _can_be_pooled(report: Report, rows: Ints) -> Flags:
    """Members may be out at different steps, and leave too few for a whole cover."""
    members = report.used[:, rows].min(axis=2).sum(axis=0)
    enough = members >= report.plan.options.screening.min_members
    return np.asarray(enough & ~report.failed[rows].max(axis=1))


def _note_terms(lots: list[Cycles], tally: Tally, *, own: bool) -> None:
    policy = lots[0].policies[0]
    aim = "fill rate" if policy.fill_rate else "service level"
    terms = (
        f"at {aim} {policy.level:.3g}, lead time {policy.lead_time} and review period "
        f"{policy.review_period}, with unmet demand {policy.unmet}"
    )
    tally.note("orders were replayed " + ("on each item's terms" if own else terms))
    if all((lot.previous() < 0).all() for lot in lots):
        tally.note("no stock was carried forward, as no origins are one review period apart")


class _Replayer:
    def __init__(
        self,
        history: History,
        field: Field,
        lots: list[Cycles],
        options: Resolved,
        runtime: Runtime,
    ) -> None:
        self._forecasts, self._field, self._lots = history.forecasts, field, lots
        self._totalling, self._runtime = options.totalling.given(), runtime
        self._pool = field.order_plan(field.plan.method, self._totalling)
        self._judged = np.concatenate([lot.known for lot in lots])
        self._costs = np.concatenate([lot.costs() for lot in lots], axis=1)
        self._demand = np.concatenate([lot.in_cycle for lot in lots])
        self._history, self._with_rows = history, options.scoring.replay_rows

    def replay(self) -> Replayed:
        series = np.concatenate([lot.series for lot in self._lots])
        origin = np.concatenate([lot.origin for lot in self._lots])
        metrics = {name: Losses(series, origin) for name in METRICS}
        runs = {
            each.name: Run(*np.concatenate([self._run(each, lot) for lot in self._lots], axis=1))
            for each in self._orderers()
        }
        members = np.array(list(map(self._field.member, range(len(self._forecasts.names)))))
        formula = best_formula(self._lots, members, self._pool.grid, self._judged)
        rival, by_name = self._summed(formula.outcome), {}
        for name, (short, left, expected, stood_in, *_) in runs.items():
            own = by_name[name] = self._summed(outcome := Outcome(short, left))
            own.expected_short = float(expected[self._judged].sum())
            own.stood_in = int(stood_in[self._judged].sum())
            own.cost_over_formula = ratio(own.cost, rival.cost)
            own.stock_over_formula = ratio(own.units_left, formula.left_at(own.service) or 0)
            metrics["cost"].of[name] = np.where(self._judged, self._cost(outcome), np.nan)
            metrics["units_short"].of[name] = np.where(self._judged, short, np.nan)
        member = self._forecasts.names[formula.member]
        rows = self._rows(runs, series) if self._with_rows else []
        return Replayed(by_name, PlannersFormula(member, formula.z, rival), metrics, rows)

    def _rows(self, runs: dict[str, Run], series: Ints) -> list[ReplayedOrder]:
        history, rows = self._history, list[ReplayedOrder]()
        self._runtime.check("max_values", _VALUES_PER_ROW * len(runs) * len(series), "the replay")
        first = np.concatenate([lot.rows[:, lot.policies[0].lead_time] for lot in self._lots])
        names = [history.series.names[each] for each in series.tolist()]
        dates = list(map(history.calendar.clock.text, history.moment[first].tolist()))
        for name, run in runs.items():
            cost = self._cost(Outcome(run.short, run.left))
            figures = np.c_[run.position, run.quantity, self._demand, run.short, run.left, cost]
            cells = *figures.round(8).T.tolist(), self._judged.tolist()
            rows += map(ReplayedOrder, names, repeat(name), dates, *cells)
        return sorted(rows, key=lambda row: row.series)

    def _orderers(self) -> Iterator[Orderer]:
        everyone, field = self._forecasts, self._field
        lone = {"weights": None, "expected_members": None, "min_members": 1, "method": "mixture"}
        alone = Plan(self._pool.options.changed(**lone))
        for i, name in enumerate(everyone.names):
            yield Orderer(name, everyone.of_member(i), alone)
        for name, method in field.methods.items():
            yield Orderer(name, everyone, field.order_plan(method, self._totalling))
        if field.recipe:
            yield Orderer(field.recipe_name, everyone, field.recipe_plan(ORDER, **self._totalling))

    def _run(self, orderer: Orderer, lot: Cycles) -> Run:
        expected, stood_in, position, quantity = np.zeros((4, len(lot.rows)))

        def rule(items: Ints, terms: Terms) -> Floats:
            own = lot.decisions(orderer.forecasts, items, terms, orderer.plan, self._runtime)
            if (absent := np.isnan(own.quantity)).any():
                own.quantity[absent], own.expected_short[absent] = lot.decisions(
                    self._forecasts, items[absent], terms.part(absent), self._pool, self._runtime
                )
            expected[items], stood_in[items] = own.expected_short, absent
            position[items], quantity[items] = terms.position, np.nan_to_num(own.quantity)
            return quantity[items]

        terms = lot.terms(orderer.plan.options.recipe)
        short, left = simulate(terms, lot.demand, lot.previous(), rule)
        return Run(short[0], left[0], expected, stood_in, position, quantity)

    def _cost(self, outcome: Outcome) -> Floats:
        return np.asarray((self._costs * outcome).sum(axis=0))

    def _summed(self, outcome: Outcome) -> Replay:
        judged = self._judged
        short, demand = outcome.short[judged], self._demand[judged]
        return Replay(
            cycles=int(judged.sum()),
            service=float((short <= SLIVER).sum() / max(len(short), 1)),
            fill_rate=ratio((demand - short).clip(0).sum(), demand.sum()),
            units_short=float(short.sum()),
            units_left=float(outcome.left[judged].sum()),
            cost=float(self._cost(outcome)[judged].sum()),
        )
