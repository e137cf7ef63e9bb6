"""The committed OpenAPI document says what the server does."""

import importlib
import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import polars as pl
import pytest
from jsonschema import Draft202012Validator

import poolcast
from poolcast.contract.media import CSV, JSON
from tests.support import ROOT, TWO_CAMPS, members, plain_table, problem, serving

CONTRACT = json.loads((ROOT / "openapi" / "openapi.json").read_text())
SCHEMAS = CONTRACT["components"]["schemas"]
POSTS = {path: each["post"] for path, each in CONTRACT["paths"].items() if "post" in each}
EXAMPLE = ROOT / "examples" / "replenishment"


def named_examples():
    return [
        (path, kind, name, example["value"])
        for path, operation in POSTS.items()
        for kind, content in operation["requestBody"]["content"].items()
        for name, example in content.get("examples", {}).items()
    ]


def validator(content):
    return Draft202012Validator(content["schema"] | {"components": CONTRACT["components"]})


def json_fields(path):
    reference = POSTS[path]["requestBody"]["content"][JSON]["schema"]["$ref"]
    return set(SCHEMAS[reference.rpartition("/")[2]]["properties"])


JSON_BODIES = {path: value for path, kind, _, value in reversed(named_examples()) if kind == JSON}


def test_the_committed_document_is_current(http):
    assert http.get("/openapi.json").json() == CONTRACT, "run make openapi"


def test_every_field_is_described_and_none_has_a_default_to_be_sent():
    for name, schema in SCHEMAS.items():
        for field, shape in schema["properties"].items():
            assert shape.get("description"), f"{name}.{field}"
    assert '"default":' not in json.dumps(CONTRACT)
    assert SCHEMAS["OrderRequest"]["properties"]["correlation"]["description"].endswith(" 0.2.")


@pytest.mark.parametrize(
    ("path", "kind", "name", "value"), named_examples(), ids=lambda each: str(each)[:20]
)
def test_an_example_and_its_answer_fit_their_schemas(http, path, kind, name, value):
    validator(POSTS[path]["requestBody"]["content"][kind]).validate(value)
    body = json.dumps(value) if kind == JSON else value
    response = http.post(path, content=body, headers={"content-type": kind, "accept": JSON})
    assert response.status_code == (422 if name == "refused_input" else 200)
    declared = POSTS[path]["responses"][str(response.status_code)]
    validator(declared["content"][response.headers["content-type"]]).validate(response.json())
    assert all(header in response.headers for header in declared.get("headers", ()))


@pytest.mark.parametrize("path", JSON_BODIES)
def test_the_server_knows_a_field_exactly_if_the_schema_does(http, path):
    schema, body = validator(POSTS[path]["requestBody"]["content"][JSON]), JSON_BODIES[path]
    for field in set().union(*map(json_fields, JSON_BODIES)) - set(body):
        response = http.post(path, json=body | {field: None})
        if schema.is_valid(body | {field: None}):
            assert response.status_code == 200, field
        else:
            code = "invalid_request" if field in json_fields(path) else "unknown_field"
            assert problem(response)["code"] == code, field


@pytest.mark.parametrize(
    "path", ["/v1/combine/table", "/v1/order/table", "/v1/evaluate", "/v1/fit"]
)
def test_the_server_knows_a_query_option_exactly_if_the_schema_does(http, path):
    declared = {each["name"] for each in POSTS[path]["parameters"]}
    every = {each["name"] for post in POSTS.values() for each in post.get("parameters", ())}
    files = {"forecasts": b"x"} | ({} if "table" in path else {"actuals": b"x"})
    for name in every:
        code = problem(http.post(path, files=files, params={name: "1"}))["code"]
        assert (code == "unknown_field") == (name not in declared), name


def test_text_and_headers_are_declared():
    for path, operation in POSTS.items():
        done = operation["responses"]["200"]
        assert "Retry-After" in operation["responses"]["503"]["headers"]
        assert ("X-Poolcast-Summary" in done.get("headers", ())) == path.endswith("table")
        assert "format" not in done["content"].get(CSV, {}).get("schema", {})


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    """Calls an operation through a client generated from the contract, on a server with a key."""
    generator = shutil.which("openapi-python-client", path=Path(sys.prefix, "generator", "bin"))
    if not generator:
        pytest.skip("the generator is installed by make test")
    folder = tmp_path_factory.mktemp("generated")
    (folder / "config.json").write_text('{"post_hooks": []}')
    flags = ["--meta", "none", "--config", "config.json", "--output-path", "generated"]
    command = [generator, "generate", "--path", ROOT / "openapi" / "openapi.json", *flags]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    sys.path.insert(0, str(folder))
    package = importlib.import_module("generated")
    with serving(folder, api_keys="k1", recipe_dir=folder) as server:
        yield Generated(package.AuthenticatedClient(server.url, token="k1"), folder)
    sys.path.remove(str(folder))


