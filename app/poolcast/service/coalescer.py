"""Answering the small requests that arrive together in one pass through the engine.

Most of a small request's cost is the fixed cost of a pass, so a busy worker gets more efficient.
No timer waits for company: a pass starts once a turn of the event loop has brought nobody new.
"""

import asyncio
from collections.abc import Sequence

from poolcast.combining.tally import Tally
from poolcast.contract.runtime import Runtime
from poolcast.io.json.requests import Single
from poolcast.pipelines.json import Answer, combine_together
from poolcast.service.metrics import Metrics

_ENOUGH = 32  # more would save little, and make the first wait longer


class Coalescer:
    def __init__(self, runtime: Runtime, metrics: Metrics) -> None:
        self._runtime, self._metrics = runtime, metrics
        self._singles: list[Single] = []
        self._futures: list[asyncio.Future[Answer]] = []

    def answer(self, single: Single) -> asyncio.Future[Answer]:
        loop = asyncio.get_running_loop()
        if not self._singles:
            loop.call_soon(self._gather, 0)
        self._singles.append(single)
        self._futures.append(future := loop.create_future())
        return future

    def _gather(self, seen: int) -> None:
        if seen < len(self._singles) < _ENOUGH:
            asyncio.get_running_loop().call_soon(self._gather, len(self._singles))
        else:
            self._answer_all()

    def _answer_all(self) -> None:
        singles, futures, tally = self._singles, self._futures, Tally()
        self._singles, self._futures = [], []
        answers: Sequence[Answer | Exception]
        try:
            answers = combine_together(singles, self._runtime, tally)
        except Exception as fault:  # a fault of ours: no request may be left hanging
            answers = [fault] * len(singles)
        for future, answer in zip(futures, answers, strict=True):
            if future.cancelled():
                continue
            if isinstance(answer, Exception):
                future.set_exception(answer)
            else:
                future.set_result(answer)
        self._metrics.count_forecasts(tally)
