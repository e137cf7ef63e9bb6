"""Forecasters' tables are read as they come."""

import gzip
import json
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from poolcast import Client, PoolcastError, PoolcastNote, combine_table, evaluate, order_table
from tests.support import DATA, quantiles_in, run, table_of

pytestmark = pytest.mark.filterwarnings("ignore::poolcast.PoolcastNote")

CASES = DATA / "cases"
MEAN = {"method": "quantile_mean", "min_members": 1}
USUAL = {"p10": 80, "p50": 100, "p90": 120}


@pytest.mark.parametrize(
    ("name", "keys", "first"),
    [
        ("timesfm", ["unique_id", "ds"], USUAL),
        ("timegpt_q", ["unique_id", "ds"], USUAL),
        ("bigquery", ["sku", "forecast_timestamp"], USUAL),
        ("r_forecast", ["date"], {"p2.5": 70, **USUAL, "p97.5": 130}),
        ("fable", ["Month"], {"p2.5": 70, "p10": 81, "p50": 101, "p90": 121, "p97.5": 132}),
        ("sktime", ["date"], USUAL),
        # Of 90, 100, 104 and 112, by linear interpolation.
        ("darts_samples", ["ds"], {"p10": 93, "p50": 102, "p90": 109.6}),
        ("legacy_hub", ["forecast_date", "target", "target_end_date", "location"], USUAL),
        (
            "scoringutils",
            ["location", "target_end_date", "target_type", "forecast_date", "horizon"],
            {"p10": 61, "p50": 101, "p90": 141},
        ),
        ("nixtla_level0", ["unique_id", "ds"], {"p10": 6, "p50": 11, "p90": 16}),
        ("own_output", ["id"], {"p2": 1.5, "p2.5": 2.5, "p29": 3.5, "p97.5": 4.5}),
        ("levels_0_and_1", ["id"], {"p25": 5.5, "p50": 10.5, "p75": 15.5}),
    ],
)
def test_an_export_is_read_alike_by_every_door(name, keys, first, server):
    path = CASES / f"{name}.csv"
    printed = table_of(run("combine", path, "--min-members", 1, "--method", "quantile_mean"))
    with Client(server.url, api_key="k1") as client:
        served = pl.read_csv(client.combine_table(path, **MEAN).content)
    for table in (printed, served, combine_table(path, **MEAN)):
        assert table.columns[: len(keys) + 1] == [*keys, next(iter(first))]
        assert_allclose(quantiles_in(table, list(first))[0], list(first.values()))


def test_prophet_needs_its_interval_width():
    assert "--interval-width" in run("combine", CASES / "prophet.csv").stderr
    parts = {"trend": 99.5, "trend_lower": 99.0, "trend_upper": 99.9}
    table = pl.read_csv(CASES / "prophet.csv").with_columns(**parts)
    combined = combine_table(table, interval_width=0.95, **MEAN)
    assert combined.row(0)[:4] == ("2026-01-01", 80, 100, 120)
    assert combined.columns[:4] == ["ds", "p2.5", "p50", "p97.5"]


def test_a_mean_is_no_median_of_a_skewed_distribution():
    table = pl.read_csv(CASES / "fable.csv").with_columns(sales=pl.lit("t(N(4.6, 0.02))"))
    assert "p50" not in combine_table(table, **MEAN).columns


def test_neuralforecast_quantiles():
    table = pl.DataFrame({"unique_id": ["a"], "NHITS": 7.5, "NHITS_ql0.1": 1, "NHITS_ql0.9": 9})
    assert combine_table(table, **MEAN).row(0)[:5] == ("a", 1, 9, 1, "NHITS")


@pytest.mark.parametrize("name", ["amazon_backtest", "cv_whole_y"])
def test_actuals_and_point_forecasts_do_not_split_an_order(name):
    orders = order_table(CASES / f"{name}.csv", review_period=2, min_members=1)
    assert orders["steps_used", "error"].rows() == [(2, None)]


