"""Darts' sample paths, in columns such as sales_s0, sales_s1 and so on."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import polars as pl

from poolcast.contract.errors import quote
from poolcast.contract.levels import DECILES
from poolcast.io.files.table import Table
from poolcast.io.tables.cells import numbers
from poolcast.io.tables.layouts.rows import (
    Layout,
    Rows,
    by_targets,
    columns_like,
)

_SAMPLE = re.compile(r"(.+)_s\d+")


def _matches(header: Sequence[str]) -> bool:
    return any(name.endswith("_s0") and f"{name[:-1]}1" in header for name in header)


def _read(table: Table) -> list[Rows]:
    by_target = defaultdict(list)
    for match in columns_like(table, _SAMPLE):
        by_target[match[1]].append(match.string)
    parts = {}
    for target, columns in by_target.items():
        table.note(f"{len(columns):,} samples of {quote(target)} were turned into p10 to p90")
        with np.errstate(invalid="ignore"):  # a blank or infinite sample leaves NaN, as it should
            deciles = np.quantile(numbers(table, columns).to_numpy(), DECILES, axis=1)
        parts[target] = Rows(
            table, list(DECILES), pl.DataFrame(deciles, orient="col"), set(columns)
        )
    return by_targets(parts)


SAMPLES = Layout(_matches, _read, "samples", ("sales_s0", "sales_s1"))
