"""Fill rates, uncertain lead times and a ceiling on stock."""

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import norm

from poolcast import PoolcastError, combine, evaluate, fit, order
from tests.evaluation.test_replay import LOST, shop
from tests.support import by_name, normal

pytestmark = pytest.mark.filterwarnings("ignore::poolcast.PoolcastNote")
DAY = normal(100, 20)


def mean_shortage(stock, steps):
    sd, z = 20 * steps**0.5, (stock - 100 * steps) / (20 * steps**0.5)
    return sd * (norm.pdf(z) - z * norm.sf(z))


@pytest.mark.parametrize("method", [None, "mixture", "quantile_mean"])
def test_a_fill_rate_over_one_step(method):
    answer = order([DAY] * 2, fill_rate=0.98, method=method)
    assert answer.target == pytest.approx(118, abs=0.5)
    assert answer.service_level == pytest.approx(norm.cdf(0.9), abs=0.02)
    assert "service_level" not in answer.assumed


@pytest.mark.parametrize(("lead_time", "review", "rate"), [(3, 4, 0.99), (27, 1, 0.8)])
def test_a_fill_rate_is_of_the_cycles_own_demand(lead_time, review, rate):
    cover = lead_time + review

    def unmet(stock):
        return (
            mean_shortage(stock, cover)
            - mean_shortage(stock, lead_time)
            - (1 - rate) * 100 * review
        )

    terms = {"lead_time": lead_time, "review_period": review, "correlation": 0}
    answer = order([[DAY] * cover] * 2, fill_rate=rate, **terms)
    assert answer.target == pytest.approx(brentq(unmet, 0, 1e4), abs=2)


def test_a_fill_rate_of_no_demand_orders_nothing():
    assert order(np.zeros((2, 3, 9)), fill_rate=0.99, lead_time=2).order_quantity == 0


@pytest.mark.parametrize("unmet", ["backordered", "lost"])
@pytest.mark.parametrize("sd", [0.8, 2])
def test_an_uncertain_lead_time_against_a_simulation(unmet, sd):
    rng, draws = np.random.default_rng(0), 200_000
    days = 100 + 20 * (
        0.2**0.5 * rng.normal(size=(draws, 1)) + 0.8**0.5 * rng.normal(size=(draws, 30))
    )
    so_far = np.c_[np.zeros(draws), days.cumsum(axis=1)]
    end = 7 + rng.normal(7, sd, draws).clip(0)
    start = rng.normal(7, sd, draws).clip(0, end)

    def until(time):
        day = time.astype(int)
        return so_far[range(draws), day] + time % 1 * days[range(draws), day]

    before = until(start).clip(max=650) if unmet == "lost" else until(start)
    expected = np.quantile(before + until(end) - until(start), 0.95)
    terms = {"lead_time": 7, "review_period": 7, "on_hand": 650, "service_level": 0.95}
    answer = order([[DAY] * 14] * 2, lead_time_sd=sd, unmet=unmet, **terms)
    assert answer.target == pytest.approx(expected, rel=0.01)
    assert answer.chance_out_before_arrival == pytest.approx((until(start) > 650).mean(), abs=0.02)


@pytest.mark.parametrize(
    ("terms", "quantity"),
    [({}, 75), ({"min_order": 80}, 0), ({"on_order": 95}, 0), ({"max_stock": 135}, 125)],
)
def test_max_stock_cuts_the_order_to_whole_packs(terms, quantity):
    usual = {"on_hand": 10, "pack_size": 25, "max_stock": 100}
    answer = order(np.full((2, 9), 126), **usual | terms)
    assert answer.order_quantity == quantity
    assert answer.review_reasons == (["max_stock"] if quantity < 125 else [])


def test_one_aim_at_a_time():
    with pytest.raises(PoolcastError, match="`service_level` and `fill_rate`"):
        order([DAY] * 2, service_level=0.9, fill_rate=0.9)


def test_crossing_is_judged_within_the_bounds_and_repaired_for_orders():
    below_zero, crossed = [-0.1, -0.2, 0, 1, 2, 3, 4, 5, 6], DAY[[1, 0, *range(2, 9)]]
    answer = order([below_zero] * 2, crossing="invalid")
    assert (answer.members.clipped, answer.members.repaired) == (["0", "1"], [])
    assert order([crossed, DAY]).order_quantity == order([DAY] * 2).order_quantity
    assert order([crossed, DAY]).members.repaired == ["0"]
    with pytest.raises(PoolcastError, match="quantiles fall"):
        combine([below_zero] * 2)


def test_the_replay_honours_the_terms():
    def replay(**terms):
        report = evaluate(*shop(series=100), correlation=0, **LOST | terms)
        return by_name(report)["guarded_pool"].orders

    assert replay(fill_rate=0.97).fill_rate == pytest.approx(0.97, abs=0.004)
    certain, uncertain = replay(unmet="backordered"), replay(unmet="backordered", lead_time_sd=0.6)
    assert uncertain.service == pytest.approx(0.9, abs=0.02)
    assert uncertain.units_left > 1.6 * certain.units_left
    rows = evaluate(*shop(series=2), max_stock=280, replay_rows=True, **LOST).replay
    assert max(row.position + row.order_quantity for row in rows) == pytest.approx(280, abs=0.5)


def test_tuning_makes_a_fill_rate_true():
    recipe = fit(*shop(sd=32), calibration="none", fill_rate=0.97, **LOST)
    later = by_name(evaluate(*shop(100, sd=32, seed=1), recipe=recipe, allow_fitted_dates=True))
    assert later["guarded_pool"].orders.fill_rate > 0.985
    assert later["recipe"].orders.fill_rate == pytest.approx(0.97, abs=0.005)