@pytest.mark.parametrize("name", ["r_forecast", "fable"])
def test_months_as_r_writes_them_are_dates(name):
    column = {"r_forecast": "date", "fable": "Month"}[name]
    orders = order_table(CASES / f"{name}.csv", date_column=column, lead_time=0, min_members=1)
    assert orders["error"].to_list() == [None]


def test_a_cross_validation_brings_its_own_actuals(server):
    path = CASES / "verdict_cv.csv"
    table = pl.read_csv(path)
    with Client(server.url, api_key="k1") as client:
        reports = [evaluate(table), client.evaluate(path)]
    printed = json.loads(run("evaluate", path, "-o", "-").stdout)["forecasters"]
    errors = [{each.name: each.mae for each in report.forecasters} for report in reports]
    for mae in [*errors, {each["name"]: each["mae"] for each in printed}]:
        assert mae["B"] == pytest.approx((table["B"] - table["y"]).abs().mean())
    with pytest.raises(PoolcastError, match="no file was chosen for actuals"):
        evaluate(table.drop("y"))
    with pytest.raises(PoolcastError, match="two different actuals"):
        evaluate([table.drop("^A.*$"), table.drop("^B.*$").with_columns(pl.col("y") + 1)])


def test_autogluon_windows_may_overlap():
    def window(start, centre):
        days = pd.date_range(start, periods=2)
        index = pd.MultiIndex.from_product([["a"], days], names=["item_id", "timestamp"])
        return pd.DataFrame({"mean": centre, "0.1": centre - 9, "0.5": centre, "0.9": 200}, index)

    windows = {name: [window("2026-01-02", 90), window("2026-01-03", 96)] for name in "AB"}
    actuals = pd.DataFrame({"item_id": "a", "timestamp": pd.date_range("2026-01-01", periods=4)})
    report = evaluate(windows, actuals.assign(target=100))
    assert {each.name: (each.n, each.mae) for each in report.forecasters}["A"] == (4, 7)
    assert combine_table(windows, **MEAN)["step"].tolist() == [1, 2, 1, 2]


def test_a_granite_result_that_failed_is_a_failed_member(tmp_path):
    good = {"predicted_quantiles": [[[[1, 9]]]], "metadata": {"quantile_levels": [0.1, 0.9]}}
    failed = {"success": False, "message": "out of memory", "predicted_quantiles": None}
    for name, result in {"A": good, "B": failed, "C": good}.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(result))
    result = run("combine", *sorted(tmp_path.iterdir()), "--method", "quantile_mean")
    assert table_of(result)["members", "excluded", "degraded"].row(0) == ("A;C", "B:failed", "true")
    assert "out of memory" in result.stderr


def test_two_columns_that_could_hold_the_quantiles_need_the_flag():
    table = pl.DataFrame({"level": [0.1, 0.9], "value": [5, 6], "predicted": [1, 9]})
    with pytest.raises(PoolcastError, match=r"'value', 'predicted'.*value_column"):
        combine_table(table, **MEAN)
    assert combine_table(table, value_column="predicted", **MEAN).row(0)[:2] == (1, 9)


def revised():
    oracle = pl.read_csv(CASES / "hub_truth_date.csv")
    early = oracle.with_columns(value=pl.col("value") - 40, as_of=pl.lit("2026-01-18"))
    return pl.concat([early, oracle.with_columns(as_of=pl.lit("2026-02-01")), early])


@pytest.mark.parametrize(
    "actuals", [CASES / "hub_oracle.csv", CASES / "hub_truth_date.csv", revised()]
)
def test_a_hubs_actual_is_its_latest_observation(actuals):
    report = evaluate(CASES / "hub_quantiles.csv", actuals)
    assert {each.name: each.mae for each in report.forecasters}["A"] == 100 - 95


