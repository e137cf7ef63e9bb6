"""The application: the operations, and the pages around them."""

import asyncio
import gc
import signal
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.responses import RedirectResponse
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from poolcast import __version__
from poolcast.contract.errors import PoolcastError
from poolcast.contract.history import RecipeList
from poolcast.contract.media import JSON
from poolcast.contract.messages import Status
from poolcast.contract.runtime import Runtime
from poolcast.service.endpoint import Endpoint, Worker
from poolcast.service.gateway import Gateway
from poolcast.service.jobs import JobPool
from poolcast.service.logs import describe, log
from poolcast.service.metrics import Metrics
from poolcast.service.recipes import RecipeFolder
from poolcast.service.replies import problem
from poolcast.service.routes import OPERATIONS
from poolcast.service.schema import openapi
from poolcast.service.settings import Settings
from poolcast.service.warmup import warm_up

_SWAGGER = {"defaultModelsExpandDepth": 0, "displayRequestDuration": True, "validatorUrl": None}


def create_app() -> ASGIApp:
    settings = Settings.from_environment()
    recipes = RecipeFolder(settings.recipe_dir)
    worker = Worker(
        settings,
        Runtime(limits=settings, find_recipe=recipes.find),
        Metrics(),
        heavy=JobPool(settings.heavy_jobs, settings.heavy_queue),
        light=JobPool(running=2, waiting=512),
    )
    endpoints = {operation.path: Endpoint(operation, worker) for operation in OPERATIONS}
    site = _site(worker, recipes, set(endpoints))
    return Gateway(site, endpoints, {getattr(route, "path", "") for route in site.routes}, worker)


def _site(worker: Worker, recipes: RecipeFolder, post_only: set[str]) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        # A small request gives up the GIL at every kernel, and must win it back from heavy jobs.
        sys.setswitchinterval(0.0002)
        arguments = (asyncio.get_running_loop(), worker.warm)
        threading.Thread(target=_warm, args=arguments, daemon=True).start()
        yield

    site = FastAPIOffline(
        title="poolcast",
        redoc_url=None,
        lifespan=lifespan,
        redirect_slashes=False,
        swagger_ui_parameters=_SWAGGER,
    )
    site.openapi = lambda: openapi(OPERATIONS)  # type: ignore[method-assign]

    @site.get("/")
    async def home() -> Response:
        return RedirectResponse("docs")

    @site.get("/health")
    async def health() -> Response:
        return _json(Status("alive", __version__))

    @site.get("/ready")
    async def ready() -> Response:
        if not worker.warm.is_set():
            found = "the kernels are not warm yet"
            raise PoolcastError.of("warming_up", "service", found, "Try again shortly")
        return _json(Status("ready", __version__))

    @site.get("/v1/recipes")
    def list_recipes() -> Response:
        return _json(RecipeList(recipes.entries()))

    @site.get("/metrics")
    async def metrics() -> Response:
        return Response(worker.metrics.render(), media_type=CONTENT_TYPE_LATEST)

    @site.exception_handler(PoolcastError)
    async def refuse(request: Request, error: PoolcastError) -> Response:
        reply, status = problem(error)
        headers = {name.decode(): value.decode() for name, value in reply.headers}
        return Response(b"".join(reply.chunks), status, headers, reply.media_type)

    @site.exception_handler(HTTPException)
    async def no_route(request: Request, error: HTTPException) -> Response:
        if error.status_code == 404 and request.scope["path"] not in post_only:
            fault = PoolcastError.of("not_found", "path", "no such route", "See /docs")
            return await refuse(request, fault)
        allowed = "POST" if error.status_code == 404 else "GET"
        found = "the route does not take it"
        fault = PoolcastError.of("method_not_allowed", "method", found, f"Use {allowed}")
        response = await refuse(request, fault)
        response.headers["allow"] = allowed
        return response

    return site


def _json(message: msgspec.Struct) -> Response:
    return Response(msgspec.json.encode(message), media_type=JSON)


def _warm(loop: asyncio.AbstractEventLoop, warm: asyncio.Event) -> None:
    try:
        warm_up()
    except Exception as error:
        log("error", "warming up failed", **describe(error))
        return signal.raise_signal(signal.SIGTERM)
    gc.freeze()  # or every full collection would walk the libraries' objects again
    with suppress(RuntimeError):  # the server was stopped meanwhile
        loop.call_soon_threadsafe(warm.set)
        log("info", "ready")
