"""Folders of tables, as hubs, Spark and Hive keep them. No file is skipped unsaid."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from poolcast.combining.tally import Tally
from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote, quote_all
from poolcast.io.files.table import Source

_TABLES = (".csv", ".csv.gz", ".tsv", ".tsv.gz", ".parquet", ".pq", ".arrow", ".feather", ".xlsx")


def folder_sources(path: Path, tally: Tally) -> list[Source]:
    """A folder's tables in order, with a text column for each ``key=value`` folder."""
    return [load(file, keys) for file, keys in files_in(path, tally)]


def files_in(path: Path, tally: Tally) -> Iterator[tuple[Path, dict[str, str]]]:
    if not path.is_dir():
        yield path, {}
        return
    files, skipped = [], defaultdict(list)
    for file in _walk(path):
        name = file.relative_to(path)
        is_table = file.name.lower().endswith(_TABLES)
        # Writers keep their own records and unfinished files under such names.
        if any(part.startswith((".", "_", "~$")) for part in name.parts):
            if is_table:
                skipped["hidden or temporary"].append(str(name))
        elif (
            is_table and file.name.startswith("part") and file.is_file() and not file.stat().st_size
        ):
            skipped["empty parts"].append(str(name))
        elif is_table:
            files.append(file)
        else:
            skipped["not named as a table"].append(str(name))
    for reason, names in skipped.items():
        note = f"{quote(path)}: skipped {len(names):,} file(s), {reason}: {quote_all(names)}"
        tally.note(note, of_input=True)
    if not files:
        fix = f"Check the path; files are read if they end in {', '.join(_TABLES)}"
        raise PoolcastError.of(Code.EMPTY_TABLE, quote(path), "it holds no tables", fix)
    for file in files:
        pairs = (name.partition("=") for name in file.parent.relative_to(path.parent).parts)
        yield file, {unquote(key): unquote(value) for key, sign, value in pairs if key and sign}


def _walk(path: Path) -> list[Path]:
    """Unlike ``rglob``, it follows links, and a folder that cannot be listed is an error."""

    def refuse(error: OSError) -> None:
        found = str(error.strerror).lower()
        raise PoolcastError.of(Code.UNREADABLE_TABLE, quote(error.filename), found, "Check it")

    files, seen = [], set()
    for folder, inner, names in os.walk(path, onerror=refuse, followlinks=True):
        inner.sort()
        if (real := Path(folder).resolve()) in seen:
            inner.clear()
        else:
            seen.add(real)
            files += [Path(folder, name) for name in names]
    return sorted(files)


def load(file: Path, keys: dict[str, str], folder: Path = Path()) -> Source:
    return Source(str(file), folder / file, keys=keys)
