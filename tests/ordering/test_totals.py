"""Totals of many steps, however they are worked out, against a simulation of the same model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import ndtri

from poolcast import order, order_table
from tests import reference
from tests.support import DECILES, history

WEEK = np.array([1, 0.8, 0.9, 1, 1.4, 2.2, 0])
SHAPES = {
    "skewed": 20 * np.exp(0.5 * ndtri(DECILES)),
    "cut at zero": (10 + 9 * ndtri(DECILES)).clip(0),
    "two peaks": np.array([10, 10.1, 10.2, 10.3, 10.4, 30, 30.1, 30.2, 30.3]),
    "a long tail": np.array([1.5, 2, 3, 4, 6, 9, 15, 28, 70]),
}
WANTED = [0.5, 0.8, 0.95, 0.99]


def target(days, **terms):
    return order({"A": days}, min_members=1, **terms).target


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("weeks", "correlation"), [(1, 0), (2, 0.2), (2, 0.6)])
def test_weeks_with_a_closed_day(shape, weeks, correlation):
    days = np.tile(WEEK, weeks)[:, None] * SHAPES[shape]
    total = reference.draws(days, DECILES, correlation).sum(axis=0)
    options = {"review_period": len(days), "correlation": correlation, "output_levels": WANTED}
    answer = order({"A": days}, min_members=1, **options)
    assert_allclose(list(answer.quantiles.values()), np.quantile(total, WANTED), rtol=0.005)


@pytest.mark.parametrize(
    ("on_hand", "arrivals"), [(0, []), (90, []), (160, []), (900, []), (15, [0, 0, 40, 0, 70])]
)
def test_lost_sales_cap_what_is_sold_before_the_order_comes(on_hand, arrivals):
    days = np.tile(WEEK + 0.3, 2)[:, None] * SHAPES["skewed"]
    demand = reference.draws(days, DECILES, 0.2)
    supply = on_hand + np.pad(arrivals, (0, 7 - len(arrivals))).cumsum()
    sold = 0
    for day in range(7):
        sold = np.minimum(sold + demand[day], supply[day])
    terms = {"unmet": "lost", "lead_time": 7, "review_period": 7, "service_level": 0.95}
    answer = order({"A": days}, min_members=1, on_hand=on_hand, arrivals=arrivals or None, **terms)
    assert answer.target == pytest.approx(np.quantile(sold + demand[7:].sum(0), 0.95), rel=0.003)
    assert answer.stock_at_arrival == pytest.approx(supply[-1] - sold.mean(), abs=0.5)


@pytest.mark.parametrize("unit", [1e-80, 1e-6, 1e9, 1e90])
def test_the_unit_does_not_matter(unit):
    days, terms = [SHAPES["skewed"]] * 10, {"review_period": 10, "demand_units": "continuous"}
    scaled = target(np.array(days) * unit, **terms)
    assert scaled / unit == pytest.approx(target(days, **terms), rel=0.001)


@pytest.mark.parametrize("unmet", ["backordered", "lost"])
def test_an_item_does_not_depend_on_its_neighbours(unmet):
    rng = np.random.default_rng(0)
    shapes = np.array(list(SHAPES.values()))[rng.integers(4, size=(90, 1, 2))]
    forecasts = history(shapes * rng.uniform(1, 2, (90, 8, 1, 1)), np.ones((90, 8)), horizon=8)[0]
    terms = {"lead_time": 3, "review_period": 5, "on_hand": 70, "unmet": unmet}
    together = order_table(forecasts, **terms)
    for series in together["series"][::17]:
        alone = order_table(forecasts.filter(series=series), **terms)
        assert alone["target"].item() == together.filter(series=series)["target"].item()


@pytest.mark.parametrize("spike", [200, 400])
def test_a_rare_spike_on_one_day(spike):
    levels = np.r_[0.01, 0.025, np.arange(1, 20) / 20, 0.975, 0.99]
    days = np.tile(50 + 10 * ndtri(levels), (10, 1))
    days[3, -2:] += spike
    total = reference.draws(days, levels, 0.6, count=2_000_000).sum(axis=0)
    terms = {"review_period": 10, "correlation": 0.6, "service_level": 0.99}
    assert target(days, levels=levels, **terms) == pytest.approx(
        np.quantile(total, 0.99), rel=0.005
    )
