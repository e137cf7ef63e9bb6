"""Combined forecasts, and the reports on them, as tables."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from poolcast.combining.disagreement import CONSENSUS, KINDS
from poolcast.combining.report import Report, by_name
from poolcast.combining.result import CALIBRATIONS, Combined
from poolcast.combining.tally import Tally
from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote, quote_all
from poolcast.contract.wording import Option, Words, spell
from poolcast.data import status
from poolcast.data.index import fold
from poolcast.io.tables import headers
from poolcast.io.tables.keys import describe, group
from poolcast.numerics.kernel import Flags, Ints

_DETAILED_ERRORS = 10_000  # later ones name the member and the fault, but not the values


class Failed(NamedTuple):
    rows: Ints
    error: PoolcastError


def joined(columns: Sequence[pl.Series]) -> pl.Series:
    """Each row's texts with semicolons between them, or null if it has none."""
    frame = pl.DataFrame([column.alias(str(i)) for i, column in enumerate(columns)])
    text = pl.concat_str(pl.all(), separator=";", ignore_nulls=True)
    return frame.select(text.replace("", None)).to_series()


def combined_table(keys: pl.DataFrame, combined: Combined, tally: Tally) -> pl.DataFrame:
    """Each forecast has a row of ``keys``. Failures are counted in the tally."""
    report, plan, count = combined.report, combined.report.plan, len(combined.report.failed)
    errors = error_cells(failures(report, keys), count, tally)
    if plan.extrapolated:
        tally.note(f"extrapolated beyond the members' levels: {', '.join(plan.extrapolated)}")
    if plan.options.writing.output_layout == "hubverse":
        return _hubverse(keys, combined)
    columns = [pl.Series(*named) for named in zip(plan.labels, combined.quantiles, strict=True)]
    if plan.extrapolated:
        beyond = pl.repeat(";".join(plan.extrapolated), count, eager=True)
        columns.append(beyond.alias("extrapolated"))
    return beside_keys(keys, [*columns, *report_columns(combined)], report.failed).with_columns(
        errors
    )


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
    keys = keys.with_columns(map(_as_a_hub_types_it, keys))
    return beside_keys(keys[rows] if keys.width else keys, columns)


def _as_a_hub_types_it(key: pl.Series) -> pl.Series:
    """Horizons and dates that were read as text, if they are written just as their types are."""
    name = fold(key.name)
    if key.dtype != pl.String or name not in (*headers.STEP, *headers.ORIGIN, *headers.DATE):
        return key
    typed = (
        key.cast(pl.Int32, strict=False)
        if name in headers.STEP
        else key.str.to_date("%Y-%m-%d", strict=False)
    )
    return typed if typed.cast(pl.String).equals(key) else key


def report_columns(combined: Combined) -> list[pl.Series]:
    """Who took part, whether they agree, and the recipe."""
    report, verdict = combined.report, combined.verdict
    # Forecasts fare in few distinct ways, so each way is put in words once.
    way_of, firsts = group(pl.DataFrame(list(report.status)))
    ways = report.status[:, firsts]

    def listed(name: str, words: dict[int, str]) -> pl.Series:
        cells = [
            pl.Series(
                str(i),
                [member + words[s] if s in words else None for s in range(status.DUPLICATE + 1)],
                pl.String,
            ).gather(ways[i])
            for i, member in enumerate(report.names)
        ]
        return joined(cells).alias(name).gather(way_of)

    def having(change: int) -> dict[int, str]:
        return {each: "" for each in range(status.EXCLUDED) if each & change}

    return [
        pl.Series("n_members", report.used.sum(axis=0, dtype=np.int32)),
        listed("members", dict.fromkeys(range(status.EXCLUDED), "")),
        listed("excluded", {each: f":{code}" for each, code in status.CODES.items()}),
        listed("repaired", having(status.REPAIRED)),
        *([listed("clipped", having(status.CLIPPED))] if report.plan.bounded else []),
        pl.Series("degraded", report.degraded),
        pl.Series("disagreement_flag", verdict.kind != CONSENSUS),
        pl.Series("disagreement_kind", KINDS).gather(verdict.kind),
        pl.Series("disagreement_score", verdict.score, nan_to_null=True),
        *(_recipe_columns(combined) if report.plan.recipe_name else []),
    ]


def _recipe_columns(combined: Combined) -> list[pl.Series]:
    name, how = combined.report.plan.recipe_name, combined.calibrations()
    return [
        pl.repeat(name, len(how), eager=True).alias("recipe"),
        pl.Series("calibration", CALIBRATIONS).gather(how),
    ]


def failures(report: Report, keys: pl.DataFrame) -> list[Failed]:
    """Why each forecast failed."""
    rows, failed = np.flatnonzero(report.failed), []
    for i, forecast in enumerate(rows[:_DETAILED_ERRORS].tolist()):
        at = f" at {describe(keys, forecast)}" if keys.width else ""
        error = report.error(forecast, partial(_located, at), f"members{at}")
        failed.append(Failed(rows[i : i + 1], error))
    if len(rest := rows[_DETAILED_ERRORS:]):
        way_of, firsts = group(pl.DataFrame(list(report.status[:, rest])))
        by_way = np.split(rest[way_of.argsort(kind="stable")], np.bincount(way_of).cumsum()[:-1])
        failed += map(Failed, by_way, map(report.in_general().error, rest[firsts].tolist()))
    return failed


def _located(at: str, member: int, name: str) -> str:
    return by_name(member, name) + at


def error_cells(failed: Sequence[Failed], count: int, tally: Tally) -> pl.Series:
    """The error column of so many rows. The failures are counted in the order of their rows."""
    failed, texts = sorted(failed, key=lambda each: each.rows[0]), []
    for rows, error in failed:
        tally.refuse(error, len(rows))
        texts.append(f"{error.code}: {spell(error.faults[0].sentence())}")
    cells = pl.Series("error", texts, pl.String)
    if not failed:
        return cells.clear(count)
    own = np.repeat(np.arange(len(failed)), [len(each.rows) for each in failed])
    return cells.clear(count).scatter(
        np.concatenate([each.rows for each in failed]), cells.gather(own)
    )


def beside_keys(
    keys: pl.DataFrame, columns: Sequence[pl.Series], failed: Flags | None = None
) -> pl.DataFrame:
    """The keys, and then the columns with nulls where the forecast failed."""
    names = {column.name for column in columns} | {"error"}
    if clashes := [name for name in keys.columns if name in names]:
        found = f"{quote_all(clashes)} would be both a key and a column of the result"
        fix = Words("Rename it, or name the keys with {}", Option("by"))
        raise PoolcastError.of(Code.DUPLICATE_COLUMN, f"column {quote(clashes[0])}", found, fix)
    answers = pl.DataFrame(list(columns))
    if failed is not None and failed.any():
        answers = answers.select(pl.when(pl.Series(~failed)).then(pl.all()).name.keep())
    return pl.DataFrame([*keys, *answers])
