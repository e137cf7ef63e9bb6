"""Running one function over a batch, a cache-sized block of forecasts at a time."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from poolcast.contract.runtime import Runtime, map_ahead, usable_cores

_BLOCK_VALUES = 262_144  # 2 MB of doubles


def lanes_for(values_per_forecast: int) -> int:
    # An odd number of cache lines, or the rows of a block would evict one another.
    return 8 * (max(3, _BLOCK_VALUES // 8 // max(values_per_forecast, 1)) | 1)


def map_blocks[Record](
    work: Callable[[slice], Record], count: int, lanes: int, runtime: Runtime
) -> Record:
    """Join what ``work`` returns for each block, array by array, along their last axis.

    A record is an array, None, or a tuple of these, named or not and nested at will.
    """
    runtime.checkpoint()
    first = work(slice(0, lanes))
    if count <= lanes:
        return first
    joined = _room_like(first, count)
    wholes = list(_arrays_in(joined))

    def store(block: slice, record: Record) -> None:
        for whole, part in zip(wholes, _arrays_in(record), strict=True):
            whole[..., block] = part

    def run(starts: range) -> int:
        for start in starts:
            runtime.checkpoint()
            block = slice(start, start + lanes)
            store(block, work(block))
        return min(starts[-1] + lanes, count)

    store(slice(0, lanes), first)
    starts = range(lanes, count, lanes)
    stride = len(starts) // 100 + 1
    shares = [starts[i : i + stride] for i in range(0, len(starts), stride)]
    workers = 1 if len(shares) == 1 else runtime.threads or usable_cores()
    with ThreadPoolExecutor(workers) as threads:
        for done in (threads.map if workers > 1 else map)(run, shares):
            runtime.progress(done, count)
    return cast(Record, joined)


def each_block[Result](
    work: Callable[[slice], Result], count: int, lanes: int, runtime: Runtime
) -> Iterator[tuple[slice, Result]]:
    """What ``work`` returns for each block, in order, with only a few held at a time."""
    blocks = [slice(start, min(start + lanes, count)) for start in range(0, count, lanes)]
    workers = 1 if len(blocks) == 1 else runtime.threads or usable_cores()
    with ThreadPoolExecutor(workers) as threads:
        results = (
            map_ahead(threads, work, blocks, 2 * workers) if workers > 1 else map(work, blocks)
        )
        for block, result in zip(blocks, results, strict=True):
            runtime.checkpoint()
            runtime.progress(block.stop, count)
            yield block, result


def overwrite[Record](record: Record, other: Record, lanes: NDArray[np.bool_]) -> None:
    """Take these lanes from the other record."""
    for own, theirs in zip(_arrays_in(record), _arrays_in(other), strict=True):
        np.copyto(own, theirs, where=lanes)


def _room_like(record: Any, count: int) -> Any:
    if record is None:
        return None
    if not isinstance(record, tuple):
        return np.empty((*record.shape[:-1], count), record.dtype)
    parts = [_room_like(part, count) for part in record]
    return type(record)(*parts) if hasattr(record, "_fields") else tuple(parts)


def _arrays_in(record: Any) -> Iterator[NDArray[Any]]:
    if isinstance(record, tuple):
        for part in record:
            yield from _arrays_in(part)
    elif record is not None:
        yield record
