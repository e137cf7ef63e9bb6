"""From tables of past forecasts and actuals to an evaluation or a recipe."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from poolcast import operations
from poolcast.combining.tally import Tally
from poolcast.contract.recipe import Recipe
from poolcast.contract.resolving import Resolved
from poolcast.contract.runtime import Runtime
from poolcast.data.past import Past
from poolcast.evaluation.result import Evaluated
from poolcast.io.files.table import Reader, Source
from poolcast.io.files.writing import write_table
from poolcast.io.tables.comparison import comparison_table
from poolcast.io.tables.history import read_history


class PastTables(NamedTuple):
    forecasts: Sequence[Source]
    actuals: Source | None = None
    items: Source | None = None

    def read(self, options: Resolved, runtime: Runtime, tally: Tally) -> Past:
        reader = Reader(runtime, tally, options.reading)
        return read_history(self.forecasts, self.actuals, options, reader, self.items)


def evaluate_tables(
    tables: PastTables, options: Resolved, runtime: Runtime, tally: Tally
) -> Evaluated:
    return operations.evaluate(tables.read(options, runtime, tally), runtime, tally)


def fit_tables(tables: PastTables, options: Resolved, runtime: Runtime, tally: Tally) -> Recipe:
    return operations.fit(tables.read(options, runtime, tally), runtime, tally)


def render_evaluation(evaluated: Evaluated, form: str) -> bytes:
    """As json, html or csv."""
    if form == "html":
        from poolcast.reports.page import html_report  # Jinja is slow to load

        return html_report(evaluated)
    if form == "json":
        return msgspec.json.encode(evaluated.report) + b"\n"
    write_table(comparison_table(evaluated.report), "csv", sink := io.BytesIO(), Tally())
    return sink.getvalue()
