"""From tables of forecasts to tables of their combinations."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import polars as pl

from poolcast import operations
from poolcast.combining.plan import Plan
from poolcast.combining.tally import Tally
from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError
from poolcast.contract.resolving import Resolved
from poolcast.contract.runtime import Runtime
from poolcast.contract.wording import Option
from poolcast.data.forecasts import Forecasts
from poolcast.io.files.table import Reader, Source
from poolcast.io.tables import sizes
from poolcast.io.tables.index import Items, read_index, read_items
from poolcast.io.tables.panel import read_planned
from poolcast.io.tables.results import combined_table
from poolcast.ordering.lots import Runs
from poolcast.reports.plotting import require_plotting

Form = Literal["svg", "png"]


class Written(NamedTuple):
    table: pl.DataFrame
    picture: bytes | None = None


class Drawing:
    """A picture that is asked for, of a table's one item."""

    def __init__(self, items: Items, form: Form) -> None:
        require_plotting()
        if items.keys.height > 1:
            found = f"it draws one item, and the table has {items.keys.height:,}"
            fix = "Keep one series and origin"
            raise PoolcastError.of(Code.INVALID_OPTION, Option("plot"), found, fix)
        self.form, self.index = form, items.index
        self.title = " ".join(str(column[0]) for column in items.keys) or None


def combine_tables(
    sources: Sequence[Source],
    options: Resolved,
    runtime: Runtime,
    tally: Tally,
    draw: Form | None = None,
) -> Written:
    """A row for each forecast."""
    panel, plan = read_planned(sources, options, Reader(runtime, tally, options.reading))
    sizes.check_combined(panel, plan, runtime)
    forecasts = replace(panel.forecasts, index=read_index(panel.keys, options))
    drawing = Drawing(read_items(panel.keys, options), draw) if draw else None
    return combine_keyed(panel.keys.frame, forecasts, plan, runtime, tally, drawing)


def combine_keyed(
    keys: pl.DataFrame,
    forecasts: Forecasts,
    plan: Plan,
    runtime: Runtime,
    tally: Tally,
    drawing: Drawing | None = None,
) -> Written:
    """Each forecast has a row of ``keys``."""
    combined = operations.combine(
        forecasts, plan, runtime, camps=bool(drawing), bands=bool(drawing)
    )
    combined.count(tally)
    table = combined_table(keys, combined, tally)
    if not drawing:
        return Written(table)
    from poolcast.reports.picture import combined_picture  # Matplotlib is slow to load

    by_step = Runs.of(drawing.index).rows
    return Written(table, combined_picture(combined, drawing.title, drawing.form, by_step))
