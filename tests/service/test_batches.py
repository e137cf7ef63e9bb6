import io
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.stats import norm

from poolcast import Client, PoolcastError, combine_table
from poolcast.contract import media
from tests.support import DECILES, METHODS, TWO_CAMPS, free_port, members, plain_table

RNG = np.random.default_rng(0)
RAGGED = [
    {"id": i, "members": members(np.sort(RNG.gamma(2, 9, (5, 9))))[i % 3 : 3 + i % 4]}
    for i in range(40)
]
TABLE = plain_table(np.sort(RNG.gamma(2, 9, (6, 3, 9))))


@pytest.fixture
def client(server):
    with Client(server.url, batch_size=7) as client:
        yield client


@pytest.mark.parametrize("method", METHODS)
def test_a_batch_equals_its_forecasts_sent_at_once_one_by_one(http, method):
    batch = http.post("/v1/combine/batch", json={"forecasts": RAGGED, "method": method}).json()
    with ThreadPoolExecutor(8) as threads:
        singles = threads.map(
            lambda one: http.post("/v1/combine", json=one | {"method": method}), RAGGED
        )
    for result, single in zip(batch["results"], singles, strict=True):
        if single.is_success:
            assert result == single.json()
        else:
            assert result["error"]["errors"] == single.json()["errors"]
    assert batch["summary"]["errors"] == {"too_few_members": 3}


def test_a_bad_forecast_harms_no_other(http):
    good = {"id": "good", "members": members(TWO_CAMPS)}
    not_a_number = {"id": "nan", "members": members([*TWO_CAMPS.tolist(), [float("nan")] * 9])}
    body = json.dumps({"forecasts": [not_a_number, {"id": "typo", "member": []}, 7, good]})
    answer = http.post("/v1/combine/batch", content=body, headers={"content-type": media.JSON})
    *bad, last = answer.json()["results"]
    assert [(each["id"], each["error"]["code"]) for each in bad] == [
        ("nan", "not_finite"),
        ("typo", "unknown_field"),
        (None, "invalid_request"),
    ]
    assert last["quantiles"]["p50"] == 114


def mixture_of_normals(level):
    return brentq(lambda x: norm.cdf(x, [80, 140], [3, 9]) @ [0.45, 0.55] - level, 0, 300)


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        ({"samples": [5, 1, 9, 2.5]}, np.quantile([5, 1, 9, 2.5], DECILES)),
        ({"normal": {"mean": 100, "sd": 8}}, norm.ppf(DECILES, 100, 8)),
        (
            {"normal": {"mean": [80, 140], "sd": [3, 9], "weights": [9, 11]}},
            list(map(mixture_of_normals, DECILES)),
        ),
    ],
)
def test_other_forms_are_put_on_the_grid(client, form, expected):
    answer = client.combine([{"name": "A", **form}], min_members=1, levels=DECILES[::-1])
    assert_allclose(list(answer.quantiles.values())[::-1], expected, rtol=1e-9)


@pytest.mark.parametrize(
    "form",
    [
        {"samples": [1]},
        {"samples": [1, None]},
        {"normal": {"mean": 1, "sd": -1}},
        {"normal": {"mean": [1, 2], "sd": 1}},
        {"normal": {"mean": np.nan, "sd": 1}},
    ],
)
def test_an_unusable_form_is_an_invalid_member(client, form):
    answer = client.combine([*members(TWO_CAMPS), {"name": "E", **form}], on_invalid="exclude")
    assert [each.name for each in answer.members.excluded] == ["E"]


FORMATS = {
    media.CSV: (pl.DataFrame.write_csv, pl.read_csv),
    media.PARQUET: (pl.DataFrame.write_parquet, pl.read_parquet),
    media.ARROW: (pl.DataFrame.write_ipc, pl.read_ipc),
    media.ARROW_STREAM: (pl.DataFrame.write_ipc_stream, pl.read_ipc_stream),
}


@pytest.mark.parametrize("kind", FORMATS)
def test_a_table_comes_back_in_its_format_or_as_json(http, kind):
    write, read = FORMATS[kind]
    write(TABLE, body := io.BytesIO())
    expected = combine_table(TABLE, weights={"A": 2, "B": 1, "C": 1})
    request = {"content": body.getvalue(), "params": {"weights": "A=2,B=1,C=1"}}
    same = http.post("/v1/combine/table", headers={"content-type": kind}, **request)
    assert read(io.BytesIO(same.content)).rows() == expected.rows()
    assert json.loads(same.headers["x-poolcast-summary"])["combined"] == 6
    headers = {"content-type": kind, "accept": media.JSON}
    assert (
        http.post("/v1/combine/table", headers=headers, **request).json()["results"]
        == expected.to_dicts()
    )


@pytest.mark.parametrize("query", ["metod=mixture", "tolerance=1_0", "weights=A", "levels=0.1,x"])
def test_a_bad_query_is_refused(http, query):
    headers = {"content-type": media.CSV}
    response = http.post(f"/v1/combine/table?{query}", content=TABLE.write_csv(), headers=headers)
    assert response.status_code == 422


def test_the_client_uploads_a_file_for_each_member(client, tmp_path):
    for (name,), rows in TABLE.group_by("member"):
        rows.drop("member").write_csv(tmp_path / f"{name}.csv")
    answer = client.combine_table(sorted(tmp_path.iterdir()), output_levels=[0.5], unit_free=True)
    assert pl.read_csv(answer.content).rows() == combine_table(TABLE, output_levels=[0.5]).rows()


def test_the_client_splits_a_batch_and_joins_the_answers(client, http):
    whole = http.post("/v1/combine/batch", json={"forecasts": RAGGED}).json()
    results, summary = client.combine_batch(iter(RAGGED))
    assert [each.id for each in results] == list(range(40))
    assert [hasattr(each, "error") for each in results] == ["error" in r for r in whole["results"]]
    assert {name: getattr(summary, name) for name in whole["summary"]} == whole["summary"]


def test_the_client_raises_our_errors(client):
    with pytest.raises(PoolcastError) as caught:
        client.combine({"A": TWO_CAMPS[0], "B": TWO_CAMPS[1, ::-1]})
    assert caught.value.code == "crossing"
    with pytest.raises(PoolcastError) as caught:
        Client(f"http://127.0.0.1:{free_port()}", retries=1).combine({})
    assert caught.value.code == "unreachable"
