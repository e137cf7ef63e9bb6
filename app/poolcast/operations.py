"""The four operations: data in, a result record out. Every door reaches the engine through them."""

# So that combining does not wait for these. Python before 3.15 ignores it.
__lazy_modules__ = [
    "poolcast.evaluation.engine",
    "poolcast.evaluation.history",
    "poolcast.evaluation.result",
    "poolcast.ordering.effort",
    "poolcast.ordering.engine",
    "poolcast.ordering.lots",
    "poolcast.ordering.result",
    "poolcast.ordering.review",
    "poolcast.ordering.rule",
]

from dataclasses import replace

import numpy as np

from poolcast.combining.engine import combine_forecasts
from poolcast.combining.plan import Plan
from poolcast.combining.result import Combined
from poolcast.combining.tally import Tally
from poolcast.contract.recipe import Recipe
from poolcast.contract.runtime import Runtime
from poolcast.data.forecasts import Forecasts
from poolcast.data.index import Index
from poolcast.data.past import Past, Policies
from poolcast.data.status import EXCLUDED
from poolcast.evaluation.engine import evaluate_history
from poolcast.evaluation.history import History
from poolcast.evaluation.result import Evaluated
from poolcast.ordering.effort import check_totalling, totalling
from poolcast.ordering.engine import Cover
from poolcast.ordering.lots import Lot, arrange
from poolcast.ordering.result import Ordered, Orders
from poolcast.ordering.review import Record
from poolcast.ordering.rule import Terms


def combine(
    forecasts: Forecasts, plan: Plan, runtime: Runtime, *, camps: bool = False, bands: bool = False
) -> Combined:
    """``camps`` describes each camp, and ``bands`` adds what a picture shows.

    For a total, the items must follow one another with as many steps each.
    """
    combined = combine_forecasts(forecasts, plan, runtime, camps=camps, bands=bands)
    if plan.options.total.total and forecasts.index.items:
        steps = len(forecasts) // forecasts.index.items
        combined.total = Cover(forecasts, steps, plan, runtime).totals(bands=bands)
    return combined


def order(
    forecasts: Forecasts,
    policies: Policies,
    plan: Plan,
    runtime: Runtime,
    *,
    record: Record | None = None,
    bands: bool = False,
) -> Ordered:
    """Each item has its policy, or the reason that it has none."""
    if forecasts.index.item is None:  # each forecast is an item of one step
        own, index = forecasts.index, Index.of_items(len(forecasts), 1)
        forecasts = replace(forecasts, index=replace(index, group=own.group, series=own.series))
    lots, refused = arrange(forecasts.index, policies, plan.options.recipe)
    members, known = len(forecasts.names), record or Record.blank(len(policies))
    work = sum(len(lot.items) * totalling(members, lot.rows.shape[1], plan).work for lot in lots)
    check_totalling(work, runtime)

    def order_lot(lot: Lot) -> Orders:
        steps, cover = forecasts.take(lot.rows.ravel()), lot.rows.shape[1]
        demand, working = Cover(steps, cover, plan, runtime).orders(lot.terms, bands=bands)
        each = _steps_as_totalled(steps, demand, runtime) if bands else None
        return Orders(
            lot.items, cover, lot.terms, lot.assumed, known.part(lot.items), demand, working, each
        )

    # With no item to order for, an empty lot still gives the result its shape.
    nothing = Lot(np.empty(0, np.int64), np.empty((0, 1), np.int64), Terms.of([], 1), [])
    return Ordered(list(map(order_lot, lots or [nothing])), refused)


def _steps_as_totalled(steps: Forecasts, totals: Combined, runtime: Runtime) -> Combined:
    """Each step combined, without the members that its total left out at another."""
    by_item = totals.report.status[: len(steps.names)].T
    status = by_item.repeat(len(steps) // max(len(by_item), 1), axis=0)
    kept = replace(steps, status=np.where(status >= EXCLUDED, status, steps.status))
    return combine_forecasts(kept, totals.report.plan, runtime, bands=True)


def evaluate(past: Past, runtime: Runtime, tally: Tally) -> Evaluated:
    history = History.of(past.forecasts, past.actuals, past.options.pooling.levels)
    return evaluate_history(history, past.policies, past.options, runtime, tally)


def fit(past: Past, runtime: Runtime, tally: Tally) -> Recipe:
    from poolcast.fitting.engine import fit_history  # SciPy is slow to load

    history = History.of(past.forecasts, past.actuals, past.options.pooling.levels)
    return fit_history(history, past.policies, past.options, runtime, tally)