def test_a_model_without_quantiles_is_skipped_and_counted():
    result = run("combine", CASES / "hub_quantiles.csv", CASES / "hub_pmf_only.csv")
    assert table_of(result)["members"].to_list() == ["A;B"]
    assert "skipped 2 rows of output_type 'pmf'" in result.stderr


def test_targets_on_different_levels_are_named():
    path = CASES / "levels_differ_by_target.csv"
    with pytest.raises(PoolcastError, match=r"'deaths' has .* and 'cases' has 0.1,0.5,0.9"):
        combine_table(path)
    assert combine_table(path, levels=[0.1, 0.5, 0.9], **MEAN)["p50"].to_list() == [51, 51]


def test_a_hub_gets_its_column_types():
    schema = combine_table(CASES / "hub_quantiles.csv", output_layout="hubverse").schema
    names = "reference_date", "horizon", "location", "target_end_date"
    assert [schema[name] for name in names] == [pl.Date, pl.Int32, pl.String, pl.Date]


def test_gzip_is_read_within_the_limit(tmp_path, server):
    for member, middle in {"A": 4, "B": 6}.items():
        text = f"id,p10,p50,p90\nx,1,{middle},9\n"
        (tmp_path / f"{member}.csv.gz").write_bytes(gzip.compress(text.encode()))
    assert combine_table(tmp_path, **MEAN)["p50", "members"].row(0) == (5, "A;B")
    swollen = gzip.compress(bytes(10**7)) * 30
    with Client(server.url, api_key="k1") as client, pytest.raises(PoolcastError) as caught:
        client.combine_table(swollen)
    assert caught.value.code in ("too_large", "limit_exceeded")


def test_empty_parts_of_a_data_set_are_passed_over(tmp_path):
    table = pl.read_csv(CASES / "q025.csv")
    table.clear().write_parquet(tmp_path / "part-00000.parquet")
    table.write_parquet(tmp_path / "part-00001.parquet")
    (tmp_path / "part-00002.csv").touch()
    (tmp_path / "_SUCCESS").touch()
    assert combine_table(tmp_path, **MEAN)["p2.5"].to_list() == [81]


@pytest.mark.parametrize(
    "keys",
    [
        pd.period_range("2026Q1", periods=2, freq="Q"),
        pd.to_timedelta([1, 2], unit="h"),
        pd.Index([uuid.UUID(int=1), uuid.UUID(int=2)]),
        pd.Index([7, "seven"]),
        pd.array([2**53 + 1, None], "Int64"),
        pd.date_range("2026-01-01", periods=2, freq="h", tz="+05:30"),
    ],
    ids=["period", "duration", "uuid", "mixed", "large", "offset"],
)
def test_pandas_keys_come_back_as_they_went_in(keys):
    table = pd.DataFrame({"key": keys, "p10": [1, 2], "p90": 9})
    for given in (table, table.set_index("key")):
        combined = combine_table({"A": given, "B": given}, **MEAN)
        pd.testing.assert_series_equal(combined["key"], table["key"])
        assert combined["p10"].tolist() == [1, 2]


def test_an_index_of_dates_needs_no_name():
    table = pd.DataFrame(np.array([[80, 100, 120]] * 4), pd.date_range("2026-01-01", periods=4))
    table.columns = [0.1, 0.5, 0.9]
    orders = order_table({"A": table, "B": table}, review_period=4)
    assert orders["order_quantity"].tolist() == [454]  # the example of docs/orders.md


def test_durations_are_written_to_csv(tmp_path):
    table = pl.read_csv(CASES / "q025.csv").with_columns(lead=pl.duration(hours=6))
    table.write_parquet(tmp_path / "a.parquet")
    assert table_of(run("combine", tmp_path / "a.parquet"))["lead"].to_list() == ["PT6H"]


