"""One request to an operation: its formats, its body, and running its work off the event loop."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from functools import partial
from typing import Any

from fastapi import Depends, Request
from starlette.requests import ClientDisconnect

from poolcast.combining.tally import Tally
from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote
from poolcast.contract.media import JSON
from poolcast.contract.runtime import Runtime
from poolcast.service.bodies import as_utf8, pieces_of
from poolcast.service.jobs import JobPool
from poolcast.service.negotiation import negotiate
from poolcast.service.schema import Media
from poolcast.service.worker import worker_of


class Call:
    def __init__(self, request: Request, media: Media) -> None:
        """Refuses what the headers show to be wrong, before any of the body is read."""
        self.request, self.worker = request, worker_of(request)
        headers: dict[bytes, bytes] = dict(request.scope["headers"])
        content_type = headers.get(b"content-type", b"").decode("latin-1")
        accept = headers.get(b"accept", b"").decode("latin-1")
        self.formats = negotiate(content_type, accept, media.takes, media.gives)
        if request.scope["query_string"] and self.formats.sent == JSON:
            for name in request.query_params:
                fix = "Put options in the JSON body"
                raise PoolcastError.of(Code.UNKNOWN_FIELD, "query", f"got {quote(name)}", fix)
        self.length = int(headers.get(b"content-length", 0))
        self.worker.runtime.check("max_body_bytes", self.length, "body")
        coding = headers.get(b"content-encoding", b"").decode("latin-1")
        self.pieces = pieces_of(request, coding, self.worker)
        self._body = bytearray()

    async def ends_within(self, size: int) -> bool:
        """Receive up to about so many bytes, and tell whether that was all."""
        if self.length > size:
            return False
        async for piece in self.pieces:
            self._body += piece
            if len(self._body) > size:
                return False
        return True

    async def body(self) -> bytes | bytearray:
        async for piece in self.pieces:
            self._body += piece
        body, self._body = self._body, bytearray()
        return as_utf8(body, self.formats.charset, "body")

    async def run[Result](
        self,
        work: Callable[[Runtime, Tally], Result],
        pool: JobPool | None = None,
        seconds: float = 0,
    ) -> Result:
        """Run work in the heavy pool or in this one, and stop it if the caller leaves."""
        unwanted, tally = threading.Event(), Tally()

        def checkpoint() -> None:
            if unwanted.is_set():
                raise ClientDisconnect

        job = partial(work, replace(self.worker.runtime, checkpoint=checkpoint), tally)
        working = asyncio.create_task((pool or self.worker.heavy).run(job, seconds))
        leaving = asyncio.create_task(self._caller_leaves())
        try:
            await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
            if not working.done():
                raise ClientDisconnect
            self.worker.metrics.count_forecasts(tally)
            return working.result()
        finally:
            unwanted.set()
            working.cancel()
            leaving.cancel()

    async def _caller_leaves(self) -> None:
        while (await self.request.receive())["type"] != "http.disconnect":
            pass


def heavy(media: Media) -> Any:
    """A dependency: the call, with a place among the heavy jobs."""

    async def admitted(request: Request) -> AsyncIterator[Call]:
        call = Call(request, media)
        await call.worker.warm.wait()
        with call.worker.heavy.place():
            yield call

    return Depends(admitted)
