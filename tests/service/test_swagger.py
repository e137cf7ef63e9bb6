import json

import pandas as pd
import polars as pl
import pytest

from poolcast import Recipe, combine_table, order_table
from poolcast.contract import media
from tests.support import ROOT, serving

pytestmark = pytest.mark.filterwarnings("ignore::poolcast.PoolcastNote")
EXAMPLE = ROOT / "examples" / "replenishment"
NEXT_WEEK, PAST, ACTUALS, ITEMS = (
    EXAMPLE / f"{name}.csv" for name in ("next_week", "past_forecasts", "actuals", "items")
)
READERS = {
    media.CSV: ("csv", pl.read_csv),
    media.PARQUET: ("parquet", pl.read_parquet),
    media.ARROW: ("arrow", pl.read_ipc),
    media.ARROW_STREAM: ("arrows", pl.read_ipc_stream),
    media.EXCEL: ("xlsx", lambda path: pl.from_pandas(pd.read_excel(path))),
}


@pytest.fixture
def page(browser, server):
    page = browser.new_page(viewport={"width": 1200, "height": 1600})
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(server.url)
    yield page
    page.close()
    assert all(url.startswith((server.url, "data:", "blob:", "file:")) for url in requested)


def try_out(page, operation):
    block = page.locator(f'.opblock[id$="-{operation}"]')
    block.locator(".opblock-summary-control").click()
    block.get_by_role("button", name="Try it out").click()
    return block


def execute(page, block):
    with page.expect_response(lambda response: "/v1/" in response.url) as answer:
        block.get_by_role("button", name="Execute").click()
    return answer.value


@pytest.mark.parametrize(
    ("example", "shown"),
    [
        ("split", '"kind": "split"'),
        ("consensus", '"kind": "consensus"'),
        ("outlier", '"kind": "outlier"'),
        ("failed_member", '"code": "failed"'),
        ("refused_input", '"code": "crossing"'),
    ],
)
def test_examples_run_with_try_it_out(page, example, shown):
    block = try_out(page, "combine_one")
    block.locator(".opblock-section-request-body .examples-select select").select_option(example)
    assert shown in json.dumps(execute(page, block).json())
    block.locator(".live-responses-table").get_by_text(shown).wait_for()


def test_a_table_runs_with_try_it_out(page):
    block = try_out(page, "combine_table")
    block.locator(".body-param-content-type select").select_option("text/csv")
    assert "no file was chosen for forecasts" in execute(page, block).json()["detail"]
    block.get_by_role("button", name="Reset").click()
    answer = execute(page, block)
    assert answer.status == 200
    assert answer.text().startswith("series,p10,p50,p90,n_members")


def test_a_picture_shows_in_the_page(page):
    block = try_out(page, "combine_one")
    block.locator(".response-control-media-type--accept-controller select").select_option(
        "image/png"
    )
    execute(page, block)
    image = block.locator(".live-responses-table img").element_handle()
    assert page.wait_for_function("image => image.naturalWidth", arg=image).json_value() > 500


def test_authorize_sends_the_key(browser, tmp_path):
    with serving(tmp_path, api_keys="first,second") as server:
        page = browser.new_page()
        page.goto(server.url)
        block = try_out(page, "combine_one")
        assert execute(page, block).status == 401
        page.locator("button.authorize").click()
        page.locator(".auth-container input").first.fill("second")
        page.locator(".auth-container button.authorize").first.click()
        page.locator(".auth-container button.btn-done").first.click()
        assert execute(page, block).status == 200
        page.close()


def fill(block, accept=None, files=(), **options):
    for field, path in dict(files).items():
        row = block.locator(f'tr[data-property-name="{field}"]')
        if not row.locator("input[type=file]").count():
            row.locator(".json-schema-form-item-add").click()
        row.locator("input[type=file]").first.set_input_files(path)
    for name, value in options.items():
        block.locator(f'tr[data-param-name="{name}"] input').fill(str(value))
    if accept:
        block.locator(".response-control-media-type--accept-controller select").select_option(
            accept
        )
    block.page.wait_for_timeout(400)  # Swagger takes in what is typed only after a pause


def saved(page, link, folder):
    with page.expect_download() as download:
        link.click()
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def downloaded(page, block, folder):
    assert execute(page, block).status == 200
    return saved(page, block.get_by_role("link", name="Download file"), folder)


