from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from poolcast import Client, PoolcastError, order, order_table
from tests.support import LABELS, plain_table, run, shared, table_of

VALUES = np.sort(np.random.default_rng(0).gamma(3, 10, (3, 4, 2, 9)))
DAYS = [date(2026, 1, 12) + timedelta(days) for days in range(4)]
FORECASTS = plain_table(
    VALUES.reshape(12, 2, 9), series=np.repeat(["007", "7", "x"], 4), date=DAYS * 3
)
ITEMS = "Series;On hand;lead_time;pack_size;service_level\n007;10,5;3;6;95%\n7;0;;;\nx;4;0;;0,5\n"


def ordered(tmp_path, items, forecasts=FORECASTS, status=0):
    (tmp_path / "items.csv").write_text(items)
    flags = ["--items", tmp_path / "items.csv", "--lead-time", 1, "--scenarios", "low=10"]
    return table_of(run("order", "-", *flags, stdin=forecasts.write_csv()), status)


def test_items_have_their_own_terms_and_flags_give_the_rest(tmp_path, server):
    terms = [
        {"on_hand": 10.5, "lead_time": 3, "pack_size": 6, "service_level": 0.95},
        {"lead_time": 1},
        {"on_hand": 4, "lead_time": 0, "service_level": 0.5},
    ]
    table = ordered(tmp_path, ITEMS, FORECASTS.sort("series", "date", descending=[False, True]))
    for row, values, own in zip(table.to_dicts(), VALUES, terms, strict=True):
        expected = order(values.swapaxes(0, 1), scenarios=[10], **own)
        assert int(row["order_quantity"]) == expected.order_quantity
        assert float(row["target"]) == pytest.approx(expected.target)
        assert float(row["leftover_if_low"]) == expected.scenarios[0].leftover
    with Client(server.url) as client:
        files = FORECASTS.write_csv().encode(), ITEMS.encode()
        answer = client.order_table(*files, lead_time=1, scenarios={"low": 10})
    assert pl.read_csv(answer.content, infer_schema=False).equals(table)


@pytest.mark.parametrize(
    ("items", "forecasts", "code"),
    [
        (ITEMS.replace("x;4;", "x;;"), FORECASTS, "blank_on_hand"),
        (ITEMS.replace("x;4;", "x;lots;"), FORECASTS, "not_a_number"),
        (ITEMS.replace("x;4;", "x;-4;"), FORECASTS, "invalid_item"),
        (ITEMS.replace("x;4;0", "x;4;1,5"), FORECASTS, "invalid_item"),
        (ITEMS.replace("x;4;0", "x;4;4"), FORECASTS, "too_few_steps"),
        (ITEMS.replace("x;4;0;;0,5\n", ""), FORECASTS, "no_item"),
        (ITEMS + "x;5;0;;\n", FORECASTS, "duplicate_item"),
        (ITEMS, FORECASTS[:16], "no_forecast"),
        (ITEMS, FORECASTS.remove(series="x", date=DAYS[1]), "step_gap"),
        (ITEMS, FORECASTS.remove(series="x", member="B"), "too_few_members"),
    ],
)
def test_a_fault_is_that_items_error(tmp_path, items, forecasts, code):
    table = ordered(tmp_path, items, forecasts, status=1)
    assert table["series"].to_list() == ["007", "7", "x"]
    assert table["order_quantity"].is_null().to_list() == [False, False, True]
    assert table["error"][2].startswith(code)


@pytest.mark.parametrize("header", ["onhand", "stock", "On hand (units)"])
def test_a_misnamed_term_is_not_passed_over(header):
    with pytest.raises(PoolcastError, match="Name it on_hand"):
        order_table(FORECASTS, pl.DataFrame({"series": ["x"], header: [3]}), lead_time=1)


@pytest.mark.parametrize(
    "dates",
    [
        [1, 2, 3, 4],
        ["12.01.2026", "13.01.2026", "14.01.2026", "15.01.2026"],
        ["1/9/2026", "1/16/2026", "1/23/2026", "1/30/2026"],
        ["2025-12-31", "2026-01-31", "2026-02-28", "2026-03-31"],
        ["2026-01", "2026-02", "2026-03", "2026-04"],
        [f"2026-03-{day}T00:00:00+0{1 + (day > 29)}:00" for day in range(28, 32)],
        [f"2026-01-01T0{hour}:00:00Z" for hour in range(4)],
    ],
)
def test_steps_follow_the_dates_however_they_are_written(dates):
    rewritten = FORECASTS.with_columns(pl.col("date").replace_strict(DAYS, dates))
    found, expected = (order_table(each, lead_time=2) for each in (rewritten, FORECASTS))
    assert found.drop("due").equals(expected.drop("due"))
    assert found["due"].to_list() == [dates[2]] * 3


def test_dates_that_read_two_ways_are_refused():
    dates = ["01/02/2026", "02/02/2026", "03/02/2026", "04/02/2026"]
    with pytest.raises(PoolcastError, match="day or its month first"):
        order_table(FORECASTS.with_columns(pl.col("date").replace_strict(DAYS, dates)), lead_time=2)


def test_several_steps_and_no_cover_is_refused():
    result = run("order", "-", stdin=FORECASTS.write_csv())
    assert result.exit_code == 2
    assert "--lead-time or --review-period" in result.stderr


