"""Batches: weighed as a whole, then decoded and written a slice at a time."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Raw, Struct
from msgspec.json import Decoder

from poolcast.combining.plan import Plan
from poolcast.combining.tally import Tally
from poolcast.contract.errors import PoolcastError
from poolcast.contract.messages import Failure, Id, Refusal
from poolcast.contract.priority import priorities
from poolcast.contract.runtime import Runtime
from poolcast.io.files.unpacking import (
    check_entries,
    check_unpacked,
    count_objects,
    may_have_steps,
)
from poolcast.io.json.load import Load, load_of, load_of_shape
from poolcast.io.json.members import Shape, shape_of
from poolcast.io.json.parsing import Flags, decode
from poolcast.io.json.requests import Requests

_SLICE_BYTES = 2**21


class _Identified(Struct):
    id: Id = None


_IDS = Decoder(_Identified)


class Batch(NamedTuple):
    texts: list[Raw]
    plan: Plan
    slices: list[slice]
    decoder: Decoder[Any]

    def decoded(self, part: slice, runtime: Runtime) -> tuple[list[Any], list[Shape | None]]:
        """Each forecast and its shape, or its error and None."""
        items, shapes = [], list[Shape | None]()
        for text in self.texts[part]:
            try:
                item = _decode_one(self.decoder, text, runtime)
                shape: Shape | None = shape_of(item, runtime)
            except PoolcastError as error:
                item, shape = error, None
            items.append(item)
            shapes.append(shape)
        return items, shapes


def read_batch(
    requests: Requests, body: bytes | bytearray, runtime: Runtime, flags: Flags | None
) -> Batch:
    check_entries(body, runtime)
    batch, plan = requests.batch.read(body, runtime, flags)
    texts = batch.forecasts
    sizes = _weigh(texts, requests.item, body, plan, runtime)
    return Batch(texts, plan, _slices(texts, sizes, plan), requests.item)


class BatchWriter:
    """Writes the answer's JSON in pieces, and counts the failures in the tally."""

    def __init__(self, body_bytes: int, runtime: Runtime, tally: Tally) -> None:
        self._body_bytes, self._runtime, self._tally = body_bytes, runtime, tally
        self._pieces, self._size = [b'{"results":['], 0

    def add(self, results: list[Any], texts: Sequence[Raw]) -> None:
        for i, result in enumerate(results):
            if isinstance(result, PoolcastError):
                self._tally.refuse(result)
                refusal = Refusal(result.code, result.detail, result.errors)
                results[i] = Failure(_id_of(texts[i]), refusal)
        self._size += self._write(results)
        # The lengths of errors could not be foreseen.
        self._runtime.check_growth(self._size, self._body_bytes, "the answer")

    def _write(self, results: list[Any]) -> int:
        if self._size:
            self._pieces.append(b",")
        self._pieces.append(msgspec.json.encode(results)[1:-1])
        return len(self._pieces[-1])

    def finished(self) -> list[bytes]:
        return [*self._pieces, b'],"summary":' + msgspec.json.encode(self._tally.summary()) + b"}"]


class OrdersWriter(BatchWriter):
    """An order's priority is known only after the last one, and is then added to its text."""

    def __init__(self, body_bytes: int, runtime: Runtime, tally: Tally) -> None:
        super().__init__(body_bytes, runtime, tally)
        self._texts: list[bytes] = []
        self._stakes: list[float | None] = []

    def _write(self, results: list[Any]) -> int:
        texts = list(map(msgspec.json.encode, results))
        self._texts += texts
        self._stakes += [None if isinstance(each, Failure) else each.at_stake for each in results]
        return sum(map(len, texts))

    def finished(self) -> list[bytes]:
        for i, rank in enumerate(priorities(self._stakes)):
            if self._stakes[i] is not None:
                self._texts[i] = b'%s,"priority":%d}' % (self._texts[i][:-1], rank)
        self._pieces.append(b",".join(self._texts))
        return super().finished()


def _weigh(
    texts: Sequence[Raw],
    decoder: Decoder[Any],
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


def _slices(texts: Sequence[Raw], weighed: list[int], plan: Plan) -> list[slice]:
    """Each takes about as much memory as the next."""
    sent = np.fromiter(map(len, texts), np.int64, len(texts))
    # A member of few bytes, such as a normal, still takes a value at every level.
    sizes = np.add(weighed, sent * max(plan.most_levels, 9) / 36).clip(_SLICE_BYTES / 2_000)
    numbers = (sizes.cumsum() - sizes) // _SLICE_BYTES
    starts = np.flatnonzero(np.diff(numbers, prepend=-1)).tolist()
    return [slice(*ends) for ends in pairwise([*starts, len(texts)])]


def _decode_one(decoder: Decoder[Any], text: Raw, runtime: Runtime) -> Any:
    check_unpacked(text, runtime, "the decoded forecast")
    return decode(decoder, text)


def _id_of(text: Raw) -> str | int | None:
    try:
        return decode(_IDS, text).id
    except PoolcastError:
        return None
