import json
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from poolcast import PoolcastError, PoolcastNote, combine, combine_table
from tests.reference import guarded_pool
from tests.support import (
    DATA,
    DECILES,
    LABELS,
    TWO_CAMPS,
    plain_table,
    quantiles_in,
    run,
    shared,
    table_of,
)

EXPORTS = DATA / "exports"
VALUES = np.sort(np.random.default_rng(0).gamma(3, 10, (5, 3, 9)))
PLAIN = plain_table(VALUES)
LONG = PLAIN.unpivot(LABELS, index=["series", "member"], variable_name="level")
POOLED = guarded_pool(VALUES)


def granite_lists(name):
    cells = pd.read_csv(EXPORTS / f"granite_{name}_pipeline.csv").filter(like="_q0.")
    return np.array(cells.map(json.loads).to_numpy().tolist()).transpose(0, 2, 1).reshape(9, 9)


def statsforecast(model):
    ends = [f"-lo-{n}" for n in (80, 60, 40, 20)] + [""] + [f"-hi-{n}" for n in (20, 40, 60, 80)]
    return pd.read_csv(EXPORTS / "statsforecast_levels.csv")[
        [model + end for end in ends]
    ].to_numpy()


def test_statsforecast():
    table = table_of(run("combine", EXPORTS / "statsforecast_levels.csv"))
    assert table.columns[:3] == ["unique_id", "ds", "p10"]
    both = np.stack([statsforecast("SeasonalNaive"), statsforecast("AutoETS")], axis=1)
    assert_allclose(quantiles_in(table), guarded_pool(both))


@pytest.mark.parametrize("ending", ["pipeline.csv", "forecastresult.json"])
def test_granite_files_are_members_named_after_them(ending):
    names = ["flowstate_r1", "patchtst_fm_r1", "ttm_r3"]
    table = table_of(run("combine", *[EXPORTS / f"granite_{name}_{ending}" for name in names]))
    assert table["step"].to_list() == ["1", "2", "3"] * 3
    assert table["members"][0].startswith("granite_flowstate_r1_")
    expected = guarded_pool(np.stack(list(map(granite_lists, names)), axis=1))
    assert_allclose(quantiles_in(table), expected)


def test_files_of_different_libraries_line_up():
    names = ["chronos_predict_df", "statsforecast_levels", "granite_ttm_r3_pipeline"]
    files = [EXPORTS / f"{name}.csv" for name in [*names, "granite_flowstate_r1_pipeline_exploded"]]
    result = run("combine", *files)
    table = table_of(result)
    assert table.columns[:3] == ["item_id", "timestamp", "p10"]
    assert "steps were dated" in result.stderr
    rows = [pd.read_csv(files[i]).iloc[:, -9:] for i in (0, 3)] + [granite_lists("ttm_r3")]
    rows += [statsforecast("SeasonalNaive"), statsforecast("AutoETS")]
    assert_allclose(quantiles_in(table), guarded_pool(np.stack(rows, axis=1)))


def test_autogluon_frames_keep_their_index_as_keys():
    days = pd.date_range("2026-01-01", periods=5)
    index = pd.MultiIndex.from_product([["x"], days], names=["item_id", "timestamp"])
    frames = {
        f"v1.{i}": pd.DataFrame(VALUES[:, i], index, list(map(str, DECILES))).assign(mean=i + 0.5)
        for i in range(3)
    }
    with pytest.warns(PoolcastNote, match="'mean' not used"):
        result = combine_table(frames)
    assert result["timestamp"].tolist() == list(days)
    assert result["members"][0] == "v1.0;v1.1;v1.2"
    assert_allclose(result[LABELS], POOLED)


@pytest.mark.parametrize(
    "table",
    [
        PLAIN,
        PLAIN.sort("member"),
        PLAIN.select(reversed(PLAIN.columns)),
        PLAIN.rename(dict(zip(LABELS, [f"q{level}" for level in DECILES], strict=True))),
        PLAIN.rename(dict(zip(LABELS, map(str, np.arange(1, 10) * 0.1), strict=True))),
        LONG,
        LONG.with_columns((pl.col("level").str.slice(1).cast(pl.Int8) / 100).cast(pl.Float32)),
    ],
)
def test_layouts_of_the_same_numbers_agree(table):
    result = combine_table(table)
    assert result["series"].to_list() == [f"s{i}" for i in range(5)]
    assert_allclose(quantiles_in(result), POOLED)


def test_the_result_is_the_kind_of_table_given():
    assert isinstance(combine_table(PLAIN.to_pandas()), pd.DataFrame)
    assert isinstance(combine_table(PLAIN.to_arrow()), pa.Table)
    assert combine_table(PLAIN).columns == [
        "series", *LABELS, "n_members", "members", "excluded", "repaired", "degraded",
        "disagreement_flag", "disagreement_kind", "disagreement_score", "error",
    ]  # fmt: skip


def test_a_table_without_keys_is_one_forecast():
    table = plain_table(TWO_CAMPS[None]).drop("series")
    with pytest.warns(PoolcastNote, match="extrapolated"):
        result = combine_table(table, output_levels=[0.5, 0.95])
    assert result.select("p50", "extrapolated", "disagreement_kind").rows() == [
        (114, "p95", "split")
    ]


def test_a_member_that_only_other_forecasts_have_is_missing():
    result = combine_table(PLAIN[1:])
    assert result.select("n_members", "excluded", "degraded").rows()[:2] == [
        (2, "A:missing", True),
        (3, None, False),
    ]
    assert_array_equal(quantiles_in(result)[0], combine(VALUES[0, 1:]).quantiles)


