"""From JSON requests to their answers."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, Literal

from poolcast import operations
from poolcast.combining.plan import Plan
from poolcast.combining.result import Combined
from poolcast.combining.tally import Tally
from poolcast.contract.errors import PoolcastError
from poolcast.contract.messages import Combination, Forecast, StepCombination
from poolcast.contract.orders import Order
from poolcast.contract.runtime import Runtime
from poolcast.io.json.answers import combinations, step_combinations
from poolcast.io.json.batches import BatchWriter, OrdersWriter, read_batch
from poolcast.io.json.members import Shape, pack, policies_of
from poolcast.io.json.orders import order_messages
from poolcast.io.json.parsing import Flags
from poolcast.io.json.requests import COMBINING, ORDERING, Requests, Single
from poolcast.reports.plotting import require_plotting

Answer = Combination | StepCombination
AnswerAlike = Callable[[list[Forecast], Shape, Plan, Runtime, Tally], Sequence[Any]]
"""Gives a message or a PoolcastError for each of some forecasts of one shape."""


def combine_one(single: Single, runtime: Runtime, tally: Tally) -> Answer:
    return _only(_combine([single.forecast], single.shape, single.plan, runtime, tally))


def order_one(single: Single, runtime: Runtime, tally: Tally) -> Order:
    return _only_order(_order([single.forecast], single.shape, single.plan, runtime, tally))


def combine_together(
    singles: Sequence[Single], runtime: Runtime, tally: Tally
) -> list[Answer | PoolcastError]:
    """Answer separate requests, in one pass for all that have the same options and shape."""
    kinds = [(single.shape, single.plan) for single in singles]
    return _by_kind([single.forecast for single in singles], kinds, _combine, runtime, tally)


def combine_batch(
    body: bytes | bytearray, runtime: Runtime, tally: Tally, flags: Flags | None = None
) -> list[bytes]:
    return _batch(COMBINING, _combine, body, runtime, tally, flags)


def order_batch(
    body: bytes | bytearray, runtime: Runtime, tally: Tally, flags: Flags | None = None
) -> list[bytes]:
    return _batch(ORDERING, _order, body, runtime, tally, flags)


def draw_one(
    single: Single, form: Literal["svg", "png"], runtime: Runtime, tally: Tally
) -> tuple[Answer | Order, bytes]:
    """The answer, and its picture."""
    require_plotting()
    from poolcast.reports.picture import combined_picture, order_picture

    forecast, plan, (_, steps), _ = single
    packed = pack([forecast], single.shape, plan, runtime)
    if plan.options.is_order:
        policies = policies_of([forecast], plan.options.policy)
        ordered = operations.order(packed, policies, plan, runtime, bands=True)
        ordered.count(tally)
        order = _only_order(order_messages(ordered, [forecast.id]))
        return order, order_picture(ordered, forecast.id, form)
    combined = operations.combine(packed, plan, runtime, camps=True, bands=True)
    combined.count(tally, steps or 1)
    answer = _only(_combinations(combined, [forecast.id], steps))
    return answer, combined_picture(combined, forecast.id, form)


def _combine(
    forecasts: list[Forecast], shape: Shape, plan: Plan, runtime: Runtime, tally: Tally
) -> Sequence[Answer | PoolcastError]:
    combined = operations.combine(pack(forecasts, shape, plan, runtime), plan, runtime, camps=True)
    combined.count(tally, shape[1] or 1)
    return _combinations(combined, [forecast.id for forecast in forecasts], shape[1])


def _combinations(
    combined: Combined, ids: list[str | int | None], steps: int | None
) -> Sequence[Answer | PoolcastError]:
    return step_combinations(combined, ids, steps) if steps else combinations(combined, ids)


def _order(
    items: list[Forecast], shape: Shape, plan: Plan, runtime: Runtime, tally: Tally
) -> Sequence[Order | PoolcastError]:
    packed, policies = pack(items, shape, plan, runtime), policies_of(items, plan.options.policy)
    ordered = operations.order(packed, policies, plan, runtime)
    ordered.count(tally)
    return order_messages(ordered, [item.id for item in items])


def _only[Message](answers: Sequence[Message | PoolcastError]) -> Message:
    (answer,) = answers
    if isinstance(answer, PoolcastError):
        raise answer
    return answer


def _only_order(answers: Sequence[Order | PoolcastError]) -> Order:
    order = _only(answers)
    order.priority = 1
    return order


def _batch(
    requests: Requests,
    answer: AnswerAlike,
    body: bytes | bytearray,
    runtime: Runtime,
    tally: Tally,
    flags: Flags | None,
) -> list[bytes]:
    """The JSON of the whole answer, in pieces. A slice at a time bounds the memory."""
    batch = read_batch(requests, body, runtime, flags)
    writer = (OrdersWriter if batch.plan.options.is_order else BatchWriter)(
        len(body), runtime, tally
    )
    for part in batch.slices:
        runtime.checkpoint()
        items, shapes = batch.decoded(part, runtime)
        kinds = [(shape, batch.plan) if shape else None for shape in shapes]
        writer.add(_by_kind(items, kinds, answer, runtime.quiet(), tally), batch.texts[part])
        runtime.progress(part.stop, len(batch.texts))
    return writer.finished()


def _by_kind(
    items: Sequence[Any],
    kinds: Sequence[tuple[Shape, Plan] | None],
    answer: AnswerAlike,
    runtime: Runtime,
    tally: Tally,
) -> list[Any]:
    """Answer the items in their order, all of one kind at once. One of no kind is an error."""
    results, places = list(items), defaultdict(list)
    for i, kind in enumerate(kinds):
        if kind:
            places[kind].append(i)
    for (shape, plan), alike in places.items():
        try:
            answers = answer([items[i] for i in alike], shape, plan, runtime, tally)
        except PoolcastError as error:
            answers = [PoolcastError(error.faults) for _ in alike]
        for i, result in zip(alike, answers, strict=True):
            results[i] = result
    return results
