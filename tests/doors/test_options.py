"""What the caller gave, then the recipe, then the default: alike in every door."""

import json

import numpy as np
import pandas as pd
import pytest

from poolcast import Client, PoolcastError, combine, order, order_table
from tests.support import DATA, members, plain_table, run

THREE = {"A": [-4, 20, 30], "B": [18, 30, 50]}
STORED = json.loads((DATA / "recipe_v1.json").read_text())
UNBOUNDED = STORED | {"options": {"method": "quantile_mean", "levels": [0.1, 0.5, 0.9]}}


def test_stating_what_would_apply_anyway_is_no_conflict():
    assert order(THREE, recipe=UNBOUNDED, lower_bound=0) == order(THREE, recipe=UNBOUNDED)
    values, names = list(THREE.values()), list(THREE)
    assert combine(values, names=names, recipe=UNBOUNDED, temperature=0.5).method == "quantile_mean"
    for conflicting in (
        lambda: order(THREE, recipe=UNBOUNDED, lower_bound=1),
        lambda: combine(values, names=names, recipe=UNBOUNDED, lower_bound=0),
    ):
        with pytest.raises(PoolcastError) as caught:
            conflicting()
        assert caught.value.code == "recipe_conflict"


def test_weights_of_any_python_kind_work_in_every_call(server):
    values = np.array([[10], [40]]) + np.arange(9.0) + 0.5
    named, options = dict(zip("AB", values, strict=True)), {"method": "quantile_mean"}
    expected = 0.75 * 18.5 + 0.25 * 48.5
    for weights in (pd.Series({"B": 1, "A": 3}), {"A": np.float32(3), "B": np.int64(1)}):
        options["weights"] = weights
        assert combine(values, names="AB", **options).quantiles[8] == expected
        assert order(named, **options).target == expected
        assert order_table(plain_table(values[None]), **options)["target"].item() == expected
        with Client(server.url) as client:
            assert client.order(named, **options).target == expected
    assert order(named, method="quantile_mean", weights=np.array([3, 1])).target == expected


def test_a_recipe_given_as_a_flag_yields_to_the_requests_own_options():
    steps = [[row] * 2 for row in THREE.values()]
    body = {"members": members(steps, "steps"), "lead_time": 1, "correlation": 0.9}
    result = run("order", "-", "--recipe", DATA / "recipe_v1.json", stdin=json.dumps(body))
    assert json.loads(result.stdout)["correlation"] == 0.9


def test_a_term_that_is_not_a_number_fails_its_item_alone(server):
    items = [{"members": THREE, "on_hand": np.nan}, {"members": THREE}]
    with Client(server.url) as client:
        bad, good = client.order_batch(items, levels=[0.1, 0.5, 0.9]).results
    assert (bad.error.code, good.position) == ("invalid_option", 0)
