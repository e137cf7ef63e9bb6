"""JSON lines on standard error. Nothing that a caller sent is logged but its request id."""

import asyncio
import logging
import sys
import traceback
from datetime import UTC, datetime
from typing import Any

import msgspec


def log(level: str, message: str, **fields: Any) -> None:
    sys.stderr.write(_line(level, message, fields))


def _line(level: str, message: str, fields: dict[str, Any]) -> str:
    line = {"time": datetime.now(UTC), "level": level, "message": message, **fields}
    return msgspec.json.encode(line).decode() + "\n"


class AccessLog:
    """Writes the lines of one turn of the event loop together."""

    def __init__(self) -> None:
        self._lines: list[str] = []

    def add(self, **fields: Any) -> None:
        if not self._lines:
            asyncio.get_running_loop().call_soon(self._write)
        self._lines.append(_line("info", "request", fields))

    def _write(self) -> None:
        lines, self._lines = self._lines, []
        sys.stderr.write("".join(lines))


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
