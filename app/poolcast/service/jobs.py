"""Threads for work that would stall the event loop, with a bound on how much may wait."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from poolcast.contract.errors import PoolcastError

Result = TypeVar("Result")


class JobPool:
    """Use from the event loop only."""

    def __init__(self, running: int, waiting: int) -> None:
        self._threads = ThreadPoolExecutor(running)
        self._free = running + waiting

    @contextmanager
    def place(self) -> Iterator[None]:
        """Hold a place from before the upload until the reply is sent, since both take memory."""
        if not self._free:
            raise PoolcastError.of("busy", "service", "the queue is full", "Try again shortly")
        self._free -= 1
        try:
            yield
        finally:
            self._free += 1

    async def run(self, job: Callable[[], Result]) -> Result:
        return await asyncio.wrap_future(self._threads.submit(job))
