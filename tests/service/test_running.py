"""Limits, keys, logs, metrics and shutdown, on real servers."""

import io
import json
import signal
import subprocess
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import httpx
import polars as pl
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from poolcast import Client
from poolcast.contract import media
from tests.support import LABELS, TWO_CAMPS, members, post_raw, serving

REQUEST = {"id": "private-id", "members": members(TWO_CAMPS + 0.123456)}
LIMITS = {
    "max_body_bytes": 100_000,
    "max_forecasts": 50,
    "max_members": 5,
    "max_levels": 9,
    "max_steps": 3,
    "max_name_length": 12,
    "max_values": 1_000,
}


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    folder = tmp_path_factory.mktemp("strict")
    with serving(
        folder, "--upload-timeout", "1.5", "--heavy-queue", "1", api_keys="k1, k2", **LIMITS
    ) as server:
        yield server


@pytest.fixture
def keyed(strict):
    with httpx.Client(base_url=strict.url, headers={"x-api-key": "k2"}) as client:
        yield client


def start_upload(server, path, length):
    return post_raw(server, path, b"{", length)


@pytest.mark.parametrize(
    ("limit", "path", "body"),
    [
        ("max_forecasts", "/batch", {"forecasts": [{"members": []}] * 51}),
        ("max_members", "", {"members": members([[1] * 9] * 6)}),
        ("max_members", "", REQUEST | {"expected_members": list("ABCDEF")}),
        ("max_levels", "", REQUEST | {"output_levels": [i / 20 for i in range(1, 11)]}),
        ("max_steps", "", {"members": members([[[1] * 9] * 4] * 2, "steps")}),
        ("max_name_length", "", REQUEST | {"id": "x" * 13}),
        ("max_values", "/batch", {"forecasts": [REQUEST] * 30, "expected_members": list("ABCD")}),
    ],
)
def test_a_limit_is_named_when_passed(keyed, limit, path, body):
    response = keyed.post(f"/v1/combine{path}", json=body)
    assert response.status_code == 422
    assert limit in response.json()["detail"]


def test_a_large_body_is_refused_before_it_is_read(strict, keyed):
    with start_upload(strict, "/v1/combine/batch", 10**9) as connection:
        assert b" 413 " in connection.recv(4096)
    chunks = (b" " * 10_000 for _ in range(11))
    response = keyed.post("/v1/combine", content=chunks, headers={"content-type": media.JSON})
    assert (response.status_code, response.json()["code"]) == (413, "too_large")


def test_stalled_uploads_fill_the_queue_and_then_time_out(strict, keyed):
    with (
        start_upload(strict, "/v1/combine/batch", 99) as first,
        start_upload(strict, "/v1/combine/batch", 99),
    ):
        time.sleep(0.2)
        busy = keyed.post("/v1/combine/batch", json={"forecasts": []})
        assert (busy.status_code, busy.headers["retry-after"]) == (503, "1")
        assert keyed.post("/v1/order", json=REQUEST).is_success
        with Client(strict.url, api_key="k1") as client:
            assert client.combine_batch([REQUEST]).summary.combined == 1
        assert b" 408 " in first.recv(4096)


def test_keys_guard_everything_under_v1_and_nothing_else(strict):
    for headers in (
        {},
        {"authorization": "Bearer k"},
        {"x-api-key": ""},
        {"authorization": "Basic k1"},
    ):
        assert (
            httpx.post(f"{strict.url}/v1/combine", json=REQUEST, headers=headers).status_code == 401
        )
        assert httpx.get(f"{strict.url}/v1/recipes", headers=headers).status_code == 401
    health = httpx.get(f"{strict.url}/health", headers={"origin": "http://elsewhere.test"})
    assert health.is_success
    assert "access-control-allow-origin" not in health.headers


