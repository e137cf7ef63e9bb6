"""Whatever the door, the order of the rows or their company, a forecast has the same numbers."""

import io
import json
from datetime import timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

from poolcast import Client, combine, combine_table, evaluate, fit, order, order_table
from tests.support import LABELS, by_name, quantiles_in, run, table_of
from tests.time.made_up import SERIES, backtest, latest, steps_of

pytestmark = pytest.mark.filterwarnings("ignore::poolcast.PoolcastNote")

SEEDS = st.integers(0, 2**31)
SHAPES = st.sampled_from([((1, 2, 3), 1), ((1, 2, 3), 7), ((0, 1, 2), 7)])
GROUPINGS = st.sampled_from(["step", "shop"])
KEYS = ["series", "origin", "date"]
quick = settings(max_examples=20)


@cache
def fitted(shape, by):
    return fit(*backtest(*shape), calibrate_by=by, lower_bound=0)


def as_numbers(messages):
    return [list(each.quantiles.values()) for each in messages]


@quick
@given(SEEDS, SHAPES, GROUPINGS, st.sampled_from(SERIES))
def test_every_door_gives_the_same_numbers(server, tmp_path_factory, seed, shape, by, series):
    recipe, item = fitted(shape, by), latest(backtest(*shape, seed=seed)[0]).filter(series=series)
    recipe.save(stored := tmp_path_factory.getbasetemp() / "recipe.json")
    steps, shop = steps_of(item), item["shop"][0]
    item.write_parquet(parquet := io.BytesIO())
    request = {"members": [{"name": name, "steps": rows} for name, rows in steps.items()]}
    keys = {"group": shop, "series": series}
    request = json.dumps(request | keys)

    def command(operation, given, *flags):
        return run(operation, "-", "--recipe", stored, *flags, stdin=given)

    values = np.array(list(steps.values())).swapaxes(0, 1)
    groups = list(shape[0]) if by == "step" else shop
    expected = combine(
        values, names="AB", groups=groups, series=series, steps=shape[0], recipe=recipe
    )
    assert set(expected.calibration) == {"group"}
    target = order(steps, **keys, recipe=recipe, lead_time=2).target
    with Client(server.url) as client:
        batch = [{"members": steps, **keys}]
        combined = [
            quantiles_in(combine_table(item, recipe=recipe)),
            quantiles_in(table_of(command("combine", item.write_csv()))),
            [
                list(s["quantiles"].values())
                for s in json.loads(command("combine", request).stdout)["steps"]
            ],
            quantiles_in(
                pl.read_csv(client.combine_table(parquet.getvalue(), recipe=recipe).content)
            ),
            as_numbers(client.combine(steps, **keys, recipe=recipe).steps),
            as_numbers(client.combine_batch(batch, recipe=recipe).results[0].steps),
        ]
        terms = {"recipe": recipe, "lead_time": 2}
        targets = [
            order_table(item, **terms)["target"].item(),
            float(table_of(command("order", item.write_csv(), "--lead-time", 2))["target"].item()),
            json.loads(command("order", request, "--lead-time", 2).stdout)["target"],
            pl.read_csv(client.order_table(parquet.getvalue(), **terms).content)["target"].item(),
            client.order(steps, **keys, **terms).target,
            client.order_batch(batch, **terms).results[0].target,
        ]
    if shape[0][0] == 1:  # then the dates tell the steps too
        combined.append(quantiles_in(combine_table(item.drop("step"), recipe=recipe)))
        targets.append(order_table(item.drop("step"), **terms)["target"].item())
        targets.append(order_table(item.drop("step", "origin"), **terms)["target"].item())
    for numbers in combined:
        assert_allclose(numbers, expected.quantiles, rtol=1e-12)
    assert_allclose(targets, target, rtol=1e-12)


