"""Answering JSON requests to combine."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

from msgspec.json import Decoder

from poolcast.combining.engine import combine_forecasts
from poolcast.combining.plan import Plan
from poolcast.combining.tally import Tally
from poolcast.contract.errors import PoolcastError
from poolcast.contract.messages import Combination, Forecast, StepCombination
from poolcast.contract.resolving import COMBINE_STEPS
from poolcast.contract.runtime import Runtime
from poolcast.io.json.answers import combinations
from poolcast.io.json.members import Shape, pack
from poolcast.io.json.parsing import Flags, RequestReader
from poolcast.io.json.single import Single
from poolcast.pipelines.batches import RawBatch, answer_batch
from poolcast.pipelines.steps import step_combinations

Answer = Combination | StepCombination

ONE = RequestReader(Forecast, COMBINE_STEPS, Plan)
MANY = RequestReader(RawBatch, COMBINE_STEPS, Plan)
_FORECAST = Decoder(Forecast)


def combine_one(single: Single, runtime: Runtime, tally: Tally) -> Answer:
    return single.answer(partial(_answer, single.plan, runtime, tally))


def combine_together(
    singles: Sequence[Single], runtime: Runtime, tally: Tally
) -> list[Answer | PoolcastError]:
    """Answer separate requests, in one pass for all that have the same options and shape."""
    alike: dict[tuple[Plan, Shape], list[int]] = defaultdict(list)
    for i, single in enumerate(singles):
        alike[single.plan, single.shape].append(i)
    results: list[Any] = [None] * len(singles)
    for (plan, shape), places in alike.items():
        try:
            answers = _answer(plan, runtime, tally, [singles[i].forecast for i in places], shape)
        except PoolcastError as error:
            answers = [PoolcastError(error.faults) for _ in places]
        for i, answer in zip(places, answers, strict=True):
            results[i] = answer
    return results


def combine_batch(
    body: bytes | bytearray, runtime: Runtime, tally: Tally, flags: Flags | None = None
) -> list[bytes]:
    return answer_batch(MANY, _FORECAST, _answer, body, runtime, tally, flags)


def _answer(
    plan: Plan, runtime: Runtime, tally: Tally, forecasts: list[Forecast], shape: Shape
) -> Sequence[Answer | PoolcastError]:
    combined = combine_forecasts(pack(forecasts, shape, plan, runtime), plan, runtime, camps=True)
    ids, steps = [forecast.id for forecast in forecasts], shape[1]
    if steps:
        return step_combinations(combined, ids, steps, runtime, tally)
    combined.count(tally)
    return combinations(combined, ids)
