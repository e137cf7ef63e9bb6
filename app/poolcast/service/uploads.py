"""Tables in requests and in replies."""

import io
import json
from typing import Any

import msgspec
import polars as pl
from python_multipart import FormParser
from python_multipart.multipart import parse_options_header

from poolcast.contract import media
from poolcast.contract.errors import PoolcastError, quote, suggest
from poolcast.contract.messages import TableAnswer
from poolcast.service.negotiation import bare
from poolcast.service.operation import Call, Reply
from poolcast.tables.table import Source
from poolcast.tables.writing import Format, write_table

_FILE = {"type": "string", "format": "binary"}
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
    (media.PARQUET, media.ARROW, media.ARROW_STREAM, media.EXCEL, "application/octet-stream"), _FILE
)
TABLES_OUT: dict[str, Any] = dict.fromkeys(_FORMATS, _FILE) | {media.JSON: TableAnswer}


def form(forecasts: str, required: tuple[str, ...] = (), **others: str) -> dict[str, Any]:
    """The schema of a form with one or more files of forecasts, and these other files."""
    properties = {"forecasts": {"type": "array", "items": _FILE, "description": forecasts}}
    properties |= {name: {**_FILE, "description": about} for name, about in others.items()}
    schema = {"type": "object", "properties": properties, "required": ["forecasts", *required]}
    return {media.FORM: schema}


def sources(call: Call, *fields: str, optional: tuple[str, ...] = ()) -> list[list[Source]]:
    """The files of each form field. A body that is not a form is the first field's file."""
    found: dict[str, list[Source]] = {name: [] for name in fields}
    is_form = bare(call.content_type) == media.FORM
    for name, source in _parts(call) if is_form else [(fields[0], Source(fields[0], call.body))]:
        if name not in found:
            fix = suggest(name, fields) + "; options go in the query"
            raise PoolcastError.of("unknown_field", "form", f"unknown field {quote(name)}", fix)
        found[name].append(source)
    for name, files in found.items():
        if (not files and name not in optional) or (len(files) > 1 and name != fields[0]):
            fix = f"Send one, as with curl -F {name}=@FILE"
            raise PoolcastError.of("invalid_request", name, f"{len(files)} files", fix)
    return list(found.values())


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
