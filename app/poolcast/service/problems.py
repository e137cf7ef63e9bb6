"""Errors as problem+json."""

from http import HTTPStatus

import msgspec
from fastapi import Request, Response
from starlette.exceptions import HTTPException

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError
from poolcast.contract.media import PROBLEM
from poolcast.contract.messages import Problem

STATUS_OF: dict[str, int] = {
    Code.MALFORMED_JSON: 400,
    Code.MALFORMED_BODY: 400,
    Code.UNAUTHORIZED: 401,
    Code.NOT_FOUND: 404,
    Code.METHOD_NOT_ALLOWED: 405,
    Code.NOT_ACCEPTABLE: 406,
    Code.NOT_INSTALLED: 406,
    Code.UPLOAD_TIMEOUT: 408,
    Code.TOO_LARGE: 413,
    Code.UNSUPPORTED_MEDIA_TYPE: 415,
    Code.INTERNAL_ERROR: 500,
    Code.BUSY: 503,
    Code.WARMING_UP: 503,
    Code.SHUTTING_DOWN: 503,
}
"""Every other code is 422."""

_HEADERS = {
    401: {"www-authenticate": "Bearer"},
    408: {"connection": "close"},
    503: {"retry-after": "1"},
}


def problem(error: PoolcastError) -> Response:
    status = STATUS_OF.get(error.code, 422)
    title = "Unprocessable Content" if status == 422 else HTTPStatus(status).phrase
    body = Problem(error.code, error.detail, error.errors, "about:blank", title, status)
    return Response(msgspec.json.encode(body), status, _HEADERS.get(status), PROBLEM)


async def refused(request: Request, error: PoolcastError) -> Response:
    return problem(error)


async def not_found(request: Request, error: HTTPException) -> Response:
    return problem(PoolcastError.of(Code.NOT_FOUND, "path", "no such route", "See /docs"))


async def wrong_method(request: Request, error: HTTPException) -> Response:
    allowed = (error.headers or {}).get("Allow", "GET")
    found = "the route does not take it"
    response = problem(PoolcastError.of(Code.METHOD_NOT_ALLOWED, "method", found, f"Use {allowed}"))
    response.headers["allow"] = allowed
    return response
