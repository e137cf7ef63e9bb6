"""Forecasts are placed in time as their authors meant, or refused."""

import json
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from poolcast import Client, PoolcastError, combine_table, evaluate, fit, order_table
from tests.support import DATA, LABELS, by_name, run, table_of
from tests.time.made_up import backtest, latest

pytestmark = pytest.mark.filterwarnings("ignore::poolcast.PoolcastNote")

CASES = DATA / "cases"
THREE = {"levels": [0.1, 0.5, 0.9], "method": "quantile_mean"}


def evaluated(forecasts, actuals, *flags):
    return run(
        "evaluate",
        CASES / f"{forecasts}.csv",
        "--actuals",
        CASES / f"{actuals}.csv",
        *flags,
        "-o",
        "-",
    )


def scores(result):
    assert result.exit_code == 0, result.stderr
    report = json.loads(result.stdout)
    return {each["name"]: each for each in report["forecasters"]} | {"": report["baseline"]}


def table(dates, **keys):
    """Two members that both say 5, 10, 15."""
    rows = pl.DataFrame({"date": dates, **keys}).with_columns(p10=5.0, p50=10.0, p90=15.0)
    return pl.concat(rows.with_columns(member=pl.lit(name)) for name in "AB")


def by_step(steps, **more):
    """A recipe that adds ten times the step."""
    groups = {str(step): {"n": 9, "corrections": [step] * 3} for step in steps}
    overall = {"n": 9, "corrections": [0] * 3}
    calibration = {"scale": "additive", "offset": 0, "levels": THREE["levels"], "by": "step"}
    calibration |= {"overall": overall, "groups": groups}
    return {"format_version": 1, "options": THREE, "calibration": calibration} | more


def steps_found(rows, recipe=None, **options):
    combined = combine_table(rows, recipe=recipe or by_step(range(1, 6)), **options)
    return ((combined["p50"] - 10) / 10).round(6).to_list()


def refusal(call, *arguments, **options):
    with pytest.raises(PoolcastError) as caught:
        call(*arguments, **options)
    return caught.value


def test_a_forecast_a_week_ahead_is_step_7_and_its_baseline_stops_at_the_origin():
    found = scores(evaluated("gap_forecasts", "gap_actuals"))
    assert (list(found["A"]["by"]["step"]), found[""]["mae"]) == (["7"], 70)
    assert found["A"]["relative"]["ratio"]["mae"] == pytest.approx(20 / 70)


def test_rows_up_to_the_origin_are_history():
    result = run("order", CASES / "order_history_rows.csv", "--review-period", 3)
    assert table_of(result)["order_quantity"].item() == "313"
    assert "skipped 5 forecasts" in result.stderr
    rows = table([1, 2, 3, 4], origin=[2, 2, 2, 9])
    assert order_table(rows)["error"][1].startswith("too_few_steps")
    report = evaluate(rows, pl.DataFrame({"date": range(9), "actual": 10}))
    assert (report.counts["scored"], "skipped 3" in report.notes[1]) == (1, True)


def test_weeks_are_not_scored_against_days():
    result = evaluated("weekly_forecasts", "daily_actuals")
    assert result.exit_code == 2
    assert "the forecasts are weekly and the actuals daily" in result.stderr


@pytest.mark.parametrize("dropped", [[], ["step"], ["origin"], ["origin", "step"]])
@pytest.mark.parametrize(("own", "theirs"), [(7, 1), (1, 7)])
def test_different_calendars_are_refused_whatever_the_columns(dropped, own, theirs):
    forecasts = backtest(days=own)[0].unique(
        ["series", "date", "member"] if len(dropped) > 1 else None
    )
    for call in (evaluate, fit):
        error = refusal(call, forecasts.drop(dropped), backtest(days=theirs)[1])
        assert error.code == "different_calendars"


