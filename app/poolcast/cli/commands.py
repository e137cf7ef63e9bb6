"""What the commands do: open the files, call the engine, write the result."""

import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, cast, get_args

import msgspec
import polars as pl

from poolcast.cli import terminal
from poolcast.cli.files import Destination, open_source
from poolcast.combining.tally import Tally
from poolcast.contract.errors import PoolcastError
from poolcast.contract.options import Options, Totalling
from poolcast.contract.orders import Ordering
from poolcast.contract.runtime import Runtime
from poolcast.contract.tables import TableCombining, TableOrdering
from poolcast.contract.text import AnyOptions, from_text
from poolcast.documents import combine as combine_json
from poolcast.documents import order as order_json
from poolcast.documents.parsing import top_level_fields
from poolcast.tables.combine import combine_tables
from poolcast.tables.delimited import decode
from poolcast.tables.order import order_tables
from poolcast.tables.table import Reader, Source
from poolcast.tables.weights import read_weights
from poolcast.tables.writing import Format, write_table

Answer = Callable[[bytes, Runtime, Tally, Options], Any]
_FILE_FLAGS = ("weights", "recipe")


def combine(files: list[str], output: str, flags: dict[str, Any]) -> None:
    sources, tally = [open_source(name) for name in files], Tally()
    inputs = [*files, *map(flags.get, _FILE_FLAGS)]
    if request := _json_request(sources):
        answers = (combine_json.combine_one, combine_json.combine_batch)
        options = _options(Totalling, flags, tally)
        _answer_json(*request, answers, options, Destination(output, ["json"], inputs), tally)
    else:
        work = partial(combine_tables, sources, _options(TableCombining, flags, tally))
        _answer_table("Combining", work, Destination(output, get_args(Format), inputs), tally)
    terminal.close(tally, "combined")


def order(files: list[str], items: str | None, output: str, flags: dict[str, Any]) -> None:
    sources, tally = [open_source(name) for name in files], Tally()
    inputs = [*files, items, *map(flags.get, _FILE_FLAGS)]
    if request := _json_request(sources):
        if items:
            fix = "Put each item's terms beside its members, or give the forecasts as a table"
            raise PoolcastError.of("invalid_option", "`items`", "the input is a JSON request", fix)
        answers = (order_json.order_one, order_json.order_batch)
        options = _options(Ordering, flags, tally)
        _answer_json(*request, answers, options, Destination(output, ["json"], inputs), tally)
    else:
        terms = open_source(items) if items else None
        work = partial(order_tables, sources, terms, _options(TableOrdering, flags, tally))
        _answer_table("Ordering", work, Destination(output, get_args(Format), inputs), tally)
    terminal.close(tally, "ordered")


def _answer_table(
    doing: str,
    work: Callable[[Runtime, Tally], pl.DataFrame],
    destination: Destination,
    tally: Tally,
) -> None:
    with terminal.progress(doing) as runtime:
        result = work(runtime, tally)
    with destination.open() as sink:
        write_table(result, cast(Format, destination.format), sink, tally)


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
