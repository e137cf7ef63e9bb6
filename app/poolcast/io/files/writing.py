"""Writing result tables."""

from io import IOBase
from typing import IO, Literal, cast

import msgspec
import polars as pl

from poolcast.combining.tally import Tally
from poolcast.io.files.delimited import FORMULA

Format = Literal["csv", "tsv", "parquet", "arrow", "arrows", "json", "xlsx"]


def write_table(frame: pl.DataFrame, form: Format, sink: IO[bytes], tally: Tally) -> None:
    if form == "parquet":
        try:
            frame.write_parquet(sink, compression="snappy")
        except pl.exceptions.ComputeError as error:  # how this writer reports a full disk
            raise OSError(str(error)) from error
    elif form in ("arrow", "arrows"):
        write = frame.write_ipc if form == "arrow" else frame.write_ipc_stream
        write(sink, compat_level=pl.CompatLevel.oldest())
    elif form == "xlsx":
        from poolcast.io.files.spreadsheet import write_workbook  # openpyxl is slow to load

        write_workbook(frame, sink)
    elif form == "json":
        sink.write(b'{"results":')
        frame.write_json(cast(IOBase, sink))
        sink.write(b',"summary":' + msgspec.json.encode(tally.summary()) + b"}\n")
    else:
        texts = pl.selectors.string(include_categorical=True) | pl.selectors.enum()
        durations = pl.selectors.duration().dt.to_string("iso")
        safe = frame.with_columns(_inert(texts.cast(pl.String)), durations)
        safe.columns = list(pl.DataFrame({"name": frame.columns}).select(_inert(pl.all()))["name"])
        safe.write_csv(sink, separator="," if form == "csv" else "\t")


def _inert(text: pl.Expr) -> pl.Expr:
    """Put an apostrophe before what a spreadsheet would run. A plain -1 is harmless."""
    runs = text.str.contains(f"^{FORMULA}") & ~text.str.contains(r"^-\d+(\.\d+)?$")
    return pl.when(runs).then(pl.lit("'") + text).otherwise(text).name.keep()
