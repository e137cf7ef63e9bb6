import numpy as np
import pytest
from msgspec.structs import replace
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.stats import poisson

from poolcast import Client, PoolcastError, order
from poolcast.contract.orders import Order
from tests import reference
from tests.support import DECILES, METHODS, TWO_CAMPS, members

THREE = [0.1, 0.5, 0.9]
SKEWED = np.array([3, 9, 14, 18, 23, 29, 38, 52, 80.0])
LEFT_OUT = {"crossing": "invalid", "on_invalid": "exclude"}
SPARSE = np.array([0, 0, 0, 0, 0, 10, 20, 40, 60.0])


def refusal(members, **options):
    with pytest.raises(PoolcastError) as caught:
        order(members, **options)
    return caught.value


@pytest.mark.parametrize(
    ("method", "quantity", "outcomes"),
    [
        ("linear_pool", 145, [(55, 0), (0, 0)]),
        ("quantile_mean", 118, [(28, 0), (0, 27)]),
        ("mixture", 146, [(56, 0), (1, 0)]),
        (None, 145, [(55, 0), (0, 0)]),
    ],
)
def test_two_camp_example(http, method, quantity, outcomes):
    body = {"members": members(TWO_CAMPS), "method": method, "scenarios": [90, 145]}
    answer = http.post("/v1/order", json=body | {"shortage_cost": 9, "leftover_cost": 1}).json()
    assert (answer["service_level"], answer["order_quantity"]) == (0.9, quantity)
    assert [(each["leftover"], each["shortage"]) for each in answer["scenarios"]] == outcomes
    assert answer["needs_review"]
    assert [each["order_quantity"] for each in answer["by_member"]] == [88, 92, 144, 148]


def test_each_camp_alone():
    answer = order(TWO_CAMPS, method="mixture")
    low, high = answer.by_camp
    assert (low.order_quantity, high.order_quantity) == (92, 148)
    assert (low.expected_leftover, low.expected_shortage) == pytest.approx((146 - 86, 0))
    assert high.expected_shortage == pytest.approx(2 * answer.expected_shortage)
    assert answer.review_reasons == ["flagged", "targets_split"]


@pytest.mark.parametrize(
    ("terms", "quantity"),
    [
        ({"lead_time": 0}, 80),
        ({"on_hand": 81, "min_order": 48}, 0),
        ({"on_hand": 80, "min_order": 48}, 0),
        ({"on_hand": 79, "min_order": 48, "pack_size": 12}, 48),
        ({"on_hand": 30, "min_order": 48, "pack_size": 12}, 60),
        ({"on_hand": 30, "on_order": 20, "backorders": 5}, 35),
        ({"on_hand": 79.75, "pack_size": 0.1}, 0.3),
    ],
)
def test_the_order_rule(terms, quantity):
    answer = order([np.arange(10, 100, 10)] * 2, service_level=0.8, **terms)
    assert (answer.target, answer.order_quantity, answer.needs_review) == (80, quantity, False)


def test_rounding_noise_buys_nothing():
    assert order(np.full((2, 9), 118.00000000000001)).order_quantity == 118
    assert order(np.full((2, 9), 118.001)).order_quantity == 118
    assert order(np.full((2, 9), 118.1)).order_quantity == 119
    assert order(np.full((2, 9), 0.001), pack_size=12).order_quantity == 0
    terms = {"review_period": 3, "service_level": 0.5, "on_hand": 300, "pack_size": 100}
    assert order([[[80, 100, 120]] * 3] * 2, levels=THREE, **terms).order_quantity == 0


@pytest.mark.parametrize("method", [None, "mixture"])
def test_a_point_mass_in_the_total_stays_exact(method):
    answer = order([[[0] * 6 + [12] * 3] * 3] * 2, review_period=3, pack_size=12, method=method)
    assert (answer.target, answer.order_quantity) == (24, 24)


@pytest.mark.parametrize("rate", [0.15, 0.3, 0.6, 2, 10])
def test_poisson_quantiles_give_about_the_poisson_total(rate):
    days, terms = [[poisson.ppf(DECILES, rate)] * 35] * 2, {"lead_time": 28, "review_period": 7}
    answer = order(days, correlation=0, service_level=0.95, **terms)
    assert answer.order_quantity == pytest.approx(poisson.ppf(0.95, 35 * rate), abs=3)
    assert answer.demand_units == "whole"


