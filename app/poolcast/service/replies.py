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
_LONGEST_HEADER = 3_000  # nginx allows 4 KB for all of a response's headers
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


def table_reply(frame: pl.DataFrame, media_type: str, tally: Tally) -> Response:
    sink = io.BytesIO()
    write_table(frame, TABLE_FORMATS[media_type], sink, tally)
    return summed_reply(sink.getvalue(), media_type, tally)


def summed_reply(content: bytes, media_type: str, tally: Tally) -> Response:
    response = reply([content], media_type)
    response.headers[media.SUMMARY_HEADER] = _summary_header(tally)
    return response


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
