"""A column for each level: p10, q0.1 or 0.1, as Chronos, AutoGluon and sktime also write it."""

import re

from poolcast.contract.codes import Code
from poolcast.contract.errors import quote_all
from poolcast.io.files.table import Table
from poolcast.io.tables.headers import extremes_in, levels_in
from poolcast.io.tables.layouts.rows import (
    Layout,
    Rows,
    levels_named,
    wide,
)

_OUR_REPORT = re.compile(
    "extrapolated|n_members|members|excluded|repaired|clipped|degraded|recipe|calibration|error"
    "|disagreement_(flag|kind|score)"
)


def _read(table: Table) -> list[Rows]:
    columns = table.frame.columns
    levels = levels_named(table, columns)
    extremes = extremes_in(columns)
    if extremes:
        table.note(f"columns {quote_all(extremes)} were not used: levels lie inside (0, 1)")
    found = [(level, name) for name, level in levels.items() if name not in extremes]
    if not found:
        raise table.refuse(Code.NOT_A_LEVEL, "none of its levels is inside (0, 1)", "Add some")
    if all(level < 0.01 and name[0] in "pP" for level, name in found):
        table.note("p0.1 and the like were read as level 0.1")
        found = [(level * 100, name) for level, name in found]
    rows = wide(table, found)
    rows.spent.update(extremes)
    if {"n_members", "disagreement_kind"} <= set(columns):
        table.note("it is a result of poolcast's, whose report columns were not used")
        rows.spent.update(filter(_OUR_REPORT.fullmatch, columns))
    return [rows]


PLAIN = Layout(lambda header: len(levels_in(header)) >= 2, _read, "plain", ("p10", "p50", "p90"))
