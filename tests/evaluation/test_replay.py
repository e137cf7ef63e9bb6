"""Orders replayed in an evaluation, and tuned on that replay in a fit."""

import msgspec
import numpy as np
import polars as pl
import pytest

from poolcast import Client, Recipe, evaluate, fit, order, order_table
from tests.support import by_name, history, normal, run

pytestmark = pytest.mark.filterwarnings("ignore::poolcast.PoolcastNote")
LOST = {"unmet": "lost", "lead_time": 2, "review_period": 1}
COSTS = {"shortage_cost": 9, "leftover_cost": 1}


def shop(series=60, origins=40, sd=20, seed=0):
    """Demand is normal (100, 20). Two members say so, but with this sd."""
    actuals = np.random.default_rng(seed).normal(100, 20, (series, origins + 2)).clip(0)
    values = np.broadcast_to(normal(100, sd), (series, 3 * origins, 2, 9))
    return history(values, actuals, horizon=3, stride=1)


@pytest.mark.parametrize(
    ("unmet", "expected"),
    [
        # Order 20, for days 1 and 2. Day 2 leaves 11; 5 more make 16 for day 3's 25; 4 more come,
        # and 6 are still owed after day 4.
        ("backordered", (15, 11, 71)),
        # Day 1 is lost, so order 10. Day 2 leaves 6; 10 more make 16 for 25; 4 more meet day 4's 1.
        ("lost", (9, 9, 45)),
    ],
)
def test_stock_is_carried_forward(unmet, expected):
    past = history(np.full((1, 6, 2, 9), 10.0), np.array([[5, 4, 25, 1.0]]), horizon=2, stride=1)
    report = evaluate(*past, lead_time=1, shortage_cost=4, leftover_cost=1, unmet=unmet)
    replay = by_name(report)["A"].orders
    assert (replay.cycles, replay.units_short, replay.units_left, replay.cost) == (3, *expected)


def test_the_replay_orders_as_order_does():
    forecasts, actuals = shop(series=1, origins=30)
    sold, stock, coming, left, short = actuals["actual"].to_list(), 0, [0, 0], 0, 0
    for day in range(32):
        if day < 30:
            steps = [[normal(100, 20)] * 3] * 2
            coming.append(
                order(steps, on_hand=stock, arrivals=coming, pack_size=25, **LOST).order_quantity
            )
        stock += coming.pop(0) - sold[day]
        if day >= 2:
            left, short = left + max(stock, 0), short + max(-stock, 0)
        stock = max(stock, 0)
    replay = by_name(evaluate(forecasts, actuals, pack_size=25, **LOST))["guarded_pool"].orders
    assert (replay.units_left, replay.units_short) == pytest.approx((left, short), rel=0.05)


@pytest.mark.parametrize("unmet", ["lost", "backordered"])
def test_right_members_give_the_service_and_the_shortage_that_was_expected(unmet):
    report = evaluate(*shop(series=200), correlation=0, **LOST | {"unmet": unmet})
    replay = by_name(report)["guarded_pool"].orders
    assert replay.service == pytest.approx(0.9, abs=0.015)
    assert replay.expected_short == pytest.approx(replay.units_short, rel=0.15)
    # On steady normal demand, the planner's formula is about as good as can be.
    assert replay.stock_over_formula == pytest.approx(1, abs=0.06)
    assert replay.cost_over_formula == replay.cost / report.formula.orders.cost


def test_everyone_is_judged_on_the_same_cycles():
    forecasts, actuals = shop(series=5, origins=20)
    third = forecasts.filter(pl.col("origin") < 8, member="A").with_columns(member=pl.lit("C"))
    report = evaluate(pl.concat([forecasts, third]), actuals, **LOST)
    assert {each.orders.cycles for each in [*report.forecasters, report.formula]} == {100}
    assert {
        each.name: each.orders.stood_in for each in report.forecasters if each.orders.stood_in
    } == {"C": 60}


