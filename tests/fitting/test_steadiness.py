"""The default fit learns what lasts, and leaves the rest alone."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from poolcast import (
    PoolcastError,
    PoolcastNote,
    Recipe,
    combine,
    combine_table,
    evaluate,
    fit,
    order,
)
from tests.support import DECILES, by_name, history, normal, quantiles_in

RIGHT = normal(100, 10)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def both_say(curves, actuals, **keys):
    curves = np.broadcast_to(curves, (*actuals.shape, 9))
    return history(np.stack([curves, curves], axis=2), actuals, **keys)


def answer(recipe, curve=RIGHT, **options):
    return combine([curve, curve], names="AB", recipe=recipe, **options).quantiles


def test_each_series_trusts_the_member_that_is_right_for_it():
    first_half = (np.arange(20) < 10)[:, None, None]
    means = np.where(first_half, [100, 130], [130, 100]) * np.ones((20, 30, 2))
    past = history(normal(means, 10), 100 + 10 * noise(20, 30))
    recipe = fit(*past, calibration="none")
    medians = combine_table(past[0], recipe=recipe)["p50"]
    assert medians.max() < 106  # equal weights give 115
    with pytest.warns(PoolcastNote, match="1 series, such as '99', take the recipe's overall"):
        unseen = combine_table(past[0].filter(series=0).with_columns(series=99), recipe=recipe)
    assert unseen["p50"][0] == pytest.approx(115, abs=3)


def test_each_step_trusts_the_member_that_is_right_at_it():
    means = np.tile([[100, 130], [130, 100]], (20, 15, 1))
    recipe = fit(*history(normal(means, 10), 100 + 10 * noise(20, 30), horizon=2))
    steps = combine([[RIGHT, RIGHT]] * 3, names="AB", steps=[1, 2, 9], recipe=recipe)
    assert_allclose(steps.weights[:, 0], [1, 0, 0], atol=0.05)


def test_a_newcomer_takes_part_with_a_modest_weight():
    values = np.broadcast_to(normal([100, 130], 10), (30, 20, 2, 9))
    recipe = fit(*history(values, 100 + 10 * noise(30, 20)))
    a, b, new = combine([RIGHT] * 3, names=["A", "B", "new"], recipe=recipe).weights
    assert b < new < a / 2
    with pytest.raises(PoolcastError, match="another case"):
        combine([RIGHT] * 2, names=["a", "B"], recipe=recipe)


def test_a_spread_that_is_always_too_narrow_is_widened_into_the_tail():
    recipe = fit(*both_say(normal(100, 5), 100 + 10 * noise(100, 30)))
    found = answer(recipe, normal(100, 5), output_levels=[0.1, 0.5, 0.9, 0.975])
    assert_allclose(found, norm.ppf([0.1, 0.5, 0.9, 0.975], 100, 10), atol=1)


def test_the_centre_does_not_follow_one_regime():
    bias = np.where(np.arange(32) < 12, 25, 0)
    recipe = fit(*both_say(RIGHT, 100 + bias + 10 * noise(100, 32)))
    assert answer(recipe)[4] == 100


def test_errors_of_a_surge_are_not_carried_past_it():
    level = 100 * 1.25 ** np.arange(12)
    actuals = level * (1.3 + 0.1 * noise(40, 12))
    recipe = fit(*both_say(normal(level, level / 10), actuals))
    assert_allclose(answer(recipe), RIGHT)
    assert any("demand changed" in line for line in recipe.summary)


@pytest.mark.parametrize("calibration", ["auto", "additive", "multiplicative"])
def test_members_that_all_say_0_get_no_order(calibration):
    actuals = np.random.default_rng(0).poisson(3, (40, 20)).astype(float)
    recipe = fit(*both_say(np.linspace(0, 2, 9), actuals), calibration=calibration, lower_bound=0)
    assert answer(recipe, np.linspace(0, 2, 9))[-1] > 4
    zeros = {"A": np.zeros((3, 9)), "B": np.zeros((3, 9))}
    for lead_time in (0, 2):
        ordered = order(zeros, recipe=recipe, service_level=0.99, lead_time=lead_time)
        assert ordered.order_quantity == 0


def capped(curve, cap):
    forecasts, actuals = both_say(curve, 200 + 30 * noise(50, 40))
    sold_out = pl.col("actual") >= cap
    return forecasts, actuals.with_columns(pl.col("actual").clip(None, cap), stockout=sold_out)


@pytest.mark.parametrize("calibration", ["auto", "additive"])
def test_stockouts_do_not_teach_that_demand_is_low(calibration):
    right = normal(200, 30)
    recipe = fit(*capped(right, 225), calibration=calibration)
    target = order({"A": right, "B": right}, recipe=recipe, service_level=0.95).target
    assert target == pytest.approx(norm.ppf(0.95, 200, 30), abs=4)


def test_a_sale_above_a_quantile_is_a_miss():
    low = normal(170, 30)
    past = capped(low, 225)
    held = by_name(evaluate(*past))["A"].calibration.coverage["p90"].rate
    assert held == pytest.approx(norm.cdf(low[-1], 200, 30), abs=0.03)
    assert_allclose(answer(fit(*past), low)[[0, 4]], normal(200, 30)[[0, 4]], atol=3)


def test_the_gain_is_that_of_recipes_which_had_not_seen_the_origins():
    values = np.broadcast_to(normal([100, 130], 10), (30, 6, 2, 9))
    forecasts, actuals = history(values, y := 100 + 10 * noise(30, 6))
    losses = np.zeros(2)
    for origin in range(2, 6):
        earlier = fit(forecasts.filter(pl.col("origin") < origin), actuals)
        for i, options in enumerate([{"recipe": earlier}, {}]):
            made = combine_table(forecasts.filter(origin=origin), **options)
            miss = y[:, origin, None] - quantiles_in(made)
            losses[i] += np.maximum(DECILES * miss, (DECILES - 1) * miss).sum()
    validation = fit(forecasts, actuals).validation
    assert validation.gain == pytest.approx(1 - losses[0] / losses[1])
    assert 0 < validation.gain_low < validation.gain < validation.gain_high


def test_a_recipe_file_is_checked_once_and_follows_its_contents(tmp_path):
    recipe = fit(*both_say(RIGHT, 100 + 10 * noise(5, 5)))
    recipe.save(path := tmp_path / "recipe.json")
    assert Recipe.load(path) is Recipe.load(path)
    recipe.model_copy(update={"correlation": 0.5}).save(path)
    assert Recipe.load(path).correlation == 0.5
