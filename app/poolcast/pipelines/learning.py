"""Evaluating and fitting from tables, and an evaluation as a table."""

import io
from collections.abc import Sequence
from typing import Any

import msgspec
import polars as pl

from poolcast.combining.tally import Tally
from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError
from poolcast.contract.evaluation import Evaluation
from poolcast.contract.recipe import Recipe
from poolcast.contract.resolving import Resolved
from poolcast.contract.runtime import Runtime
from poolcast.evaluation.engine import Evaluated, evaluate_history
from poolcast.io.files.table import Reader, Source
from poolcast.io.files.unpacking import check_unpacked
from poolcast.io.files.writing import write_table
from poolcast.io.json.parsing import decode
from poolcast.io.tables.history import read_history


def evaluate_tables(
    forecasts: Sequence[Source],
    actuals: Source,
    options: Resolved,
    runtime: Runtime,
    tally: Tally,
) -> Evaluated:
    history = read_history(
        forecasts, actuals, options, Reader(runtime, tally, options.reading.decimal)
    )
    return evaluate_history(history, options, runtime, tally)


def fit_tables(
    forecasts: Sequence[Source], actuals: Source, options: Resolved, runtime: Runtime, tally: Tally
) -> Recipe:
    from poolcast.fitting.engine import fit_history  # SciPy is slow to load

    history = read_history(
        forecasts, actuals, options, Reader(runtime, tally, options.reading.decimal)
    )
    return fit_history(history, options, runtime, tally)


def rows_as_source(name: str, text: msgspec.Raw, runtime: Runtime) -> Source:
    """A table from a JSON list of objects."""
    check_unpacked(text, runtime, f"the decoded {name}")
    rows = decode(_ROWS, text)
    # A row at a time: all at once they would take ten times their text, and hold the GIL.
    columns: dict[str, list[Any]] = {}
    for count, raw in enumerate(rows):
        try:
            row = decode(_ROW, raw)
        except PoolcastError as error:
            raise PoolcastError([error.faults[0]._replace(where=f"{name}[{count}]")]) from None
        if not row.keys() <= columns.keys():
            new = [key for key in row if key not in columns]
            cells = len(rows) * (len(columns) + len(new))
            runtime.check_growth(16 * cells, len(text), f"the decoded {name}")
            columns |= {key: [None] * len(rows) for key in new}
        for key, value in row.items():
            columns[key][count] = value
    try:
        return Source(name, pl.DataFrame(columns, strict=False), name)
    except (pl.exceptions.PolarsError, TypeError, OverflowError):
        found, fix = "a column mixes types", "Give each column one type"
        raise PoolcastError.of(Code.INVALID_REQUEST, name, found, fix) from None


_ROWS = msgspec.json.Decoder(list[msgspec.Raw])
_ROW = msgspec.json.Decoder(dict[str, float | int | str | bool | None])


def render_evaluation(evaluated: Evaluated, form: str) -> bytes:
    """As json, html or csv."""
    if form == "html":
        from poolcast.reports.page import html_report  # Matplotlib is slow to load

        return html_report(evaluated)
    if form == "json":
        return msgspec.json.encode(evaluated.report) + b"\n"
    write_table(comparison_table(evaluated.report), "csv", sink := io.BytesIO(), Tally())
    return sink.getvalue()


def comparison_table(report: Evaluation) -> pl.DataFrame:
    """A row for each forecaster, with every figure that is a single number."""
    return pl.DataFrame(
        [_flat(msgspec.to_builtins(each)) for each in report.forecasters], infer_schema_length=None
    )


def _flat(fields: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in fields.items():
        if isinstance(value, dict) and name not in ("by", "coverage"):
            flat |= _flat(value, f"{prefix}{name}_")
        elif not isinstance(value, dict | list) and (value is not None or name in _ALWAYS):
            flat[prefix + name] = value
    return flat


_ALWAYS = ("rank", "mwql", "wis", "mae", "nmae", "mase", "log_score", "coverage_80")
