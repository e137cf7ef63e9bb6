"""Tables in requests and in replies."""

import io
import json
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any, Generic

import msgspec
import polars as pl
from python_multipart import FormParser
from python_multipart.multipart import parse_options_header

from poolcast.contract import media
from poolcast.contract.errors import PoolcastError, quote, suggest
from poolcast.contract.messages import TableAnswer
from poolcast.contract.recipe import Recipe
from poolcast.contract.text import AnyOptions, from_text
from poolcast.service.negotiation import bare
from poolcast.service.operation import Call, Reply
from poolcast.tables.table import Source
from poolcast.tables.writing import Format, write_table

FILE = {"type": "string", "format": "binary"}
_FORMATS: dict[str, Format] = {
    media.CSV: "csv",
    media.JSON: "json",
    media.PARQUET: "parquet",
    media.ARROW: "arrow",
    media.ARROW_STREAM: "arrows",
}
_MOST_PARTS = 2_000
_LONGEST_HEADER = 3_000  # nginx allows 4 KB for all of a response's headers
_CHUNK = 2**20

TABLES_IN: dict[str, Any] = {media.CSV: {"type": "string"}} | dict.fromkeys(
    (media.PARQUET, media.ARROW, media.ARROW_STREAM, media.EXCEL, "application/octet-stream"), FILE
)
TABLES_OUT: dict[str, Any] = dict.fromkeys(_FORMATS, FILE) | {media.JSON: TableAnswer}


def form(forecasts: str, required: tuple[str, ...] = (), **others: str) -> dict[str, Any]:
    """The schema of a form with one or more files of forecasts, and these other files."""
    properties = {"forecasts": {"type": "array", "items": FILE, "description": forecasts}}
    properties |= {name: {**FILE, "description": about} for name, about in others.items()}
    schema = {"type": "object", "properties": properties, "required": ["forecasts", *required]}
    return {media.FORM: schema}


class Upload(Generic[AnyOptions]):
    """A request's files, and the options in its query. A body that is no form is the forecasts."""

    def __init__(self, call: Call, options: type[AnyOptions], *others: str) -> None:
        takes_recipe = "recipe" in options.model_fields
        self._files: dict[str, list[Source]] = {
            name: [] for name in ("forecasts", *others, *["recipe"] * takes_recipe)
        }
        is_form = bare(call.content_type) == media.FORM
        for name, source in (
            _parts(call) if is_form else [("forecasts", Source("forecasts", call.body))]
        ):
            if name not in self._files:
                fix = suggest(name, self._files) + "; options go in the query"
                raise PoolcastError.of("unknown_field", "form", f"unknown field {quote(name)}", fix)
            self._files[name].append(source)
        self.forecasts = self._files["forecasts"] or [self.required("forecasts")]
        given: Mapping[str, Any] = call.query
        if takes_recipe and (file := self.optional("recipe")):
            assert isinstance(file.content, bytes)
            given = {
                **given,
                "recipe": Recipe.from_json(file.content, PurePath(file.name).stem or "recipe"),
            }
        self.options = from_text(options, call.runtime.with_recipe(given))

    def optional(self, name: str) -> Source | None:
        return self.required(name) if self._files[name] else None

    def required(self, name: str) -> Source:
        if len(files := self._files[name]) != 1:
            fix = f"Send one, as with curl -F {name}=@FILE"
            raise PoolcastError.of("invalid_request", name, f"{len(files)} files", fix)
        return files[0]


def _parts(call: Call) -> list[tuple[str, Source]]:
    parts: list[tuple[str, Source]] = []
    ended: list[bool] = []

    def keep(field: bytes | None, file_name: bytes | None, content: bytes) -> None:
        name = (field or b"").decode(errors="replace")
        if content or file_name:  # a browser sends a file input that was left empty
            parts.append(
                (name, Source(file_name.decode(errors="replace") if file_name else name, content))
            )
        if len(parts) > _MOST_PARTS:
            raise ValueError(f"more than {_MOST_PARTS} parts")

    def on_file(file: Any) -> None:
        keep(file.field_name, file.file_name, file.file_object.getvalue())

    try:
        parser = FormParser(
            media.FORM,
            on_field=lambda field: keep(field.field_name, None, field.value or b""),
            on_file=on_file,
            on_end=lambda: ended.append(True),
            boundary=parse_options_header(call.content_type)[1].get(b"boundary"),
            config={"MAX_MEMORY_FILE_SIZE": len(call.body)},
        )
        for start in range(0, len(call.body), _CHUNK):
            parser.write(bytes(call.body[start : start + _CHUNK]))
        if not ended:
            raise ValueError("it is cut short")
    except ValueError as error:
        found = f"not a valid form: {str(error)[:200]}"
        raise PoolcastError.of(
            "invalid_request", "body", found, "Send it as curl -F does"
        ) from None
    return parts


def table_reply(call: Call, frame: pl.DataFrame) -> Reply:
    sink = io.BytesIO()
    write_table(frame, _FORMATS[call.answer_type], sink, call.tally)
    summary = msgspec.to_builtins(call.tally.summary())
    notes = list(summary["notes"])
    while len(header := json.dumps(summary)) > _LONGEST_HEADER:  # ASCII, so it stays one header
        if not notes:
            summary["commonest_error"] = None
        notes = notes[:-1]
        summary["notes"] = [*notes, "more notes are in the JSON form of this answer"]
    media_type = call.answer_type + ("; charset=utf-8" if call.answer_type == media.CSV else "")
    return Reply([sink.getvalue()], media_type, [(media.SUMMARY_HEADER.encode(), header.encode())])