@pytest.mark.parametrize(
    ("own", "theirs"), [("MS", "ME"), ("QE", "ME"), ("W-SAT", "W-SUN"), ("D", "h"), ("h", "15min")]
)
def test_other_calendars_that_differ(own, theirs):
    dates = [pd.date_range("2026-01-01", periods=n, freq=f) for n, f in ((6, own), (200, theirs))]
    actuals = pl.DataFrame({"date": dates[1].to_numpy(), "actual": 10})
    assert refusal(evaluate, table(dates[0].to_numpy()), actuals).code == "different_calendars"


def test_frequency_says_that_sparse_dates_are_days():
    forecasts, actuals = backtest(steps=(7, 14))
    assert refusal(evaluate, forecasts.drop("step"), actuals).code == "different_calendars"
    for report in (
        evaluate(forecasts.drop("step"), actuals, frequency="D"),
        evaluate(forecasts, actuals),
    ):
        assert list(by_name(report)["A"].by["step"]) == ["7", "14"]


def test_hours_with_and_without_a_zone_need_one():
    files = ("tz_forecasts_offset", "tz_actuals_local")
    assert "--timezone" in evaluated(*files).stderr
    for zone in ("Asia/Singapore", "+08:00"):
        assert scores(evaluated(*files, "--timezone", zone))["A"]["mae"] == 0
    assert "Europe/Berlin" in evaluated(*files, "--timezone", "../nowhere").stderr


def test_local_hours_are_consecutive_across_summer_time():
    hours = [f"2026-03-29 0{hour}:00" for hour in (0, 1, 3, 4)]
    assert order_table(table(hours), lead_time=3)["error"].item().startswith("step_gap")
    assert order_table(table(hours), lead_time=3, timezone="Europe/Berlin")["error"].item() is None


def test_business_days():
    found = scores(evaluated("bday_forecasts", "bday_actuals", "--season-length", 5))
    assert (list(found["A"]["by"]["step"]), found["A"]["mase"]) == (list("12345"), pytest.approx(3))


def test_months_across_a_change_of_the_clocks():
    result = table_of(run("order", CASES / "monthly_tz.csv", "--review-period", 4))
    assert (result["steps_used"].item(), result["error"].item()) == ("4", None)


def test_midnight_in_any_zone_is_that_date():
    files = [CASES / f"amazon_{name}.csv" for name in ("export", "mate")]
    assert table_of(run("combine", *files))["n_members"].to_list() == ["3", "3"]
    zoned = table(["2026-01-02T00:00:00+09:00", "2026-01-03 00:00-05:00"])
    actuals = pl.DataFrame({"date": [date(2026, 1, 2), date(2026, 1, 3)], "actual": [11, 13]})
    assert by_name(evaluate(zoned, actuals))["A"].mae == 2


def test_a_horizon_keeps_its_correction_without_those_before_it():
    forecasts, actuals = (
        each.rename({"step": "horizon"}, strict=False) for each in backtest((0, 1, 2), 7)
    )
    recipe, week = fit(forecasts, actuals, calibrate_by="step"), latest(forecasts)
    assert (list(recipe.calibration.groups), recipe.frequency) == (["0", "1", "2"], "weekly")
    whole = combine_table(week, recipe=recipe).remove(horizon=0)
    assert combine_table(week.remove(horizon=0), recipe=recipe).equals(whole)
    assert list(by_name(evaluate(forecasts, actuals, steps=[0]))["A"].by["step"]) == ["0"]


def test_a_step_does_not_depend_on_the_dates_beside_it():
    assert steps_found(table([11, 12], origin=10)) == [1, 2]
    assert steps_found(table([12], origin=10)) == [2]
    assert steps_found(table([12, 14], origin=10)) == [2, 4]


