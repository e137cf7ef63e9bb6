"""sktime's columns, which are pairs of a target and a level. Frames and Parquet hold their text."""

import re
from collections import defaultdict

from poolcast.io.files.table import Table
from poolcast.io.tables.layouts.rows import Layout, Rows, by_targets, wide

_PAIR = re.compile(r"\('?(.+?)'?, '?(0\.\d+)'?\)")
_KEY = re.compile(r"\('(.+)', ''\)")


def _read(table: Table) -> list[Rows]:
    columns = table.frame.columns
    keys = {match.string: match[1] for match in filter(None, map(_KEY.fullmatch, columns))}
    table.frame = table.frame.rename(
        {pair: key for pair, key in keys.items() if key not in columns}
    )
    by_target = defaultdict(list)
    for match in filter(None, map(_PAIR.fullmatch, columns)):
        by_target[match[1]].append((float(match[2]), match.string))
    return by_targets({target: wide(table, own) for target, own in by_target.items()})


SKTIME = Layout(lambda header: any(map(_PAIR.fullmatch, header)), _read, "sktime")
