"""Answering JSON requests to order."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from msgspec.json import Decoder

from poolcast.combining.plan import Plan
from poolcast.combining.tally import Tally
from poolcast.contract.errors import PoolcastError
from poolcast.contract.messages import Combination, Forecast
from poolcast.contract.orders import (
    CampOrder,
    Item,
    MemberOrder,
    Order,
    Policy,
    Scenario,
)
from poolcast.contract.resolving import ORDER, Resolved
from poolcast.contract.runtime import Runtime
from poolcast.io.json.answers import combinations
from poolcast.io.json.members import Shape, pack, policy_of
from poolcast.io.json.parsing import Flags, RequestReader
from poolcast.io.json.single import Single
from poolcast.ordering.engine import REVIEW_REASONS, Orders, cover_of, order_items
from poolcast.ordering.rule import Terms
from poolcast.pipelines.batches import RawBatch, answer_batch

ONE = RequestReader(Forecast, ORDER, Plan)
MANY = RequestReader(RawBatch, ORDER, Plan)
_ITEM = Decoder(Item)


def order_one(single: Single, runtime: Runtime, tally: Tally) -> Order:
    return single.answer(partial(answer_orders, single.plan, runtime, tally))


def order_batch(
    body: bytes | bytearray, runtime: Runtime, tally: Tally, flags: Flags | None = None
) -> list[bytes]:
    return answer_batch(MANY, _ITEM, answer_orders, body, runtime, tally, flags)


def answer_orders(
    plan: Plan, runtime: Runtime, tally: Tally, items: list[Forecast], shape: Shape
) -> list[Order | PoolcastError]:
    options, (names, steps) = plan.options, shape
    results: list[Any] = [None] * len(items)
    by_cover: dict[int, dict[int, Policy]] = defaultdict(dict)
    for i, item in enumerate(items):
        try:
            policy = policy_of(item, options.policy)
            cover = cover_of(policy, steps or 1)
            by_cover[cover][i] = policy
        except PoolcastError as error:
            results[i] = error
    for cover, policies in by_cover.items():
        chosen = [items[i] for i in policies]
        packed = pack(chosen, (names, steps and cover), plan, runtime)
        if plan.calibrator and plan.calibrator.by_step and not steps:
            packed.groups = plan.calibrator.rows_of([1] * len(chosen))
        terms = Terms.of(list(policies.values()))
        orders = order_items(packed, cover, terms, plan, options.totalling.correlation, runtime)
        orders.count(tally)
        demands = combinations(orders.demand, [item.id for item in chosen])
        for i, answer in zip(policies, _messages(orders, demands, options), strict=True):
            results[i] = answer
    return results


def _units(quantity: float) -> int | float:
    return int(quantity) if quantity.is_integer() and quantity < 2**53 else quantity


def _messages(
    orders: Orders, demands: Sequence[Combination | PoolcastError], options: Resolved
) -> Iterator[Order | PoolcastError]:
    terms, names = orders.terms, orders.demand.report.names
    scenarios = options.scenarios.named()
    working = [orders.quantity, terms.service_level, orders.target, terms.position]
    working += [terms.need(orders.target), *orders.short_and_left]
    own = np.stack([orders.member_targets, terms.quantity(orders.member_targets)], axis=1)
    camps = np.insert(orders.by_camp, 1, terms.quantity(orders.by_camp[:, 0]), axis=1)
    rows = zip(
        demands,
        np.transpose(working).tolist(),
        orders.review().T.tolist(),
        orders.extrapolated(),
        strict=True,
    )
    for i, (demand, (quantity, *figures), review, beyond) in enumerate(rows):
        if isinstance(demand, PoolcastError):
            yield demand
            continue
        stock, verdict = figures[2] + quantity, demand.disagreement
        yield Order(
            demand.id,
            _units(quantity),
            any(review),
            [reason for reason, holds in zip(REVIEW_REASONS, review, strict=True) if holds],
            *figures,
            method=demand.method,  # type: ignore[misc]
            correlation=orders.correlation,
            steps_used=orders.cover,
            quantiles=demand.quantiles,
            extrapolated=list(dict.fromkeys([*demand.extrapolated, *filter(None, [beyond])])),
            members=demand.members,
            disagreement=verdict,
            by_member=[
                MemberOrder(name, target, _units(units))
                for name, (target, units) in zip(names, own[:, :, i].tolist(), strict=True)
                if name in demand.members.weights
            ],
            by_camp=[
                CampOrder(camp.members, target, _units(units), short, left)
                for camp, (target, units, short, left) in zip(
                    verdict.camps, camps[: len(verdict.camps), :, i].tolist(), strict=True
                )
            ],
            recipe=demand.recipe,
            calibration=demand.calibration,
            scenarios=[
                Scenario(name, units, max(stock - units, 0.0), max(units - stock, 0.0))
                for name, units in scenarios.items()
            ],
        )
