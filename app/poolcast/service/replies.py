"""Answers as responses."""

import io
import json
from collections.abc import AsyncIterator, Sequence

import msgspec
import polars as pl
from fastapi import Response
from fastapi.responses import StreamingResponse

from poolcast.combining.tally import Tally
from poolcast.contract import media
from poolcast.io.files.writing import Format, write_table

TABLE_FORMATS: dict[str, Format] = {
    media.CSV: "csv",
    media.JSON: "json",
    media.PARQUET: "parquet",
    media.ARROW: "arrow",
    media.ARROW_STREAM: "arrows",
    media.EXCEL: "xlsx",
}
_LONGEST_HEADER, _LONGEST_FILES = 2_600, 600  # nginx allows 4 KB for all of a response's headers
_PIECE = 2**18


def json_reply(message: msgspec.Struct) -> Response:
    return reply([msgspec.json.encode(message)])


def reply(parts: Sequence[bytes], media_type: str = media.JSON) -> Response:
    """A long answer goes out in pieces, so that the socket paces it and no copy is made."""
    size = sum(map(len, parts))
    if size <= _PIECE:
        return Response(b"".join(parts), media_type=media_type)
    headers = {"content-length": str(size)}
    return StreamingResponse(_pieces(parts), media_type=media_type, headers=headers)


async def _pieces(parts: Sequence[bytes]) -> AsyncIterator[bytes]:
    for part in parts:
        for start in range(0, len(part), _PIECE):
            yield part[start : start + _PIECE]


def table_reply(frame: pl.DataFrame, name: str, media_type: str, tally: Tally) -> Response:
    sink = io.BytesIO()
    write_table(frame, TABLE_FORMATS[media_type], sink, tally)
    return summed_reply(sink.getvalue(), name, media_type, tally)


def summed_reply(content: bytes, name: str, media_type: str, tally: Tally) -> Response:
    response = file_reply(content, None if media_type == media.JSON else name, media_type, tally)
    response.headers[media.SUMMARY_HEADER] = _summary_header(tally)
    return response


def file_reply(content: bytes, name: str | None, media_type: str, tally: Tally) -> Response:
    """With a name it is an attachment, which browsers and Swagger UI save as it is."""
    response = reply([content], media_type)
    if name:
        extension = TABLE_FORMATS.get(media_type, "html")
        response.headers["content-disposition"] = f'attachment; filename="{name}.{extension}"'
    response.headers[media.FILES_HEADER] = _files_header(tally.files)
    return response


def _files_header(files: dict[str, list[str]]) -> str:
    header = json.dumps(files)
    if len(header) <= _LONGEST_FILES:
        return header
    return json.dumps({field: [f"{len(names)} files"] for field, names in files.items()})


def _summary_header(tally: Tally) -> str:
    summary = msgspec.to_builtins(tally.summary())
    notes = list(summary["notes"])
    while len(header := json.dumps(summary)) > _LONGEST_HEADER:  # ASCII, so it stays one header
        if not notes:
            summary["commonest_error"] = None
        # The description of the input goes first, as it takes many lines and warns of nothing.
        notes = notes[1:] if notes and "\n" in notes[0] else notes[:-1]
        summary["notes"] = [*notes, "more notes are in the JSON form of this answer"]
    return header
