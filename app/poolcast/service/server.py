"""Starting the server."""

import os
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack

import uvicorn

from poolcast.service.logs import LOG_CONFIG, log
from poolcast.service.protocol import Protocol
from poolcast.service.settings import PREFIX, Settings


def serve(flags: Mapping[str, object]) -> None:
    settings = Settings.load(flags)
    for name in Settings.unknown_variables():
        log("warning", f"{name} is not a setting, and is ignored")
    # Workers are new processes, and take their settings from the environment.
    os.environ.update({PREFIX + name.upper(): str(value) for name, value in flags.items()})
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
            http=Protocol,
            log_config=LOG_CONFIG,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            ws="none",
            timeout_keep_alive=75,  # longer than a proxy's, so that the proxy closes first
            timeout_graceful_shutdown=round(settings.shutdown_timeout),
            timeout_worker_healthcheck=60,  # a worker is silent while it compiles
        )
