"""A JSON request as a picture of its answer."""

from typing import Any

import numpy as np

from poolcast.combining.disagreement import CONSENSUS
from poolcast.combining.engine import combine_forecasts
from poolcast.combining.plan import Plan
from poolcast.combining.tally import Tally
from poolcast.contract.messages import StepCombination
from poolcast.contract.orders import Order
from poolcast.contract.runtime import Runtime
from poolcast.data.forecasts import Forecasts
from poolcast.distributions.curve import ANCHORS
from poolcast.evaluation.forecasters import screened_members
from poolcast.io.json.members import pack
from poolcast.io.json.single import Single
from poolcast.ordering.demand import Demand
from poolcast.pipelines import combine, order
from poolcast.reports.forecast import Fan, Spread, draw
from poolcast.reports.style import Format, number


def picture(single: Single, form: Format, runtime: Runtime, tally: Tally) -> bytes:
    forecast, plan, (names, steps), _ = single
    answer_to = order.order_one if plan.options.is_order else combine.combine_one
    answer = answer_to(single, runtime, tally)
    cover = answer.steps_used if isinstance(answer, Order) else steps or 1
    packed = pack([forecast], (names, steps and cover), plan, runtime)
    whole: Any = answer
    if isinstance(answer, StepCombination):
        whole = answer.total or (answer.steps[0] if cover == 1 else None)
    spread = None
    if whole:
        roster, correlation = plan.roster(names), getattr(answer, "correlation", None) or 0
        demand = Demand(packed.values, packed.status, cover, roster, plan, correlation, runtime)
        pooled = demand.calibrated(demand.pooled(demand.members)[0], packed.groups_in(slice(None)))
        bands = demand.anchors(np.array([0.9]))[:, :3, 0].tolist()
        band = pooled.quantiles(np.array(ANCHORS)[:, None])[:, 0].tolist()
        band = list(map(whole.quantiles.get, ("p10", "p50", "p90"), band))  # a recipe may round
        own = dict(zip(roster.names, bands, strict=True))
        spread = Spread(
            {name: own[name] for name in whole.members.used},
            band,
            whole.quantiles,
            whole.members,
            whole.disagreement,
            f"total over {cover} steps" if cover > 1 else "value",
            _stock(answer) if isinstance(answer, Order) else None,
        )
    title = ("" if answer.id is None else f"{answer.id} · ") + answer.method
    title += " · needs review" * (isinstance(answer, Order) and answer.needs_review)
    return draw(title, _fan(packed, plan, runtime) if cover > 1 else None, spread, form)


def _stock(answer: Order) -> tuple[str, float]:
    stock = answer.position + answer.order_quantity
    words = f"order {number(answer.order_quantity)}"
    return (f"{words}, for a stock of {number(stock)}" if answer.position else words), stock


def _fan(steps: Forecasts, plan: Plan, runtime: Runtime) -> Fan:
    levels = sorted({*plan.output_levels, 0.5})
    plan = Plan(plan.options.changed(output_levels=levels))
    combined, members = (
        combine_forecasts(steps, plan, runtime),
        screened_members(steps, plan, runtime),
    )
    medians = np.where(
        np.isnan(members[:, 0]), np.nan, plan.grid.read(members, plan.to_anchors)[:, 1]
    )
    quantiles = dict(zip(plan.labels, combined.quantiles.tolist(), strict=True))
    own = {
        name: row.tolist()
        for name, row in zip(steps.names, medians, strict=True)
        if not np.isnan(row).all()
    }
    return Fan(own, quantiles, quantiles["p50"], (combined.verdict.kind != CONSENSUS).tolist())
