"""sktime's columns, which are pairs of a target and a level. Frames and Parquet hold their text."""

import re

from poolcast.io.files.table import Table
from poolcast.io.tables.layouts.rows import (
    Layout,
    Rows,
    by_targets,
    columns_by_target,
    columns_like,
    has_column,
    wide,
)

_PAIR = re.compile(r"\('?(.+?)'?, '?(0\.\d+)'?\)")
_KEY = re.compile(r"\('(.+)', ''\)")


def _read(table: Table) -> list[Rows]:
    columns = table.frame.columns
    keys = {match.string: match[1] for match in columns_like(table, _KEY)}
    table.frame = table.frame.rename(
        {pair: key for pair, key in keys.items() if key not in columns}
    )
    by_target = columns_by_target(table, _PAIR)
    return by_targets({target: wide(table, own) for target, own in by_target.items()})


SKTIME = Layout(has_column(_PAIR), _read, "sktime")
