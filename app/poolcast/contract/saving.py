"""The one way that a file is written: whole, or not at all."""

import os
import re
import shutil
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from typing import IO

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote

_OPEN_STREAM = re.compile(r"/dev/std(out|err)|/(dev|proc/\w+)/fd/\d+")


def unwritable(path: str | Path, found: str, fix: str) -> PoolcastError:
    return PoolcastError.of(Code.UNWRITABLE_OUTPUT, quote(path, 200), found, fix)


def check_destination(path: Path, inputs: Iterable[str | os.PathLike[str] | None]) -> None:
    """Refuse, before any work, a file that cannot be written or would cost an input."""
    if path.is_dir() or not path.parent.is_dir():
        raise unwritable(path, "not a file in a folder that exists", "Check the path")
    read = [Path(each) for each in inputs if each and os.path.exists(each)]  # noqa: PTH110
    if path.is_file() and any(map(path.samefile, read)):
        raise unwritable(path, "it is also an input, which would be lost", "Write to another file")
    folders = [each.resolve() for each in read if each.is_dir()]
    if any(map(path.resolve().is_relative_to, folders)):
        found = "it is inside a folder that is read, and would replace or join the inputs"
        raise unwritable(path, found, "Write it outside that folder")


@contextmanager
def saving(path: str | Path) -> Iterator[IO[bytes]]:
    """What is written replaces the file once the block has ended well."""
    path = Path(path)
    try:
        # /dev/stdout may lead to a log that the shell is appending to.
        if _OPEN_STREAM.fullmatch(os.fspath(path)) or (path.exists() and not path.is_file()):
            with path.open("ab") as sink:
                yield sink
        else:
            with _unwinding_on_sigterm(), _replacing(path.resolve()) as sink:
                yield sink
    except OSError as error:
        found, fix = str(error.strerror or error).lower(), "Check the folder and its free space"
        raise unwritable(path, found, fix) from None


@contextmanager
def _replacing(final: Path) -> Iterator[IO[bytes]]:
    draft = final.with_name(f".{final.name[:50]}.{token_hex(8)}.part")
    try:
        with draft.open("xb") as sink:
            if final.is_file():
                shutil.copymode(final, draft)
            yield sink
        draft.replace(final)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """By default SIGTERM ends the process at once, which would leave the draft behind."""
    may_handle = threading.current_thread() is threading.main_thread()
    if not may_handle or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
