"""uvicorn's HTTP protocol, with what an application cannot do for itself."""

from asyncio import AbstractEventLoop, TimerHandle, Transport
from typing import Any, cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class _Corked:
    """A transport that sends an answer's head and its body together.

    uvicorn writes them separately, which costs a second packet and wakes the caller twice.
    """

    def __init__(self, transport: Transport, loop: AbstractEventLoop) -> None:
        self._transport, self._loop, self._head = transport, loop, b""
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if self._head:
            data, self._head = self._head + data, b""
        elif data.startswith(b"HTTP/1.1 200 "):
            self._head = data
            self._loop.call_soon(self._flush)  # in case no body follows at once
            return
        self._transport.write(data)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        if self._head and not self.is_closing():
            self.write(b"")


class Protocol(HttpToolsProtocol):
    """It keeps the body of a request that offers an upgrade, and drops callers that do not read."""

    _unread: TimerHandle | None = None

    def connection_made(self, transport: Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.transport = cast(Transport, _Corked(transport, self.loop))

    def data_received(self, data: bytes | memoryview) -> None:
        self._unset_keepalive_if_required()
        while data and not self.transport.is_closing():
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserError:
                self.send_400_response("Invalid HTTP request received.")
            except httptools.HttpParserUpgrade as stopped:
                data = self._decline_upgrade(data[stopped.args[0] :])

    def on_message_complete(self) -> None:
        super().on_message_complete()
        self.scope["state"]["arrived"] = True

    def _should_upgrade(self) -> bool:
        """So that uvicorn starts nothing for a request that will be parsed again."""
        return True

    def _decline_upgrade(self, unparsed: bytes | memoryview) -> bytes:
        """The request as it would be without its offer.

        Java's HttpClient and ``curl --http2`` offer HTTP/2, and httptools then skips their body.
        """
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        if method == b"CONNECT":
            self.send_400_response("This is not a proxy.")
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn does
        lines = [b"%s %s HTTP/%s" % (method, self.url, version)]
        lines += [b"%s: %s" % header for header in self.headers if header[0] != b"upgrade"]
        return b"\r\n".join([*lines, b"", unparsed])

    def pause_writing(self) -> None:
        super().pause_writing()
        seconds = self.app_state["worker"].settings.download_timeout
        # Closing would wait for the caller to read, and keep the answer in memory until then.
        self._unread = self.loop.call_later(seconds, self.transport.abort)

    def resume_writing(self) -> None:
        super().resume_writing()
        self._stop_waiting()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._stop_waiting()

    def _stop_waiting(self) -> None:
        if self._unread:
            self._unread.cancel()
