"""The routes that need no key."""

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST

from poolcast import __version__
from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError
from poolcast.contract.messages import Status
from poolcast.service.models import model_of
from poolcast.service.replies import json_reply
from poolcast.service.schema import problems
from poolcast.service.worker import worker_of

router = APIRouter(tags=["service"])


@router.get("/health", summary="Is the process alive?", response_model=model_of(Status))
async def health() -> Response:
    return json_reply(Status("alive", __version__))


@router.get(
    "/ready",
    summary="Are the kernels warm?",
    response_model=model_of(Status),
    responses=problems(503),
)
async def ready(request: Request) -> Response:
    if not worker_of(request).warm.is_set():
        found = "the kernels are not warm yet"
        raise PoolcastError.of(Code.WARMING_UP, "service", found, "Try again shortly")
    return json_reply(Status("ready", __version__))


@router.get("/metrics", include_in_schema=False)
async def metrics(request: Request) -> Response:
    return Response(worker_of(request).metrics.render(), media_type=CONTENT_TYPE_LATEST)
