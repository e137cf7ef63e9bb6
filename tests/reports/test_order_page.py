"""The order page, in a real browser."""

import numpy as np
import polars as pl
import pytest

from poolcast import Client, order_table, write_orders
from tests.ordering.test_review import catalogue
from tests.support import run

pytestmark = pytest.mark.filterwarnings("ignore::poolcast.PoolcastNote")
HOSTILE = "</script><img src=x onerror=alert(1)>" + "long" * 30
COUNT = 10_000


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    names = [HOSTILE, *(f"sku{i:05}" for i in range(1, COUNT))]
    forecasts = catalogue(dict(zip(names, np.linspace(900, 20, COUNT), strict=True)))
    items = pl.DataFrame({"series": names, "supplier": [HOSTILE, "Mill"] * (COUNT // 2)})
    items = items.with_columns(on_hand=300.0, unit_cost=2.0, lead_time=2)
    items[5, "on_hand"] = None
    coming = pl.DataFrame({"series": ["sku00042"], "step": 2, "quantity": 777})
    path = tmp_path_factory.mktemp("page") / "orders.html"
    write_orders(path, forecasts, items, open_orders=coming, unmet="lost")
    return path, order_table(forecasts, items, open_orders=coming, unmet="lost")


@pytest.mark.parametrize("width", [1280, 390])
def test_a_buyer_finds_an_order_and_opens_its_working(browser, orders, width):
    (path, table), faults = orders, []
    page = browser.new_page(viewport={"width": width, "height": 800})
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
    page.goto(path.as_uri())
    assert f"{table['order_value'].sum():,.2f}" in page.locator(".totals").inner_text()
    mill = table.filter(supplier="Mill")["order_quantity"].sum()
    assert f"{mill:,}" in page.locator(".suppliers tr", has_text="Mill").inner_text()
    listed = page.locator(".order")
    assert listed.count() == 50
    assert listed.locator("summary span > b").all_inner_texts()[:4] == [
        "sku00005",
        "sku00042",
        HOSTILE,
        "sku00001",
    ]
    for place in (0, 2):
        listed.nth(place).locator("summary").click()
    listed.first.get_by_text("blank_on_hand").wait_for()
    listed.nth(2).locator("svg").first.wait_for()
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.get_by_role("button", name="Show more").click()
    assert listed.count() == 100

    page.get_by_role("searchbox").fill("SKU00042")
    listed.locator("summary").click()
    own = table.row(42, named=True)
    listed.get_by_text(f"order {own['order_quantity']:,}, due on 2026-02-03").wait_for()
    drawn = " ".join(listed.locator("svg").all_text_contents())
    assert all(each in drawn for each in ("+777", f"target {own['target']:,.0f}", "combined"))
    assert not faults
    page.close()


def test_every_door_gives_the_same_page(tmp_path, server):
    catalogue({"a": 50, "b": 0}).write_parquet(path := tmp_path / "f.parquet")
    assert run("order", path, "--lead-time", 1, "-o", tmp_path / "cli.html").exit_code == 0
    write_orders(tmp_path / "python.html", path, lead_time=1)
    with Client(server.url) as client:
        sent = client.order_table(path, lead_time=1, accept="text/html").content
    pages = [sent, *((tmp_path / name).read_bytes() for name in ("cli.html", "python.html"))]
    assert len({page.strip() for page in pages}) == 1
