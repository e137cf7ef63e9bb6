"""Answering the small requests that arrive together in one pass through the engine.

Nothing waits for company: a pass takes whatever came in during one turn of the event loop. Most of
a small request's cost is the fixed cost of a pass, so a busy worker gets more efficient.
"""

import asyncio
from typing import Any

from poolcast.combining.tally import Tally
from poolcast.contract.runtime import Runtime
from poolcast.service.metrics import Metrics
from poolcast.service.operation import HandleTogether


class Coalescer:
    def __init__(self, handle: HandleTogether, runtime: Runtime, metrics: Metrics) -> None:
        self._handle, self._runtime, self._metrics = handle, runtime, metrics
        self._waiting: list[tuple[bytearray, asyncio.Future[Any]]] = []

    def answer(self, body: bytearray) -> asyncio.Future[Any]:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._answer_all)
        future = loop.create_future()
        self._waiting.append((body, future))
        return future

    def _answer_all(self) -> None:
        waiting, self._waiting = self._waiting, []
        tally = Tally()
        try:
            answers = self._handle([body for body, _ in waiting], self._runtime, tally)
        except Exception as fault:  # a fault of ours: no request may be left hanging
            answers = [fault] * len(waiting)
        for (_, future), answer in zip(waiting, answers, strict=True):
            if not future.cancelled():
                (future.set_exception if isinstance(answer, Exception) else future.set_result)(
                    answer
                )
        self._metrics.count_forecasts(tally)