@pytest.mark.parametrize("table", [PLAIN, LONG])
def test_a_repeated_row_fails_its_forecast_and_names_the_key(table):
    result = combine_table(pl.concat([table, table[4]]), on_invalid="exclude")
    assert result["error"].is_null().to_list() == [True, False, True, True, True]
    assert "duplicate_member: member 'B' at series='s1'" in result["error"][1]
    assert result["p50"][1] is None


def test_a_level_that_one_forecast_lacks_is_a_wrong_length():
    assert combine_table(LONG[1:])["error"][0].startswith("wrong_length")


def test_members_on_different_grids_are_refused_until_levels_are_chosen():
    tables = {"A": PLAIN.filter(member="A"), "B": PLAIN.filter(member="B").drop(LABELS[1:4])}
    with pytest.raises(PoolcastError, match=r"levels=0.1,0.5,0.6"):
        combine_table({name: table.drop("member") for name, table in tables.items()})
    with pytest.warns(PoolcastNote, match="not used"):
        result = combine_table(tables, levels=[0.9, 0.1], method="quantile_mean")
    assert_allclose(quantiles_in(result, ["p10", "p90"]), VALUES[:, :2, [0, 8]].mean(axis=1))


def test_odd_levels_survive_a_round_trip():
    levels = [0.02, 0.025, 0.29, 0.975]
    with warnings.catch_warnings(action="ignore"):
        written = combine_table(PLAIN, output_levels=levels).select("series", r"^p\d.*$")
    assert written.columns[1:] == ["p2", "p2.5", "p29", "p97.5"]
    again = combine_table(written, min_members=1, output_layout="hubverse")
    assert again["output_type_id"].cast(pl.Float64).to_list()[:4] == levels


def test_by_names_the_keys():
    noisy = PLAIN.with_row_index("run")
    assert_allclose(quantiles_in(combine_table(noisy, by=["series"])), POOLED)


def test_failures_past_the_detailed_ones_are_still_explained():
    values = np.tile(TWO_CAMPS[:2], (10_050, 1, 1))
    values[1:, 1, 3] = 0
    errors = combine_table(plain_table(values))["error"]
    assert errors[0] is None
    assert errors[1:].str.starts_with("crossing: member 'B'").all()


KEYS = ["reference_date", "target", "horizon", "target_end_date", "location", "output_type_id"]


def against_published(tmp_path, name, *flags):
    output = tmp_path / "out.parquet"
    members = shared("flusight/members.parquet")
    run("combine", members, "--min-members", 1, "--output-layout", "hubverse", "-o", output, *flags)
    published = pl.read_parquet(shared("flusight/published.parquet")).filter(model_id=name)
    both = published.join(pl.read_parquet(output), on=KEYS, nulls_equal=True, suffix="_ours")
    ours, level = pl.col("value_ours"), pl.col("output_type_id").cast(pl.Float64)
    rounded = pl.when(level < 0.5).then(ours.floor()).otherwise(ours.ceil()).clip(0)
    is_share = pl.col("target").str.contains("prop")
    return both.with_columns(level=level, rounded=pl.when(is_share).then(ours).otherwise(rounded))


def test_cdc_median_ensemble(tmp_path):
    both = against_published(tmp_path, "FluSight-ensemble", "--method", "quantile_median")
    assert both.height == 12_006
    assert_allclose(both["rounded"], both["value"], rtol=1e-13)


def test_cdc_weighted_mean(tmp_path):
    flags = ["--weights", shared("flusight/weights.csv"), "--on-invalid", "exclude"]
    both = against_published(tmp_path, "FluSight-trained_mean", "--method", "quantile_mean", *flags)
    assert both.height == 4_876
    assert_allclose(both["value_ours"], both["value"], rtol=0, atol=1e-9)


def test_cdc_linear_pool(tmp_path):
    both = against_published(tmp_path, "FluSight-lop_norm", "--method", "mixture")
    both = both.filter(pl.col("level").is_between(0.1, 0.9), target="wk inc flu hosp")
    assert both.height > 3_000
    assert ((both["rounded"] - both["value"]).abs() <= (both["value"] / 100).clip(1)).mean() >= 0.99


def test_hub_submissions_as_teams_sent_them():
    files = sorted(shared("flusight/submitted").glob("*.csv"))
    result = run("combine", *files, "--method", "quantile_mean", "--min-members", 1)
    row = table_of(result).filter(location="06", horizon="1", target="wk inc flu hosp")
    assert row["members"].item() == "NAU-epymorph;PSI-PROF;UVAFluX-Ensemble"
    assert "rows of output_type 'pmf'" in result.stderr
    rows = pl.read_parquet(shared("flusight/members.parquet")).filter(
        pl.col("model_id").is_in(row["members"].item().split(";")),
        location="06", horizon=1, target="wk inc flu hosp", output_type_id="0.5",
    )  # fmt: skip
    assert float(row["p50"].item()) == pytest.approx(rows["value"].mean())


def test_crossed_car_part_forecasts_fail_or_are_repaired():
    file = shared("carparts_monthly/forecasts.parquet")
    values = pl.read_parquet(file).select(LABELS).to_numpy().reshape(-1, 6, 9)
    crossed = (np.diff(values) < 0).any(axis=(1, 2))
    result = run("combine", file)
    assert_array_equal(table_of(result, status=1)["error"].is_not_null(), crossed)
    assert "197 failed" in result.stderr
    assert "--crossing sort" in result.stderr
    repaired = table_of(run("combine", file, "--crossing", "sort", "--lower-bound", 0))
    within_bounds = (np.diff(values.clip(0)) < 0).any(axis=(1, 2))
    assert_array_equal(repaired["repaired"].is_not_null(), within_bounds)
