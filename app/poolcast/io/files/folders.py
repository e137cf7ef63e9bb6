"""Folders of Parquet files, as Spark and Hive write them."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote
from poolcast.io.files.formats import read_table
from poolcast.io.files.table import Expected, Reader, Source

_ANY_HEADER = Expected(bool, "a header")


def parquet_sources(path: str | Path) -> list[Source]:
    """Read a folder's Parquet files in order, with a text column for each ``key=value`` folder."""
    return [load(file, keys) for file, keys in files_in(Path(path))]


def files_in(path: Path) -> Iterator[tuple[Path, dict[str, str]]]:
    if not path.is_dir():
        yield path, {}
        return
    found = sorted(file for file in path.rglob("*") if file.suffix.lower() in (".parquet", ".pq"))
    # Writers keep their own records and unfinished files under names that start with _ or a dot.
    shown = [file for file in found if all(n[0] not in "._" for n in file.relative_to(path).parts)]
    if not (files := list(filter(Path.is_file, shown))):
        raise PoolcastError.of(Code.EMPTY_TABLE, quote(path), "no Parquet files", "Check the path")
    for file in files:
        pairs = (name.partition("=") for name in file.parent.relative_to(path.parent).parts)
        yield file, {unquote(key): unquote(value) for key, sign, value in pairs if key and sign}


def load(file: Path, keys: dict[str, str], folder: Path = Path()) -> Source:
    source = Source(str(file), folder / file)
    if not keys:
        return source
    texts = {k: pl.lit(v).replace("__HIVE_DEFAULT_PARTITION__", None) for k, v in keys.items()}
    return Source(
        source.name, read_table(source, _ANY_HEADER, Reader()).frame.with_columns(**texts)
    )
