"""How the service runs. Each setting is a flag of ``poolcast serve`` and a POOLCAST_ variable."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from poolcast.contract.limits import Count, Limits

Seconds = Annotated[float, Field(gt=0)]


def _existing_folder(path: str) -> str:
    if not Path(path).is_dir():
        raise ValueError("name a folder that exists")
    return path


class Serving(Limits):
    host: str = "127.0.0.1"
    """Address to listen on."""

    port: Annotated[int, Field(ge=0, le=65535)] = 8000
    """Port to listen on."""

    workers: Count = 1
    """Processes that serve requests."""

    recipe_dir: Annotated[str, AfterValidator(_existing_folder)] | None = None
    """A folder of recipes, each served under its file's name without .json."""

    heavy_jobs: Count = 1
    """Batches, tables, evaluations, fits and long single requests that one worker runs at a
    time."""

    heavy_queue: Annotated[int, Field(ge=0)] = 8
    """Heavy jobs that may upload, wait or download in one worker. More are answered 503."""

    upload_timeout: Seconds = 20
    """Seconds that an upload may take over each megabyte before it is answered 408."""

    download_timeout: Seconds = 20
    """Seconds that a caller may leave its answer unread before the connection is closed."""

    shutdown_timeout: Seconds = 120
    """Seconds that requests in flight get to finish after SIGTERM, before they are answered 503."""

    access_log: bool = True
    """Write a JSON line for each request."""
