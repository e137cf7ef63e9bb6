"""The application. Run as a module, it writes its contract to a folder."""

import asyncio
import gc
import json
import signal
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cache, partial
from pathlib import Path

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts
from fastapi_offline import FastAPIOffline

from poolcast import __version__
from poolcast.contract.errors import PoolcastError
from poolcast.contract.recipe import Recipe
from poolcast.service import problems
from poolcast.service.logs import describe, log
from poolcast.service.metrics import Metrics
from poolcast.service.observer import Observer
from poolcast.service.routes import combine, history, order, pages, status
from poolcast.service.schema import contract_of
from poolcast.service.settings import Settings
from poolcast.service.warmup import warm_up
from poolcast.service.worker import Worker

_ABOUT = """\
Combine the quantile forecasts of several models, and learn whether they agree or split into camps.

Open a route, choose an example, press **Try it out** and then **Execute**. Errors are
`application/problem+json` with a stable `code`.

To send files, the plain [upload page](upload) is safer: after **Cancel**, or removing a file's row,
this page may send other files than it shows. Every answer names those that were read."""


def create_app() -> FastAPI:
    worker = Worker(Settings.load(), Metrics())

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, Worker]]:
        # A small request gives up the GIL at every kernel, and must win it back from heavy jobs.
        sys.setswitchinterval(0.0002)
        arguments = (asyncio.get_running_loop(), worker.warm)
        threading.Thread(target=_warm, args=arguments, daemon=True).start()
        yield {"worker": worker}

    app = FastAPIOffline(
        title="poolcast",
        version=__version__,
        description=_ABOUT,
        docs_url=None,
        redoc_url=None,
        static_url=pages.STATIC,
        lifespan=lifespan,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        separate_input_output_schemas=False,
        # It would record what callers sent, which our own logs and metrics never do.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers={
            PoolcastError: problems.refused,
            404: problems.not_found,
            405: problems.wrong_method,
        },
    )
    # Matching through an included router would add a tenth to the hot route's time.
    app.router.routes[:0] = combine.hot_router.routes
    for module in (combine, order, history, status, pages):
        app.include_router(module.router)
    app.openapi = cache(partial(contract_of, app))  # type: ignore[method-assign]

    paths = [route.path for route in iter_route_contexts(app.routes) if route.path]
    worker.metrics.start_at_zero([path for path in paths if path.startswith("/v1")])
    app.add_middleware(Observer, worker, paths)
    return app


def _warm(loop: asyncio.AbstractEventLoop, warm: asyncio.Event) -> None:
    log("info", "warming up; the first time, this compiles for about half a minute")
    try:
        warm_up()
    except Exception as error:
        log("error", "warming up failed", **describe(error))
        return signal.raise_signal(signal.SIGTERM)
    gc.freeze()  # or every full collection would walk the libraries' objects again
    with suppress(RuntimeError):  # the server was stopped meanwhile
        loop.call_soon_threadsafe(warm.set)
        log("info", "ready")


if __name__ == "__main__":
    documents = {"openapi": create_app().openapi(), "recipe.schema": Recipe.model_json_schema()}
    for stem, document in documents.items():
        text = json.dumps(document, indent=1, ensure_ascii=False) + "\n"
        Path(sys.argv[1], f"{stem}.json").write_text(text, encoding="utf-8")
