"""Reading a table of any format. What it would take in memory is checked before it is spent."""

import base64
import gzip
import io
import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote
from poolcast.contract.runtime import Runtime
from poolcast.io.files.delimited import name_columns, read_delimited
from poolcast.io.files.extensions import without_extension
from poolcast.io.files.table import Expected, Reader, Source, Table
from poolcast.io.files.unpacking import check_unpacked
from poolcast.io.files.workbook import read_workbook

ODD_OFFSET = r"[+-]\d\d:(?!00)\d\d"
"""Polars has no zone for an offset such as +05:30, so such times are read as text."""

_MAGIC = {
    b"PAR1": "Parquet",
    b"ARROW1": "Arrow",
    b"\xff\xff\xff\xff": "Arrow",
    b"PK\x03\x04": "Excel",
    b"\xd0\xcf\x11\xe0": "an old Excel file",
    b"\x1f\x8b": "gzip",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"{": "JSON",
    b"\xff\xd8\xff": "a JPEG picture",
    b"\x89PNG": "a PNG picture",
    b"GIF8": "a GIF picture",
    b"%PDF": "a PDF document",
}
_SUFFIXES = {".parquet": "Parquet", ".arrow": "Arrow", ".feather": "Arrow", ".xlsx": "Excel"}
_FRAME_MAGIC = (0xFD2FB528, 0x184D2204)  # zstd, LZ4
_DECODED = "the decoded table"


def read_table(source: Source, expected: Expected, reader: Reader) -> Table:
    table = _read(source, expected, reader)
    for name, text in (source.keys or {}).items():
        key = pl.lit(text).replace("__HIVE_DEFAULT_PARTITION__", None)
        table.frame = table.frame.with_columns(key.alias(name))
    return table


def _read(source: Source, expected: Expected, reader: Reader) -> Table:
    name, content = source.name, source.content
    if isinstance(content, pl.DataFrame):
        return _typed(name, content, reader)
    form = _SUFFIXES.get(Path(name).suffix.lower(), "CSV")
    try:
        start = _bytes(content, 8)
        form = next((kind for magic, kind in _MAGIC.items() if start.startswith(magic)), form)
        if form == "gzip":
            data = _gunzipped(_bytes(content), reader.runtime)
            return read_delimited(name, data, expected, reader)
        if form == "Parquet":
            return _typed(name, _read_parquet(content, reader.runtime), reader)
        if form == "Arrow":
            return _typed(name, _read_arrow(_bytes(content), reader.runtime), reader)
        if form == "JSON":
            check_unpacked(data := _bytes(content), reader.runtime, _DECODED)
            return _typed(name, _read_granite_result(name, data), reader)
        if form in ("CSV", "Excel"):
            read = read_delimited if form == "CSV" else read_workbook
            return read(name, _bytes(content), expected, reader)
    except PoolcastError:
        raise
    # Each library fails on a damaged file in its own way, and a panic is not an Exception.
    except (Exception, pl.exceptions.PanicException) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0][:200]
        found, fix = f"cannot be read as {form}: {cause}", "Check the file, or export it again"
        if form == "Excel" and _is_other_archive(_bytes(content)):
            found, fix = "it is a zip archive, and no workbook", "Unpack it"
        raise PoolcastError.of(Code.UNREADABLE_TABLE, quote(name), found, fix) from None
    fix = "Give it as CSV (plain or gzip), Parquet, Arrow or .xlsx"
    raise PoolcastError.of(Code.UNREADABLE_TABLE, quote(name), f"it is {form}", fix)


def _is_other_archive(data: bytes) -> bool:
    return data.startswith(b"PK") and b"xl/" not in data


def _bytes(content: Path | bytes | bytearray, size: int | None = None) -> bytes:
    if isinstance(content, Path):
        with content.open("rb") as file:
            return file.read(size)
    return bytes(memoryview(content)[:size]) if size else bytes(content)


def _gunzipped(data: bytes, runtime: Runtime) -> bytes:
    text = io.BytesIO()
    with gzip.open(io.BytesIO(data)) as file:
        while text.write(file.read(2**20)):
            runtime.check("max_table_bytes", text.tell(), _DECODED)
            runtime.check_growth(text.tell(), len(data), _DECODED)
    return text.getvalue()


def _typed(name: str, frame: pl.DataFrame, reader: Reader) -> Table:
    table = Table(name, frame, reader)
    columns = list(map(without_extension, frame))
    table.frame = name_columns(table, columns, [name.strip() for name in frame.columns])
    return table


