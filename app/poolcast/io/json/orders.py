"""Orders as the messages that callers get."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from poolcast.contract.errors import PoolcastError
from poolcast.contract.orders import CampOrder, MemberOrder, Order, Scenario
from poolcast.io.json.answers import combinations
from poolcast.ordering.result import LARGEST_EXACT, Ordered, Orders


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
    working, names = orders.working, orders.demand.report.names
    columns, reasons = orders.figures(), orders.reasons()
    values = [None if math.isnan(value) else value for value in orders.values().tolist()]
    figures = list(zip(*(column.tolist() for column in columns.values()), strict=True))
    quantities, reviews = (
        working.order.quantity.tolist(),
        np.transpose(list(reasons.values())).tolist(),
    )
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
            review_reasons=[why for why, holds in zip(reasons, reviews[i], strict=True) if holds],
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
            order_value=values[i],
            assumed=dict(orders.assumed[i]),
            scenarios=[
                Scenario(name, units, leftover=outcomes[i][1], shortage=outcomes[i][0])
                for name, (units, outcomes) in scenarios.items()
            ],
            recipe=demand.recipe,
            calibration=demand.calibration,
        )
