"""Serving one operation: read the body within its limits, run the handler in the right place."""

import asyncio
from dataclasses import dataclass, field
from functools import partial
from urllib.parse import parse_qsl

from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from poolcast.combining.tally import Tally
from poolcast.contract.errors import PoolcastError, quote
from poolcast.contract.media import JSON
from poolcast.contract.runtime import Runtime
from poolcast.service.coalescer import Coalescer
from poolcast.service.jobs import JobPool
from poolcast.service.metrics import Metrics
from poolcast.service.negotiation import negotiate
from poolcast.service.operation import Call, Operation, json_reply
from poolcast.service.replies import send_reply
from poolcast.service.settings import Settings

_SMALL_BODY = 64 * 1024
_MEGABYTE = 2**20


@dataclass
class Worker:
    """What the endpoints of one process share."""

    settings: Settings
    runtime: Runtime
    metrics: Metrics
    heavy: JobPool
    light: JobPool
    """Single orders and pictures, which must not wait behind a nightly batch."""
    warm: asyncio.Event = field(default_factory=asyncio.Event)


class Endpoint:
    """A bare ASGI application: FastAPI's per-request machinery costs more than combining does."""

    def __init__(self, operation: Operation, worker: Worker) -> None:
        self._operation, self._worker = operation, worker
        self._takes, self._gives = tuple(operation.takes), tuple(operation.gives)
        together = operation.handle_together
        self._coalescer = together and Coalescer(together, worker.runtime, worker.metrics)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        worker, operation, headers = self._worker, self._operation, dict(scope["headers"])
        content_type = headers.get(b"content-type", b"").decode("latin-1")
        accept = headers.get(b"accept", b"").decode("latin-1")
        sent, answer_type = negotiate(content_type, accept, self._takes, self._gives)
        query = _query(scope["query_string"], sent) if scope["query_string"] else {}
        length = int(headers.get(b"content-length", -1))
        worker.runtime.check("max_body_bytes", length, "body")
        if not worker.warm.is_set():
            await worker.warm.wait()

        if operation.single and 0 <= length <= _SMALL_BODY:
            body = await self._read(receive)
            if self._coalescer and answer_type == JSON and not _may_be_slow(body):
                return await send_reply(send, json_reply(await self._coalescer.answer(body)))
            pool = worker.light
        else:
            body, pool = None, worker.heavy
        with pool.place():
            body = await self._read(receive) if body is None else body
            call = Call(body, content_type, answer_type, query, worker.runtime, Tally())
            reply = await pool.run(partial(operation.handle, call))
            worker.metrics.count_forecasts(call.tally)
            await send_reply(send, reply)

    async def _read(self, receive: Receive) -> bytearray:
        seconds = self._worker.settings.upload_timeout
        body = bytearray()
        try:
            while True:
                # A deadline for each megabyte, so that a trickle cannot hold a place for ever.
                async with asyncio.timeout(seconds):
                    goal = len(body) + _MEGABYTE
                    while len(body) < goal:
                        message = await receive()
                        if message["type"] == "http.disconnect":
                            raise ClientDisconnect
                        body += message["body"]
                        self._worker.runtime.check("max_body_bytes", len(body), "body")
                        if not message["more_body"]:
                            return body
        except TimeoutError:
            found = f"less than a megabyte came in {seconds:g} s"
            raise PoolcastError.of("upload_timeout", "body", found, "Send it again") from None


def _may_be_slow(body: bytearray) -> bool:
    return b'"steps"' in body


def _query(text: bytes, sent: str) -> dict[str, str]:
    pairs = parse_qsl(text.decode("latin-1"), keep_blank_values=True)
    if pairs and sent == JSON:
        fix = "Put options in the JSON body"
        raise PoolcastError.of("unknown_field", "query", f"got {quote(pairs[0][0])}", fix)
    query: dict[str, str] = {}
    for name, value in pairs:
        query[name] = f"{query[name]},{value}" if name in query else value
    return query
