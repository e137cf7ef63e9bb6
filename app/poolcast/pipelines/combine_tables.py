"""Combining tables."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from poolcast.combining.engine import Combined, combine_forecasts
from poolcast.combining.plan import Plan
from poolcast.combining.tally import Tally
from poolcast.contract.resolving import Resolved
from poolcast.contract.runtime import Runtime
from poolcast.data.forecasts import Forecasts
from poolcast.io.files.table import Reader, Source
from poolcast.io.tables.groups import group_rows
from poolcast.io.tables.panel import Panel, read_planned
from poolcast.io.tables.results import beside_keys, error_column, report_columns, size_of_report
from poolcast.numerics.kernel import Ints


def combine_tables(
    sources: Sequence[Source], options: Resolved, runtime: Runtime, tally: Tally
) -> pl.DataFrame:
    reader = Reader(runtime, tally, options.reading.decimal)
    panel, plan = read_planned(sources, options, reader)
    runtime.check_size(len(panel.forecasts), 1, plan.most_levels)
    runtime.check_growth(_size_of_result(panel, plan, options), panel.size, "the answer")
    groups = group_rows(panel.keys, plan)
    return combine_keyed(panel.keys.frame, groups, options, panel.forecasts, plan, reader)


def _size_of_result(panel: Panel, plan: Plan, options: Resolved) -> float:
    count, levels = len(panel.forecasts), len(plan.labels)
    keys = panel.keys.frame.estimated_size()
    if options.writing.output_layout == "hubverse":
        return levels * (keys + 24 * count)
    return keys + count * (12 * levels + size_of_report(plan, panel.forecasts.names))


def combine_keyed(
    keys: pl.DataFrame,
    groups: Ints | None,
    options: Resolved,
    forecasts: Forecasts,
    plan: Plan,
    reader: Reader,
) -> pl.DataFrame:
    """Combine forecasts, of which each has a row of ``keys``."""
    forecasts.groups = groups
    combined = combine_forecasts(forecasts, plan, reader.runtime)
    report, tally = combined.report, reader.tally
    combined.count(tally)
    errors = error_column(report, keys, tally)
    if plan.extrapolated:
        tally.note(f"extrapolated beyond the members' levels: {', '.join(plan.extrapolated)}")
    if options.writing.output_layout == "hubverse":
        return _hubverse(keys, combined)
    columns = [pl.Series(*named) for named in zip(plan.labels, combined.quantiles, strict=True)]
    if plan.extrapolated:
        columns.append(
            pl.repeat(";".join(plan.extrapolated), keys.height, eager=True).alias("extrapolated")
        )
    columns += report_columns(combined)
    return beside_keys(keys, columns, report.failed, errors)


def _hubverse(keys: pl.DataFrame, combined: Combined) -> pl.DataFrame:
    levels = combined.report.plan.output_levels
    done = np.flatnonzero(~combined.report.failed)
    rows = np.repeat(done, len(levels))
    columns = [
        pl.repeat("quantile", len(rows), eager=True).alias("output_type"),
        pl.Series("output_type_id", map(str, levels)).gather(
            np.tile(range(len(levels)), len(done))
        ),
        pl.Series("value", combined.quantiles[:, done].T.ravel()),
    ]
    return beside_keys(keys[rows] if keys.width else keys, columns, np.zeros(1, bool), None)
