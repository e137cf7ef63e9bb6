"""JSON lines on standard error. Nothing that a caller sent is logged but its request id."""

import logging
import sys
import traceback
from datetime import UTC, datetime
from typing import Any

import msgspec


def log(level: str, message: str, **fields: Any) -> None:
    line = {"time": datetime.now(UTC), "level": level, "message": message, **fields}
    sys.stderr.write(msgspec.json.encode(line).decode() + "\n")


def describe(error: BaseException) -> dict[str, Any]:
    """An exception's type and stack, without its message, which may quote the input."""
    frames = traceback.extract_tb(error.__traceback__)
    stack = [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames]
    return {"exception": type(error).__name__, "stack": stack}


class JsonHandler(logging.Handler):
    """Gives the records of uvicorn and other libraries the same form."""

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        log(record.levelname.lower(), record.getMessage(), **(describe(error) if error else {}))


LOG_CONFIG = {
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {"json": {"class": "poolcast.service.logs.JsonHandler"}},
    "loggers": {
        "uvicorn": {"handlers": ["json"], "level": "INFO", "propagate": False},
        # These two quote what they could not parse.
        "python_multipart": {"level": "CRITICAL"},
        "fastexcel": {"level": "CRITICAL"},
    },
    "root": {"handlers": ["json"], "level": "WARNING"},
}
