"""Running one function over a batch, a cache-sized block of forecasts at a time."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from poolcast.contract.runtime import Runtime, usable_cores

_BLOCK_VALUES = 262_144  # 2 MB of doubles


def lanes_for(values_per_forecast: int) -> int:
    # An odd number of cache lines, or the rows of a block would evict one another.
    return 8 * (max(3, _BLOCK_VALUES // 8 // max(values_per_forecast, 1)) | 1)


def map_blocks(
    work: Callable[[slice], Sequence[NDArray[Any]]], count: int, lanes: int, runtime: Runtime
) -> Sequence[NDArray[Any]]:
    """Join the arrays that ``work`` returns for each block along their last axis."""
    runtime.checkpoint()
    first = work(slice(0, lanes))
    if count <= lanes:
        return first
    wholes = [np.empty((*part.shape[:-1], count), part.dtype) for part in first]

    def store(block: slice, parts: Sequence[NDArray[Any]]) -> None:
        for whole, part in zip(wholes, parts, strict=True):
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
    return wholes