@pytest.mark.parametrize(
    "frequency", ["h", "30min", "D", "B", "W-WED", "MS", "ME", "BME", "BMS", "QS", "QE", "YS", "YE"]
)
@pytest.mark.parametrize("start", ["2023-11-29", "2024-01-26", "2026-02-01"])
def test_steps_and_dates_agree_with_pandas(frequency, start):
    origin, *dates = pd.date_range(start, periods=5, freq=frequency).to_pydatetime()
    dated = table(dates, origin=origin)
    assert steps_found(dated) == [1, 2, 3, 4]
    assert order_table(dated.drop("origin"), lead_time=3)["error"].item() is None

    lists = {
        f"sales_prediction_q{level}": [[value] * 4]
        for level, value in ((0.1, 5), (0.5, 10), (0.9, 15))
    }
    granite = pl.DataFrame({"date": [origin], "series": "a", **lists})
    chronos = dated.filter(member="A").drop("origin", "member").with_columns(item_id=pl.lit("a"))
    both = combine_table({"chronos": chronos, "granite": granite})
    assert (both["date"].to_list(), both["n_members"].to_list()) == (dates, [2] * 4)

    past = pd.date_range(end=dates[-1], periods=9, freq=frequency).to_pydatetime().tolist()
    actuals = pl.DataFrame({"date": past, "actual": np.arange(9.0)})
    stepped = dated.with_columns(step=pl.Series([1, 2, 3, 4] * 2))
    for forecasts in (dated, stepped, stepped.drop("date"), stepped.drop("origin")):
        report = evaluate(forecasts, actuals)
        assert (report.baseline.mae, by_name(report)["A"].mae) == (2.5, 3.5)


def test_each_series_has_its_own_weekday_and_an_origin_may_fall_between_weeks():
    monday = date(2026, 1, 5)
    dates = [monday + timedelta(days) for days in (5, 12, 2, 9)]
    rows = table(dates, origin=monday, series=list("aabb"))
    assert steps_found(rows) == [1, 2, 1, 2]
    assert order_table(rows, lead_time=1)["error"].to_list() == [None, None]


def test_the_frequency_is_asked_for_only_where_it_changes_an_answer():
    row = table([date(2026, 1, 19)], origin=date(2026, 1, 5))
    assert combine_table(row)["p50"].item() == 10
    recipe = by_step(range(1, 15))
    assert refusal(steps_found, row, recipe).code == "ambiguous_frequency"
    assert steps_found(row, recipe, frequency="daily") == [14]
    assert steps_found(row, recipe | {"format_version": 2, "frequency": "weekly"}) == [2]
    assert steps_found(row, by_step([1, 3])) == [0]
    assert "frequency" in order_table(row)["error"].item()
    assert order_table(row, frequency="2 weeks")["error"].item() is None


def test_evenly_spaced_dates_are_steps_and_the_answer_says_so():
    rows = table([date(2026, 1, 19), date(2026, 2, 2)], origin=date(2026, 1, 5))
    result = run("order", "-", "--lead-time", 1, stdin=rows.write_csv())
    assert table_of(result)["steps_used"].item() == "2"
    assert "taken to be 2 weeks; if they are not, set --frequency" in result.stderr


def test_a_recipe_is_not_scored_on_another_calendar():
    error = refusal(evaluate, *backtest(days=7), recipe=fit(*backtest()), allow_fitted_dates=True)
    assert (error.code, "fitted on daily periods" in error.detail) == ("recipe_conflict", True)


HOURS = pd.date_range("2026-01-06 01:00", periods=3, freq="h")
INDIAN = pd.to_datetime([f"2026-01-06 0{hour}:30+05:30" for hour in (6, 7, 8)])


