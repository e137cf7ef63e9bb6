"""The combine and order commands: open the files, call the engine, write the result."""

import re
from pathlib import Path
from typing import Any, Literal, cast, get_args

import msgspec
import polars as pl

from poolcast.cli import terminal
from poolcast.cli.files import Destination, inputs_of, open_optional, open_sources, read_flags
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
from poolcast.io.json.requests import COMBINING, ORDERING
from poolcast.pipelines import json
from poolcast.pipelines.orders import TermTables, order_page, order_tables
from poolcast.pipelines.tables import Form, Written, combine_tables


class Job:
    def __init__(
        self,
        operation: Literal["combine", "order"],
        files: list[str],
        flags: dict[str, Any],
        *terms: str | None,
    ) -> None:
        """``terms`` are the files of the ``TermTables``."""
        self._files, self._flags = files, flags
        self._ordering = operation == "order"
        self._terms = TermTables(*map(open_optional, terms))
        self._inputs, self._tally = inputs_of(flags, *files, *terms), Tally()

    def run(self, output: str, plot: str | None, scheduler: str | None) -> None:
        sources = [] if scheduler else open_sources(self._files, self._tally)
        request = _json_request(sources)
        formats = [*get_args(Format), "html"] if self._ordering else get_args(Format)
        destination = Destination(output, ["json"] if request else formats, self._inputs)
        for_page = destination.format == "html"
        image = Destination(plot, ["svg", "png"], self._inputs) if plot else None
        form = cast(Form, image.format) if image else None
        with terminal.progress("Ordering" if self._ordering else "Combining") as runtime:
            result: pl.DataFrame | list[bytes]
            if request:
                result, picture = self._answer(request, form, runtime)
            else:
                result, picture = self._table(sources, scheduler, form, runtime, for_page=for_page)
        if for_page and isinstance(result, pl.DataFrame):
            result = [order_page(result, self._tally)]
        with destination.open() as sink:
            if isinstance(result, pl.DataFrame):
                write_table(result, cast(Format, destination.format), sink, self._tally)
            else:
                sink.writelines([*result, b"\n"])
        if image and picture:
            with image.open() as sink:
                sink.write(picture)
        terminal.close(self._tally, "ordered" if self._ordering else "combined")

    def _table(
        self,
        sources: list[Source],
        scheduler: str | None,
        form: Form | None,
        runtime: Runtime,
        *,
        for_page: bool,
    ) -> Written:
        accepted, tally = ORDER_TABLE if self._ordering else COMBINE_TABLE, self._tally
        options = resolve(accepted, read_flags(accepted, self._flags, tally))
        if scheduler and form:
            raise _not_one_forecast()
        if scheduler:
            from poolcast.cluster import combine_on_cluster, order_on_cluster

            if self._ordering:
                return Written(
                    order_on_cluster(
                        self._files, self._terms, scheduler, options, tally, for_page=for_page
                    )
                )
            return Written(combine_on_cluster(self._files, scheduler, options, tally))
        if self._ordering:
            return order_tables(
                sources, self._terms, options, runtime, tally, form, for_page=for_page
            )
        return combine_tables(sources, options, runtime, tally, form)

    def _answer(
        self, request: bytes, form: Form | None, runtime: Runtime
    ) -> tuple[list[bytes], bytes | None]:
        if any(self._terms):
            fix = "Put each item's terms beside its members, or give the forecasts as a table"
            found = "the input is a JSON request"
            given = Option(next(name for name, own in self._terms._asdict().items() if own))
            raise PoolcastError.of(Code.INVALID_OPTION, given, found, fix)
        requests, tally = ORDERING if self._ordering else COMBINING, self._tally
        flags = read_flags(requests.accepted, self._flags, tally)
        if "forecasts" in top_level_fields(request):
            if form:
                raise _not_one_forecast()
            answer_batch = json.order_batch if self._ordering else json.combine_batch
            return answer_batch(request, runtime, tally, flags), None
        single = requests.single(request, runtime, flags)
        if form:
            answer, picture = json.draw_one(single, form, runtime, tally)
            return [msgspec.json.encode(answer)], picture
        answer_one = json.order_one if self._ordering else json.combine_one
        return [msgspec.json.encode(answer_one(single, runtime, tally))], None


def _not_one_forecast() -> PoolcastError:
    found = "it draws one forecast"
    return PoolcastError.of(Code.INVALID_OPTION, Option("plot"), found, "Give just one")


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
