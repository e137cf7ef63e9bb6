"""Results on the real data sets beside the repository."""

import tempfile
from pathlib import Path

import polars as pl
from tests.fitting.test_fit import halves
from tests.io.test_layouts import against_published
from tests.support import by_name, shared

import poolcast
from benchmarks.common import ROOT, heading, row

DEMAND = {"bakery_daily": 7, "carparts_monthly": 3}


def published():
    heading("Against CDC's published FluSight ensembles", "Ensemble", "Values", "Agreement")
    weights = ["--weights", shared("flusight/weights.csv"), "--on-invalid", "exclude"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        median = against_published(folder, "FluSight-ensemble", "--method", "quantile_median")
        mean = against_published(
            folder, "FluSight-trained_mean", "--method", "quantile_mean", *weights
        )
        pool = against_published(folder, "FluSight-lop_norm", "--method", "mixture")
    for title, both, ours in (("Median", median, "rounded"), ("Weighted mean", mean, "value_ours")):
        row(
            title,
            f"{both.height:,}",
            f"largest error {(both[ours] - both['value']).abs().max():.0e}",
        )
    pool = pool.filter(pl.col("level").is_between(0.1, 0.9), target="wk inc flu hosp")
    close = (pool["rounded"] - pool["value"]).abs() <= (pool["value"] / 100).clip(1)
    row("Linear pool, p10 to p90", f"{pool.height:,}", f"{close.mean():.1%} within max(1, 1%)")


def tables(name, forecasts="forecasts"):
    return [pl.read_parquet(shared(f"{name}/{part}.parquet")) for part in (forecasts, "actuals")]


def default_pool():
    heading("Three Granite members", "Data", "Method", "p10-p90 holds", "p90 holds", "mwql")
    for name in DEMAND:
        every, actuals = tables(name)
        granite = every.filter(pl.col("member").str.contains(r"_r\d"))
        scores = by_name(poolcast.evaluate(granite, actuals, crossing="sort"))
        for method in ("linear_pool", "guarded_pool"):
            own = scores[method]
            held = own.calibration.coverage["p90"].rate
            row(name, method, f"{own.coverage_80:.1%}", f"{held:.1%}", f"{own.mwql:.4f}")


def orders():
    heading("Real totals under the 95% target", "Data", "Cover", "Covered")
    for name, cover in DEMAND.items():
        forecasts, actuals = tables(name)
        targets = poolcast.order_table(
            forecasts, review_period=cover, service_level=0.95, crossing="sort"
        )
        sold = (
            forecasts.select("series", "origin", "date")
            .unique()
            .join(actuals, on=["series", "date"])
        )
        both = targets.join(
            sold.group_by("series", "origin").agg(pl.sum("actual")), on=["series", "origin"]
        )
        row(name, cover, f"{(both['actual'] <= both['target']).mean():.1%}")


def recipes():
    columns = (
        "Data",
        "Members",
        "mwql ÷ linear_pool's",
        "÷ the earlier best member's",
        "p90 holds",
    )
    heading("Fitted on the first half of the origins, scored on the second", *columns)
    for name in DEMAND:
        every, actuals = tables(name)
        for forecasts in (every, every.filter(pl.col("member").str.contains(r"_r\d"))):
            first, second = halves(forecasts, actuals, "origin")
            members = [each for each in first.forecasters if each.kind == "member"]
            best, ours = min(members, key=lambda each: each.mwql).name, second["recipe"]
            ratios = (f"{ours.mwql / second[rival].mwql:.3f}" for rival in ("linear_pool", best))
            row(name, len(members), *ratios, f"{ours.calibration.coverage['p90'].rate:.1%}")
    second = halves(*tables("flusight", "season"), "reference_date")[1]
    held = second["recipe"].calibration.coverage["p90"].rate
    row(
        "flusight",
        "about 35",
        f"{second['recipe'].mwql / second['mixture'].mwql:.3f}",
        "",
        f"{held:.1%}",
    )


def main():
    if not (ROOT.parent / "shared" / "data").exists():
        return print("\nThe real data sets are not here, so accuracy is not measured.")
    published()
    default_pool()
    orders()
    recipes()
