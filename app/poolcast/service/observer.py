"""Middleware that gives every request an id, a last resort of an answer, a log line and a count."""

import asyncio
import re
from collections.abc import Awaitable, Collection
from random import getrandbits
from time import perf_counter

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError
from poolcast.service.logs import AccessLog, describe, log
from poolcast.service.problems import problem
from poolcast.service.worker import Worker

_REQUEST_ID = re.compile(rb"[\w.:-]{1,128}")
_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"})
_CLIENT_LEFT = 499  # as nginx logs it
_NO_SNIFFING = (b"x-content-type-options", b"nosniff")


class Observer:
    def __init__(self, app: ASGIApp, worker: Worker, paths: Collection[str]) -> None:
        """Any path but these is recorded as "other", since it is a caller's text."""
        self._app, self._paths = app, frozenset(paths)
        self._metrics = worker.metrics
        self._access_log = AccessLog() if worker.settings.access_log else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status, request_id = perf_counter(), 0, _request_id(scope)

        def send_with_id(message: Message) -> Awaitable[None]:
            nonlocal status
            if not status:
                status = message["status"]
                own = (b"x-request-id", request_id.encode())
                message["headers"] = [*message["headers"], own, _NO_SNIFFING]
            return send(message)

        last_resort = None
        try:
            await self._app(scope, receive, send_with_id)
        except ClientDisconnect:
            status = _CLIENT_LEFT
        except asyncio.CancelledError:  # uvicorn's word that the time for shutting down is up
            found = "it was stopped before the answer was ready"
            last_resort = PoolcastError.of(Code.SHUTTING_DOWN, "service", found, "Send it again")
        except Exception as error:
            log("error", "request failed", request_id=request_id, **describe(error))
            error.__traceback__ = None  # or the work's memory would be kept until a collection
            fix = f"Report it with the request id {request_id}"
            last_resort = PoolcastError.of(
                Code.INTERNAL_ERROR, "service", "a fault of its own", fix
            )
        if last_resort and not status:
            await problem(last_resort)(scope, receive, send_with_id)

        seconds, path, method = perf_counter() - started, scope["path"], scope["method"]
        route = path if path in self._paths else "other"
        self._metrics.count_request(route, status, seconds)
        if self._access_log:
            self._access_log.add(
                request_id=request_id,
                method=method if method in _METHODS else "other",
                route=route,
                status=status,
                ms=round(seconds * 1000, 2),
            )


def _request_id(scope: Scope) -> str:
    for name, value in scope["headers"]:
        if name == b"x-request-id" and _REQUEST_ID.fullmatch(value):
            return str(value, "ascii")
    return f"{getrandbits(128):032x}"
