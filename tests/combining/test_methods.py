import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from poolcast import PoolcastError, combine
from tests import reference
from tests.support import DATA, DECILES, METHODS, TWO_CAMPS, rising

GRANITE = json.loads((DATA / "granite_reference.json").read_text())["cases"]
THREE = [0.1, 0.5, 0.9]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [83.5, 114, 144.5]),
        ({"weights": [0.4, 0.3, 0.2, 0.1]}, [82, 87.8333, 142.4333]),
        ({"method": "mixture"}, [82.6855, 114, 145.3145]),
        ({"method": "quantile_mean"}, [110, 114, 118]),
        ({"method": "quantile_median"}, [110, 114, 118]),
        ({"method": "iqr_weighted"}, [110, 114, 118]),
    ],
)
def test_two_camp_example(options, expected):
    assert_allclose(combine(TWO_CAMPS, **options).quantiles[[0, 4, 8]], expected, atol=5e-5)


@pytest.mark.parametrize(
    "method", ["linear_pool", "quantile_mean", "quantile_median", "iqr_weighted"]
)
def test_granite_reference(method):
    assert len(GRANITE) == 41
    for case in GRANITE:
        ours = combine(case["members"], method=method).quantiles
        assert_allclose(ours, case[method], rtol=0, atol=1e-9, err_msg=case["name"])


@pytest.mark.parametrize("size", [(2, 2), (2, 3), (3, 9), (7, 4), (13, 19), (64, 3), (33, 99)])
def test_unweighted_methods_equal_numpy_on_ragged_members(size):
    rng = np.random.default_rng(1)
    values = np.sort(rng.normal(size=(70, *size)))
    present = rng.random(values.shape[:2]) < 0.8
    present[:, :2] = True
    levels = np.arange(1, size[1] + 1) / (size[1] + 1)
    rivals = {
        "guarded_pool": reference.guarded_pool,
        "linear_pool": lambda kept: np.quantile(kept, levels),
        "quantile_mean": lambda kept: kept.mean(axis=0),
        "quantile_median": lambda kept: np.median(kept, axis=0),
    }
    for method, rival in rivals.items():
        expected = [rival(rows[kept]) for rows, kept in zip(values, present, strict=True)]
        ours = combine(values, present=present, levels=levels, method=method).quantiles
        assert_allclose(ours, expected, atol=1e-12)


def test_weighted_pool_follows_its_formula():
    rng = np.random.default_rng(2)
    for count in range(2, 9):
        values, weights = np.sort(rng.integers(0, 30, (count, 9))), rng.random(count)
        expected = [reference.weighted_pool(values, weights, level) for level in DECILES]
        ours = combine(values, weights=weights, method="linear_pool").quantiles
        assert_allclose(ours, expected, atol=1e-10)


def test_a_vanishing_weight_fades_out():
    faded = combine(TWO_CAMPS, weights=[1, 1, 1, 1e-12]).quantiles
    assert_allclose(faded, np.quantile(TWO_CAMPS[:3], DECILES), atol=1e-8)


def test_whole_weights_repeat_a_member_in_the_median():
    rng = np.random.default_rng(3)
    values, weights = np.sort(rng.normal(size=(200, 5, 9))), [1, 2, 3, 1, 1]
    ours = combine(values, weights=weights, method="quantile_median").quantiles
    assert_allclose(ours, np.median(np.repeat(values, weights, axis=1), axis=1))


@pytest.mark.parametrize("seed", range(60))
def test_mixture_equals_a_root_finder(seed):
    rng = np.random.default_rng(seed)
    levels = [DECILES, np.array(THREE), np.array([0.6, 0.7]), np.array([0.01, 0.2, 0.3, 0.45])][
        seed % 4
    ]
    count = rng.integers(2, 7)
    spreads = rng.choice([0.01, 1, 5, 30], (count, 1))
    values = np.sort(rng.normal(rng.normal(10, 20, (count, 1)), spreads, (count, len(levels))))
    values = values.round() if seed % 3 == 0 else values
    weights = np.ones(count) if seed % 5 < 3 else rng.random(count)
    bounds = (0, 35) if seed % 7 < 2 else (-1e6, 1e6)
    wanted = [0.001, 0.1, 0.2, 0.25, 1 / 3, 0.5, 0.75, 0.9, 0.999]
    ours = combine(
        values, method="mixture", levels=levels, weights=weights, output_levels=wanted,
        lower_bound=bounds[0], upper_bound=bounds[1],
    )  # fmt: skip
    expected = [reference.mixture(values, weights, levels, level, *bounds) for level in wanted]
    assert_allclose(ours.quantiles, expected, rtol=0, atol=2e-6)


def test_mixture_of_a_point_mass_and_a_slope():
    result = combine([[0, 0, 0], [10, 20, 30]], levels=THREE, output_levels=[0.1, 0.4, 0.75])
    assert result.method == "mixture"
    assert_allclose(result.quantiles, [0, 0, 20], atol=1e-9)


def test_mixture_stays_on_a_point_mass_that_ends_at_the_level():
    values = [[-1, 3, 5, 7, 9, 11, 13, 15, 17], [-2, 1, 2, 3, 4, 5, 6, 7, 8]]
    assert combine(values, method="mixture", lower_bound=0).quantiles[0] == 0


