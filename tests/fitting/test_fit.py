import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import linprog

from poolcast import PoolcastError, combine, combine_table, evaluate, fit, order, order_table
from poolcast.evaluation.history import History
from poolcast.fitting.validation import splits
from poolcast.fitting.weights import Sample, best_weights
from tests.support import DECILES, by_name, history, normal, shared

ALONE = {"min_members": 1}


def one_member(actuals, curve, **keys):
    return history(np.broadcast_to(curve, (*actuals.shape, 1, 9)), actuals, **keys)


def test_weights_equal_the_linear_programme():
    rng = np.random.default_rng(0)
    truth = rng.normal(100, 20, 150)
    values = normal(truth[:, None] + rng.normal(0, [4, 6, 15], (150, 3)), np.array([5, 9, 3]))
    actual, rows = rng.normal(truth, 5), values.transpose(0, 2, 1).reshape(-1, 3)
    eye, levels = sparse.eye(len(rows)), np.tile(DECILES, 150)
    equations = sparse.bmat([[rows, eye, -eye], [np.ones((1, 3)), None, None]])
    optimum = linprog(
        np.r_[0, 0, 0, levels, 1 - levels], A_eq=equations, b_eq=np.r_[np.repeat(actual, 9), 1]
    )
    # Counting each forecast a thousand times leaves the pull toward equal weights no say.
    sample = Sample(values, np.ones((150, 3)), actual, np.full(150, 1e3), np.zeros(150, int))
    found = np.exp(best_weights(sample, DECILES, np.zeros(1), np.empty((0, 9))).own)
    assert_allclose(found / found.sum(), optimum.x[:3], atol=2e-3)


def good_and_bad(series, origins):
    actuals = np.random.default_rng(1).normal(100, 10, (series, origins))
    return history(np.broadcast_to(normal([100, 130], 10), (series, origins, 2, 9)), actuals)


def test_a_bad_member_loses_weight_unless_history_is_thin():
    rich, thin = fit(*good_and_bad(30, 20)), fit(*good_and_bad(1, 1))
    assert rich.weights["A"] > 0.95
    assert 0.5 < thin.weights["A"] < 0.8


def test_weights_per_level_follow_whoever_is_right_at_that_level():
    right = normal(100, 10)
    values = np.array([right + np.r_[[0] * 5, [20] * 4], right - np.r_[[20] * 4, [0] * 5]])
    actuals = np.random.default_rng(2).normal(100, 10, (50, 40))
    past = history(np.broadcast_to(values, (50, 40, 2, 9)), actuals)
    recipe = fit(*past, weighting="per_level", calibration="none")
    assert_allclose(combine(values, names="AB", recipe=recipe).quantiles, right, atol=1.5)
    lone = combine(values[:1], names="A", recipe=recipe, **ALONE)
    assert lone.degraded
    assert_allclose(lone.quantiles, values[0])


def test_members_that_are_already_right_are_left_alone():
    actuals = np.random.default_rng(3).normal(100, 10, (30, 20))
    recipe = fit(*one_member(actuals, normal(100, 10)), **ALONE)
    assert recipe.validation.chosen == "guarded_pool"


def test_the_conformal_rank():
    recipe = fit(
        *one_member(np.arange(1, 13.0)[:, None], np.arange(9.0) - 7),
        calibration="additive",
        **ALONE,
    )
    assert combine([np.arange(9) - 7], recipe=recipe).quantiles[7] == pytest.approx(11)


def test_too_few_points_are_refused_or_left_uncalibrated():
    past = one_member(np.arange(5.0)[:, None], normal(0, 1))
    with pytest.raises(PoolcastError, match="need 9"):
        fit(*past, calibration="additive", **ALONE)
    recipe = fit(*past, **ALONE)
    assert recipe.calibration is None
    assert "left alone: 5 forecasts have an actual" in " ".join(recipe.summary)


def test_each_step_is_calibrated_on_its_own_errors():
    past = one_member(np.tile([101.0, 110.0], (4, 10)) + 0.5, normal(100.5, 1), horizon=2)
    recipe = fit(*past, **ALONE)
    result = combine([[normal(100.5, 1)]] * 3, recipe=recipe, groups=[1, 2, 3])
    assert_allclose(result.quantiles[:2, 4], [101.5, 110.5])
    assert result.calibration.tolist() == ["group", "group", "fallback"]


@pytest.mark.parametrize("shift", [-0.3, 0, 0.3, 0.6])
def test_300_points_bring_a_shifted_p90_back(shift):
    curve, held = np.exp(normal(5, 0.6)), []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        recipe = fit(*one_member(rng.lognormal(5 + shift, 0.6, (30, 10)), curve), **ALONE)
        held.append(
            np.mean(
                rng.lognormal(5 + shift, 0.6, 20_000)
                <= combine([curve], recipe=recipe).quantiles[8]
            )
        )
    assert 0.89 <= np.mean(held) <= 0.91


