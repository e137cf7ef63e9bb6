import json

import msgspec
import numpy as np
import polars as pl
import pytest
import scoringrules
from numpy.testing import assert_allclose
from scipy.stats import binomtest, norm

from poolcast import Client, PoolcastError, evaluate, score
from tests import reference
from tests.support import DECILES, LABELS, by_name, history, normal, run, shared

RNG = np.random.default_rng(0)
MEAN = RNG.uniform(50, 150, (12, 1)) * np.ones(40)
ACTUALS = RNG.normal(MEAN, 10)
# A is right; B is too high and too sure.
VALUES = np.stack([normal(MEAN, 10), normal(MEAN + 12, 4)], axis=2)
PAST = history(VALUES, ACTUALS, horizon=4)


@pytest.fixture(scope="module")
def report():
    return evaluate(*PAST, baseline="B")


def test_accuracy_equals_independent_calculations(report):
    ours, actual, quantiles = by_name(report)["A"], ACTUALS.ravel(), VALUES[:, :, 0].reshape(-1, 9)
    crps = scoringrules.crps_quantile(actual, quantiles, DECILES)
    errors = np.abs(ACTUALS - MEAN)
    assert (ours.wis, ours.mwql) == pytest.approx((crps.mean(), crps.sum() / actual.sum()))
    assert (ours.mae, ours.nmae) == pytest.approx((errors.mean(), errors.sum() / actual.sum()))
    losses = scoringrules.quantile_score(actual[:, None], quantiles, DECILES)
    assert_allclose(list(ours.pinball.values()), losses.mean(axis=0))
    assert_allclose(score(VALUES.reshape(-1, 2, 9), actual).pinball[0], losses.mean(axis=0))

    def density(curve, x):
        return (
            np.diff([reference.curve_cdf(curve, DECILES, x + h) for h in (-1e-6, 1e-6)])[0] / 2e-6
        )

    assert ours.log_score == pytest.approx(-np.log(list(map(density, quantiles, actual))).mean())
    ratios = errors.sum(axis=1) / np.abs(ACTUALS - MEAN - 12).sum(axis=1)
    assert ours.relative.geometric_mean["mae"] == pytest.approx(np.exp(np.log(ratios).mean()))