def frame(**keys):
    return pd.DataFrame({"series": "a", **keys, "p10": 5, "p90": 15})


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"ds": HOURS.as_unit("ns")}, {"ds": HOURS.as_unit("us")}),
        ({"week": HOURS.as_unit("ns")}, {"week": HOURS.as_unit("ms")}),
        ({"ds": HOURS}, {"date": HOURS.strftime("%Y-%m-%dT%H:%M")}),
        ({"ds": INDIAN}, {"ds": HOURS.tz_localize("UTC")}),
        (
            {"ds": INDIAN},
            {"ds": HOURS.tz_localize("UTC").tz_convert("America/New_York").astype(str)},
        ),
        (
            {"ds": ["13/01/2026", "14/01/2026", "15/01/2026"]},
            {"ds": ["2026-01-13", "2026-01-14", "2026-01-15"]},
        ),
        ({"step": [1, 2, 3]}, {"step": [1.0, 2.0, 3.0]}),
        ({"step": ["1", "2", "3"]}, {"horizon": ["1.0", "2.0", "3.00"]}),
    ],
)
def test_equal_times_match_however_they_are_held(server, tmp_path, one, other):
    frames = {"A": frame(**one), "B": frame(**other)}
    files = [tmp_path / f"{name}.parquet" for name in frames]
    for each, file in zip(frames.values(), files, strict=True):
        each.to_parquet(file)
    with Client(server.url) as client:
        served = pl.read_csv(client.combine_table(files).content)
    for result in (combine_table(frames), combine_table(files), served):
        assert list(result["n_members"]) == [2, 2, 2]


def test_spellings_within_one_file_match_and_hours_that_differ_do_not():
    text = (
        "ds,step,member,p10,p90\n2026-01-06T01:00Z,1,A,1,2\n2026-01-06 02:00:00+01:00,1.0,B,1,2\n"
    )
    assert table_of(run("combine", "-", stdin=text))["n_members"].to_list() == ["2"]
    frames = {"A": frame(ds=HOURS), "B": frame(ds=HOURS.tz_localize("Asia/Tokyo"))}
    assert refusal(combine_table, frames).code == "ambiguous_timezone"
    assert list(combine_table(frames, timezone="Asia/Tokyo")["n_members"]) == [2, 2, 2]
    assert combine_table(frames, timezone="UTC", min_members=1)["n_members"].max() == 1


def test_an_items_origin_is_matched_as_a_time():
    rows = table([date(2026, 1, 6)], origin=date(2026, 1, 5), series="a")
    items = pl.DataFrame({"series": "a", "origin": ["2026-01-05T00:00:00Z"], "on_hand": 4})
    assert order_table(rows, items)["position"].to_list() == [4]


def test_granite_results_with_other_cutoffs_are_other_forecasts(tmp_path):
    result = json.loads((DATA / "exports" / "granite_ttm_r3_forecastresult.json").read_text())
    files = [tmp_path / f"{name}.json" for name in ("early", "late", "undated")]
    for file, cutoff in zip(files, (["2019-02-24"] * 3, ["2019-03-03"] * 3, None), strict=True):
        file.write_text(json.dumps(result | {"cutoff_dates": cutoff}))
    apart = combine_table(files[:2], min_members=1)
    assert (apart.height, apart["n_members"].max()) == (18, 1)
    assert refusal(combine_table, files).code == "different_keys"
    assert_allclose(apart[LABELS][:9], np.reshape(result["predicted_quantiles"], (9, 9)))


def test_a_bound_on_hours_with_a_zone_needs_one_too():
    hours = [datetime(2026, 1, 6, hour).isoformat() + "+08:00" for hour in range(1, 13)]
    past = table(hours), pl.DataFrame({"date": hours, "actual": 10})
    assert refusal(evaluate, *past, after="2026-01-06T10:00").code == "ambiguous_timezone"
    assert evaluate(*past, after="2026-01-06T10:00+08:00").counts["scored"] == 2
    recipe = fit(*past, until=hours[9])
    assert recipe.fitted_on.last_date == "2026-01-06T02:00:00Z"
    assert evaluate(*past, recipe=recipe, after=recipe.fitted_on.last_date).counts["scored"] == 2


def test_a_column_of_blank_origins_is_refused():
    forecasts = pl.read_csv(CASES / "verdict_cv.csv").with_columns(cutoff=pl.lit(None, pl.String))
    with pytest.raises(PoolcastError, match="'cutoff': it is blank"):
        evaluate(forecasts)
