"""Scoring, fitting and applying a recipe."""

import os
import subprocess
import sys
import tempfile

import numpy as np
import polars as pl
import scoringrules
from scipy import sparse
from scipy.optimize import linprog
from tests.support import DECILES, ROOT
from utilsforecast import losses

import poolcast
from benchmarks.common import best_of, demand, duration, heading, past, row

NAMES = list("ABCDEF")
FIRST_RELEASE = "30d52bb"

EVALUATION = """
import sys, time, tracemalloc
import polars as pl
import poolcast

tables, times = [pl.read_parquet(path) for path in sys.argv[1:]], []
for _ in range(3):
    started = time.perf_counter()
    poolcast.evaluate(*tables)
    times.append(time.perf_counter() - started)
tracemalloc.start()
poolcast.evaluate(*tables)
print(min(times), tracemalloc.get_traced_memory()[1])
"""


def with_scoringrules(values, actuals, numba):
    observed = np.broadcast_to(actuals[:, None], values.shape[:2])
    with scoringrules.config_context(numba=numba):
        loss = scoringrules.crps_quantile(observed, values, DECILES)
    return loss.mean(axis=0), (actuals[:, None, None] <= values).mean(axis=0)


def with_utilsforecast(frame, models):
    by_level = [{name: columns[i] for name, columns in models.items()} for i in range(9)]
    return losses.mqloss(frame, models, DECILES), [losses.calibration(frame, m) for m in by_level]


def scoring():
    values, actuals = demand(1_000_000, 6, 9), demand(1_000_000, 1, 1).ravel()
    models = {name: [f"{name}{i}" for i in range(9)] for name in NAMES}
    columns = [column for each in models.values() for column in each]
    frame = pl.DataFrame(values.reshape(-1, 54), columns).with_columns(y=actuals, unique_id=0)
    mine = best_of(poolcast.score, values, actuals)
    heading("Pinball loss and coverage, a million forecasts × 6 members", "Way", "Time", "Speed-up")
    row("poolcast", duration(mine), "")
    for name, other in {
        "scoringrules, numpy": best_of(with_scoringrules, values, actuals, False),
        "scoringrules, numba": best_of(with_scoringrules, values, actuals, True),
        "utilsforecast, Polars": best_of(with_utilsforecast, frame, models),
    }.items():
        row(name, duration(other), f"{other / mine:.1f}×")


def evaluation_by(checkout, paths):
    """Its seconds, and the peak of NumPy's memory."""
    command = [sys.executable, "-W", "ignore", "-c", EVALUATION, *paths]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": f"{checkout}/app"})
    seconds, peak = map(float, printed.split())
    return duration(seconds), f"{peak / 2**20:,.0f} MB"


def evaluating():
    heading("A whole evaluation, 6 members", "Forecasts", "Time", "Memory", "0.1.0's", "Memory")
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", FIRST_RELEASE, "app"], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        paths = [f"{folder}/forecasts.parquet", f"{folder}/actuals.parquet"]
        for count in (100_000, 1_000_000):
            for table, path in zip(past(demand(count, 6, 9)), paths, strict=True):
                table.write_parquet(path)
            row(f"{count:,}", *evaluation_by(ROOT, paths), *evaluation_by(folder, paths))


def linear_programme(values, actuals):
    """The dual, which HiGHS solves far faster than the primal: the weights are its multipliers."""
    rows, levels = values.transpose(1, 0, 2).reshape(6, -1), np.tile(DECILES, len(values))
    bounds = np.r_[np.c_[levels - 1, levels], [[-np.inf, np.inf]]]
    matrix = sparse.csr_array(np.c_[rows, np.ones(6)])
    gains = -np.r_[np.repeat(actuals, 9), 1]
    return linprog(
        gains,
        A_ub=matrix,
        b_ub=np.zeros(6),
        bounds=bounds,
        method="highs-ipm",
        options={"time_limit": 120},
    )


def fitting():
    columns = (
        "Forecasts",
        "Whole default fit",
        "Weights alone",
        "HiGHS, weights alone",
        "Speed-ups",
    )
    heading("Fitting, 6 members", *columns)
    poolcast.fit(*past(demand(1000, 6, 9)))
    for count in (10_000, 100_000):
        values = demand(count, 6, 9)
        tables, solved = past(values), []
        only = {
            "weighting": "overall",
            "calibration": "none",
            "method": "quantile_mean",
            "cover": 1,
        }
        whole, alone = (best_of(poolcast.fit, *tables, repeats=1, **each) for each in ({}, only))
        actuals = tables[1]["actual"].to_numpy()
        other = best_of(lambda: solved.append(linear_programme(values, actuals)), repeats=1)  # noqa: B023
        more = "" if solved[0].success else "over "
        row(
            f"{count:,}",
            duration(whole),
            duration(alone),
            more + duration(other),
            f"{more}{other / whole:.1f}× and {other / alone:.0f}×",
        )

    heading(
        "A million forecasts, 6 × 9, with weights and calibration",
        "Method",
        "Plain",
        "With a recipe",
        "Ratio",
    )
    values, tables = demand(1_000_000, 6, 9), past(demand(2000, 6, 9))
    for method, weighting in (
        ("linear_pool", "equal"),
        ("quantile_mean", "per_level"),
        ("mixture", "overall"),
    ):
        recipe = poolcast.fit(*tables, method=method, weighting=weighting, calibration="additive")
        plain, learned = (
            best_of(poolcast.combine, values, names=NAMES, threads=1, **options)
            for options in ({"method": method}, {"recipe": recipe})
        )
        row(f"{method}, {weighting}", duration(plain), duration(learned), f"{learned / plain:.2f}")


def main():
    scoring()
    evaluating()
    fitting()