@quick
@given(SEEDS, SHAPES, GROUPINGS)
def test_an_evaluation_scores_what_is_served(seed, shape, by):
    recipe, (forecasts, actuals) = fitted(shape, by), backtest(*shape, origins=3, seed=seed)
    served = combine_table(forecasts, recipe=recipe).join(actuals, on=["series", "date"])
    scored = by_name(evaluate(forecasts, actuals, recipe=recipe, allow_fitted_dates=True))
    assert scored["recipe"].mae == pytest.approx((served["p50"] - served["actual"]).abs().mean())


@settings(max_examples=40)
@given(SEEDS, SHAPES, GROUPINGS, st.booleans(), st.sampled_from([1, 2, 5, 20, 48]))
def test_neither_the_order_of_rows_nor_their_company_matters(seed, shape, by, by_date, kept):
    recipe, forecasts = fitted(shape, by), backtest(*shape, origins=4, seed=seed)[0]
    forecasts = forecasts.drop("step") if by_date else forecasts
    calls = {
        tuple(KEYS): lambda table: combine_table(table, recipe=recipe).select(*KEYS, *LABELS),
        tuple(KEYS[:2]): lambda table: order_table(table, recipe=recipe, lead_time=1).select(
            *KEYS[:2], "target", "order_quantity"
        ),
    }
    for keys, call in calls.items():
        every = forecasts.select(keys).unique(maintain_order=True)
        chosen = every.sample(min(kept, every.height), seed=seed)
        some = forecasts.join(chosen, on=keys).sample(fraction=1, shuffle=True, seed=seed)
        assert_frame_equal(call(some).sort(keys), call(forecasts).join(chosen, on=keys).sort(keys))


@quick
@given(SEEDS, SHAPES, st.sampled_from(["origin", "step", "date", "shop"]), st.integers(2, 9))
def test_nothing_after_an_origin_changes_what_was_made_at_it(seed, shape, dropped, nth):
    forecasts, actuals = backtest(*shape, origins=12, seed=seed)
    origin = forecasts["origin"].unique().sort()[nth]
    noise = np.random.default_rng(seed).normal(0, 50, actuals.height)
    changed = actuals.with_columns(pl.col("actual") + pl.Series(noise) * (pl.col("date") > origin))
    shifted = forecasts.with_columns(pl.col(LABELS) + 30 * (pl.col("origin") > origin))

    recipes = [
        fit(each.drop(dropped), sold, until=origin, calibration="additive")
        for each, sold in ((forecasts, actuals), (shifted, changed))
    ]
    assert recipes[0] == recipes[1]

    # Against an actual far above any forecast, the baseline's error shows its forecast.
    last = forecasts.filter(origin=origin, step=shape[0][-1])
    is_scored = pl.col("date") == last["date"][0]
    reports = [
        evaluate(
            last.drop(dropped),
            sold.with_columns(pl.when(is_scored).then(1e4).otherwise("actual").alias("actual")),
            frequency=f"{shape[1]} days",
        )
        for sold in (actuals, changed)
    ]
    assert reports[0].baseline == reports[1].baseline
    assert by_name(reports[0])["A"].mase == by_name(reports[1])["A"].mase


def test_a_fold_learns_nothing_from_a_series_whose_weeks_end_later():
    from poolcast.contract.resolving import FIT, resolve
    from poolcast.evaluation.history import History
    from poolcast.fitting.validation import splits
    from poolcast.io.files.table import Reader, Source
    from poolcast.io.tables.history import read_history

    late = timedelta(3) * (pl.col("series") == "d").cast(pl.Int8)
    tables = [each.with_columns(pl.selectors.date() + late) for each in backtest(days=7)]
    read = read_history(
        [Source("f", tables[0])], Source("a", tables[1]), resolve(FIT, {}), Reader()
    )
    rows, folds = (
        tables[0].filter(member="A"),
        list(splits(History.of(*read[:2], [0.1, 0.9]), None)),
    )
    assert len(folds) == 4
    for known, judged in folds:
        assert rows.filter(known)["date"].max() <= rows.filter(judged)["origin"].min()