def test_each_group_is_brought_to_its_level_and_a_thin_one_falls_back():
    spreads, rng = np.r_[[0.3] * 20, [0.9] * 20, 0.5][:, None], np.random.default_rng(4)
    kinds = ["calm"] * 20 + ["wild"] * 20 + ["new"]
    before, after = (
        one_member(rng.lognormal(5, spreads, (41, 150)), np.exp(normal(5, 0.6)), kind=kinds)
        for _ in range(2)
    )
    recipe = fit(
        before[0].remove(pl.col("date") > 3, kind="new"), before[1], calibrate_by="kind", **ALONE
    )
    groups = by_name(evaluate(*after, recipe=recipe, allow_fitted_dates=True))["recipe"].by["kind"]
    assert [groups[kind].coverage["p90"].rate for kind in ("calm", "wild")] == pytest.approx(
        [0.9] * 2, abs=0.02
    )
    assert "'new'" in " ".join(recipe.notes)
    used = (
        combine_table(after[0], recipe=recipe).select("kind", "calibration").unique().sort("kind")
    )
    assert used["calibration"].to_list() == ["group", "fallback", "group"]


def test_a_window_follows_drift_and_results_keep_to_the_bounds():
    actuals = np.random.default_rng(5).normal(np.r_[[50] * 15, [2] * 5], 5, (60, 20)).clip(0)
    past = one_member(actuals, normal(30, 5))
    recipe = fit(*past, window=4, calibration="additive", lower_bound=0, **ALONE)
    quantiles = combine(
        [normal(30, 5)], recipe=recipe, output_levels=[0.01, 0.1, 0.5, 0.95]
    ).quantiles
    assert_allclose(quantiles, [0, 0, 2, 2 + 5 * 1.645], atol=1)
    assert (quantiles[0], recipe.fitted_on.origins) == (0, 4)
    assert order({"A": normal(30, 5)}, recipe=recipe, service_level=0.95).target == pytest.approx(
        quantiles[3]
    )


@pytest.mark.parametrize("correlation", [0.1, 0.6])
def test_the_correlation_is_recovered(correlation):
    common, own = np.split(np.random.default_rng(6).standard_normal((100, 10, 8)), [1], axis=2)
    actuals = 100 + 10 * (correlation**0.5 * common + (1 - correlation) ** 0.5 * own).reshape(
        100, 70
    )
    past = one_member(actuals, normal(100, 10), horizon=7)
    recipe = fit(*past, calibration="additive", **ALONE)
    assert recipe.correlation == pytest.approx(correlation, abs=0.1)
    orders = order_table(past[0].filter(series=0, origin=0), recipe=recipe, review_period=7)
    assert orders["correlation"].item() == recipe.correlation
    assert orders["target"].item() == pytest.approx(
        700 + 12.8 * (7 + 42 * recipe.correlation) ** 0.5, abs=5
    )


def test_validation_never_learns_from_after_its_origin():
    from poolcast.contract.resolving import FIT, resolve
    from poolcast.io.files.table import Reader, Source
    from poolcast.io.tables.history import read_history

    forecasts, actuals = history(np.ones((5, 60, 2, 9)), np.ones((5, 30)), horizon=6, stride=2)
    read = read_history([Source("f", forecasts)], Source("a", actuals), resolve(FIT, {}), Reader())
    past = History.of(*read[:2], read[2].pooling.levels)
    folds = list(splits(past, None))
    assert len(folds) == 4
    assert all(past.period[known].max() <= past.origin[judged].min() for known, judged in folds)


def test_a_recipe_is_not_scored_on_its_own_dates_unless_asked():
    past = good_and_bad(10, 20)
    recipe = fit(*past, until=12)
    with pytest.raises(PoolcastError, match="after=12"):
        evaluate(*past, recipe=recipe)
    assert by_name(evaluate(*past, recipe=recipe, after="12"))["recipe"].n == 80


def halves(forecasts, actuals, origin):
    """Fit on the first half of the origins; score the first half and the second."""
    origins = forecasts[origin].unique().sort()
    cut = origins[len(origins) // 2]
    earlier = forecasts.filter(pl.col(origin) < cut), actuals.filter(pl.col("date") <= cut)
    recipe = fit(*earlier, crossing="sort", lower_bound=0)
    later = forecasts.filter(pl.col(origin) >= cut)
    options = {"crossing": "sort", "review_period": 1}
    return evaluate(*earlier, **options), by_name(
        evaluate(later, actuals, recipe=recipe, allow_fitted_dates=True, **options)
    )


def test_real_demand_beats_the_default_pool_and_the_best_member():
    ratios = []
    for name in ("bakery_daily", "carparts_monthly"):
        every, actuals = (
            pl.read_parquet(shared(f"{name}/{part}.parquet")) for part in ("forecasts", "actuals")
        )
        for forecasts in (every, every.filter(pl.col("member").str.contains(r"_r\d"))):
            first, second = halves(forecasts, actuals, "origin")
            best = min(
                (each for each in first.forecasters if each.kind == "member"),
                key=lambda each: each.mwql,
            )
            ours = second["recipe"]
            assert ours.mwql < min(second[best.name].mwql, second["linear_pool"].mwql)
            assert 0.85 <= ours.calibration.coverage["p90"].rate <= 0.93
            ratios.append(ours.mwql / second["linear_pool"].mwql)
    assert np.exp(np.log(ratios).mean()) <= 0.965


def test_a_flu_season_is_not_made_worse():
    tables = (pl.read_parquet(shared(f"flusight/{part}.parquet")) for part in ("season", "actuals"))
    second = halves(*tables, "reference_date")[1]
    assert second["recipe"].n == second["mixture"].n
    assert second["recipe"].mwql <= 1.01 * second["mixture"].mwql
