"""Recipes that release 0.1.0 wrote give the numbers that it gave."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from poolcast import Recipe, combine, combine_table, order, order_table
from tests.support import DATA, LABELS, holds
from tests.time.made_up import backtest, latest, steps_of

HISTORIES = {
    "by step": ({}, {"calibrate_by": "step"}),
    "horizons from 0": ({"steps": (0, 1, 2), "days": 7}, {"calibrate_by": "step"}),
    "horizons from -1": ({"steps": (-1, 0, 1), "days": 7}, {"calibrate_by": "step"}),
    "by shop": ({}, {"calibrate_by": "shop", "whole_units": True, "lower_bound": 0}),
    "weights": ({}, {"weighting": "per_level", "calibration": "multiplicative"}),
}

pytestmark = pytest.mark.filterwarnings("ignore::poolcast.PoolcastNote")


def answers(name, recipe):
    week = latest(backtest(**HISTORIES[name][0])[0])
    steps = steps_of(week.filter(series="c"))
    values = np.array(list(steps.values())).swapaxes(0, 1)
    groups = "town" if name == "by shop" else [1, 2, 3]
    found = {
        "table": combine_table(week, recipe=recipe)[LABELS].rows(),
        "orders": order_table(week, recipe=recipe, lead_time=2)["target"].to_list(),
        "arrays": combine(values, names="AB", groups=groups, recipe=recipe).quantiles.tolist(),
        "order": order(steps, group="town", recipe=recipe, lead_time=2).target,
    }
    if not name.startswith("horizons"):
        found["dates"] = combine_table(week.drop("step"), recipe=recipe)[LABELS].rows()
    return found


@pytest.fixture(scope="module")
def released():
    return json.loads((DATA / "format_1.json").read_text())


@pytest.mark.parametrize("name", HISTORIES)
def test_it_opens_whole_and_gives_the_same_numbers(released, name):
    stored, expected = released[name]["recipe"], released[name]["answers"]
    migrated = Recipe.of(stored).stored()
    assert holds(migrated, stored | {"format_version": 2})
    assert Recipe.of(migrated).stored() == migrated
    found = answers(name, stored)
    assert answers(name, migrated) == found
    assert found.keys() == expected.keys()
    for door, numbers in expected.items():
        # Totals over steps are convolved in float32, whose last digit differs between processors.
        tolerance = 1e-7 if door.startswith("order") else 1e-9
        assert_allclose(found[door], numbers, rtol=tolerance, err_msg=door)


def test_its_first_horizon_is_recovered(released):
    stored = released["horizons from 0"]["recipe"]
    week = latest(backtest(steps=(0, 1, 2), days=7)[0])
    later = combine_table(week.remove(step=0), recipe=stored)[LABELS].to_numpy()
    whole = np.reshape(released["horizons from 0"]["answers"]["table"], (4, 3, 9))
    assert_allclose(later, whole[:, 1:].reshape(-1, 9))
