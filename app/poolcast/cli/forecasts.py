"""The combine and order commands: open the files, call the engine, write the result."""

import re
from pathlib import Path
from typing import Any, Literal, cast, get_args

import msgspec
import polars as pl

from poolcast import cluster
from poolcast.cli import terminal
from poolcast.cli.files import Destination, inputs_of, open_source, open_sources, read_flags
from poolcast.combining.tally import Tally
from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError
from poolcast.contract.resolving import COMBINE_TABLE, ORDER_TABLE, resolve
from poolcast.contract.runtime import Runtime
from poolcast.contract.wording import Option
from poolcast.io.files.delimited import decode
from poolcast.io.files.table import Source
from poolcast.io.files.writing import Format, write_table
from poolcast.io.json.parsing import top_level_fields
from poolcast.io.json.single import SingleReader, read_single
from poolcast.pipelines import combine, order
from poolcast.pipelines.combine_tables import combine_tables
from poolcast.pipelines.order_tables import order_tables
from poolcast.pipelines.single import as_request


class Job:
    def __init__(
        self,
        operation: Literal["combine", "order"],
        files: list[str],
        items: str | None,
        flags: dict[str, Any],
    ) -> None:
        self._files, self._flags = files, flags
        self._ordering = operation == "order"
        self._reader: SingleReader = order.ONE if self._ordering else combine.ONE
        self._items = open_source(items) if items else None
        self._inputs, self._tally = inputs_of(flags, *files, items), Tally()

    def run(self, output: str, plot: str | None, scheduler: str | None) -> None:
        sources = [] if scheduler else open_sources(self._files)
        request = _json_request(sources)
        destination = Destination(output, ["json"] if request else get_args(Format), self._inputs)
        image = Destination(plot, ["svg", "png"], self._inputs) if plot else None
        with terminal.progress("Ordering" if self._ordering else "Combining") as runtime:
            drawing = image and self._draw(sources, request, image.format)
            result: pl.DataFrame | list[bytes]
            if request:
                result = self._answer(request, runtime)
            else:
                result = self._table(sources, scheduler, runtime)
        with destination.open() as sink:
            if isinstance(result, pl.DataFrame):
                write_table(result, cast(Format, destination.format), sink, self._tally)
            else:
                sink.writelines([*result, b"\n"])
        if image and drawing:
            with image.open() as sink:
                sink.write(drawing)
        terminal.close(self._tally, "ordered" if self._ordering else "combined")

    def _table(
        self, sources: list[Source], scheduler: str | None, runtime: Runtime
    ) -> pl.DataFrame:
        paths, tally = list(map(Path, self._files)), self._tally
        if self._ordering:
            terms = resolve(ORDER_TABLE, read_flags(ORDER_TABLE, self._flags, tally))
            if scheduler:
                return cluster.order_on_cluster(paths, self._items, scheduler, terms, tally)
            return order_tables(sources, self._items, terms, runtime, tally)
        options = resolve(COMBINE_TABLE, read_flags(COMBINE_TABLE, self._flags, tally))
        if scheduler:
            return cluster.combine_on_cluster(paths, scheduler, options, tally)
        return combine_tables(sources, options, runtime, tally)

    def _request_flags(self) -> dict[str, Any]:
        if self._items:
            fix = "Put each item's terms beside its members, or give the forecasts as a table"
            raise PoolcastError.of(
                Code.INVALID_OPTION, Option("items"), "the input is a JSON request", fix
            )
        flags = read_flags(self._reader.accepted, self._flags, self._tally)
        return flags

    def _answer(self, request: bytes, runtime: Runtime) -> list[bytes]:
        flags = self._request_flags()
        if "forecasts" in top_level_fields(request):
            answer_batch = order.order_batch if self._ordering else combine.combine_batch
            return answer_batch(request, runtime, self._tally, flags)
        answer_one = order.order_one if self._ordering else combine.combine_one
        single = read_single(self._reader, request, runtime, flags)
        return [msgspec.json.encode(answer_one(single, runtime, self._tally))]

    def _draw(self, sources: list[Source], request: bytes | None, form: Any) -> bytes:
        from poolcast.pipelines.pictures import picture  # Matplotlib is slow to load

        flags = self._request_flags() if request else None
        if not sources or (request and "forecasts" in top_level_fields(request)):
            raise PoolcastError.of(
                Code.INVALID_OPTION, Option("plot"), "it draws one forecast", "Give just one"
            )
        if request is None:
            accepted = ORDER_TABLE if self._ordering else COMBINE_TABLE
            request = as_request(
                sources, self._items, resolve(accepted, read_flags(accepted, self._flags, Tally()))
            )
        return picture(
            read_single(self._reader, request, Runtime(), flags), form, Runtime(), Tally()
        )


def _json_request(sources: list[Source]) -> bytes | None:
    """The body of a JSON request, if that is what was given."""
    for source in sources:
        content = source.content
        if isinstance(content, Path) and content.suffix.lower() == ".json":
            content = content.read_bytes()
        elif not isinstance(content, bytes) or not re.match(rb"(\xef\xbb\xbf)?\s*[{\[]", content):
            continue
        body = decode(content)[0].encode()
        if b'"predicted_quantiles"' in body:  # Granite's result, which is read as a table
            continue
        if len(sources) > 1:
            found, fix = "a JSON request among several files", "Give one request at a time"
            raise PoolcastError.of(Code.INVALID_REQUEST, source.name, found, fix)
        return body
    return None
