"""The API keys that guard the routes under /v1."""

import hmac
from collections.abc import Iterator
from typing import Annotated

from fastapi import Request, Security
from fastapi.security import APIKeyHeader, HTTPBearer

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError
from poolcast.service.worker import digest, worker_of

_BEARER = HTTPBearer(
    scheme_name="bearer", description="One of POOLCAST_API_KEYS, if it is set.", auto_error=False
)
_HEADER = APIKeyHeader(
    name="X-API-Key", scheme_name="header", description="The same.", auto_error=False
)


async def require_key(
    request: Request,
    _bearer: Annotated[object, Security(_BEARER)],
    _header: Annotated[object, Security(_HEADER)],
) -> None:
    """The two schemes put the keys in the contract, and behind Swagger's Authorize button."""
    check_key(request)


def check_key(request: Request) -> None:
    """Any good key will do: a gateway may have added a token of its own."""
    if not (known := worker_of(request).key_digests):
        return
    for offered in map(digest, _offered(request)):
        if sum(hmac.compare_digest(offered, key) for key in known):
            return
    fix = "Send Authorization: Bearer KEY, or X-API-Key: KEY"
    raise PoolcastError.of(Code.UNAUTHORIZED, "headers", "no valid API key", fix)


def _offered(request: Request) -> Iterator[bytes]:
    for name, value in request.scope["headers"]:
        if name == b"x-api-key":
            yield value
        elif name == b"authorization" and value[:7].lower() == b"bearer ":
            yield value[7:]
