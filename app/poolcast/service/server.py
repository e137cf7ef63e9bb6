"""Starting the server."""

import os
import tempfile
from contextlib import ExitStack

import uvicorn

from poolcast.service.logs import LOG_CONFIG
from poolcast.service.settings import Settings


def serve(settings: Settings) -> None:
    # Workers are new processes, and take their settings from the environment.
    os.environ.update(settings.to_environment())
    with ExitStack() as cleanup:
        if settings.workers > 1:
            shared = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="poolcast-metrics-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = shared
        uvicorn.run(
            "poolcast.service.app:create_app",
            factory=True,
            host=settings.host,
            port=settings.port,
            workers=settings.workers,
            log_config=LOG_CONFIG,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            ws="none",
            timeout_keep_alive=75,  # longer than a proxy's, so that the proxy closes first
            timeout_graceful_shutdown=round(settings.shutdown_timeout),
            timeout_worker_healthcheck=60,  # a worker is silent while it compiles
        )
