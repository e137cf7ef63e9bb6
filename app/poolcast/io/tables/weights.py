"""Weights from a file of two columns."""

import re
from collections.abc import Sequence

import polars as pl

from poolcast.contract.codes import Code
from poolcast.contract.errors import quote
from poolcast.io.files.formats import read_table
from poolcast.io.files.table import Expected, Reader, Source, Table
from poolcast.io.tables.cells import as_text, ids, numbers

_WEIGHT_CELL = re.compile(r"[-+.,]*\d|#|(nan?|n/a|null|inf)$", re.IGNORECASE)


def _has_two_cells(header: Sequence[str]) -> bool:
    return len([cell for cell in header if cell]) == 2


def read_weights(source: Source, reader: Reader) -> dict[str, float]:
    table = read_table(source, Expected(_has_two_cells, "two columns, name and weight"), reader)
    if table.frame.width != 2:
        raise table.refuse(
            Code.UNKNOWN_LAYOUT, f"it has {table.frame.width} columns", "Give two: name and weight"
        )
    name, weight = table.frame.columns
    if table.find(["weight", "weights"]) == name:
        name, weight = weight, name
    if _WEIGHT_CELL.match(weight):  # no header: that line was the first weight
        _restore_first_row(table)
    weights: dict[str, float] = {}
    pairs = zip(as_text(ids(table, name)), numbers(table, [weight]).to_series(), strict=True)
    for row, (member, value) in enumerate(pairs):
        if member is None or value is None or member in weights:
            found = f"{quote(member)} is repeated" if member in weights else "a cell is blank"
            raise table.refuse(Code.INVALID_OPTION, found, "Give each member one weight", row)
        weights[member] = value
    return weights


def _restore_first_row(table: Table) -> None:
    first = pl.DataFrame([table.frame.columns], schema=table.frame.columns, orient="row")
    table.lines = pl.concat([pl.Series([table.header_line]), table.places()])
    table.frame = first.vstack(table.frame)
