"""The engine's reports as columns."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from poolcast.combining.calibration import CALIBRATIONS
from poolcast.combining.disagreement import CONSENSUS, KINDS
from poolcast.combining.engine import Combined
from poolcast.combining.plan import Plan
from poolcast.combining.report import Report, by_name
from poolcast.combining.tally import Tally
from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote, quote_all
from poolcast.contract.wording import Option, Words, spell
from poolcast.data import status
from poolcast.io.tables.keys import describe, group
from poolcast.numerics.kernel import Flags

_DETAILED_ERRORS = 10_000  # later ones name the member and the fault, but not the values


def joined(columns: Sequence[pl.Series]) -> pl.Series:
    """Each row's texts with semicolons between them, or null if it has none."""
    frame = pl.DataFrame([column.alias(str(i)) for i, column in enumerate(columns)])
    text = pl.concat_str(pl.all(), separator=";", ignore_nulls=True)
    return frame.select(text.replace("", None)).to_series()


def size_of_report(plan: Plan, sent: tuple[str, ...]) -> int:
    """The bytes of a row's report. It names every member, even one that the row lacks."""
    return 100 + sum(len(name.encode()) + len(":missing;") for name in plan.roster(sent).names)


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


def as_cell(error: PoolcastError) -> str:
    return f"{error.code}: {spell(error.faults[0].sentence())}"


def error_column(report: Report, keys: pl.DataFrame, tally: Tally) -> pl.Series:
    """Why each forecast failed, counting the failures in the tally."""
    failed = np.flatnonzero(report.failed)
    texts = []
    for forecast in failed[:_DETAILED_ERRORS].tolist():
        at = f" at {describe(keys, forecast)}" if keys.width else ""
        error = report.error(forecast, lambda i, name, at=at: by_name(i, name) + at, f"members{at}")  # type: ignore[misc]
        tally.refuse(error)
        texts.append(as_cell(error))
    cells = pl.Series("error", texts, pl.String)
    if len(rest := failed[_DETAILED_ERRORS:]):
        way_of, firsts = group(pl.DataFrame(list(report.status[:, rest])))
        errors = list(map(report.in_general().error, rest[firsts].tolist()))
        for error, times in zip(errors, np.bincount(way_of).tolist(), strict=True):
            tally.refuse(error, times)
        cells.append(pl.Series(map(as_cell, errors)).gather(way_of))
    return cells.clear(len(report.failed)).scatter(failed, cells)


def beside_keys(
    keys: pl.DataFrame, columns: Sequence[pl.Series], failed: Flags, errors: pl.Series | None
) -> pl.DataFrame:
    """The keys, then the columns with nulls where the forecast failed, then the errors."""
    names = {column.name for column in columns} | {"error"}
    if clashes := [name for name in keys.columns if name in names]:
        found = f"{quote_all(clashes)} would be both a key and a column of the result"
        fix = Words("Rename it, or name the keys with {}", Option("by"))
        raise PoolcastError.of(Code.DUPLICATE_COLUMN, f"column {quote(clashes[0])}", found, fix)
    answers = pl.DataFrame(list(columns))
    if failed.any():
        answers = answers.select(pl.when(pl.Series(~failed)).then(pl.all()).name.keep())
    return pl.DataFrame([*keys, *answers, *([] if errors is None else [errors])])
