"""Answering many JSON forecasts: grouped by shape, and a slice at a time to bound memory."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar

import msgspec
import numpy as np
from msgspec import Raw, Struct
from msgspec.json import Decoder

from poolcast.combining.plan import Plan
from poolcast.combining.tally import Tally
from poolcast.contract.errors import PoolcastError
from poolcast.contract.messages import Failure, Forecast, Id, Refusal
from poolcast.contract.runtime import Runtime
from poolcast.io.files.unpacking import (
    check_entries,
    check_unpacked,
    count_objects,
    may_have_steps,
)
from poolcast.io.json.load import Load, load_of, load_of_shape
from poolcast.io.json.members import Shape, shape_of
from poolcast.io.json.parsing import Flags, RequestReader, decode

Item = TypeVar("Item", bound=Forecast)
Answer = TypeVar("Answer")

_SLICE_BYTES = 2**21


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


def answer_batch(
    reader: RequestReader[RawBatch, Plan],
    decoder: Decoder[Item],
    answer: Callable[[Plan, Runtime, Tally, list[Item], Shape], Sequence[Any]],
    body: bytes | bytearray,
    runtime: Runtime,
    tally: Tally,
    flags: Flags | None = None,
) -> list[bytes]:
    """The JSON of the whole answer, in pieces."""
    check_entries(body, runtime)
    batch, plan = reader.read(body, runtime, flags)
    texts = batch.forecasts
    sizes = _weigh(texts, decoder, body, plan, runtime)
    answer_alike = partial(answer, plan, runtime.quiet(), tally)
    pieces, size = [b'{"results":['], 0
    for start, stop in _slices(texts, sizes, plan):
        runtime.checkpoint()
        items = _decode_each(decoder, texts[start:stop], runtime)
        results: list[Any] = answer_by_shape(items, answer_alike, runtime)
        for i, result in enumerate(results):
            if isinstance(result, PoolcastError):
                tally.refuse(result)
                results[i] = Failure(_id_of(texts[start + i]), refusal(result))
        pieces.append((b"," if start else b"") + msgspec.json.encode(results)[1:-1])
        size += len(pieces[-1])
        runtime.check_growth(size, len(body), "the answer")  # errors' lengths cannot be foreseen
        runtime.progress(stop, len(texts))
    return [*pieces, b'],"summary":' + msgspec.json.encode(tally.summary()) + b"}"]


def _weigh(
    texts: Sequence[Raw],
    decoder: Decoder[Item],
    body: bytes | bytearray,
    plan: Plan,
    runtime: Runtime,
) -> list[int]:
    """Refuse a batch that is past a limit as a whole, or tell each forecast's size."""
    runtime.check_size(len(texts), len(plan.roster(()).names), plan.most_levels)
    least = load_of_shape(((), None), 1, plan)
    least.times(len(texts)).check(len(body), runtime)
    # Without steps the rest is in proportion to the body, and decoding it twice would be a waste.
    limits = runtime.limits
    few_values = not limits or count_objects(body) * plan.most_levels <= limits.max_values
    if few_values and not may_have_steps(body):
        return [least.answer_bytes] * len(texts)

    total, sizes = Load(), []
    for text in texts:
        runtime.checkpoint()
        try:
            item = _decode_one(decoder, text, runtime)
            load = load_of(item, shape_of(item, runtime), plan, runtime)
        except PoolcastError:  # it will fail alone
            load = least
        load.check_array(len(text), runtime)
        total = total.plus(load)
        sizes.append(load.answer_bytes + load.values)
    total.check(len(body), runtime)
    return sizes


def _slices(texts: Sequence[Raw], weighed: list[int], plan: Plan) -> Iterator[tuple[int, int]]:
    """Where slices start and stop. Each takes about as much memory as the next."""
    sent = np.fromiter(map(len, texts), np.int64, len(texts))
    # A member of few bytes, such as a normal, still takes a value at every level.
    sizes = np.add(weighed, sent * max(plan.most_levels, 9) / 36).clip(_SLICE_BYTES / 2_000)
    numbers = (sizes.cumsum() - sizes) // _SLICE_BYTES
    starts = np.flatnonzero(np.diff(numbers, prepend=-1)).tolist()
    return pairwise([*starts, len(texts)])


def refusal(error: PoolcastError) -> Refusal:
    return Refusal(error.code, error.detail, error.errors)


def _decode_one(decoder: Decoder[Item], text: Raw, runtime: Runtime) -> Item:
    check_unpacked(text, runtime, "the decoded forecast")
    return decode(decoder, text)


def _decode_each(
    decoder: Decoder[Item], texts: Sequence[Raw], runtime: Runtime
) -> list[Item | PoolcastError]:
    items: list[Item | PoolcastError] = []
    for text in texts:
        try:
            items.append(_decode_one(decoder, text, runtime))
        except PoolcastError as error:
            items.append(error)
    return items


def _id_of(text: Raw) -> str | int | None:
    try:
        return decode(_IDS, text).id
    except PoolcastError:
        return None
