"""Answering JSON requests to combine."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

from msgspec.json import Decoder

from poolcast.combining.engine import combine_forecasts
from poolcast.combining.plan import Plan
from poolcast.combining.tally import Tally
from poolcast.contract.combining import Totalling
from poolcast.contract.errors import PoolcastError
from poolcast.contract.messages import Combination, Forecast, StepCombination
from poolcast.contract.options import Options
from poolcast.contract.runtime import Runtime
from poolcast.documents.answers import combinations
from poolcast.documents.batches import RawBatch, answer_batch, answer_by_shape, answer_one
from poolcast.documents.members import Shape, pack
from poolcast.documents.parsing import RequestReader
from poolcast.documents.steps import step_combinations

Answer = Combination | StepCombination

ONE = RequestReader(Forecast, Totalling, Plan)
MANY = RequestReader(RawBatch, Totalling, Plan)
_FORECAST = Decoder(Forecast)


def combine_one(
    body: bytes | bytearray, runtime: Runtime, tally: Tally, flags: Options | None = None
) -> Answer:
    forecast, plan = ONE.read(body, runtime, flags)
    return answer_one(forecast, partial(_answer, plan, runtime, tally), runtime)


def combine_together(
    bodies: Sequence[bytes | bytearray], runtime: Runtime, tally: Tally
) -> list[Answer | PoolcastError]:
    """Answer separate requests, in one pass for all that have the same options."""
    results: list[Any] = []
    by_plan: dict[Plan, list[int]] = defaultdict(list)
    for i, body in enumerate(bodies):
        try:
            forecast, plan = ONE.read(body, runtime)
            by_plan[plan].append(i)
            results.append(forecast)
        except PoolcastError as error:
            results.append(error)
    for plan, places in by_plan.items():
        answer = partial(_answer, plan, runtime, tally)
        answers = answer_by_shape([results[i] for i in places], answer, runtime)
        for i, result in zip(places, answers, strict=True):
            results[i] = result
    return results


def combine_batch(
    body: bytes | bytearray, runtime: Runtime, tally: Tally, flags: Options | None = None
) -> list[bytes]:
    batch, plan = MANY.read(body, runtime, flags)
    answer = partial(_answer, plan, runtime.quiet(), tally)
    return answer_batch(batch, _FORECAST, answer, plan, runtime, tally)


def _answer(
    plan: Plan, runtime: Runtime, tally: Tally, forecasts: list[Forecast], shape: Shape
) -> Sequence[Answer | PoolcastError]:
    combined = combine_forecasts(pack(forecasts, shape, plan, runtime), plan, runtime, camps=True)
    ids, steps = [forecast.id for forecast in forecasts], shape[1]
    if steps:
        return step_combinations(combined, ids, steps, runtime, tally)
    combined.count(tally)
    return combinations(combined, ids)