def test_mase_and_the_naive_baseline_see_nothing_after_the_origin():
    report = evaluate(*PAST, season_length=3)
    scaled, naive = [], []
    for series, period in np.ndindex(ACTUALS.shape):
        if len(known := ACTUALS[series, : period // 4 * 4]):
            scale = np.abs(known[3:] - known[:-3]).mean()
            scaled.append(abs(ACTUALS[series, period] - MEAN[series, period]) / scale)
            naive.append(abs(ACTUALS[series, period] - known[-3:][period % 4 % 3]))
    assert by_name(report)["A"].mase == pytest.approx(np.mean(scaled))
    assert report.baseline.mae == pytest.approx(np.mean(naive))


@pytest.mark.parametrize(("sd", "crps"), [(0.3, 0.67), (1, 0.56), (3, 0.83)])
def test_crps_of_normals(sd, crps):
    levels, actuals = np.arange(1, 200) / 200, norm.ppf((np.arange(2000) + 0.5) / 2000)
    quantiles = np.tile(sd * norm.ppf(levels), (2000, 1, 1))
    assert 2 * score(quantiles, actuals, levels).pinball.mean() == pytest.approx(crps, abs=0.01)


def test_coverage_has_wilson_intervals(report):
    ours = by_name(report)["B"]
    low, high = VALUES[:, :, 1, 0], VALUES[:, :, 1, 8]
    p90, hits = ours.calibration.coverage["p90"], int((high >= ACTUALS).sum())
    assert (p90.hits, p90.n) == (hits, 480)
    assert (p90.low, p90.high) == pytest.approx(binomtest(hits, 480).proportion_ci(method="wilson"))
    assert (ours.calibration.below, ours.calibration.above) == ((low > ACTUALS).sum(), 480 - hits)
    assert ours.by["step"]["2"].below == (low > ACTUALS)[:, 1::4].sum()
    assert set(ours.by) == {"step", "series", "origin", "size_fifth", "disagreement"}


def test_a_group_that_is_off_is_called_out():
    spread = np.where(np.arange(40) < 10, 2.1, 0.7)[:, None]
    actuals = np.random.default_rng(1).normal(100, 10 * spread, (40, 60))
    values = np.stack([normal(np.full((40, 60), 100), 10)] * 2, axis=2)
    report = evaluate(
        *history(values, actuals, shop=["city"] * 10 + ["town"] * 30), group_by=["shop"]
    )
    assert by_name(report)["A"].calibration.off == []
    assert any("p90 holds 7" in text and "shop city" in text for text in report.warnings)


def test_the_verdict_and_its_interval(report):
    assert (report.verdict.winner, report.forecasters[0].name) == ("A", "A")
    gap = by_name(report)["B"].from_best
    assert 0 < gap.low < gap.difference < gap.high
    assert gap.difference == pytest.approx(by_name(report)["B"].mwql - by_name(report)["A"].mwql)


def test_a_leader_that_fades_does_not_win():
    swapped = np.concatenate([VALUES[:, :20], VALUES[:, 20:, ::-1]], axis=1)
    verdict = evaluate(*history(swapped, ACTUALS)).verdict
    assert (verdict.chosen, verdict.winner) == ("A", None)


def test_covering_a_huge_series_neither_wins_nor_loses():
    values = np.stack([VALUES[:, :, 0]] * 2, axis=2)
    values[0], actuals = values[0] * 1000, ACTUALS * np.r_[1000, np.ones(11)][:, None]
    forecasts, actuals = history(values, actuals)
    report = evaluate(forecasts.remove(series=0, member="B"), actuals)
    a, b = by_name(report)["A"], by_name(report)["B"]
    assert (a.n, b.n, report.verdict.winner) == (480, 440, None)
    assert b.from_best.difference == pytest.approx(0, abs=1e-12)
    assert b.participation.excluded == {"missing": 40}


def test_participation_tells_what_a_member_adds_and_costs():
    forecasts = PAST[0].with_columns(seconds=pl.int_range(pl.len()) % 2 + 0.5)
    scores = by_name(evaluate(forecasts, PAST[1]))
    b = scores["B"].participation
    assert b.costs == {"seconds": 1.5}
    assert (b.pool_mwql, b.pool_mwql_without) == pytest.approx(
        (scores["guarded_pool"].mwql, scores["A"].mwql)
    )


def test_missing_actuals_and_stockouts_without_a_sale_are_counted_and_not_scored():
    closed = pl.col("date") == 1
    actuals = PAST[1].with_columns(stockout=closed, actual=pl.col("actual") * ~closed)
    report = evaluate(PAST[0], actuals.remove(date=2))
    assert [report.counts[name] for name in ("scored", "stockout", "no_actual")] == [456, 12, 12]
    assert by_name(report)["A"].mae == pytest.approx(np.abs(ACTUALS - MEAN)[:, 2:].mean())


def test_zero_actuals_are_covered_and_leave_scaled_scores_null():
    values = np.tile([0] * 8 + [2.0], (2, 6, 2, 1))
    a = by_name(evaluate(*history(values, np.zeros((2, 6)))))["A"]
    assert (a.coverage_80, a.mwql, a.nmae, a.mase, a.log_score) == (1, None, None, None, None)
    assert set(a.why_null) == {"mwql", "nmae", "mase", "log_score"}


@pytest.mark.parametrize(
    ("actuals", "says"),
    [
        (
            pl.concat([PAST[1], PAST[1][5].with_columns(actual=1.0)]),
            "two different actuals for series='0', date='6'",
        ),
        (PAST[1].with_columns(pl.col("series") + 100), "none is for a forecast such as"),
        (PAST[1].drop("actual"), "an actual column"),
        (PAST[1].with_columns(stockout=pl.lit("maybe")), "neither true nor false"),
    ],
)
def test_unusable_actuals_are_refused(actuals, says):
    with pytest.raises(PoolcastError, match=says):
        evaluate(PAST[0], actuals)


@pytest.mark.parametrize("dropped", ["origin", "step", "date"])
def test_any_two_of_origin_step_and_date_give_the_third(report, dropped):
    again = by_name(evaluate(PAST[0].drop(dropped), PAST[1], baseline="B"))["A"]
    assert (again.mase, again.orders) == (by_name(report)["A"].mase, by_name(report)["A"].orders)


def test_a_horizon_from_zero_and_a_calendar_with_gaps(report):
    expected = by_name(report)["A"]
    hub = (
        PAST[0].with_columns(pl.col("origin") + 1, horizon=pl.col("step") - 1).drop("step", "date")
    )
    assert by_name(evaluate(hub, PAST[1]))["A"].mae == expected.mae
    gapped = [each.with_columns(pl.col("date") + (pl.col("date") + 1) // 4 * 2) for each in PAST]
    assert evaluate(*gapped).counts["origins"] == 10


def test_the_more_accurate_model_can_be_the_worse_for_the_decision():
    rng = np.random.default_rng(2)
    actuals = np.repeat(rng.choice([8.0, 10.5], (30, 22), p=[0.7, 0.3]), 10, axis=1)
    truth = actuals[:, (np.arange(20)[:, None] * 10 + np.arange(30)).ravel()]
    biased, noisy = truth - 0.6, truth + rng.normal(0, 3, truth.shape)
    past = history(normal(np.stack([biased, noisy], axis=2), 1), actuals, horizon=30, stride=10)
    options = {
        "stitch": "latest",
        "block": 10,
        "normal_range": [0, 10],
        "decide_by": "missed_alarms",
    }
    report = evaluate(*past, review_period=1, **options)
    a, b = by_name(report)["A"], by_name(report)["B"]
    assert b.nmae > 3.5 * a.nmae
    assert a.consumed.missed_alarms == a.consumed.alarms > 2 * b.consumed.missed_alarms
    assert (a.consumed.n, a.consumed.bias, a.consumed.toward_inside) == pytest.approx((600, 0.6, 1))
    assert b.consumed.noise == pytest.approx(3 / 10**0.5, rel=0.1)
    assert list(report.step_shares.values()) == [1] * 10 + [0] * 20
    assert (report.verdict.winner, report.verdict.at_odds["nmae"]) == ("B", "A")


@pytest.mark.parametrize(
    ("stitch", "errors"), [("first", [1, 2, 2]), ("mean", [1, 1.5, 2]), ("latest", [1, 1])]
)
def test_stitching(stitch, errors):
    values = np.broadcast_to(np.array([11, 12, 11, 12.0])[:, None, None], (1, 4, 2, 9))
    report = evaluate(*history(values, np.full((1, 3), 10.0), horizon=2, stride=1), stitch=stitch)
    assert by_name(report)["A"].consumed.mae == pytest.approx(np.mean(errors))


def test_every_door_gives_the_same_report(tmp_path, server, http):
    files = [tmp_path / "f.csv", tmp_path / "a.csv"]
    for table, file in zip(PAST, files, strict=True):
        table.write_csv(file)
    expected = evaluate(*PAST, steps=[1, 2])
    command = ["evaluate", files[0], "--actuals", files[1], "--steps", "1-2"]
    assert json.loads(run(*command, "-o", "-").stdout) == msgspec.to_builtins(expected)
    with Client(server.url) as client:
        assert client.evaluate(*files, steps=[1, 2]) == expected
    rows = {"forecasts": PAST[0].to_dicts(), "actuals": PAST[1].to_dicts(), "steps": [1, 2]}
    assert http.post("/v1/evaluate", json=rows).json() == msgspec.to_builtins(expected)
    shown = run(*command, "-o", tmp_path / "r.csv", "--gate", "A")
    assert (shown.exit_code, run(*command, "--gate", "B").exit_code) == (0, 1)
    assert "Use A." in shown.stdout
    assert pl.read_csv(tmp_path / "r.csv")["mwql"][0] == expected.forecasters[0].mwql


def test_the_html_report_stands_alone_and_keeps_names_as_text(browser, tmp_path):
    name = "<img src=x onerror=alert(1)> $x_$"
    PAST[0].with_columns(pl.col("member").replace("A", name)).write_csv(tmp_path / "f.csv")
    run(
        "evaluate",
        tmp_path / "f.csv",
        "--actuals",
        "-",
        "-o",
        tmp_path / "r.html",
        stdin=PAST[1].write_csv(),
    )
    page = browser.new_page()
    page.goto((tmp_path / "r.html").as_uri())
    assert page.locator("tr.chosen td").first.inner_text() == f"{name} model"
    images = page.evaluate("[...document.images].map(i => [i.src.slice(0, 5), i.naturalWidth > 0])")
    assert images == [["data:", True]] * 8
    page.close()


def test_bakery_scores():
    scores = by_name(
        evaluate(shared("bakery_daily/forecasts.parquet"), shared("bakery_daily/actuals.parquet"))
    )
    names = ("patchtst_fm_r1", "linear_pool", "seasonal_naive")
    assert [round(scores[name].mwql, 3) for name in names] == [0.172, 0.176, 0.241]


def test_flusight_season_scores():
    actuals = shared("flusight/actuals.parquet")
    published = by_name(evaluate(shared("flusight/season_published.parquet"), actuals))
    nine = by_name(evaluate(shared("flusight/season.parquet"), actuals, levels=DECILES))
    assert list(nine["mixture"].pinball) == LABELS
    for ours, wis, coverage in [
        (published["FluSight-ensemble"], 276.069, 0.840),
        (published["FluSight-lop_norm"], 272.807, 0.920),
        (published["FluSight-trained_mean"], 298.217, 0.813),
        (nine["quantile_median"], 338.302, 0.837),
        (nine["quantile_mean"], 337.710, 0.852),
        (nine["mixture"], 327.925, 0.917),
        (nine["linear_pool"], 324.771, 0.887),
    ]:
        assert (ours.n, ours.wis, ours.coverage_80) == pytest.approx((576, wis, coverage), abs=6e-4)
