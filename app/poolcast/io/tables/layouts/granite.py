"""Columns named for a target and a level, as Granite's and Darts' frames have them."""

import re

import numpy as np
import polars as pl

from poolcast.contract.codes import Code
from poolcast.contract.errors import quote
from poolcast.io.files.delimited import CELL_BYTES
from poolcast.io.files.table import Table
from poolcast.io.tables import headers
from poolcast.io.tables.layouts.rows import (
    Layout,
    Rows,
    by_targets,
    columns_by_target,
    has_column,
    wide,
)

_GRANITE = re.compile(r"(.+?)(?:_prediction)?_q(0?\.\d+)", re.IGNORECASE)


def _read_granite(table: Table) -> list[Rows]:
    """Granite's frames: sales_q0.1, or sales_prediction_q0.1 with a list of steps in each cell."""
    by_target = columns_by_target(table, _GRANITE)
    quantiles = [name for by_level in by_target.values() for _, name in by_level]
    points = [table.find([name]) for each in by_target for name in (each, f"{each}_prediction")]
    table.frame = table.frame.drop(name for name in points if name)
    _unpack_steps(table, quantiles)
    return by_targets({target: wide(table, own) for target, own in by_target.items()})


def _unpack_steps(table: Table, columns: list[str]) -> None:
    """Give each step a row, if the cells hold lists."""
    first = table.frame[columns[0]]
    if first.dtype == pl.String and first.str.starts_with("[").any():
        lists = [table.frame[name].str.extract_all(r"[^\[\],\s]+") for name in columns]
    elif isinstance(first.dtype, pl.List | pl.Array):
        lists = [table.frame[name].cast(pl.List(pl.Float64)) for name in columns]
    else:
        return
    lengths = lists[0].list.len().fill_null(0)
    for cells in lists:
        if len(odd := ((cells.list.len().fill_null(0) != lengths) | (lengths == 0)).arg_true()):
            found, fix = "the lists are empty or differ in length", "Give each level every step"
            raise table.refuse(Code.WRONG_LENGTH, found, fix, odd[0], cells.name)
    counts = lengths.to_numpy().astype(np.int64)
    size = int(counts.sum()) * table.frame.width * CELL_BYTES
    table.reader.runtime.check("max_table_bytes", size, "the decoded table")
    row = np.repeat(np.arange(len(counts)), counts)
    step = pl.Series("step", np.arange(len(row)) - (counts.cumsum() - counts)[row] + 1)
    table.lines = table.places().gather(row)
    table.frame = table.frame.drop(columns)[row].with_columns(step, *(c.explode() for c in lists))
    if (date := table.find(headers.DATE)) and not table.find(headers.ORIGIN):
        table.frame = table.frame.rename({date: "origin"})
        table.note(f"beside lists of steps, {quote(date)} is the origin and is called so")


GRANITE = Layout(
    has_column(_GRANITE), _read_granite, "quantiles by target", ("sales_q0.1", "sales_q0.9")
)
