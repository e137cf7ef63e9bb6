"""Lost sales and dated deliveries, against simulations and dynamic programming."""

import itertools

import numpy as np
import polars as pl
import pytest
from scipy.special import ndtr, ndtri
from scipy.stats import poisson

from poolcast import PoolcastError, order, order_table
from tests import reference
from tests.support import DECILES, LABELS

SKEWED = np.array([33, 49, 64, 78, 93, 109, 128, 152, 190.0])
FINE = np.arange(1, 100) / 100


def simulated(steps, on_hand, arrivals, lead_time, quantity, lost):
    """Step by step, on 400,000 draws."""
    common, *own = np.random.default_rng(0).standard_normal((steps + 1, 400_000))
    levels = ndtr(0.2**0.5 * common + 0.8**0.5 * np.array(own))
    stock, short, ran_out = np.full(len(common), float(on_hand)), 0, False
    for step, level in enumerate(levels):
        stock += arrivals[step] if step < len(arrivals) else 0
        if step == lead_time:
            at_arrival = stock.mean()
            stock += quantity
        stock -= reference.curve_quantile(SKEWED, DECILES, level, 0)
        lacking = np.maximum(-stock, 0)
        if step < lead_time:
            ran_out |= lacking > 0
        else:
            short = short + lacking if lost else np.maximum(short, lacking)
        if lost:
            stock += lacking
    return (short == 0).mean(), short.mean(), stock.clip(0).mean(), at_arrival, np.mean(ran_out)


@pytest.mark.parametrize("unmet", ["lost", "backordered"])
@pytest.mark.parametrize(
    ("on_hand", "arrivals"),
    [
        (0, []),
        (340, []),
        (60, [0, 0, 280]),
        (200, [0, 90, 0, 0, 0, 300]),
        (100, [0, 0, 0, 150, 40]),
    ],
)
def test_the_order_gives_the_service_and_shows_its_working(unmet, on_hand, arrivals):
    terms = {"lead_time": 3, "review_period": 3, "on_hand": on_hand, "arrivals": arrivals}
    answer = order([[SKEWED] * 6] * 2, unmet=unmet, service_level=0.9, **terms)
    service, short, left, at_arrival, ran_out = simulated(
        6, on_hand, arrivals, 3, answer.order_quantity, unmet == "lost"
    )
    assert (answer.unmet, answer.position) == (unmet, on_hand + sum(arrivals))
    assert service == pytest.approx(0.9, abs=0.005)
    assert answer.expected_shortage == pytest.approx(short, rel=0.04)
    assert answer.expected_leftover == pytest.approx(left, rel=0.01)
    assert answer.stock_at_arrival == pytest.approx(at_arrival, abs=1)
    assert answer.chance_out_before_arrival == pytest.approx(ran_out, abs=0.015)


def test_sales_lost_before_the_order_arrives_are_not_ordered_for():
    days, terms = np.full((2, 5, 9), 100), {"lead_time": 3, "review_period": 2, "on_hand": 50}
    assert order(days, **terms).order_quantity == 450
    answer = order(days, unmet="lost", scenarios=[250, 1000], **terms)
    assert (answer.order_quantity, answer.chance_out_before_arrival) == (200, 1)
    assert [(each.leftover, each.shortage) for each in answer.scenarios] == [(100, 0), (0, 200)]
    # The same 300 units leave 200 if they come after two days without stock, and none at once.
    assert order(days, unmet="lost", arrivals=[0, 0, 250], **terms).order_quantity == 50
    assert order(days, unmet="lost", on_order=250, **terms).order_quantity == 200
    # Those who are owed are served first.
    assert order(days, unmet="lost", backorders=80, **terms).order_quantity == 230


def test_a_delivery_after_the_cover_is_reported_and_not_counted():
    answer = order(np.full((2, 2, 9), 100), lead_time=1, arrivals=[30, 0, 500, 7])
    assert (answer.order_quantity, answer.position, answer.arriving_after_cover) == (170, 30, 507)


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ({"on_order": 50, "arrivals": [0, 60]}, "add up to 60"),
        ({"arrivals": [0, -1]}, "arrivals"),
        ({"unmet": "gone"}, "'backordered' or 'lost'"),
        ({"unmet": "lost", "review_period": 0}, "review_period"),
    ],
)
def test_terms_at_odds_are_refused(terms, words):
    with pytest.raises(PoolcastError, match=words):
        order(np.full((2, 2, 9), 100), lead_time=1, **terms)