def test_iqr_weights_survive_an_underflowing_softmax():
    result = combine(np.vstack([np.full(9, 100), rising(116, 136, 156)]), method="iqr_weighted")
    assert_allclose(result.weights, [0.4, 0.2, 0.2, 0.2])
    assert result.quantiles[4] == pytest.approx(0.4 * 100 + 0.2 * (120 + 140 + 160))


def test_uncapped_iqr_weights_are_a_softmax_times_the_given_weights():
    values, given = np.arange(9) * np.array([[0.1], [0.2], [0.5]]), np.array([1, 2, 3])
    widths = values[:, 7] - values[:, 1]
    for unit_free, unit in ((False, 1), (True, widths.mean())):
        expected = softmax(1 / (widths / unit + 1e-6) / 2) * given
        options = {"temperature": 2, "max_weight": 1, "unit_free": unit_free, "weights": given}
        ours = combine(values, method="iqr_weighted", **options).weights
        assert_allclose(ours, expected / expected.sum(), rtol=1e-10)


@pytest.mark.parametrize("method", METHODS)
def test_a_lone_member_comes_back_unchanged(method):
    lone = np.array([[0, 0, 0.1, 0.7, 1.3, 2, 9, 9, 40]])
    result = combine(lone, method=method, min_members=1, weights=[0.3])
    assert_array_equal(result.quantiles, lone[0])
    assert result.kind == "single_member"
    assert result.flag
    assert np.isnan(result.score)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("weights", [None, [0.1, 0.3, 0.7, 0.13]])
def test_flat_members_give_exactly_their_value(method, weights):
    result = combine(np.full((4, 9), 100), method=method, weights=weights)
    assert_array_equal(result.quantiles, 100)
    assert (result.kind, result.score) == ("consensus", 0)


def test_levels_beyond_the_grid_come_from_the_tail():
    lone = combine([[80, 100, 120]], levels=THREE, output_levels=[0.95], min_members=1)
    pooled = combine(TWO_CAMPS, output_levels=[0.025, 0.25, 0.95])
    assert_allclose([lone.quantiles[0], *pooled.quantiles[1:]], [125.67, 86, 145.74], atol=5e-3)
    assert (lone.extrapolated, pooled.extrapolated) == (["p95"], ["p2.5", "p95"])


def test_bounds_cut_members_and_tails():
    result = combine(rising(-2, 0), lower_bound=0, upper_bound=8, output_levels=[0.001, 0.999])
    assert result.quantiles.tolist() == [0, 8]
    assert result.clipped.tolist() == [True, False]


def test_levels_may_come_in_any_order_and_with_float_noise():
    noisy = [1 - 0.9, 0.2, 0.1 + 0.2, *DECILES[3:].astype(np.float32)]
    result = combine(TWO_CAMPS[:, ::-1], levels=noisy[::-1])
    assert result.levels == DECILES[::-1].tolist()
    assert_allclose(result.quantiles, np.quantile(TWO_CAMPS, DECILES)[::-1])


@pytest.mark.parametrize("method", ["guarded_pool", "linear_pool"])
def test_the_pools_refuse_uneven_levels(method):
    with pytest.raises(PoolcastError, match="method=mixture"):
        combine([[1, 2, 3], [2, 3, 4]], levels=THREE, method=method)


@pytest.mark.parametrize("method", METHODS)
def test_a_batch_on_threads_equals_its_forecasts_one_by_one(method):
    values = np.sort(np.random.default_rng(4).gamma(2, 9, (3, 2500, 4, 9)).astype(np.float32))
    values = np.asfortranarray(values)
    values.flags.writeable = False
    batch = combine(values, method=method, threads=2)
    assert batch.quantiles.shape == (3, 2500, 9)
    for at in [(0, 0), (1, 1234), (2, 2499)]:
        one = combine(values[at], method=method)
        assert_array_equal(batch.quantiles[at], one.quantiles)
        assert batch.explain(*at) == one.explain()


def test_an_empty_batch_is_empty():
    assert combine(np.empty((0, 4, 9))).quantiles.shape == (0, 9)


def test_mixture_on_and_just_past_a_point_mass_at_zero():
    members = np.array([
        [8.1, 24.6, 36.5, 46.6, 56.1, 65.6, 75.7, 87.6, 104.1],
        [-15, -1.5, 7.8, 15.2, 22.1, 28.6, 36.2, 44.9, 58.5],
        [0, 0, 0, 0, 0, 0, 0, 0.6, 7.9],
        [-51.9, -34.1, -21.2, -10.3, 0, 10.3, 21.2, 34.1, 51.9],
        np.zeros(9),
    ])  # fmt: skip
    batch = members * np.linspace(0.5, 1.5, 40)[:, None, None] ** np.arange(5)[:, None]
    expected = [
        [reference.mixture(each, np.ones(5), DECILES, level) for level in DECILES] for each in batch
    ]
    found = combine(batch, method="mixture").quantiles
    assert_allclose(found, expected, atol=1e-6)
    assert (found[:, 1:4] == 0).all()
