"""Answering many JSON forecasts: grouped by shape, and a slice at a time to bound memory."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct
from msgspec.json import Decoder

from poolcast.combining.plan import Plan
from poolcast.combining.tally import Tally
from poolcast.contract.errors import PoolcastError
from poolcast.contract.messages import Failure, Forecast, Id, Refusal
from poolcast.contract.runtime import Runtime
from poolcast.documents.members import Shape, shape_of
from poolcast.documents.parsing import decode

Item = TypeVar("Item", bound=Forecast)
Answer = TypeVar("Answer")

_SLICE = 2_000


class RawBatch(Struct, forbid_unknown_fields=True):
    """Parsed whole, a batch takes ten times its size in memory and holds the GIL meanwhile."""

    forecasts: list[Raw]


class _Identified(Struct):
    id: Id = None


_IDS = Decoder(_Identified)


def answer_by_shape(
    items: Sequence[Item | PoolcastError],
    answer: Callable[[list[Item], Shape], Sequence[Answer | PoolcastError]],
    runtime: Runtime,
) -> list[Answer | PoolcastError]:
    """Answer the items in their order, calling ``answer`` once for all of one shape."""
    results: list[Any] = list(items)
    groups: dict[Shape, list[int]] = defaultdict(list)
    for i, item in enumerate(items):
        try:
            if not isinstance(item, PoolcastError):
                groups[shape_of(item, runtime)].append(i)
        except PoolcastError as error:
            results[i] = error
    for shape, places in groups.items():
        try:
            answers = answer([results[i] for i in places], shape)
        except PoolcastError as error:
            answers = [error] * len(places)
        for i, result in zip(places, answers, strict=True):
            results[i] = result
    return results


def answer_one(
    item: Item,
    answer: Callable[[list[Item], Shape], Sequence[Answer | PoolcastError]],
    runtime: Runtime,
) -> Answer:
    (result,) = answer([item], shape_of(item, runtime))
    if isinstance(result, PoolcastError):
        raise result
    return result


def answer_batch(
    batch: RawBatch,
    decoder: Decoder[Item],
    answer: Callable[[list[Item], Shape], Sequence[Any]],
    plan: Plan,
    runtime: Runtime,
    tally: Tally,
) -> list[bytes]:
    """The JSON of the whole answer, in pieces."""
    total = len(batch.forecasts)
    runtime.check_size(total, max(len(plan.roster(()).names), 1), plan.most_levels)
    pieces, size = [b'{"results":['], 0
    for start in range(0, total, _SLICE):
        texts = batch.forecasts[start : start + _SLICE]
        results: list[Any] = answer_by_shape(_decode_each(decoder, texts), answer, runtime)
        for i, result in enumerate(results):
            if isinstance(result, PoolcastError):
                tally.refuse(result)
                results[i] = Failure(_id_of(texts[i]), refusal(result))
        pieces.append(b"," * bool(start) + msgspec.json.encode(results)[1:-1])
        size += len(pieces[-1])
        runtime.check("max_table_bytes", size, "the answer")
        runtime.progress(start + len(texts), total)
    return [*pieces, b'],"summary":' + msgspec.json.encode(tally.summary()) + b"}"]


def refusal(error: PoolcastError) -> Refusal:
    return Refusal(error.code, error.detail, error.errors)


def _decode_each(decoder: Decoder[Item], texts: Sequence[Raw]) -> list[Item | PoolcastError]:
    items: list[Item | PoolcastError] = []
    for text in texts:
        try:
            items.append(decode(decoder, text))
        except PoolcastError as error:
            items.append(error)
    return items


def _id_of(text: Raw) -> str | int | None:
    try:
        return decode(_IDS, text).id
    except PoolcastError:
        return None
