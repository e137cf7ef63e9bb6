"""The default pool: Granite's, but never more certain than the median member."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

from poolcast import combine, combine_table, evaluate, order, order_table
from tests import reference
from tests.support import DECILES, TWO_CAMPS, history, normal, plain_table, shared

WANTED = np.array([0.001, 0.05, 0.1, 0.25, 0.499, 0.5, 0.501, 0.6, 0.85, 0.9, 0.975, 0.999])
TENS = np.arange(10.0, 100, 10)
VALUES = st.integers(-400, 400).map(lambda quarters: quarters / 4)
WEIGHTS = st.sampled_from([1, 1, 2, 7, 0.01])


def even(count):
    return np.arange(1, count + 1) / (count + 1)


@st.composite
def ensembles(draw):
    count, levels = draw(st.integers(1, 7)), draw(st.sampled_from([2, 3, 4, 9, 19]))
    rows = np.sort(draw(arrays(float, (count, levels), elements=VALUES)))
    weights = draw(st.none() | arrays(float, count, elements=WEIGHTS))
    return rows, {"weights": weights, "levels": even(levels), "min_members": 1}


def test_the_two_camp_example_keeps_its_nine_values():
    result = combine(TWO_CAMPS)
    assert result.method == "guarded_pool"
    assert_array_equal(result.quantiles, [83.5, 85, 87, 89, 114, 139, 141, 143, 144.5])


def test_members_that_agree_are_narrowed_only_by_linear_pool():
    assert_array_equal(combine([TENS] * 4).quantiles, TENS)
    assert_allclose(combine([TENS] * 4, method="linear_pool").quantiles[[0, 8]], [15, 85])


@given(ensembles())
def test_identical_members_come_back_unchanged_at_any_level(ensemble):
    rows, options = ensemble
    ours = combine([rows[0]] * len(rows), output_levels=WANTED, **options).quantiles
    assert_allclose(ours, reference.curve_quantile(rows[0], options["levels"], WANTED), atol=1e-9)


@given(ensembles(), st.sampled_from([None, 0]))
def test_the_guard_holds_at_every_level_and_nothing_crosses(ensemble, lower_bound):
    rows, options = ensemble
    options |= {"output_levels": WANTED, "lower_bound": lower_bound}
    ours = combine(rows, **options).quantiles
    median = combine(rows, method="quantile_median", **options).quantiles
    assert (np.sign(WANTED - 0.5) * (ours - median) >= 0).all()
    assert (np.diff(ours) >= -1e-12).all()


def test_beyond_the_members_levels_it_is_the_wider_of_the_two_pools():
    values = np.sort(np.random.default_rng(0).gamma(2, 10, (300, 4, 9)))
    for rows, ours in zip(values, combine(values, output_levels=WANTED).quantiles, strict=True):
        pooled = reference.curve_quantile(np.quantile(rows, DECILES), DECILES, WANTED)
        median = reference.curve_quantile(np.median(rows, axis=0), DECILES, WANTED)
        sides = [WANTED < 0.5, WANTED > 0.5]
        wider = [np.minimum(pooled, median), np.maximum(pooled, median)]
        assert_allclose(ours, np.select(sides, wider, pooled), atol=1e-9)


def test_a_level_does_not_depend_on_the_others_asked_for():
    values = np.sort(np.random.default_rng(1).gamma(2, 10, (50, 3, 9)))
    together = combine(values, output_levels=WANTED).quantiles
    for i, level in enumerate(WANTED):
        assert_allclose(combine(values, output_levels=[level]).quantiles[:, 0], together[:, i])


def test_an_order_is_guarded_at_each_items_own_service_level():
    levels = [0.3, 0.5, 0.9, 0.975]
    forecasts = plain_table(np.broadcast_to(normal(100, 10), (4, 3, 9)))
    items = pl.DataFrame({"series": ["s0", "s1", "s2", "s3"], "service_level": levels})
    orders = order_table(forecasts, items, method="guarded_pool", on_hand=0)
    assert_allclose(orders["target"], norm.ppf(levels, 100, 10))
    answer = order([normal(100, 10)] * 3, method="guarded_pool", service_level=0.5)
    assert answer.expected_shortage == pytest.approx(10 * norm.pdf(0), rel=0.01)


@pytest.mark.parametrize("options", [{}, {"method": None}, {"method": "linear_pool"}])
def test_a_stored_recipe_keeps_the_pool_that_it_had(options):
    result = combine([TENS] * 4, recipe={"format_version": 1, "options": options})
    assert result.method == "linear_pool"
    assert_allclose(result.quantiles, np.quantile([TENS] * 4, DECILES))


@pytest.mark.parametrize("gate", ["guarded_pool", "linear_pool"])
def test_sharing_a_median_does_not_stop_a_pool_from_winning(gate):
    values = np.broadcast_to(normal([80, 110, 114], [9, 8, 30]), (4, 8, 3, 9))
    actuals = np.full((4, 8), np.median(values[0, 0]))
    verdict = evaluate(*history(values, actuals), decide_by="nmae", gate=gate).verdict
    assert (verdict.winner, verdict.gate_passed) == (gate, True)


def test_three_granite_members_hold_three_quarters_of_real_actuals():
    shares = []
    for name in ("bakery_daily", "carparts_monthly"):
        forecasts = pl.read_parquet(shared(f"{name}/forecasts.parquet"))
        granite = forecasts.filter(pl.col("member").str.contains(r"_r\d"))
        actuals = pl.read_parquet(shared(f"{name}/actuals.parquet"))
        both = combine_table(granite, crossing="sort").join(actuals, on=["series", "date"])
        assert both["n_members"].unique().to_list() == [3]
        shares.append(both.select(pl.col("actual").is_between("p10", "p90").mean()).item())
    assert np.mean(shares) >= 0.75