def test_one_step_of_a_slow_mover_has_a_tail_unless_it_is_continuous():
    day = [poisson.ppf(DECILES, 0.3)] * 2
    assert order(day, service_level=0.99).order_quantity == poisson.ppf(0.99, 0.3) == 2
    as_amounts = order(day, service_level=0.99, demand_units="continuous")
    assert (as_amounts.order_quantity, as_amounts.demand_units) == (1, "continuous")


def test_a_trace_of_forecast_for_a_dead_item_buys_nothing():
    days = [[np.linspace(0, 0.12, 9)] * 3] * 2
    assert order(days, review_period=3).order_quantity == 0
    assert order(days, review_period=3, pack_size=0.5).order_quantity == 0.5


def test_one_wild_member_does_not_set_the_default_order():
    members = [SKEWED] * 14 + [SKEWED * 50]
    alone = order([SKEWED] * 2, service_level=0.8).target
    assert order(members, service_level=0.8).target < 1.6 * alone


def test_members_that_agree_only_on_the_median_need_review():
    answer = order([[0] * 8 + [1]] * 2 + [SPARSE] * 2)
    assert (answer.disagreement.kind, answer.review_reasons) == ("consensus", ["targets_split"])


@pytest.mark.parametrize(("correlation", "p90"), [(0, 441.9), (0.2, 453.2), (1, 480)])
def test_four_equal_steps(correlation, p90):
    steps = [[[80, 100, 120]] * 4] * 2
    answer = order(steps, levels=THREE, review_period=4, correlation=correlation)
    assert answer.target == pytest.approx(p90, abs=0.5)


@pytest.mark.parametrize("correlation", [0, 0.2, 0.9, 0.9998])
@pytest.mark.parametrize("steps", [2, 14, 200])
def test_totals_of_normal_steps_follow_the_closed_form(correlation, steps):
    sds = np.linspace(5, 15, steps)
    levels = np.arange(1, 100) / 100
    days = 100 + sds[:, None] * reference.ndtri(levels)
    wanted = [0.01, 0.5, 0.95, 0.999]
    options = {"levels": levels, "output_levels": wanted, "correlation": correlation}
    answer = order({"A": days}, min_members=1, review_period=steps, **options)
    sd = np.sqrt(correlation * sds.sum() ** 2 + (1 - correlation) * (sds**2).sum())
    expected = 100 * steps + sd * reference.ndtri(wanted)
    assert_allclose(list(answer.quantiles.values()), expected, atol=0.02 * sd, rtol=0)


@pytest.mark.parametrize(
    ("days", "correlation", "upper"),
    [
        ([SKEWED, SKEWED * 3, SKEWED - 10], 0.2, np.inf),
        ([SKEWED] * 7, 0.7, 60),
        ([SPARSE] * 3, 0.2, np.inf),
        ([[10, 10, 10, 20, 20, 20, 20, 30, 30]] * 3, 0.5, np.inf),
    ],
)
def test_totals_equal_a_million_draws(days, correlation, upper):
    draws = reference.draws(days, DECILES, correlation, upper).sum(axis=0)
    wanted = [0.5, 0.8, 0.9, 0.95, 0.99]
    options = {"correlation": correlation, "upper_bound": min(upper, 1e9), "output_levels": wanted}
    answer = order({"A": days}, min_members=1, review_period=len(days), **options)
    assert_allclose(list(answer.quantiles.values()), np.quantile(draws, wanted), rtol=0.005)
    shortage = np.maximum(draws - answer.order_quantity, 0).mean()
    assert answer.expected_shortage == pytest.approx(shortage, rel=0.02, abs=0.02)


def test_a_quantile_just_above_the_point_mass_at_zero():
    answer = order([[SPARSE] * 14] * 2, review_period=14, correlation=0.9, service_level=0.3)
    assert answer.target == pytest.approx(1.36, abs=0.05)  # from eight million draws


