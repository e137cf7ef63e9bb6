"""Which orders are to be reviewed, which first, and the table that goes to purchasing."""

import io
from datetime import date, timedelta

import numpy as np
import openpyxl
import polars as pl
import pytest

from poolcast import Client, PoolcastError, evaluate, order, order_table, write_orders
from poolcast.contract.media import EXCEL
from tests.evaluation.test_replay import LOST, shop
from tests.support import TWO_CAMPS, normal, plain_table, run, shared, table_of

pytestmark = pytest.mark.filterwarnings("ignore::poolcast.PoolcastNote")
TODAY = date(2026, 1, 31)


def catalogue(means, origins=None, steps=3):
    """Two members expect each series' mean, with an sd of a fifth of it."""
    rows = [
        (name, origin, origin + timedelta(step), mean)
        for name, mean in means.items()
        for origin in (origins or {}).get(name, [TODAY])
        for step in range(1, steps + 1)
    ]
    series, origin, day, mean = zip(*rows, strict=True)
    values = normal(np.array(mean), np.array(mean) / 5)[:, None].repeat(2, axis=1)
    return plain_table(values, series=series, origin=origin, date=day)


def case(forecasts, items, status=0):
    paths = [shared(f"../cases/{name}.csv") for name in (forecasts, items)]
    result = run("order", paths[0], "--items", paths[1])
    return table_of(result, status), result.stderr


def test_the_known_cases():
    table = case("four_days", "items_huge_minimum")[0]
    assert (table["order_quantity"][0], table["review_reasons"][0]) == ("5000", "large_minimum")
    assert case("max_forecast", "max_items")[0]["order_quantity"].item() == "96"
    table = case("stale_series", "items", status=1)[0]
    assert table["order_quantity"].to_list() == ["404", None]
    assert table["error"][1].startswith("stale_forecast")
    table, said = case("two_origins", "items")
    assert table["series", "origin"].rows() == [("a", "2026-01-01"), ("b", "2026-01-01")]
    assert "latest origin" in said


def test_forecasts_age():
    back = {name: [TODAY - timedelta(days)] for name, days in zip("abc", (0, 2, 3), strict=True)}
    forecasts, items = (
        catalogue(dict.fromkeys("abc", 50), back),
        pl.DataFrame({"series": list("abc"), "review_period": 2}),
    )

    def reasons(table=forecasts, **options):
        return order_table(table, items, **options)["review_reasons"].to_list()

    assert reasons() == reasons(forecasts.drop("origin")) == [None, "stale", "failed"]
    assert reasons(max_age=3) == [None, "stale", "stale"]
    assert reasons(as_of=TODAY + timedelta(1)) == [None, "failed", "failed"]
    assert reasons(as_of="2026-02-02") == ["stale", "failed", "failed"]
    assert order_table(forecasts, review_period=2)["error"].is_null().all()


def test_items_with_an_origin_are_each_ordered_for():
    origins = [TODAY - timedelta(70), TODAY]
    items = pl.DataFrame({"series": "a", "origin": origins, "on_hand": [0, 20]})
    table = order_table(catalogue({"a": 50}, {"a": origins}), items, review_period=3)
    assert table["order_quantity"][0] - table["order_quantity"][1] == 20


def test_a_disagreement_counts_only_if_it_changes_the_order():
    assert order(TWO_CAMPS).review_reasons == ["flagged", "targets_split"]
    assert not order(TWO_CAMPS, on_hand=200).needs_review
    assert not order(TWO_CAMPS, pack_size=150).needs_review
    light = {"A": 1, "B": 1, "C": 0.001, "D": 0.001}
    named = dict(zip("ABCD", TWO_CAMPS, strict=True))
    assert not order(named, weights=light).needs_review
    assert not order({"A": named["A"], "B": named["B"]}, weights=light).needs_review
    assert order({"A": named["A"], "C": named["A"]}, weights=light).review_reasons == ["degraded"]


def test_running_out_is_a_reason_where_the_stock_is_known():
    days = [[normal(100, 20)] * 3] * 2
    found = [
        order(days, lead_time=2, **stock).review_reasons
        for stock in ({"on_hand": 150}, {"on_hand": 250}, {})
    ]
    assert found == [["runs_out"], [], []]


def test_at_stake_is_the_expected_cost():
    day = [normal(100, 20)] * 2
    in_units, priced = order(day), order(day, unit_cost=2.5)
    in_money = order(day, shortage_cost=18, leftover_cost=2)
    # At the best level, the expected cost is (shortage + leftover) · σ · φ(z).
    assert in_money.at_stake == pytest.approx(20 * 20 * 0.1755, rel=0.02)
    assert in_units.at_stake == pytest.approx(in_money.at_stake / 18)
    assert priced.at_stake == pytest.approx(2.5 * in_units.at_stake)
    assert (priced.order_value, in_units.order_value) == (2.5 * 126, None)


def test_priority_runs_over_a_whole_batch(server):
    sizes = [10, 300, 0, 20]
    items = [{"members": [normal(size, size / 5)] * (2 if size else 1)} for size in sizes]
    items = [{"members": np.array(each["members"])} for each in items]
    for batch_size in (10, 1):
        with Client(server.url, batch_size=batch_size) as client:
            results = client.order_batch(items).results
        assert [getattr(each, "priority", None) for each in results] == [4, 2, None, 3]