@pytest.mark.parametrize("kind", READERS)
def test_an_uploaded_table_is_answered_with_a_file_that_opens(page, tmp_path, kind):
    block, (extension, read) = try_out(page, "combine_table"), READERS[kind]
    fill(block, kind, {"forecasts": NEXT_WEEK})
    path = downloaded(page, block, tmp_path)
    assert path.name == f"combined.{extension}"
    assert read(path)["p90"].to_list() == pytest.approx(combine_table(NEXT_WEEK)["p90"].to_list())


def test_a_recipe_is_fitted_saved_and_ordered_with(page, tmp_path):
    block = try_out(page, "fit")
    fill(block, None, {"forecasts": PAST, "actuals": ACTUALS}, lower_bound=0)
    recipe = downloaded(page, block, tmp_path)
    assert (recipe.name, Recipe.load(recipe).fitted_on.series) == ("recipe.json", 6)
    block = try_out(page, "order_table")
    fill(block, None, {"forecasts": NEXT_WEEK, "items": ITEMS, "recipe": recipe}, review_period=5)
    orders = pl.read_csv(downloaded(page, block, tmp_path))["order_quantity"]
    assert orders.equals(
        order_table(NEXT_WEEK, ITEMS, recipe=recipe, review_period=5)["order_quantity"]
    )
    block.locator(".live-responses-table").get_by_text('"items": ["items.csv"]').wait_for()


def test_the_report_is_saved_and_names_its_files(page, tmp_path):
    block = try_out(page, "evaluate")
    fill(block, media.HTML, {"forecasts": PAST, "actuals": ACTUALS})
    page.goto((path := downloaded(page, block, tmp_path)).as_uri())
    assert path.name == "evaluation.html"
    page.get_by_text("Forecasts: past_forecasts.csv. Actuals: actuals.csv.").wait_for()


@pytest.mark.parametrize("operation", ["combine_table", "order_table", "evaluate", "fit"])
def test_the_form_opens_first_and_a_missing_file_is_named(page, operation):
    block = try_out(page, operation)
    files, options = (
        block.locator('tr[data-property-name="forecasts"]'),
        block.locator("tr[data-param-name]"),
    )
    assert files.bounding_box()["y"] < options.first.bounding_box()["y"]
    assert options.first.get_attribute("data-param-name") in ("lead_time", "method")
    assert "no file was chosen for forecasts" in execute(page, block).json()["detail"]
    fill(block, None, {"forecasts": PAST})
    block.get_by_role("button", name="Reset").click()
    page.wait_for_timeout(400)
    assert "no file was chosen for forecasts" in execute(page, block).json()["detail"]


@pytest.mark.parametrize("operation", ["evaluate", "fit"])
def test_missing_actuals_are_named(page, operation):
    block = try_out(page, operation)
    fill(block, None, {"forecasts": PAST})
    assert "no file was chosen for actuals" in execute(page, block).json()["detail"]


def test_after_cancel_the_answer_names_what_was_really_sent(page):
    block = try_out(page, "combine_table")
    fill(block, media.JSON, {"forecasts": NEXT_WEEK})
    block.get_by_role("button", name="Cancel").click()
    block.get_by_role("button", name="Try it out").click()
    assert execute(page, block).headers[media.FILES_HEADER] == '{"forecasts": ["next_week.csv"]}'


def test_the_plain_page_uploads_and_saves(page, tmp_path):
    page.goto(page.get_by_role("link", name="upload page").evaluate("link => link.href"))
    page.get_by_role("button", name="Run").click()
    page.get_by_text("no file was chosen for forecasts").wait_for()
    page.locator("[name=forecasts]").set_input_files(NEXT_WEEK)
    page.locator("[name=items]").set_input_files(ITEMS)
    page.locator("[name=review_period]").fill("5")
    page.locator("#accept").select_option(label="Parquet")
    path = saved(page, page.get_by_role("button", name="Run"), tmp_path)
    assert pl.read_parquet(path).equals(order_table(NEXT_WEEK, ITEMS, review_period=5))
    page.get_by_text("items: items.csv").wait_for()
    for route, name in (("Evaluate", "evaluation.html"), ("Fit a recipe", "recipe.json")):
        page.locator("#route").select_option(label=route)
        page.locator("[name=forecasts]").set_input_files(PAST)
        page.locator("[name=actuals]").set_input_files(ACTUALS)
        assert saved(page, page.get_by_role("button", name="Run"), tmp_path).name == name
