"""How the service runs. Each setting is a flag of ``poolcast serve`` and a POOLCAST_ variable."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field

from poolcast.contract.limits import Count, Limits
from poolcast.contract.text import from_text

PREFIX = "POOLCAST_"
Seconds = Annotated[float, Field(gt=0)]


def _existing_folder(path: str) -> str:
    if not Path(path).is_dir():
        raise ValueError("name a folder that exists")
    return path


class Settings(Limits):
    host: str = "127.0.0.1"
    """Address to listen on."""

    port: Annotated[int, Field(ge=0, le=65535)] = 8000
    """Port to listen on."""

    workers: Count = 1
    """Processes that serve requests."""

    api_keys: str | None = Field(None, repr=False)
    """Keys, separated by commas, one of which every request under /v1 must carry."""

    recipe_dir: Annotated[str, AfterValidator(_existing_folder)] | None = None
    """A folder of recipes, each served under its file's name without .json."""

    heavy_jobs: Count = 1
    """Batches, tables, evaluations and fits that one worker runs at a time."""

    heavy_queue: Annotated[int, Field(ge=0)] = 8
    """Heavy jobs that may upload or wait in one worker. More are answered 503."""

    upload_timeout: Seconds = 20
    """Seconds that an upload may take over each megabyte before it is answered 408."""

    shutdown_timeout: Seconds = 120
    """Seconds that requests in flight get to finish after SIGTERM."""

    access_log: bool = True
    """Write a JSON line for each request."""

    @classmethod
    def from_environment(cls, flags: Mapping[str, Any] = {}) -> Self:
        variables = {name: os.environ.get(PREFIX + name.upper()) for name in cls.model_fields}
        return from_text(
            cls, {name: text for name, text in variables.items() if text} | dict(flags)
        )

    def to_environment(self) -> dict[str, str]:
        return {PREFIX + name.upper(): str(value) for name, value in self.given().items()}
