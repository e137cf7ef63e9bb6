"""Threads for work that would stall the event loop, with a bound on how much may wait."""

import asyncio
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from queue import PriorityQueue
from typing import Any

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError

# A job queues as if it had come this many times its length later: short ones go first, and
# yet none waits for ever.
_DELAY_BY_LENGTH = 100


@dataclass(order=True)
class _Waiting:
    turn: float
    job: Callable[[], Any] | None = field(compare=False)
    future: Future[Any] = field(compare=False, default_factory=Future)


class JobPool:
    """Use from the event loop only."""

    def __init__(self, running: int, waiting: int) -> None:
        self._threads = ThreadPoolExecutor(running)
        self._queue: PriorityQueue[_Waiting] = PriorityQueue()
        self._free = running + waiting

    @contextmanager
    def place(self) -> Iterator[None]:
        """Hold a place from before the upload until the reply is sent, since both take memory."""
        if not self._free:
            raise PoolcastError.of(Code.BUSY, "service", "the queue is full", "Try again shortly")
        self._free -= 1
        try:
            yield
        finally:
            self._free += 1

    async def run[Result](self, job: Callable[[], Result], seconds: float = 0) -> Result:
        """Cancelling this drops a job that has not started. ``seconds`` is its likely length."""
        waiting = _Waiting(time.monotonic() + _DELAY_BY_LENGTH * seconds, job)
        self._queue.put(waiting)
        self._threads.submit(self._run_next)
        try:
            result: Result = await asyncio.wrap_future(waiting.future)
        finally:
            waiting.job = None  # it holds the request's body
        return result

    def _run_next(self) -> None:
        waiting = self._queue.get()
        job, future = waiting.job, waiting.future
        if job and future.set_running_or_notify_cancel():
            try:
                future.set_result(job())
            except Exception as error:
                future.set_exception(error)
            except BaseException as error:  # a library's panic must not end the worker
                future.set_exception(RuntimeError().with_traceback(error.__traceback__))
        # An error's traceback holds this frame, and with it the work's memory until a collection.
        del waiting, job, future