@pytest.mark.parametrize("on_hand", [0, 150])
def test_expected_shortage_and_leftover_are_integrals_of_the_curve(on_hand):
    terms = {"service_level": 0.3, "on_hand": on_hand, "upper_bound": 160, "method": "mixture"}
    answer = order([SKEWED - 5], min_members=1, **terms)
    stock = on_hand + answer.order_quantity

    def area(low, high):
        return quad(
            lambda x: reference.curve_cdf(SKEWED - 5, DECILES, x, 0, 160),
            low,
            high,
            points=np.clip(SKEWED - 5, *sorted((low, high))),
        )[0]

    assert answer.expected_leftover == pytest.approx(area(0, stock), abs=1e-4)
    assert answer.expected_shortage == pytest.approx(160 - stock - area(stock, 160), abs=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_a_split_survives_the_sum(method):
    days = np.repeat(TWO_CAMPS[:, None], 14, axis=1)
    answer = order(days, lead_time=7, review_period=7, service_level=0.95, method=method)
    assert (answer.disagreement.kind, answer.steps_used) == ("split", 14)
    assert [camp.p50 for camp in answer.disagreement.camps] == pytest.approx([1204, 1988], abs=0.5)
    assert answer.extrapolated == ["p95"]


def test_flat_and_enormous_steps():
    assert order(np.full((2, 5, 9), 7), review_period=5).target == 35
    assert np.isfinite(order([[SKEWED * 1e98, SKEWED * 1e-300]] * 2, lead_time=1).target)


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({}, "cover_required"),
        ({"lead_time": 3}, "too_few_steps"),
        ({"review_period": 0}, "invalid_option"),
        ({"lead_time": 1, "service_level": 1}, "invalid_option"),
        ({"lead_time": 1, "shortage_cost": 1}, "invalid_option"),
        (
            {"lead_time": 1, "service_level": 0.9, "shortage_cost": 1, "leftover_cost": 1},
            "invalid_option",
        ),
        ({"lead_time": 1, "on_hand": np.nan}, "invalid_option"),
    ],
)
def test_an_order_is_never_guessed(options, code):
    assert refusal([[SKEWED] * 3] * 2, **options).code == code


def test_a_fault_counts_only_within_the_cover_and_names_its_step():
    days = [[SKEWED] * 3, [SKEWED] * 3, [SKEWED, SKEWED, SKEWED[::-1]]]
    assert order(days, lead_time=1).members.used == ["0", "1", "2"]
    assert "at step 3, quantiles fall" in refusal(days, lead_time=2, crossing="invalid").detail
    assert order(days, lead_time=2, **LEFT_OUT).review_reasons == ["degraded"]


def test_combine_answers_each_step_and_the_total(server):
    days = {"A": [[80, 100, 120]] * 4, "B": [[80, 100, 120], None, [80, 100, 120], [80, 100, 120]]}
    with Client(server.url) as client:
        answer = client.combine(days, levels=THREE, total=True, on_invalid="exclude", min_members=1)
        with pytest.raises(PoolcastError, match="step 2"):
            client.combine(days, levels=THREE)
    kinds = [step.disagreement.kind for step in answer.steps]
    assert kinds == ["consensus", "single_member", "consensus", "consensus"]
    assert answer.total.quantiles["p90"] == pytest.approx(453.2, abs=0.5)
    assert answer.total.members.degraded


def test_items_of_a_batch_have_their_own_terms(server):
    days = {"A": [SKEWED] * 3, "B": [SKEWED + 4] * 3}
    own = [
        {},
        {"on_hand": 9, "lead_time": 2},
        {"shortage_cost": 4, "leftover_cost": 1},
        {"lead_time": 9},
        {"unmet": "lost", "arrivals": [0, 30]},
    ]
    with Client(server.url) as client:
        items = [{"members": days, **terms} for terms in own]
        results, summary = client.order_batch(items, service_level=0.95, lead_time=1)
        results = [
            replace(each, priority=1) if isinstance(each, Order) else each for each in results
        ]
        assert results[0] == client.order(days, service_level=0.95, lead_time=1)
    assert results[1] == order(days, service_level=0.95, lead_time=2, on_hand=9)
    assert results[2].target == order(days, service_level=0.8, lead_time=1).target
    assert results[4] == order(days, service_level=0.95, lead_time=1, **own[4])
    assert (results[3].error.code, summary.failed, summary.needs_review) == ("too_few_steps", 1, 2)
