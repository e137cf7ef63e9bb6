"""The client, when things go wrong around it."""

import time
import traceback

import numpy as np
import pandas as pd
import polars as pl
import pytest

from poolcast import Client, PoolcastError
from tests.support import TWO_CAMPS, members, mock_server, serving

KEY = "s3cret-key"
HTML = {"content-type": "text/html; charset=utf-8"}


def failure(url, **settings):
    with (
        pytest.raises(PoolcastError) as caught,
        Client(url, **{"api_key": KEY} | settings) as client,
    ):
        client.combine(TWO_CAMPS)
    assert "s3cret" not in "".join(traceback.format_exception(caught.value))
    return caught.value


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("small"), api_keys=KEY, max_forecasts=5) as server:
        yield server


def test_a_key_read_from_a_file_works_and_no_timeout_is_needed(small):
    with Client(small.url, api_key=f"{KEY}\r\n", timeout=None) as client:
        assert client.combine(TWO_CAMPS).quantiles["p90"] == 144.5


@pytest.mark.parametrize(
    ("key", "code"),
    [
        (f"{KEY}\nmore", "invalid_option"),
        (f"{KEY}\0", "invalid_option"),
        (f"{KEY}é", "unauthorized"),
    ],
)
def test_a_bad_key_is_never_shown(small, key, code):
    assert failure(small.url, api_key=key).code == code


def test_a_batch_past_the_services_limit_is_halved(small):
    forecasts = [{"id": i, "members": members(TWO_CAMPS)} for i in range(17)]
    with Client(small.url, api_key=KEY) as client:
        results, summary = client.combine_batch(forecasts)
        assert ([each.id for each in results], summary.combined) == (list(range(17)), 17)
        with pytest.raises(PoolcastError, match="max_members"):
            client.combine_batch(forecasts, expected_members=list(map(str, range(300))))


@pytest.mark.parametrize("name", ["ARIMA(1,1,1)", "a,b", "p=1,q=(2", " é "])
def test_any_name_can_have_a_weight(server, tmp_path, name):
    table = pl.DataFrame({"member": [name, "B"], "p10": [0, 4], "p90": [8, 12]})
    table.write_parquet(file := tmp_path / "models.parquet")
    with Client(server.url) as client:
        for weights in ({name: np.float32(3), "B": 1}, pd.Series({name: 3, "B": 1})):
            options = {"weights": weights, "expected_members": (name, "B")}
            answer = client.combine_table(file, method="quantile_mean", **options)
            assert pl.read_csv(answer.content).row(0)[:2] == (1, 9)


@pytest.mark.parametrize(
    ("status", "tries", "fix"),
    [
        (502, 3, "check that it runs"),
        (429, 3, "fewer requests"),
        (413, 1, "limit on bodies"),
        (403, 1, "let this request through"),
        (200, 1, "login page"),
    ],
)
def test_a_proxys_page_is_explained_and_retried_only_if_it_may_pass(status, tries, fix):
    page = f"<html><head><title>Sorry &amp;\n goodbye, {KEY}</title></head></html>".encode()
    with mock_server(lambda request: (status, HTML, page)) as proxy:
        error = failure(proxy.url, retries=2)
    assert (error.code, len(proxy.methods)) == ("bad_response", tries)
    assert all(part in str(error) for part in (f"HTTP {status}", "Sorry & goodbye", fix))


@pytest.mark.parametrize(
    ("reply", "shown"),
    [
        ((308, {"location": "/elsewhere?token=s3cret"}, b""), "redirects to '/elsewhere'"),
        ((200, {"content-type": "application/json"}, b'{"ok": true}'), "other than poolcast"),
        ((500, {}, b'{"code": "x", "detail": "y", "errors": []}'), "HTTP 500"),
    ],
)
def test_other_foreign_answers_are_explained(reply, shown):
    with mock_server(lambda request: reply) as other:
        assert shown in str(failure(other.url))
    assert len(other.methods) == 1


def test_only_failures_of_transport_that_may_pass_are_retried(monkeypatch):
    pauses = []
    monkeypatch.setattr(time, "sleep", pauses.append)
    with mock_server(lambda request: None) as broken:
        for hopeless in (broken.url.replace("http", "https"), broken.url.replace("http", "ftp")):
            assert failure(hopeless, timeout=2).code == "unreachable"
        assert not pauses
        assert failure(broken.url, retries=2).code == "unreachable"
        assert len(pauses) == 2
