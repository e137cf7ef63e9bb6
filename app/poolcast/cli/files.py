"""The files that a command reads and writes."""

import os
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from poolcast.combining.tally import Tally
from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote
from poolcast.contract.resolving import Accepted
from poolcast.contract.saving import saving
from poolcast.contract.tables import Reading
from poolcast.contract.text import as_json, from_text
from poolcast.io.files.folders import folder_sources
from poolcast.io.files.table import Reader, Source
from poolcast.io.tables.weights import read_weights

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
            Code.UNREADABLE_TABLE, quote(name, 200), found, "Check the path"
        ) from None


def open_optional(name: str | None) -> Source | None:
    return open_source(name) if name else None


def open_sources(names: Sequence[str], tally: Tally) -> list[Source]:
    """A folder stands for the tables in it."""
    sources = []
    for name in names:
        sources += folder_sources(Path(name), tally) if os.path.isdir(name) else [open_source(name)]  # noqa: PTH112
    return sources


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
        folders = [each.resolve() for each in read if each.is_dir()]
        if any(map(self._path.resolve().is_relative_to, folders)):
            found = "it is inside a folder that is read, and would replace or join the inputs"
            raise self._refuse(found, "Write it outside that folder")

    def _refuse(self, found: str, fix: str) -> PoolcastError:
        return PoolcastError.of(Code.UNWRITABLE_OUTPUT, quote(self.name, 200), found, fix)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        if self.name == STANDARD:
            try:
                yield sys.stdout.buffer
                sys.stdout.buffer.flush()
            except OSError as error:  # as when head has seen enough
                raise self._refuse(str(error).lower(), "The output is incomplete") from None
            return
        with saving(self._path) as sink:
            yield sink


def read_flags(accepted: Accepted, flags: Mapping[str, Any], tally: Tally) -> dict[str, Any]:
    """The flags' values, with a file of weights read."""
    weights = flags.get("weights")
    written_out = weights and ("=" in weights or as_json(weights) is not None)
    if weights and (not written_out or os.path.isfile(weights)):  # noqa: PTH113
        reader = Reader(tally=tally, reading=Reading.model_construct(decimal=flags.get("decimal")))
        flags = {**flags, "weights": read_weights(open_source(weights), reader)}
    return from_text(accepted, flags)


def inputs_of(flags: Mapping[str, Any], *files: str | None) -> list[str | None]:
    return [*files, flags.get("weights"), flags.get("recipe")]