@pytest.mark.parametrize(("name", "cover"), [("bakery_daily", 7), ("carparts_monthly", 3)])
def test_the_95_percent_target_covers_real_totals(name, cover):
    forecasts = pl.read_parquet(shared(f"{name}/forecasts.parquet"))
    orders = order_table(forecasts, review_period=cover, service_level=0.95, crossing="sort")
    dated = forecasts.select("series", "origin", "date").unique()
    actuals = dated.join(pl.read_parquet(shared(f"{name}/actuals.parquet")), on=["series", "date"])
    totals = actuals.group_by("series", "origin").agg(pl.sum("actual"))
    both = orders.join(totals, on=["series", "origin"])
    assert both.height == orders.height == totals.height
    assert 0.93 <= (both["actual"] <= both["target"]).mean() <= 0.985


OPEN = (
    "Series;Quantity;Due\n007;5;09.01.2026\n007;20,5;14.01.2026\n007;7;14.01.2026\nx;9;20.02.2026\n"
)
LOST = {"unmet": "lost", "lead_time": 2, "review_period": 2}


def test_open_orders_are_the_arrivals_of_each_item_in_every_door(tmp_path, server):
    (tmp_path / "open.csv").write_text(OPEN + "gone;1;13.01.2026\n")
    flags = ["--unmet", "lost", "--lead-time", 2, "--review-period", 2]
    result = run(
        "order", "-", "--open-orders", tmp_path / "open.csv", *flags, stdin=FORECASTS.write_csv()
    )
    table = table_of(result)
    assert "1 rows have no forecast, such as series='gone'" in result.stderr
    arrivals = [[5, 0, 27.5], [], [0, 0, 0, 0, 9]]
    for row, values, own in zip(table.to_dicts(), VALUES, arrivals, strict=True):
        expected = order(values.swapaxes(0, 1), arrivals=own, **LOST)
        for name in ("order_quantity", "position", "stock_at_arrival", "arriving_after_cover"):
            assert float(row[name]) == pytest.approx(getattr(expected, name))
    with Client(server.url) as client:
        answer = client.order_table(
            FORECASTS.write_csv().encode(), open_orders=OPEN.encode(), **LOST
        )
    assert pl.read_csv(answer.content, infer_schema=False).equals(table)
    by_step = pl.DataFrame(
        {"series": ["007", "007", "x"], "step": [-2, 3, 10**9], "quantity": [5.0, 27.5, 9.0]}
    )
    found = order_table(FORECASTS, open_orders=by_step, **LOST)
    assert found["target"].to_list() == table["target"].cast(float).to_list()


@pytest.mark.parametrize("empty", [pl.DataFrame(), pl.DataFrame(schema=["series", "step", "qty"])])
def test_no_open_orders_are_fine(empty):
    assert order_table(FORECASTS, open_orders=empty, **LOST).equals(order_table(FORECASTS, **LOST))


def test_due_dates_count_from_the_origin_where_steps_have_no_dates():
    steps = FORECASTS.with_columns(origin=date(2026, 1, 4), step=pl.col("date").rank("dense")).drop(
        "date"
    )
    coming = pl.DataFrame({"series": ["x"], "quantity": 30, "due": date(2026, 1, 20)})
    with pytest.raises(PoolcastError, match="frequency"):
        order_table(steps, open_orders=coming, **LOST)
    found = order_table(steps, open_orders=coming, frequency="weekly", **LOST)
    assert found["target"][2] == order(VALUES[2].swapaxes(0, 1), arrivals=[0, 0, 30], **LOST).target


@pytest.mark.parametrize(
    ("row", "on_order", "code"),
    [
        ("x,,2", 0, "blank_term"),
        ("x,5,", 5, "blank_term"),
        ("x,#N/A,2", 5, "not_a_number"),
        ("x,-5,2", 5, "invalid_item"),
        ("x,5,1.5", 5, "invalid_item"),
        ("x,5,2", 8, "invalid_item"),
    ],
)
def test_a_faulty_delivery_is_that_items_error(tmp_path, row, on_order, code):
    (path := tmp_path / "open.csv").write_text(f"series,quantity,step\n7,3,1\n{row}\n")
    items = pl.DataFrame({"series": ["007", "7", "x"], "on_order": [4, 3, on_order]})
    table = order_table(FORECASTS, items, open_orders=path, **LOST)
    assert table["position"].to_list() == [4, 3, None]
    assert table["error"][2].startswith(code)


@pytest.mark.parametrize(
    ("columns", "words"),
    [(["quantity", "date"], "no step or due"), (["qty", "step", "eta"], "could each be")],
)
def test_when_a_delivery_comes_is_never_guessed(columns, words):
    coming = pl.DataFrame({"series": ["x"]} | dict.fromkeys(columns, 1))
    with pytest.raises(PoolcastError, match=words):
        order_table(FORECASTS, open_orders=coming, **LOST)


def test_an_items_numbers_do_not_depend_on_the_other_rows():
    counts = FORECASTS.with_columns(
        pl.when(series="7").then((pl.col(name) / 10).floor()).otherwise(name).alias(name)
        for name in LABELS
    )
    items = pl.DataFrame({"series": ["007", "7", "x"], "unmet": [" Lost", "lost", "backordered"]})
    for terms in ({"lead_time": 2}, {"lead_time": 0, "service_level": 0.975}):
        together = order_table(counts, items, **terms)
        assert together["unmet"].to_list() == ["lost", "lost", "backordered"]
        assert together["demand_units"].to_list() == ["continuous", "whole", "continuous"]
        for i, name in enumerate(items["series"]):
            alone = order_table(counts.filter(series=name), items[i], **terms)
            assert alone.drop("priority").equals(together[i].drop("priority"))


def test_open_orders_take_the_place_of_a_default_on_order():
    coming = pl.DataFrame({"series": ["x"], "quantity": 30, "step": 2})
    table = order_table(FORECASTS, open_orders=coming, on_order=4, **LOST)
    assert table["position"].to_list() == [4, 4, 30]