def _read_parquet(content: Path | bytes | bytearray, runtime: Runtime) -> pl.DataFrame:
    if isinstance(content, Path):
        schema = base64.b64decode(pl.read_parquet_metadata(content).get("ARROW:schema", ""))
        if not re.search(ODD_OFFSET.encode() + b"|arrow.uuid", schema):
            return pl.read_parquet(content, glob=False, hive_partitioning=False)
        content = content.read_bytes()
    import pyarrow as pa
    import pyarrow.parquet as pq

    # Uploads go through Arrow's reader, which is hardened against damaged files.
    metadata = pq.read_metadata(pa.BufferReader(content))
    groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
    chunks = [group.column(i) for group in groups for i in range(group.num_columns)]
    size = sum(
        max(
            chunk.num_values * (16 if "BYTE" in chunk.physical_type else 8),
            chunk.total_uncompressed_size,
        )
        for chunk in chunks
    )
    runtime.check("max_table_bytes", size, _DECODED)
    # Text stays in dictionaries until its full length is known.
    texts = {chunk.path_in_schema for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"}
    file = pq.ParquetFile(pa.BufferReader(content), read_dictionary=sorted(texts))
    return _from_batches(file.iter_batches(), file.schema_arrow, runtime)


def _read_arrow(data: bytes, runtime: Runtime) -> pl.DataFrame:
    import pyarrow as pa

    # A compressed buffer starts with its full length, in 8 aligned bytes, then a magic number.
    words = np.frombuffer(data, "<u8", len(data) // 8)
    lengths = words[:-1][np.isin(words[1:].view("<u4")[::2], _FRAME_MAGIC)]
    runtime.check("max_table_bytes", lengths[lengths < 2**48].sum(dtype=float), _DECODED)
    if not data.startswith(b"ARROW1"):
        stream = pa.ipc.open_stream(data)
        return _from_batches(stream, stream.schema, runtime)
    file = pa.ipc.open_file(data)
    batches = (file.get_batch(i) for i in range(file.num_record_batches))
    return _from_batches(batches, file.schema, runtime)


def _from_batches(batches: Any, schema: Any, runtime: Runtime) -> pl.DataFrame:
    import pyarrow as pa
    import pyarrow.compute as pc

    kept, size = [], 0
    for batch in batches:
        batch.validate(full=True)
        size += max(batch.nbytes, batch.num_rows * batch.num_columns * 8)
        for column in batch.columns:
            if pa.types.is_dictionary(column.type) and len(column.dictionary):
                lengths = pc.binary_length(column.dictionary.cast(pa.large_string()))
                size += pc.sum(lengths.take(column.indices)).as_py() or 0
        runtime.check("max_table_bytes", size, _DECODED)
        kept.append(batch)
    table = pa.Table.from_batches(kept, schema)
    # Plain text, because Polars would keep every caller's categories in one global pool.
    plain = [
        field.with_type(pa.large_string()) if pa.types.is_dictionary(field.type) else field
        for field in schema
    ]
    return from_arrow(table.cast(pa.schema(plain)))


def from_arrow(table: Any) -> pl.DataFrame:
    import pyarrow as pa
    import pyarrow.compute as pc

    table = pa.table(table)
    for i, field in enumerate(table.schema):
        if re.search(ODD_OFFSET, getattr(field.type, "tz", None) or ""):
            written = pc.strftime(table.column(i), "%Y-%m-%d %H:%M:%S%Ez")
            table = table.set_column(
                i, field.name, pc.replace_substring_regex(written, r"\.0+([+-])", r"\1")
            )
        elif field.type == pa.uuid():  # which Polars would take for mere bytes
            texts = [each and str(each) for each in table.column(i).to_pylist()]
            table = table.set_column(i, field.name, pa.array(texts, pa.string()))
    return pl.DataFrame(table)


def _read_granite_result(name: str, data: bytes) -> pl.DataFrame:
    """Granite's ForecastResult, saved as JSON. It names no series, so they are numbered."""
    result = json.loads(data)
    if result.get("success") is False:
        found = f"the model failed, saying {quote(result.get('message'), 200)}"
        raise PoolcastError.of(Code.FAILED, quote(name), found, "Run it again, or leave it out")
    if not result.get("predicted_quantiles"):
        raise ValueError("it is not a ForecastResult with predicted_quantiles")
    quantiles = np.array(result["predicted_quantiles"], dtype=np.float64)
    series, step, target = np.indices(quantiles.shape[:3]).reshape(3, -1)
    columns = quantiles.reshape(len(series), -1).T
    by_level = zip(map(str, result["metadata"]["quantile_levels"]), columns, strict=True)
    keys: dict[str, Any] = {"series": series}
    if cutoffs := result.get("cutoff_dates"):
        if len(cutoffs) != len(quantiles):
            raise ValueError("its cutoff_dates are not one for each series")
        keys["origin"] = pl.Series(cutoffs).gather(series)
    return pl.DataFrame(keys | {"target_name": target, "step": step + 1} | dict(by_level))
