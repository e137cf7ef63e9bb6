"""Serving one forecast or order. Where it runs depends on its work, not on its bytes."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Literal

import msgspec
from fastapi import Request, Response
from fastapi.routing import APIRoute
from starlette.types import Receive, Scope, Send

from poolcast.combining.tally import Tally
from poolcast.contract.media import JSON, PNG, SVG
from poolcast.contract.runtime import Runtime
from poolcast.io.json.requests import Requests, Single
from poolcast.pipelines.json import draw_one
from poolcast.service.bodies import MEGABYTE
from poolcast.service.calls import Call
from poolcast.service.jobs import JobPool
from poolcast.service.keys import check_key
from poolcast.service.replies import json_reply, reply

AnswerOne = Callable[[Single, Runtime, Tally], msgspec.Struct]

_READ_ON_THE_LOOP = 32 * 1024  # bytes
_RUN_ON_THE_LOOP, _LIGHT = 0.002, 0.25  # seconds
_PICTURE, _PICTURE_PER_MEMBER = 0.05, 0.003
_PICTURES: dict[str, Literal["png", "svg"]] = {PNG: "png", SVG: "svg"}


class HotRoute(APIRoute):
    """A route that takes only the request. Solving its one dependency in FastAPI's general way
    would take longer than answering it, so the key is checked directly."""

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "POST":
            return await super().handle(scope, receive, send)
        request = Request(scope, receive)
        check_key(request)
        response = await self.endpoint(request)
        await response(scope, receive, send)


class _InPlace(Response):
    """A response that takes a place in a pool, is made, and keeps the place until it is sent."""

    def __init__(self, pool: JobPool, make: Callable[[], Awaitable[Response]]) -> None:
        super().__init__()
        self._pool, self._make = pool, make

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._pool.place():
            response = await self._make()
            await response(scope, receive, send)


async def serve_single(
    call: Call, requests: Requests, answer: AnswerOne, *, together: bool = False
) -> Response:
    """With ``together``, a small JSON answer shares a pass through the engine with others."""
    worker, kind = call.worker, call.formats.answer
    if not await call.ends_within(MEGABYTE):
        return _InPlace(worker.heavy, partial(_serve_long, call, requests, answer))

    body = await call.body()
    if len(body) <= _READ_ON_THE_LOOP:
        single = requests.single(body, worker.runtime)
    else:
        with worker.light.place():
            single = await worker.light.run(partial(requests.single, body, worker.runtime))

    seconds = single.load.seconds
    # Until all is warm, a request compiles what it needs, and so must stay off the event loop.
    if together and kind == JSON and seconds <= _RUN_ON_THE_LOOP and worker.warm.is_set():
        return json_reply(await worker.coalescer.answer(single))
    if kind != JSON:
        seconds += _PICTURE + _PICTURE_PER_MEMBER * len(single.forecast.members)
    work = partial(_reply, single, answer, kind)
    if seconds <= _LIGHT:
        return _InPlace(worker.light, partial(call.run, work, worker.light, seconds))
    return _InPlace(worker.heavy, partial(call.run, work))


async def _serve_long(call: Call, requests: Requests, answer: AnswerOne) -> Response:
    body = await call.body()

    def work(runtime: Runtime, tally: Tally) -> Response:
        single = requests.single(body, runtime)
        return _reply(single, answer, call.formats.answer, runtime, tally)

    return await call.run(work)


def _reply(
    single: Single, answer: AnswerOne, kind: str, runtime: Runtime, tally: Tally
) -> Response:
    if kind == JSON:
        return json_reply(answer(single, runtime, tally))
    return reply([draw_one(single, _PICTURES[kind], runtime, tally)[1]], kind)
