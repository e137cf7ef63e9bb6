"""What the commands do: open the files, call the engine, write the result."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast, get_args

import msgspec

from poolcast.cli import terminal
from poolcast.cli.files import Destination, open_source
from poolcast.combining.tally import Tally
from poolcast.contract.errors import PoolcastError
from poolcast.contract.options import Options
from poolcast.contract.runtime import Runtime
from poolcast.contract.tables import TableCombining
from poolcast.contract.text import AnyOptions, from_text
from poolcast.documents import combine as combine_json
from poolcast.documents.parsing import top_level_fields
from poolcast.tables.combine import combine_tables
from poolcast.tables.delimited import decode
from poolcast.tables.table import Reader, Source
from poolcast.tables.weights import read_weights
from poolcast.tables.writing import Format, write_table

Answer = Callable[[bytes, Runtime, Tally, Options], Any]


def combine(files: list[str], output: str, flags: dict[str, Any]) -> None:
    sources, tally = [open_source(name) for name in files], Tally()
    inputs = [*files, flags.get("weights")]
    if request := _json_request(sources):
        options = _options(combine_json.ONE.options, flags, tally)
        answers = (combine_json.combine_one, combine_json.combine_batch)
        _answer_json(*request, answers, options, Destination(output, ["json"], inputs), tally)
    else:
        destination = Destination(output, get_args(Format), inputs)
        with terminal.progress("Combining") as runtime:
            result = combine_tables(sources, _options(TableCombining, flags, tally), runtime, tally)
        with destination.open() as sink:
            write_table(result, cast(Format, destination.format), sink, tally)
    terminal.close(tally, "combined")


def _options(model: type[AnyOptions], flags: dict[str, Any], tally: Tally) -> AnyOptions:
    """Parse the flags, reading those that name a file."""
    weights = flags.get("weights")
    if weights and ("=" not in weights or os.path.isfile(weights)):  # noqa: PTH113
        reader = Reader(tally=tally, decimal=flags.get("decimal"))
        flags = flags | {"weights": read_weights(open_source(weights), reader)}
    return from_text(model, flags)


def _json_request(sources: list[Source]) -> tuple[bytes, bool] | None:
    """The body of a JSON request and whether it is a batch, if that is what was given."""
    for source in sources:
        content = source.content
        if isinstance(content, Path) and content.suffix.lower() == ".json":
            content = content.read_bytes()
        elif not isinstance(content, bytes) or not re.match(rb"(\xef\xbb\xbf)?\s*[{\[]", content):
            continue
        body = decode(content)[0].encode()
        fields = top_level_fields(body)
        if "predicted_quantiles" in fields:  # Granite's result, which is read as a table
            continue
        if len(sources) > 1:
            found, fix = "a JSON request among several files", "Give one request at a time"
            raise PoolcastError.of("invalid_request", source.name, found, fix)
        return body, "forecasts" in fields
    return None


def _answer_json(
    body: bytes,
    is_batch: bool,
    answers: tuple[Answer, Answer],
    options: Options,
    destination: Destination,
    tally: Tally,
) -> None:
    with terminal.progress("Working") as runtime:
        answer = answers[is_batch](body, runtime, tally, options)
    with destination.open() as sink:
        sink.writelines([*(answer if is_batch else [msgspec.json.encode(answer)]), b"\n"])
