"""No caller holds up the rest. The servers are real, and their memory is capped."""

import io
import json
import select
import signal
import threading
import time
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import httpx
import numpy as np
import polars as pl
import psutil
import pytest

from poolcast.contract.media import JSON, PARQUET
from tests.support import TWO_CAMPS, history, members, post_raw, problem, serving, wait_for

pytestmark = pytest.mark.skipif(not psutil.LINUX, reason="the cap on memory needs Linux")

MB = 2**20
CAP = 1_200 * MB
THREE = [0.1, 0.5, 0.9]
SMALL = {"members": members(TWO_CAMPS)}
SPARSE = [0, 0, 0, 0, 0, 0, 0, 1.5, 6]
ABSENT = ["A", "B", *(f"absent-{i}" for i in range(250))]


def batch(count, steps, **options):
    forecast = json.dumps({"members": members([[[1, 5, 9]] * steps] * 2, "steps")})
    rest = json.dumps({"levels": THREE} | options)[1:]
    return f'{{"forecasts":[{",".join([forecast] * count)}],{rest}'.replace(" ", "").encode()


def slow_order(count=7):
    """Totals at a correlation near 1 take seconds for each member."""
    steps = members([[SPARSE] * 1_000] * count, "steps")
    return {"members": steps, "review_period": 1_000, "correlation": 0.999}


def post(server, path, body, kind=JSON, timeout=60):
    body = json.dumps(body) if isinstance(body, dict) else body
    return httpx.post(
        server.url + path, content=body, headers={"content-type": kind}, timeout=timeout
    )


def heavy_status(server, timeout=60):
    return post(server, "/v1/combine/batch", {"forecasts": [SMALL]}, timeout=timeout).status_code


def is_idle(server):
    return psutil.Process(server.process.pid).cpu_percent(0.2) < 20


def unanswered(connections):
    return not select.select(connections, [], [], 0)[0]


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("capped"), memory_cap=CAP, download_timeout=8) as server:
        yield server
        assert '"level":"error"' not in server.log.read_text()


@contextmanager
def watching(server):
    """Yields the growth of its memory, and fails if /health stalls meanwhile."""
    process, done = psutil.Process(server.process.pid), threading.Event()
    start, seen, waits = process.memory_info().rss, SimpleNamespace(growth=0), []

    def watch():
        with httpx.Client(base_url=server.url, timeout=60) as client:
            while not done.wait(0.005):
                seen.growth = max(seen.growth, process.memory_info().rss - start)
                waits.append(client.get("/health").elapsed.total_seconds())

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield seen
    finally:
        done.set()
        watcher.join()
    assert max(waits, default=0) < 2


def test_callers_that_never_read_lose_their_places(capped):
    with ExitStack() as stack:
        body = batch(20_000, 1)
        callers = [
            stack.enter_context(post_raw(capped, "/v1/combine/batch", body)) for _ in range(9)
        ]
        wait_for(lambda: not unanswered(callers))
        assert heavy_status(capped) == 503
        chunked = post(capped, "/v1/combine", iter([json.dumps(SMALL).encode()]))
        assert chunked.status_code == 200
        wait_for(lambda: heavy_status(capped) == 200, seconds=30)
        with pytest.raises(ConnectionResetError):  # noqa: PT012
            for _ in range(300):
                callers[0].sendall(b" ")
                time.sleep(0.1)


def test_a_caller_that_reads_slowly_gets_its_whole_answer(tmp_path):
    with serving(tmp_path, download_timeout=1) as server:
        request = {"content": batch(50_000, 1), "headers": {"content-type": JSON}, "timeout": 60}
        with httpx.stream("POST", f"{server.url}/v1/combine/batch", **request) as response:
            pieces = [(piece, time.sleep(0.12))[0] for piece in response.iter_raw(MB)]
    assert len(pieces) > 15
    assert json.loads(b"".join(pieces))["summary"]["combined"] == 50_000


def test_work_is_dropped_when_its_caller_leaves(capped):
    item = {"members": members([[SPARSE] * 100] * 4, "steps")}
    body = {"forecasts": [item] * 150, "review_period": 100, "correlation": 0.9}  # 40 s each
    callers = [post_raw(capped, "/v1/order/batch", json.dumps(body).encode()) for _ in range(5)]
    wait_for(lambda: not is_idle(capped))
    assert unanswered(callers)
    for caller in callers:
        caller.close()
    assert heavy_status(capped, timeout=10) == 200
    wait_for(lambda: is_idle(capped))
    assert capped.log.read_text().count('"route":"/v1/order/batch","status":499') == 5


def test_a_small_order_does_not_wait_for_long_ones_of_few_bytes(capped):
    body = json.dumps(slow_order(), separators=(",", ":")).encode()
    with (
        post_raw(capped, "/v1/order", body) as first,
        post_raw(capped, "/v1/order", body) as second,
    ):
        wait_for(lambda: not is_idle(capped))
        assert post(capped, "/v1/order", SMALL, timeout=5).json()["order_quantity"] == 145
        many_bytes = {"members": [{"name": name, "samples": list(range(30_000))} for name in "AB"]}
        assert post(capped, "/v1/combine", many_bytes, timeout=5).is_success
        assert unanswered([first, second])
    wait_for(lambda: is_idle(capped), seconds=20)


def test_a_small_order_overtakes_a_queue_of_middling_ones(capped):
    steps = members([[SPARSE] * 100] * 12, "steps")
    body = json.dumps({"members": steps, "review_period": 100}).encode()
    with ExitStack() as stack:
        callers = [stack.enter_context(post_raw(capped, "/v1/order", body)) for _ in range(100)]
        assert post(capped, "/v1/order", SMALL).is_success
        assert sum(unanswered([caller]) for caller in callers) > 50


