"""Tables that come as JSON lists of rows."""

from typing import Any

import msgspec
import polars as pl

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError
from poolcast.contract.runtime import Runtime
from poolcast.io.files.table import Source
from poolcast.io.files.unpacking import check_unpacked
from poolcast.io.json.parsing import decode

_ROWS = msgspec.json.Decoder(list[msgspec.Raw])
_ROW = msgspec.json.Decoder(dict[str, float | int | str | bool | None])


def rows_as_source(name: str, text: msgspec.Raw, runtime: Runtime) -> Source:
    """A table from a JSON list of objects."""
    check_unpacked(text, runtime, f"the decoded {name}")
    rows = decode(_ROWS, text)
    # A row at a time: all at once they would take ten times their text, and hold the GIL.
    columns: dict[str, list[Any]] = {}
    for count, raw in enumerate(rows):
        try:
            row = decode(_ROW, raw)
        except PoolcastError as error:
            raise PoolcastError([error.faults[0]._replace(where=f"{name}[{count}]")]) from None
        if not row.keys() <= columns.keys():
            new = [key for key in row if key not in columns]
            cells = len(rows) * (len(columns) + len(new))
            runtime.check_growth(16 * cells, len(text), f"the decoded {name}")
            columns |= {key: [None] * len(rows) for key in new}
        for key, value in row.items():
            columns[key][count] = value
    try:
        return Source(name, pl.DataFrame(columns, strict=False), name)
    except (pl.exceptions.PolarsError, TypeError, OverflowError):
        found, fix = "a column mixes types", "Give each column one type"
        raise PoolcastError.of(Code.INVALID_REQUEST, name, found, fix) from None
