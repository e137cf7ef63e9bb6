import json

import pytest

from tests.support import serving


@pytest.fixture
def page(browser, server):
    page = browser.new_page(viewport={"width": 1200, "height": 1600})
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(server.url)
    yield page
    page.close()
    assert all(url.startswith((server.url, "data:", "blob:")) for url in requested)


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
    answer = execute(page, try_out(page, "combine_table"))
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
