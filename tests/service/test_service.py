import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from poolcast.contract.resolving import COMBINE
from tests.reference import guarded_pool
from tests.support import LABELS, METHODS, TWO_CAMPS, members, problem, shared

JSON = {"content-type": "application/json"}
REQUEST = {"id": "part-7", "members": members(TWO_CAMPS)}


def test_two_camp_example(http):
    score = pytest.approx(0.988, abs=5e-4)
    assert http.post("/v1/combine", json=REQUEST).json() == {
        "id": "part-7",
        "method": "guarded_pool",
        "quantiles": dict(zip(LABELS, [83.5, 85, 87, 89, 114, 139, 141, 143, 144.5], strict=True)),
        "extrapolated": [],
        "members": {
            "used": list("ABCD"),
            "weights": dict.fromkeys("ABCD", 0.25),
            "excluded": [],
            "repaired": [],
            "degraded": False,
        },
        "disagreement": {
            "flag": True,
            "kind": "split",
            "score": score,
            "tail_score": score,
            "median_in_gap": True,
            "camps": [
                {"members": ["A", "B"], "weight": 0.5, "p10": 82, "p50": 86, "p90": 90},
                {"members": ["C", "D"], "weight": 0.5, "p10": 138, "p50": 142, "p90": 146},
            ],
        },
    }


def test_pages(http):
    assert http.get("/health").json()["status"] == "alive"
    assert http.get("/ready").json()["status"] == "ready"
    assert http.get("/", follow_redirects=True).url.path == "/docs"
    assert problem(http.get("/nowhere"), 404)["code"] == "not_found"
    wrong_method = http.get("/v1/combine")
    assert problem(wrong_method, 405)
    assert wrong_method.headers["allow"] == "POST"


def test_a_declared_failure_is_excluded_under_the_default_policy(http):
    failed = {"name": "E", "quantiles": None, "error": "timed out"}
    report = http.post("/v1/combine", json={"members": [*members(TWO_CAMPS), failed]}).json()
    assert report["members"]["excluded"] == [{"name": "E", "code": "failed", "detail": "timed out"}]
    assert report["members"]["degraded"]


@pytest.mark.parametrize(
    ("quantiles", "code"),
    [
        *[
            (f"[1,2,3,4,{bad},6,7,8,9]", "not_finite")
            for bad in ("NaN", "null", "-Infinity", "1e999", "1e308")
        ],
        ("null", "not_finite"),
        ("[1,2,3]", "wrong_length"),
        ("[1,2,3,4,5,6,7,9,8]", "crossing"),
    ],
)
def test_an_invalid_member_rejects_or_is_excluded(http, quantiles, code):
    name = 'NaN "1e999" \\'
    body = json.dumps({"members": [*members(TWO_CAMPS), {"name": name, "quantiles": "?"}]})
    body = body.replace('"?"', quantiles)
    refused = problem(http.post("/v1/combine", content=body, headers=JSON))
    assert refused["code"] == code
    assert refused["errors"][0]["where"].startswith("members[4]")
    lenient = body[:-1] + ', "on_invalid": "exclude"}'
    (excluded,) = http.post("/v1/combine", content=lenient, headers=JSON).json()["members"][
        "excluded"
    ]
    assert (excluded["name"], excluded["code"]) == (name, code)


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"metod": "mixture"}, "unknown_field"),
        ({"members": [{"name": "A", "quantile": []}]}, "unknown_field"),
        ({"members": [{"name": "A", "quantiles": [True] * 9}]}, "invalid_request"),
        ({"members": [{"name": "A", "quantiles": ["1_0"] * 9}]}, "invalid_request"),
        ({"members": []}, "too_few_members"),
        ({"members": members(TWO_CAMPS[:1])}, "too_few_members"),
        ({"members": members(TWO_CAMPS[:1]) * 2}, "duplicate_member"),
        ({"tolerance": "1"}, "invalid_option"),
        ({"tolerance": float("nan")}, "invalid_option"),
        ({"method": "best"}, "invalid_option"),
    ],
)
def test_refusals_have_stable_codes(http, change, code):
    response = http.post("/v1/combine", content=json.dumps(REQUEST | change), headers=JSON)
    assert problem(response)["code"] == code


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"\xff\xfe\x00",
        b'{"id": "\\ud800"}',
        b'{"id": "\xff"}',
        b'{"levels":' + b"[" * 50_000,
    ],
)
def test_what_is_not_json_is_a_400(http, body):
    assert problem(http.post("/v1/combine", content=body, headers=JSON), 400)


def test_media_types(http):
    body = json.dumps(REQUEST).encode()
    assert "Content-Type" in problem(http.post("/v1/combine", content=body), 415)["detail"]
    assert problem(http.post("/v1/combine", json=REQUEST, headers={"accept": "text/csv"}), 406)
    assert http.post("/v1/combine", content=b"\xef\xbb\xbf" + body, headers=JSON).is_success


def test_options_in_the_query_are_not_ignored(http):
    assert problem(http.post("/v1/combine?method=mixture", json=REQUEST))["code"] == "unknown_field"


def test_the_list_of_errors_is_capped(http):
    many = [{"name": str(i), "quantiles": [1]} for i in range(200)]
    assert len(problem(http.post("/v1/combine", json={"members": many}))["errors"]) == 20


ANYTHING = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from("AB"), inner),
    max_leaves=5,
)
ROWS = st.lists(st.lists(st.floats(), min_size=9, max_size=9).map(sorted), max_size=4)


@settings(max_examples=400)
@given(
    ROWS,
    st.sampled_from(METHODS),
    st.dictionaries(st.sampled_from(["id", "members", *COMBINE.fields]), ANYTHING, max_size=2),
)
def test_no_input_gives_a_500_or_a_null_quantile(http, rows, method, changes):
    body = {"members": members(rows), "method": method, "on_invalid": "exclude"} | changes
    response = http.post("/v1/combine", content=json.dumps(body), headers=JSON)
    assert response.status_code in (200, 422)
    if response.is_success:
        assert None not in response.json()["quantiles"].values()


def test_every_real_bakery_forecast_goes_through(http):
    table = pl.read_parquet(shared("bakery_daily/forecasts.parquet"))
    values = table.sort("series", "origin", "step").select(LABELS).to_numpy().reshape(-1, 6, 9)
    answers = [http.post("/v1/combine", json={"members": members(rows)}).json() for rows in values]
    expected = guarded_pool(values)
    np.testing.assert_allclose(
        [list(a["quantiles"].values()) for a in answers], expected, atol=1e-9
    )