def test_actuals_raise_what_sold_out_and_flag_what_no_longer_sells():
    days = [TODAY + timedelta(each) for each in range(-29, 3)]
    rows = [
        {"series": name, "date": day, "actual": 50.0, "stockout": False}
        for name in ("steady", "lately", "once", "dead")
        for day in days
    ]
    for row in rows:
        back = (TODAY - row["date"]).days
        row["stockout"] = (row["series"], back) in {
            ("lately", 0),
            ("lately", 1),
            ("once", 21),
            ("steady", -1),
        }
        row["actual"] *= row["series"] != "dead" or not 0 <= back < 12
    forecasts = catalogue(dict.fromkeys(["steady", "lately", "once", "dead"], 50))
    table = order_table(forecasts, actuals=pl.DataFrame(rows), review_period=3)
    assert table["review_reasons"].to_list() == [None, None, None, "no_recent_sale"]
    assert table["priority"].to_list() == [3, 1, 2, 4]
    extra = (table["at_stake"] - table["at_stake"][0]).to_list()
    assert extra[2] == pytest.approx(0.9**7 * extra[1])
    assert table["order_quantity"].n_unique() == 1


ITEMS = pl.DataFrame(
    {
        "series": ["007", "big", "unforecast"],
        "supplier": ["=cmd()", "Mill\x07", "#N/A"],
        "target": ["x", "y", "z"],
        "on_hand": [25, 500, 0],
        "lead_time": [1, 2, 1],
        "unit_cost": [None, 1.1, 3],
    }
)
FORECASTS = catalogue({"007": 10, "unlisted": 20, "big": 170})


def test_the_table_for_purchasing():
    table = order_table(FORECASTS, ITEMS)
    assert table["series", "priority", "needs_review", "supplier", "item_target"].rows() == [
        ("007", 4, False, "=cmd()", "x"),
        ("unlisted", 1, True, None, None),
        ("big", 3, False, "Mill\x07", "y"),
        ("unforecast", 2, True, "#N/A", "z"),
    ]
    big = table.row(2, named=True)
    assert (big["due"], big["order_value"]) == (
        date(2026, 2, 3),
        round(1.1 * big["order_quantity"], 2),
    )
    assert big["order_by_A"] == big["order_by_B"] == big["order_quantity"]
    assert order_table(FORECASTS, ITEMS, only_items=True)["series"].equals(ITEMS["series"])
    assert order_table(FORECASTS, ITEMS[2], only_items=True)["review_reasons"].item() == "failed"
    with pytest.raises(PoolcastError, match="without `items`"):
        order_table(FORECASTS, only_items=True)
    split = order_table(plain_table(TWO_CAMPS[None]), method="mixture")
    assert split["camp_members", "camp_orders"].row(0) == ("A+B;C+D", "92;148")


def test_a_workbook_keeps_text_as_text_in_every_door(tmp_path, server):
    paths = [tmp_path / name for name in ("f.parquet", "i.parquet", "cli.xlsx", "python.xlsx")]
    FORECASTS.write_parquet(paths[0])
    ITEMS.write_parquet(paths[1])
    assert run("order", paths[0], "--items", paths[1], "-o", paths[2]).exit_code == 1
    write_orders(paths[3], FORECASTS, ITEMS)
    with Client(server.url) as client:
        sent = io.BytesIO(client.order_table(*paths[:2], accept=EXCEL).content)
    sheets = [openpyxl.load_workbook(each).active for each in (*paths[2:], sent)]
    values = [[row[:-1] for row in sheet.values] for sheet in sheets]  # errors name the file
    assert values[0] == values[1] == values[2]
    cells = {column[0].value: column[1:] for column in sheets[0].columns}
    assert [each.value for each in cells["series"]] == ["007", "unlisted", "big", "unforecast"]
    assert [(each.value, each.data_type) for each in cells["supplier"][::3]] == [
        ("=cmd()", "s"),
        ("#N/A", "s"),
    ]
    assert len(repr(cells["order_value"][2].value)) < 8
    assert cells["due"][2].value.date() == date(2026, 2, 3)
    with pytest.raises(PoolcastError, match="also an input"):
        write_orders(paths[3], FORECASTS, paths[3])
    with pytest.raises(PoolcastError, match="inside a folder that is read"):
        write_orders(paths[3], paths[3].parent)


@pytest.mark.parametrize(("name", "cycle"), [("vn2", 1), ("bakery", 7), ("carparts", 1)])
def test_a_raw_catalogue_gets_every_order(name, cycle):
    forecasts = pl.read_parquet(shared(f"suite/{name}/forecasts.parquet"))
    items = forecasts.select(pl.col("series").unique(), on_hand=0)
    table = order_table(forecasts, items, lead_time=cycle, review_period=cycle, unmet="lost")
    assert table["order_quantity"].count() == table.height == items.height


def test_the_replay_is_written_for_each_item(tmp_path):
    forecasts, actuals = shop(series=2, origins=5)
    actuals.write_csv(tmp_path / "a.csv")
    flags = [
        "--actuals",
        tmp_path / "a.csv",
        "--unmet",
        "lost",
        "--lead-time",
        2,
        "--replay",
        tmp_path / "r.csv",
    ]
    assert run("evaluate", "-", *flags, stdin=forecasts.write_csv()).exit_code == 0
    rows = pl.read_csv(tmp_path / "r.csv")
    own = rows.filter(forecaster="A", series=1)
    assert own["arrives"].to_list() == [3, 4, 5, 6, 7]
    assert own["demand"].to_list() == pytest.approx(
        actuals.filter(series=1)["actual"][2:].to_list()
    )
    costs = dict(rows.group_by("forecaster").agg(pl.sum("cost")).rows())
    assert costs == pytest.approx(
        {each.name: each.orders.cost for each in evaluate(forecasts, actuals, **LOST).forecasters}
    )
