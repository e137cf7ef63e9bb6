"""The layouts that forecasts come in. Each is recognised by its header, and read into Rows."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from statistics import fmean

from poolcast.contract.codes import Code
from poolcast.contract.errors import quote_all
from poolcast.io.files.table import Expected, Table
from poolcast.io.tables.layouts.granite import GRANITE
from poolcast.io.tables.layouts.intervals import BIGQUERY, FABLE, PROPHET, R_FORECAST
from poolcast.io.tables.layouts.long import LONG
from poolcast.io.tables.layouts.models import MODEL_INTERVALS, MODEL_QUANTILES
from poolcast.io.tables.layouts.plain import PLAIN
from poolcast.io.tables.layouts.rows import Layout, Rows
from poolcast.io.tables.layouts.samples import SAMPLES
from poolcast.io.tables.layouts.sktime import SKTIME

__all__ = ["FORECASTS", "LAYOUTS", "Layout", "Rows", "read_rows"]

# The first that matches reads the table.
LAYOUTS: list[Layout] = [
    MODEL_INTERVALS,
    GRANITE,
    PLAIN,
    LONG,
    MODEL_QUANTILES,
    R_FORECAST,
    FABLE,
    BIGQUERY,
    PROPHET,
    SAMPLES,
    SKTIME,
]


def _nearest(header: Sequence[str]) -> str:
    names = [name[:60].casefold() for name in header[:200]]

    def likeness(layout: Layout) -> float:
        best = [
            max((SequenceMatcher(None, own.casefold(), name).ratio() for name in names), default=0)
            for own in layout.example
        ]
        return fmean(best) if best else 0

    layout = max(LAYOUTS, key=likeness)
    columns = quote_all(layout.example)
    return f"The nearest layout is {layout.name}, with {columns}; point forecasts cannot be pooled"


FORECASTS = Expected(
    lambda header: any(layout.matches(header) for layout in LAYOUTS),
    "quantile columns (p10, q0.1, 0.1 or Model-lo-80), or a level and a value column",
    _nearest,
)


def read_rows(table: Table) -> list[Rows]:
    table.reader.runtime.check("max_values", table.frame.width**2, "columns × columns")
    for layout in LAYOUTS:
        if layout.matches(table.frame.columns):
            return [replace(rows, layout=layout.name) for rows in layout.read(table)]
    found = f"no {FORECASTS.needs}; it has {quote_all(table.frame.columns)}"
    raise table.refuse(Code.UNKNOWN_LAYOUT, found, _nearest(table.frame.columns))
