"""Errors as problem+json."""

from http import HTTPStatus

import msgspec
from fastapi import Request, Response
from starlette.exceptions import HTTPException

from poolcast.contract.errors import PoolcastError
from poolcast.contract.media import PROBLEM
from poolcast.contract.messages import Problem

STATUS_OF = {
    "malformed_json": 400,
    "malformed_body": 400,
    "unauthorized": 401,
    "not_found": 404,
    "method_not_allowed": 405,
    "not_acceptable": 406,
    "upload_timeout": 408,
    "too_large": 413,
    "unsupported_media_type": 415,
    "internal_error": 500,
    "busy": 503,
    "warming_up": 503,
    "shutting_down": 503,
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
    return problem(PoolcastError.of("not_found", "path", "no such route", "See /docs"))


async def wrong_method(request: Request, error: HTTPException) -> Response:
    allowed = (error.headers or {}).get("Allow", "GET")
    found = "the route does not take it"
    response = problem(PoolcastError.of("method_not_allowed", "method", found, f"Use {allowed}"))
    response.headers["allow"] = allowed
    return response
