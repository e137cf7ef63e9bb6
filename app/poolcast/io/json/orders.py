"""Orders as the messages that callers get."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from poolcast.contract.errors import PoolcastError
from poolcast.contract.orders import CampOrder, MemberOrder, Order, Scenario
from poolcast.io.json.answers import combinations
from poolcast.ordering.result import LARGEST_EXACT, REVIEW_REASONS, Ordered, Orders


def order_messages(
    ordered: Ordered, ids: Sequence[str | int | None]
) -> list[Order | PoolcastError]:
    answers: list[Any] = [ordered.refused.get(item) for item in range(len(ids))]
    for orders in ordered.lots:
        items = orders.items.tolist()
        for item, answer in zip(items, _messages(orders, [ids[i] for i in items]), strict=True):
            answers[item] = answer
    return answers


def _units(quantity: float) -> int | float:
    return int(quantity) if quantity.is_integer() and quantity < LARGEST_EXACT else quantity


def _messages(orders: Orders, ids: Sequence[str | int | None]) -> Iterator[Order | PoolcastError]:
    terms, working, names = orders.terms, orders.working, orders.demand.report.names
    columns = {
        "service_level": terms.service_level,
        "unmet": np.where(terms.lost, "lost", "backordered"),
        "demand_units": np.where(working.whole, "whole", "continuous"),
        "target": working.order.target,
        "position": terms.position,
        "need": orders.need,
        "stock_at_arrival": working.arrival.stock,
        "chance_out_before_arrival": working.arrival.chance_out,
        "arriving_after_cover": terms.after_cover,
        "expected_shortage": working.expected.short,
        "expected_leftover": working.expected.left,
    }
    if orders.is_tuned:
        columns |= {"tuning_applied": terms.tuning_applied, "tuned_level": terms.level}
    figures = list(zip(*(column.tolist() for column in columns.values()), strict=True))
    quantities, reviews = working.order.quantity.tolist(), orders.review().T.tolist()
    by_member = np.transpose(working.by_member)
    by_camp = np.transpose([*working.by_camp, *working.if_camp_is_right])
    scenarios = {
        name: (demand, np.transpose(outcome).tolist())
        for name, (demand, outcome) in orders.scenarios().items()
    }
    beyond, correlation = orders.extrapolated(), orders.correlation
    for i, demand in enumerate(combinations(orders.demand, ids)):
        if isinstance(demand, PoolcastError):
            yield demand
            continue
        camps, own_level = demand.disagreement.camps, beyond[i]
        yield Order(
            id=demand.id,
            order_quantity=_units(quantities[i]),
            needs_review=any(reviews[i]),
            review_reasons=[
                why for why, holds in zip(REVIEW_REASONS, reviews[i], strict=True) if holds
            ],
            **dict(zip(columns, figures[i], strict=True)),
            method=demand.method,
            correlation=correlation,
            steps_used=orders.cover,
            quantiles=demand.quantiles,
            extrapolated=[*demand.extrapolated, own_level] if own_level else demand.extrapolated,
            members=demand.members,
            disagreement=demand.disagreement,
            by_member=[
                MemberOrder(name, own, _units(units))
                for name, (own, units) in zip(names, by_member[i].tolist(), strict=True)
                if name in demand.members.weights
            ],
            by_camp=[
                CampOrder(camp.members, own, _units(units), *outcome)
                for camp, (own, units, *outcome) in zip(
                    camps, by_camp[i, : len(camps)].tolist(), strict=True
                )
            ],
            assumed=dict(orders.assumed[i]),
            scenarios=[
                Scenario(name, units, leftover=outcomes[i][1], shortage=outcomes[i][0])
                for name, (units, outcomes) in scenarios.items()
            ],
            recipe=demand.recipe,
            calibration=demand.calibration,
        )
