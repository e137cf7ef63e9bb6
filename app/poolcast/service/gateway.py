"""What every request passes through: its id, the key check, errors, the log and the metrics."""

import hashlib
import hmac
import re
from collections.abc import Mapping
from random import getrandbits
from time import perf_counter

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from poolcast.contract.errors import PoolcastError
from poolcast.service.endpoint import Worker
from poolcast.service.logs import describe, log
from poolcast.service.replies import problem, send_reply

_REQUEST_ID = re.compile(rb"[\w.:-]{1,128}")
_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"})
_CLIENT_LEFT = 499  # as nginx logs it


class Gateway:
    def __init__(
        self, site: ASGIApp, endpoints: Mapping[str, ASGIApp], pages: set[str], worker: Worker
    ) -> None:
        """``endpoints`` take POSTs by path; ``site`` takes the rest and serves ``pages``."""
        self._site, self._endpoints, self._worker = site, endpoints, worker
        self._routes = pages | set(endpoints)
        keys = worker.settings.api_keys
        digests = [_digest(key.encode()) for key in (keys or "").split(",") if key.strip()]
        self._keys = None if keys is None else digests

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._site(scope, receive, send)
        started, status = perf_counter(), 0
        path, method, headers = scope["path"], scope["method"], dict(scope["headers"])
        request_id = headers.get(b"x-request-id", b"")
        if not _REQUEST_ID.fullmatch(request_id):
            request_id = b"%032x" % getrandbits(128)

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if not status:
                status = message["status"]
                own = ((b"x-request-id", request_id), (b"x-content-type-options", b"nosniff"))
                message["headers"] = [*message["headers"], *own]
            await send(message)

        try:
            if self._keys is not None and path.startswith("/v1"):
                _authorise(headers, self._keys)
            target = self._endpoints.get(path, self._site) if method == "POST" else self._site
            await target(scope, receive, send_with_id)
        except PoolcastError as error:
            await send_reply(send_with_id, *problem(error))
        except ClientDisconnect:
            status = _CLIENT_LEFT
        except Exception as error:
            log("error", "request failed", request_id=request_id.decode(), **describe(error))
            fix = f"Report it with the request id {request_id.decode()}"
            fault = PoolcastError.of("internal_error", "service", "a fault of its own", fix)
            if not status:
                await send_reply(send_with_id, *problem(fault))

        route, seconds = path if path in self._routes else "other", perf_counter() - started
        self._worker.metrics.count_request(route, status, seconds)
        if self._worker.settings.access_log:
            log(
                "info",
                "request",
                request_id=request_id.decode(),
                method=method if method in _METHODS else "other",
                route=route,
                status=status,
                ms=round(seconds * 1000, 2),
            )


def _digest(key: bytes) -> bytes:
    """Digests have one length, so comparing them tells nothing of a key's."""
    return hashlib.sha256(key.strip()).digest()


def _authorise(headers: Mapping[bytes, bytes], keys: list[bytes]) -> None:
    scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
    offered = _digest(token if scheme.lower() == b"bearer" else headers.get(b"x-api-key", b""))
    if not sum(hmac.compare_digest(offered, key) for key in keys):
        fix = "Send Authorization: Bearer KEY, or X-API-Key: KEY"
        raise PoolcastError.of("unauthorized", "headers", "no valid API key", fix)