@pytest.mark.parametrize(
    "aim", [{"service_level": 0.95}, {"shortage_cost": 19, "leftover_cost": 1}]
)
def test_with_backorders_the_order_is_the_closed_form(aim):
    days = [[100 + 20 * ndtri(FINE)] * 5] * 2
    answer = order(
        days, levels=FINE, lead_time=3, review_period=2, correlation=0, on_hand=90, **aim
    )
    assert answer.order_quantity == np.ceil(500 + ndtri(0.95) * 20 * 5**0.5 - 90)
    assert answer.stock_at_arrival == pytest.approx(90 - 300, abs=0.01)


class Shop:
    """Poisson demand, an order each step, lost sales. A state is the stock and what is to come."""

    def __init__(self, rate, lead_time, shortage_cost):
        self.rate, self.lead_time, self.shortage_cost = rate, lead_time, shortage_cost
        self.most = int(poisson.ppf(0.9995, rate * (lead_time + 1))) + 2
        units = np.arange(self.most + 1)
        # (stock, left): the chance of each stock after a step's demand.
        self.after = poisson.pmf(units[:, None] - units, rate)
        self.after[:, 0] = poisson.sf(units - 1, rate)
        left = self.after @ units
        self.step_cost = left + shortage_cost * (rate - units + left)
        self.states = list(itertools.product(units.tolist(), repeat=lead_time))

    def mean_cost(self, orders=None):
        """By relative value iteration: of these orders, or of the best."""
        units = np.arange(self.most + 1)
        value = np.zeros((self.most + 1,) * self.lead_time)
        for _ in range(400):
            # (stock, next delivery, …, this order)
            ahead = np.tensordot(self.after, value[(units[:, None] + units).clip(max=self.most)], 1)
            if orders is None:
                chosen = ahead.min(axis=-1)
            else:
                chosen = np.take_along_axis(ahead, orders.reshape(*value.shape, 1), -1)[..., 0]
            new = (self.step_cost + chosen.T).T
            gain, value = new.flat[0], new - new.flat[0]
        return gain

    def our_orders(self):
        series = np.arange(len(self.states))
        quantiles = dict(zip(LABELS, poisson.ppf(DECILES, self.rate), strict=True))
        steps = pl.DataFrame({"step": range(1, self.lead_time + 2)})
        forecasts = pl.DataFrame({"series": series, **quantiles}).join(steps, how="cross")
        states = np.array(self.states)
        coming = pl.DataFrame({"series": series, "step": 2, "quantity": states[:, 1:].sum(axis=1)})
        orders = order_table(
            {"A": forecasts, "B": forecasts},
            pl.DataFrame({"series": series, "on_hand": states[:, 0]}),
            open_orders=coming,
            unmet="lost",
            lead_time=self.lead_time,
            review_period=1,
            correlation=0,
            shortage_cost=self.shortage_cost,
            leftover_cost=1,
        )
        return orders["order_quantity"].to_numpy()


@pytest.mark.filterwarnings("ignore::poolcast.PoolcastNote")
@pytest.mark.parametrize(
    ("lead_time", "shortage_cost", "published"),
    # The optimal costs in Zipkin (2008), Old and New Methods for Lost-Sales Inventory Systems.
    [(1, 4, 4.04), (1, 9, 5.44), (1, 19, 6.68), (2, 4, 4.40), (2, 9, 6.09), (2, 19, 7.66)],
)
def test_the_cost_is_within_three_percent_of_the_optimum(lead_time, shortage_cost, published):
    shop = Shop(5, lead_time, shortage_cost)
    best = shop.mean_cost()
    assert best == pytest.approx(published, abs=0.011)
    assert best - 1e-6 <= shop.mean_cost(shop.our_orders()) <= 1.03 * best
