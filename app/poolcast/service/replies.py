"""Sending replies, and errors as problem+json."""

from http import HTTPStatus

import msgspec
from starlette.types import Send

from poolcast.contract.errors import PoolcastError
from poolcast.contract.messages import Problem
from poolcast.service.operation import Reply

PROBLEM = "application/problem+json"

STATUS_OF = {
    "malformed_json": 400,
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
}
"""Every other code is 422."""

_HEADERS = {
    401: [(b"www-authenticate", b"Bearer")],
    408: [(b"connection", b"close")],
    503: [(b"retry-after", b"1")],
}


def problem(error: PoolcastError) -> tuple[Reply, int]:
    status = STATUS_OF.get(error.code, 422)
    title = "Unprocessable Content" if status == 422 else HTTPStatus(status).phrase
    body = Problem(error.code, error.detail, error.errors, "about:blank", title, status)
    return Reply([msgspec.json.encode(body)], PROBLEM, _HEADERS.get(status, ())), status


async def send_reply(send: Send, reply: Reply, status: int = 200) -> None:
    headers = [
        (b"content-type", reply.media_type.encode()),
        (b"content-length", b"%d" % sum(map(len, reply.chunks))),
        *reply.headers,
    ]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    for chunk in reply.chunks[:-1]:
        await send({"type": "http.response.body", "body": chunk, "more_body": True})
    await send({"type": "http.response.body", "body": reply.chunks[-1]})