class Generated:
    def __init__(self, client, recipe_dir):
        self.client, self.recipe_dir, self.called = client, recipe_dir, set()
        self.models = importlib.import_module("generated.models")

    def __call__(self, operation, **arguments):
        self.called.add(operation.partition(".")[2])
        module = importlib.import_module(f"generated.api.{operation}")
        response = module.sync_detailed(client=self.client, **arguments)
        assert response.status_code == 200, response.content
        return response.parsed

    def file(self, content, name=None):
        return importlib.import_module("generated.types").File(io.BytesIO(content), name)


@pytest.mark.parametrize("how", ["none", "inline", "named"])
def test_a_generated_client_calls_every_route(generated, how):
    call, models, file = generated, generated.models, generated.file
    past, actuals = EXAMPLE / "past_forecasts.csv", EXAMPLE / "actuals.csv"

    def history():
        return {"forecasts": [file(past.read_bytes())], "actuals": file(actuals.read_bytes())}

    fitted = call("fit.fit", body=models.FitForm(**history()), lower_bound=0)
    stored = fitted.to_dict()
    local = poolcast.fit(past, actuals, lower_bound=0).stored()
    assert (stored.keys(), stored["options"]) == (local.keys(), local["options"])
    assert stored["weights"] == pytest.approx(local["weights"])
    assert stored["correlation"] != 0.2
    (generated.recipe_dir / "bakery.json").write_text(json.dumps(stored))
    assert "bakery" in [each.name for each in call("fit.recipes").recipes]

    own = {} if how == "none" else {"recipe": stored}
    in_body = {"none": {}, "inline": {"recipe": fitted}, "named": {"recipe": "bakery"}}[how]
    in_query = {"recipe": "bakery"} if how == "named" else {}

    def in_form():
        return {"recipe": file(json.dumps(stored).encode())} if how == "inline" else {}

    week = pl.read_csv(EXAMPLE / "next_week.csv")
    item = week.filter(series=week["series"][0]).sort("step")
    steps = {
        name: rows.select(r"^p\d0$").to_numpy().tolist()
        for (name,), rows in item.group_by("member", maintain_order=True)
    }
    first = [models.Member(name, quantiles=rows[0]) for name, rows in steps.items()]
    whole = [models.Member(name, steps=rows) for name, rows in steps.items()]

    expected = poolcast.combine([rows[0] for rows in steps.values()], names=list(steps), **own)
    one = call("combine.combine_one", body=models.CombineRequest(first, **in_body))
    assert list(one.quantiles.to_dict().values()) == expected.quantiles.tolist()
    forecasts = [models.Forecast(each) for each in (first, whole, [])]
    batch = call("combine.combine_batch", body=models.CombineBatchRequest(forecasts, **in_body))
    forms = [models.Combination, models.StepCombination, models.Failure]
    assert (batch.results[0], list(map(type, batch.results))) == (one, forms)

    terms = {"lead_time": 2, "review_period": 5, "shortage_cost": 19, "leftover_cost": 1}
    series = {"series": week["series"][0]}
    expected = poolcast.order(steps, **series, **terms, **own)
    one = call("order.order_one", body=models.OrderRequest(whole, **series, **terms, **in_body))
    assert (one.target, one.correlation) == (expected.target, expected.correlation)
    body = models.OrderBatchRequest([models.Item(whole, **series, **terms)], **in_body)
    assert call("order.order_batch", body=body).results == [one]

    week.write_parquet(parquet := io.BytesIO())
    body = models.CombineForm([file(parquet.getvalue())], **in_form())
    table = pl.read_csv(call("combine.combine_table", body=body, **in_query).encode())
    assert table["p90"].equals(poolcast.combine_table(week, **own)["p90"])
    body = models.OrderForm([file(parquet.getvalue(), "week.parquet")], **in_form())
    table = pl.read_csv(call("order.order_table", body=body, **terms, **in_query).encode())
    assert table["target"][0] == expected.target

    body = models.EvaluateForm(**history(), **in_form())
    report = call("evaluate.evaluate", body=body, allow_fitted_dates=True, **in_query)
    assert ("recipe" in [each.kind for each in report.forecasters]) == (how != "none")
    assert (call("service.health").status, call("service.ready").status) == ("alive", "ready")
    every = [each for path in CONTRACT["paths"].values() for each in path.values()]
    assert call.called == {each["operationId"] for each in every}


def test_a_generated_client_sends_the_other_kinds_of_body(generated):
    models, table = generated.models, plain_table(TWO_CAMPS[None]).write_csv().encode()
    assert ",144.5," in generated("combine.combine_table", body=generated.file(table))
    rows = JSON_BODIES["/v1/fit"]
    assert generated("fit.fit", body=models.FitRequest.from_dict(rows)).fitted_on.forecasts == 12
    report = generated("evaluate.evaluate", body=models.EvaluateRequest.from_dict(rows))
    assert report.counts["scored"] == 12
    url = str(generated.client.get_httpx_client().base_url)
    assert problem(httpx.post(f"{url}/v1/combine", json={"members": members(TWO_CAMPS)}), 401)
