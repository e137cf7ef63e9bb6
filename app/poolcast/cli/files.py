"""The files that a command reads and writes."""

import os
import shutil
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from poolcast.contract.errors import PoolcastError, quote
from poolcast.tables.table import Source

STANDARD = "-"
_SYNONYMS = {"feather": "arrow", "ipc": "arrow", "pq": "parquet", "txt": "csv", "htm": "html"}


def open_source(name: str) -> Source:
    if name == STANDARD:
        return Source("stdin", sys.stdin.buffer.read())
    path = Path(name)
    try:
        if path.is_file():
            path.open("rb").close()
            return Source(name, path)
        return Source(name, path.read_bytes())  # a pipe can be read only once
    except OSError as error:
        found = str(error.strerror).lower()
        raise PoolcastError.of(
            "unreadable_table", quote(name, 200), found, "Check the path"
        ) from None


class Destination:
    """Where a result goes. It is checked before the work starts, and is replaced only whole."""

    def __init__(self, name: str, formats: Sequence[str], inputs: Collection[str | None]) -> None:
        self.name, self._path = name, Path(name)
        suffix = self._path.suffix.lower().lstrip(".")
        self.format = _SYNONYMS.get(suffix, suffix) or formats[0]
        if self.format not in formats:
            raise self._refuse(f"cannot write .{suffix} here", f"Use one of .{', .'.join(formats)}")
        if name == STANDARD:
            return
        if self._path.is_dir() or not self._path.parent.is_dir():
            raise self._refuse("not a file in a folder that exists", "Check the path")
        read = [Path(each) for each in inputs if each and os.path.exists(each)]  # noqa: PTH110
        if self._path.is_file() and any(map(self._path.samefile, read)):
            raise self._refuse("it is also an input, which would be lost", "Write to another file")

    def _refuse(self, found: str, fix: str) -> PoolcastError:
        return PoolcastError.of("unwritable_output", quote(self.name, 200), found, fix)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        if self.name == STANDARD:
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
            return
        is_device = self._path.exists() and not self._path.is_file()
        final = self._path if is_device else self._path.resolve()
        draft = final if is_device else final.with_name(f".{final.name}.{os.getpid()}.part")
        try:
            with draft.open("wb") as sink:
                if final.is_file():
                    shutil.copymode(final, draft)
                yield sink
            if not is_device:
                draft.replace(final)
        except OSError as error:
            raise self._refuse(str(error.strerror or error).lower(), "Check the folder") from None
        finally:
            if not is_device:
                draft.unlink(missing_ok=True)
