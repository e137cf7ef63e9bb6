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
from poolcast.contract.saving import check_destination, saving, unwritable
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
            fix = f"Use one of .{', .'.join(formats)}"
            raise unwritable(name, f"cannot write .{suffix} here", fix)
        if name != STANDARD:
            check_destination(self._path, inputs)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        if self.name == STANDARD:
            try:
                yield sys.stdout.buffer
                sys.stdout.buffer.flush()
            except OSError as error:  # as when head has seen enough
                raise unwritable(
                    self.name, str(error).lower(), "The output is incomplete"
                ) from None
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
