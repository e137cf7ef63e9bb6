"""Receiving a request's body: in time, within its limit, unzipped and as UTF-8."""

import asyncio
import codecs
import zlib
from collections.abc import AsyncGenerator

from starlette.requests import ClientDisconnect, Request

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote
from poolcast.service.worker import Worker

Pieces = AsyncGenerator[bytes]

MEGABYTE = 2**20
_GZIP = 16 + zlib.MAX_WBITS


def pieces_of(request: Request, content_encoding: str, worker: Worker) -> Pieces:
    coding = content_encoding.strip().lower()
    if coding in ("", "identity"):
        return _received(request, worker)
    if coding in ("gzip", "x-gzip"):
        return _unzipped(_received(request, worker), worker)
    where, fix = "Content-Encoding header", "Send the body as it is, or as gzip"
    raise PoolcastError.of(Code.UNSUPPORTED_MEDIA_TYPE, where, f"got {quote(coding)}", fix)


async def _received(request: Request, worker: Worker) -> Pieces:
    seconds, state = worker.settings.upload_timeout, request.scope["state"]
    size, goal, deadline, more = 0, 0, 0.0, True
    while more:
        if state.get("arrived"):  # there is nothing to wait for, and a timer is not free
            message = await request.receive()
        else:
            # A deadline for each megabyte, so that a trickle cannot hold a place for ever.
            if size >= goal:
                goal, deadline = size + MEGABYTE, asyncio.get_running_loop().time() + seconds
            try:
                async with asyncio.timeout_at(deadline):
                    message = await request.receive()
            except TimeoutError:
                found = f"less than a megabyte came in {seconds:g} s"
                raise PoolcastError.of(
                    Code.UPLOAD_TIMEOUT, "body", found, "Send it again"
                ) from None
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        size, more = size + len(message["body"]), message["more_body"]
        worker.runtime.check("max_body_bytes", size, "body")
        yield message["body"]


async def _unzipped(pieces: Pieces, worker: Worker) -> Pieces:
    """A megabyte at a time, so that the limit holds and other requests get their turn."""
    unzipper, size = zlib.decompressobj(_GZIP), 0
    async for zipped in pieces:
        while zipped:
            if unzipper.eof:  # gzip files may be joined end to end
                unzipper = zlib.decompressobj(_GZIP)
            try:
                piece = unzipper.decompress(zipped, MEGABYTE)
            except zlib.error:
                raise _not_gzip("it is not gzip, or is damaged") from None
            zipped = unzipper.unused_data if unzipper.eof else unzipper.unconsumed_tail
            size += len(piece)
            worker.runtime.check("max_body_bytes", size, "the unzipped body")
            yield piece
            await asyncio.sleep(0)
    if not unzipper.eof:
        raise _not_gzip("its gzip is cut short")


def _not_gzip(found: str) -> PoolcastError:
    fix = "Compress it with gzip, or leave out Content-Encoding"
    return PoolcastError.of(Code.MALFORMED_BODY, "body", found, fix)


def as_utf8(text: bytes | bytearray, charset: str | None, where: str) -> bytes | bytearray:
    """A byte-order mark is surer than a label, which is often a library's default."""
    if charset is None or text.startswith(codecs.BOM_UTF8):
        return text
    try:
        return text.decode(charset).encode()
    except UnicodeError:
        found, fix = f"it is not {charset}", "Correct the charset in Content-Type, or send UTF-8"
        raise PoolcastError.of(Code.MALFORMED_BODY, where, found, fix) from None