def test_what_changes_by_date_does_not_split_the_series_of_own_actuals():
    table = pl.read_csv(CASES / "verdict_cv.csv")
    first = pl.int_range(pl.len()) == 0
    report = evaluate(table.with_columns(promotion=first.cast(pl.String), in_stock=~first))
    assert (report.counts["series"], report.counts["stockout"]) == (1, 1)


@pytest.mark.parametrize(
    ("header", "nearest"),
    [("ds,yhat,yhat_low,yhat_up", "Prophet"), ("id,quantile_lvl,val", "long")],
)
def test_an_unknown_layout_is_shown_with_the_nearest(header, nearest):
    refusal = run("combine", "-", stdin=f"{header}\n").stderr
    assert all(repr(name) in refusal for name in header.split(","))
    assert f"The nearest layout is {nearest}" in refusal


def test_inspect_says_how_files_will_be_read():
    result = run("inspect", CASES / "cv_whole_y.csv")
    assert result.stdout.splitlines()[1:] == [
        "  members: 'A', 'B'",
        "forecasts: 2, of 2 member(s)",
        "levels: p10, p50, p90",
        "keys: 'unique_id', 'ds', 'cutoff'",
        "  origin: 'cutoff'",
        "  date: 'ds'",
        "calendar: daily",
    ]
    assert "'Naive' have no intervals" in result.stderr


def test_sktime_quantiles_as_a_frame_and_as_parquet(tmp_path):
    columns = pd.MultiIndex.from_product([["sales"], [0.1, 0.5, 0.9]])
    table = pd.DataFrame([[80, 100, 120]] * 4, pd.date_range("2026-01-01", periods=4), columns)
    table.to_parquet(tmp_path / "a.parquet")
    for given in (table, tmp_path / "a.parquet"):
        orders = order_table({"A": given, "B": given}, review_period=4)
        assert list(orders["order_quantity"]) == [454]


def test_a_run_that_assumed_something_first_says_how_it_read():
    path = CASES / "cv_whole_y.csv"
    described = [line.strip() for line in run("inspect", path).stdout.splitlines()]
    said = [line.strip() for line in run("combine", path).stderr.splitlines()]
    assert said[1 : 1 + len(described)] == described
    assert "note" not in run("combine", CASES / "four_days.csv").stderr


@pytest.mark.parametrize("name", ["r_forecast_quarters", "r_forecast_numbered"])
def test_the_periods_that_r_writes_are_steps(name):
    path = DATA / "exports" / f"{name}.csv"
    orders = order_table(path, review_period=3, service_level=0.5, min_members=1)
    medians = pl.read_csv(path)["Point.Forecast"].sum()  # of normals, whose medians add up
    assert orders["target"].to_list() == [pytest.approx(medians, rel=1e-3)]


def test_fable_as_it_writes_two_models():
    path = DATA / "exports" / "fable_hilo.csv"
    means = pl.read_csv(path).group_by("index", maintain_order=True).agg(pl.mean(".mean"))
    assert_allclose(combine_table(path, **MEAN)["p50"], means[".mean"])


@pytest.mark.parametrize(
    ("key", "written"),
    [
        (pd.Period("2026-02", "M"), "2026-02-01T00:00:00"),
        (uuid.UUID(int=7), str(uuid.UUID(int=7))),
    ],
)
def test_keys_that_pandas_stores_as_extension_types(key, written, tmp_path):
    table = pd.DataFrame({"key": [key] * 2, "member": ["A", "B"], "p10": 1, "p90": 3})
    table.to_parquet(path := tmp_path / "keys.parquet")
    assert table_of(run("combine", path))["key"][0].startswith(written)


def test_levels_0_and_1_are_left_out_of_a_long_table():
    table = pl.DataFrame({"level": [0.0, 0.25, 0.75, 1.0], "value": [0, 4, 6, 10]})
    with pytest.warns(PoolcastNote, match="skipped 2 rows at levels"):
        assert combine_table(table, **MEAN).select("p25", "p75").rows() == [(4, 6)]
