"""Whoever does what an error says gets the answer that they meant."""

import io
import json
import re
import zipfile

import polars as pl
import pytest

from poolcast import PoolcastError, fit, order, order_table
from tests.service.test_swagger import ACTUALS, EXAMPLE, ITEMS, NEXT_WEEK, PAST
from tests.support import TWO_CAMPS, members, plain_table, problem

pytestmark = pytest.mark.filterwarnings("ignore::poolcast.PoolcastNote")
DAYS = [[row.tolist()] * 3 for row in TWO_CAMPS[:2]]
TABLE = plain_table(TWO_CAMPS[None, :2].repeat(3, axis=0), series="x", step=[1, 2, 3])
ONE = {"members": members(TWO_CAMPS[:2])}


def refusal(work, *arguments, **options):
    with pytest.raises(PoolcastError) as caught:
        work(*arguments, **options)
    return caught.value.errors[0].fix


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("holding_cost", "leftover_cost"),
        ("backorder_cost", "shortage_cost"),
        ("pending_orders", "on_order"),
        ("in_transit", "on_order"),
        ("moq", "min_order"),
        ("review", "review_period"),
        ("LeadTime", "lead_time"),
        ("lead_time_std", "lead_time_sd"),
        ("pakc_size", "pack_size"),
        ("max_inventory", "max_stock"),
    ],
)
def test_the_trades_words_lead_to_their_own_term(written, meant):
    terms = {"lead_time": 1} | ({"shortage_cost": 9, "leftover_cost": 1} if "cost" in meant else {})
    terms.pop(meant, None)
    (named,) = re.findall(r"'(\w+)'", refusal(order, DAYS, **terms, **{written: 2}))
    items = pl.DataFrame({"series": ["x"], "on_hand": 0, written: 2})
    (column,) = re.findall(r"Name it (\w+)", refusal(order_table, TABLE, items, lead_time=1))
    assert named == column == meant
    followed = order_table(TABLE, items.rename({written: column}).with_columns(**terms))[
        "order_quantity"
    ].item()
    assert followed == order(DAYS, **terms, **{meant: 2}).order_quantity


@pytest.mark.parametrize(
    "written", ["max_order_qty", "max_order", "reorder_level", "safety_stock", "min_stock"]
)
def test_a_term_that_does_not_exist_leads_to_no_other(written):
    items = pl.DataFrame({"series": ["x"], "on_hand": 0, written: 120})
    assert refusal(order, DAYS, **{written: 120}).startswith("Remove it")
    assert refusal(order_table, TABLE, items, lead_time=1).startswith("Remove it")


def test_only_a_slip_is_guessed_at_and_as_a_question():
    assert refusal(order, DAYS, methd="mixture").startswith("Did you mean 'method'?")
    assert refusal(order, DAYS, receipe_file="x").startswith("Use one of 'service_level'")


STEPS = {"members": members(DAYS, "steps"), "lead_time": 2}
SHORT = [*STEPS["members"], {"name": "C", "steps": [TWO_CAMPS[0].tolist()]}]