def spread_thin(series, **keys):
    """Each series has one of 256 members."""
    rows = np.arange(series)
    table = {"series": rows, "member": rows % 256, **keys, "p10": 1.0, "p50": 5.0, "p90": 9.0}
    pl.DataFrame(table).write_parquet(sink := io.BytesIO())
    return sink.getvalue()


def long_names():
    return {
        "members": [{"name": f"{i:01000}", "steps": []} for i in range(255)]
        + slow_order(1)["members"]
    }


def repeated(start, entry, count, end):
    return start + entry * count + entry.rstrip(b",") + end


SWOLLEN = {
    "steps": ("/v1/combine/batch", lambda: batch(4_000, 400), "max_forecasts"),
    "escaped steps": (
        "/v1/combine/batch",
        lambda: batch(2_000, 400).replace(b"steps", rb"st\u0065ps"),
        "max_growth_bytes",
    ),
    "absent": (
        "/v1/combine/batch",
        lambda: batch(40, 1_000, expected_members=ABSENT),
        "max_growth",
    ),
    "totals": (
        "/v1/combine/batch",
        lambda: batch(20, 1_000, total=True, correlation=0.999),
        "the work of totalling",
    ),
    "long names": ("/v1/combine", long_names, "max_growth_bytes"),
    "one long member": (
        "/v1/combine",
        lambda: {
            "members": members([[]] * 200 + [[None] * 1_000], "steps"),
            "levels": [i / 200 for i in range(1, 200)],
        },
        "max_growth_bytes",
    ),
    "thin table": ("/v1/combine/table", lambda: spread_thin(200_000), "max_growth_bytes"),
    "thin orders": ("/v1/order/table", lambda: spread_thin(200_000), "max_growth_bytes"),
    "absent from a table": (
        f"/v1/combine/table?expected_members={','.join(ABSENT)}",
        lambda: b"series,member,p10,p90\n" + b"".join(b"%d,A,1,2\n" % i for i in range(100_000)),
        "max_growth_bytes",
    ),
    "blank lines": (
        "/v1/combine/table",
        lambda: b"member,p10,p90\n" + b"\n" * 8_000_000 + b"A,1,2",
        "max_growth_bytes",
    ),
    "entries": (
        "/v1/combine/batch",
        lambda: repeated(b'{"forecasts":[', b"0,", 30_000_000, b"]}"),
        "max_forecasts",
    ),
    "values": (
        "/v1/combine",
        lambda: repeated(b'{"members":[{"name":"A","samples":[', b"0,", 30_000_000, b"]}]}"),
        "max_growth_bytes",
    ),
    "options": (
        "/v1/order/batch",
        lambda: repeated(b'{"forecasts":[],"levels":[', b"0,", 900_000, b"]}"),
        "max_growth_bytes",
    ),
    "rows": (
        "/v1/fit",
        lambda: repeated(b'{"actuals":[],"forecasts":[', b"{},", 20_000_000, b"]}"),
        "max_growth_bytes",
    ),
}


@pytest.mark.parametrize("case", SWOLLEN)
def test_what_would_swell_is_refused_first(capped, case):
    path, make, named = SWOLLEN[case]
    body = make()
    with watching(capped) as seen:
        response = post(capped, path, body, PARQUET if "table" in path else JSON, timeout=10)
    assert named in problem(response, 413 if "growth" in named else 422)["detail"]
    assert seen.growth < 3 * len(body) + 150 * MB


def test_a_batch_of_steps_within_the_limits_takes_the_documented_memory(capped):
    body = batch(700, 400)
    with watching(capped) as seen:
        response = post(capped, "/v1/combine/batch", body)
    assert b'"combined":700' in response.content[-500:]
    assert seen.growth < 3 * len(body) + len(response.content) + 100 * MB


def test_absent_members_cost_an_evaluation_little(capped):
    values = np.broadcast_to(TWO_CAMPS[:2], (200, 100, 2, 9))
    tables = history(values, np.full((200, 100), 85.0), horizon=5)
    files = {"forecasts": tables[0].write_csv().encode(), "actuals": tables[1].write_csv().encode()}
    with watching(capped) as seen:
        query = {"expected_members": ",".join(ABSENT)}
        assert httpx.post(
            f"{capped.url}/v1/evaluate", files=files, params=query, timeout=60
        ).is_success
    assert seen.growth < 300 * MB


def test_a_step_far_ahead_is_refused(capped):
    rows = [{"date": 5, "step": 900_000_000, "member": name, "p10": 1, "p90": 9} for name in "AB"]
    body = {"forecasts": rows, "actuals": [{"date": 5, "actual": 3}]}
    for path in ("/v1/evaluate", "/v1/fit"):
        assert "max_steps" in problem(post(capped, path, body))["detail"]


def test_requests_cut_by_shutdown_are_told_to_come_again(tmp_path):
    body = json.dumps(slow_order()).encode()
    with (
        serving(tmp_path, memory_cap=CAP, shutdown_timeout=1) as server,
        post_raw(server, "/v1/order", body) as running,
        post_raw(server, "/v1/order", body) as waiting,
        post_raw(server, "/v1/combine/batch", b"{", 99) as uploading,
    ):
        wait_for(lambda: not is_idle(server))
        server.process.send_signal(signal.SIGTERM)
        for caller in (running, waiting, uploading):
            answer = caller.makefile("rb").read()
            assert answer.startswith(b"HTTP/1.1 503")
            assert b"retry-after" in answer
            assert b'"code":"shutting_down"' in answer
        server.process.wait(10)