def test_logs_are_json_with_the_request_id_and_nothing_private(strict, keyed):
    assert (
        keyed.post("/v1/combine", json=REQUEST, headers={"x-request-id": "r-7"}).headers[
            "x-request-id"
        ]
        == "r-7"
    )
    assert (
        keyed.get("/private-path", headers={"x-request-id": "a b"})
        .headers["x-request-id"]
        .isalnum()
    )
    keyed.post("/v1/combine", json=REQUEST | {"method": "private"})
    text = strict.log.read_text()
    (line,) = [
        line for line in map(json.loads, text.splitlines()) if line.get("request_id") == "r-7"
    ]
    assert (line["route"], line["status"]) == ("/v1/combine", 200)
    assert not any(secret in text for secret in ("private", "80.123456", "k2"))


def test_metrics_add_up_over_workers(tmp_path):
    body = {"members": [*members(TWO_CAMPS), {"name": "E", "error": "no"}]}
    with (
        serving(tmp_path, "--workers", "2") as server,
        ThreadPoolExecutor(8) as threads,
        httpx.Client(base_url=server.url, headers={"connection": "close"}, timeout=60) as client,
    ):
        assert all(
            threads.map(lambda _: client.post("/v1/combine", json=body).is_success, range(60))
        )
        client.get("/made-up")
        time.sleep(0.1)
        text = client.get("/metrics").text
    values = {
        (sample.name, *sorted(sample.labels.values())): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert values["poolcast_requests_total", "/v1/combine", "200"] == 60
    assert values["poolcast_request_seconds_count", "/v1/combine"] == 60
    assert (
        values["poolcast_forecasts_total", "split"]
        == values["poolcast_exclusions_total", "failed"]
        == 60
    )
    assert "made-up" not in text


def test_sigterm_finishes_what_is_in_flight(tmp_path):
    body = json.dumps({"forecasts": [REQUEST]}).encode()
    with (
        serving(tmp_path) as server,
        start_upload(server, "/v1/combine/batch", len(body)) as upload,
    ):
        time.sleep(0.2)
        server.process.send_signal(signal.SIGTERM)
        time.sleep(0.5)
        upload.sendall(body[1:])
        assert b'"combined":1' in upload.makefile("rb").read()
        assert server.process.wait(10) in (0, -signal.SIGTERM)


def swollen(kind):
    """A small file that decodes to more than the gigabyte allowed."""
    sink = io.BytesIO()
    rows = pl.LazyFrame({"member": ["A"]}).select(
        pl.repeat("A", 1_000_000).alias("member"),
        *(pl.repeat(1.0, 1_000_000).alias(name) for name in LABELS),
    )
    if kind == "long text":
        texts = pl.Series("id", ["x" * 1_000_000], pl.Enum(["x" * 1_000_000])).gather([0] * 3_000)
        rows.head(3_000).collect().with_columns(texts).write_parquet(sink)
    elif kind == "parquet":
        pl.concat([rows] * 30).sink_parquet(sink, row_group_size=1_000_000)
    elif kind == "arrow":
        pl.concat([rows] * 15).sink_ipc(sink, compression="zstd")
    else:
        with (
            zipfile.ZipFile(sink, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book,
            book.open("xl/a.xml", "w") as part,
        ):
            part.writelines([bytes(2**20)] * 1_100)
    return sink.getvalue()


@pytest.mark.parametrize("kind", ["parquet", "long text", "arrow", "workbook"])
def test_a_small_file_that_decodes_to_gigabytes_is_refused_unread(server, http, kind):
    body, process = swollen(kind), psutil.Process(server.process.pid)
    before = process.memory_info().rss
    headers = {"content-type": "application/octet-stream"}
    response = http.post("/v1/combine/table", content=body, headers=headers)
    assert (response.status_code, response.json()["code"]) == (413, "too_large")
    assert process.memory_info().rss - before < 100 * 2**20


@pytest.mark.parametrize(
    ("routes", "more_checks"),
    # A batch refuses a forecast that the schema forbids in its place, under a 200.
    [("--include-path-regex", ""), ("--exclude-path-regex", ",negative_data_rejection")],
)
def test_schemathesis_finds_no_fault(server, tmp_path, routes, more_checks):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    checks += ",response_schema_conformance,response_headers_conformance" + more_checks
    flags = f"{routes} batch --checks {checks} --seed 1 --max-examples 10"
    flags += " --phases examples,fuzzing --suppress-health-check all"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
    result = subprocess.run(command + flags.split(), cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-4000:]