@pytest.mark.parametrize(
    ("path", "body", "says", "followed"),
    [
        ("/v1/combine/batch", ONE, "list it in 'forecasts'", {"forecasts": [ONE]}),
        ("/v1/combine", {"forecasts": [ONE]}, "ends in /batch", "/v1/combine/batch"),
        ("/v1/order/batch", ONE, "leave /batch off", "/v1/order"),
        (
            "/v1/order/batch",
            {"forecasts": [ONE | {"method": "mixture"}]},
            "move it out of the item",
            {"forecasts": [ONE], "method": "mixture"},
        ),
        (
            "/v1/order",
            {"members": [ONE["members"][0] | {"on_hand": 3}, ONE["members"][1]]},
            "Move it out of the member",
            ONE | {"on_hand": 3},
        ),
        ("/v1/combine", {"members": [{"name": "A", "values": [1]}]}, "'quantiles', 'steps'", ONE),
        ("/v1/order", STEPS | {"members": SHORT}, "as many steps as the other members", STEPS),
        ("/v1/order", STEPS | {"members": members(DAYS)}, "name the field 'steps'", STEPS),
        ("/v1/order", ONE | {"lead_time": 2}, "give each member 'steps'", STEPS),
        (
            "/v1/combine",
            {"members": members(TWO_CAMPS.tolist(), "steps")},
            "the field 'quantiles'",
            ONE,
        ),
        ("/v1/order", ONE | {"scenarios": 90}, "as [90, 145]", ONE | {"scenarios": [90]}),
        (
            "/v1/order",
            ONE | {"scenarios": ["a"]},
            "`scenarios`[0]: got 'a'",
            ONE | {"scenarios": [9]},
        ),
    ],
)
def test_a_misshapen_request_is_told_its_right_shape(http, path, body, says, followed):
    text = http.post(path, json=body).text
    assert says in text
    assert "constrained" not in text
    path, body = (followed, body) if isinstance(followed, str) else (path, followed)
    answer = http.post(path, json=body)
    assert answer.status_code == 200
    assert '"error"' not in answer.text


def test_a_missing_comma_is_given_its_line(http):
    lines = json.dumps(ONE | {"id": "a"}, indent=1).splitlines()
    assert lines[3].endswith(",")
    lines[3] = lines[3][:-1]
    answer = http.post(
        "/v1/combine", content="\n".join(lines), headers={"content-type": "application/json"}
    )
    (fault,) = problem(answer, 400)["errors"]
    assert fault["where"].startswith("body, line 4,")
    assert "comma" in fault["fix"]


def archive():
    with zipfile.ZipFile(sink := io.BytesIO(), "w") as file:
        file.write(NEXT_WEEK, "next_week.csv")
    return "week.zip", sink.getvalue()


@pytest.mark.parametrize(
    ("route", "files", "field", "seems", "belongs"),
    [
        ("order/table", {"items": ACTUALS}, "items", "the actuals", "the items"),
        ("order/table", {"items": NEXT_WEEK}, "items", "the forecasts", "the items"),
        (
            "order/table",
            {"items": EXAMPLE / "open_orders.csv"},
            "items",
            "the open orders",
            "the items",
        ),
        ("order/table", {"open_orders": ITEMS}, "open_orders", "the items", "the open orders"),
        ("order/table", {"recipe": ITEMS}, "recipe", "the items", "the recipe"),
        ("evaluate", {"actuals": ACTUALS}, "forecasts", "of the future", "past forecasts"),
        (
            "evaluate",
            {"forecasts": ACTUALS, "actuals": PAST},
            "forecasts",
            "the actuals",
            "the forecasts",
        ),
        ("fit", {"forecasts": PAST, "actuals": PAST}, "actuals", "the forecasts", "the actuals"),
        ("combine/table", {"forecasts": archive()}, "forecasts", "zip archive", "the forecasts"),
        ("order/table", {"items": ("a.jpg", b"\xff\xd8\xff\xe0")}, "items", "JPEG", "the items"),
    ],
)
def test_a_wrong_file_is_told_for_what_it_is(http, route, files, field, seems, belongs):
    sent = {
        name: file if isinstance(file, tuple) else (file.name, file.read_bytes())
        for name, file in ({"forecasts": NEXT_WEEK} | files).items()
    }
    (fault,) = problem(
        http.post(
            f"/v1/{route}?review_period=5" if "order" in route else f"/v1/{route}", files=sent
        )
    )["errors"]
    assert fault["where"].startswith(field)
    assert seems in fault["found"]
    assert f"Give here {belongs}" in fault["fix"]


def test_a_recipe_is_not_taken_for_a_table(tmp_path):
    fit(PAST, ACTUALS).save(path := tmp_path / "recipe.json")
    with pytest.raises(PoolcastError, match="seems to be the recipe"):
        order_table(NEXT_WEEK, path, review_period=5)