def test_each_series_is_replayed_on_its_own_terms_in_every_door(tmp_path, server):
    forecasts, actuals = shop(series=2, origins=12)
    items = pl.DataFrame({"series": [0, 1], "lead_time": [0, 2], "on_hand": [None, 9000]})
    report = evaluate(forecasts, actuals, items, unmet="lost")
    apart = [
        by_name(evaluate(forecasts.filter(series=i), actuals, unmet="lost", lead_time=lead))["A"]
        for i, lead in enumerate([0, 2])
    ]
    assert by_name(report)["A"].orders.cost == pytest.approx(
        sum(each.orders.cost for each in apart)
    )
    assert any("the replay keeps its own stock" in note for note in report.notes)
    paths = [tmp_path / f"{name}.parquet" for name in "fai"]
    for table, path in zip((forecasts, actuals, items), paths, strict=True):
        table.write_parquet(path)
    printed = run(
        "evaluate",
        paths[0],
        "--actuals",
        paths[1],
        "--items",
        paths[2],
        "--unmet",
        "lost",
        "-o",
        "-",
    )
    assert msgspec.json.decode(printed.stdout)["formula"] == msgspec.to_builtins(report.formula)
    with Client(server.url) as client:
        assert client.evaluate(*paths, unmet="lost").formula == report.formula
        assert client.fit(*paths, unmet="lost").summary == fit(*paths, unmet="lost").summary


@pytest.mark.parametrize("sd", [14, 20, 32])
def test_tuning_makes_the_service_true_on_later_demand(sd):
    recipe = fit(*shop(sd=sd), calibration="none", service_level=0.9, **LOST)
    later = evaluate(*shop(200, sd=sd, seed=1), recipe=recipe, allow_fitted_dates=True)
    replay = by_name(later)["recipe"].orders
    assert replay.service == pytest.approx(0.9, abs=0.015)
    assert replay.expected_short == pytest.approx(replay.units_short, rel=0.35)


@pytest.mark.parametrize(("sd", "origins", "most"), [(36, 40, 0.9), (20, 40, 1.01), (20, 9, 1.03)])
def test_tuning_lowers_the_cost_and_a_short_history_does_no_harm(sd, origins, most):
    recipe = fit(*shop(20, origins, sd), calibration="none", **COSTS, **LOST)
    later = shop(200, sd=sd, seed=1)
    tuned, untuned = (
        by_name(evaluate(*later, recipe=each, allow_fitted_dates=True))["recipe"].orders.cost
        for each in (recipe, recipe.model_copy(update={"tuning": None}))
    )
    assert tuned < most * untuned


def test_a_recipe_keeps_its_terms_and_says_how_much_tuning_applied():
    forecasts, actuals = shop(sd=32)
    fitted = fit(forecasts, actuals, calibration="none", on_hand=50, **COSTS, **LOST)
    recipe = Recipe.from_json(fitted.to_json(), "shop")
    assert recipe.stored()["terms"] == COSTS | LOST
    assert any(line.startswith("For the least cost on") for line in recipe.summary)
    days = dict.fromkeys("AB", [normal(100, 32)] * 3)
    answer = order(days, recipe=recipe)
    assert answer == order(days, recipe=recipe, **COSTS, **LOST)
    assert (answer.unmet, answer.position, answer.tuning_applied) == ("lost", 0, 1)
    assert answer.tuned_level < answer.service_level < 0.9
    others = [
        {"lead_time": 1},
        {"shortage_cost": 4},
        {"service_level": 0.9},
        {"unmet": "backordered"},
    ]
    assert [order(days, recipe=recipe, **own).tuning_applied for own in others] == [0.5, 0.5, 0, 0]
    row = order_table(forecasts.filter(series=0, origin=0), recipe=recipe).row(0, named=True)
    assert (row["tuning_applied"], row["tuned_level"]) == (1, answer.tuned_level)


def test_too_short_a_history_is_left_untuned_and_says_so():
    recipe = fit(*shop(series=5, origins=4), **LOST)
    assert recipe.tuning is None
    assert any(line.startswith("Orders were left untuned") for line in recipe.summary)
