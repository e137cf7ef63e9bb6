"""Inputs and processes that several test files need."""

import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import httpx
import numpy as np
import polars as pl
import psutil
import pytest
from scipy.special import ndtri

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests" / "data"
DECILES = np.arange(1, 10) / 10
LABELS = [f"p{percent}" for percent in range(10, 100, 10)]
METHODS = [
    "guarded_pool",
    "linear_pool",
    "mixture",
    "quantile_mean",
    "quantile_median",
    "iqr_weighted",
]
POOLCAST = [sys.executable, "-m", "poolcast"]


def rising(*starts):
    """Members that start at these values and rise by 1 a level."""
    return np.array(starts, dtype=float)[:, None] + np.arange(9)


TWO_CAMPS = rising(80, 84, 136, 140)


def members(rows, field="quantiles"):
    rows = rows.tolist() if isinstance(rows, np.ndarray) else rows
    return [{"name": chr(ord("A") + i), field: row} for i, row in enumerate(rows)]


def shared(path):
    """A file of the real data sets that are kept beside the repository."""
    file = ROOT.parent / "shared" / "data" / path
    if not file.exists():
        pytest.skip(f"{path} is not here")
    return file


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until_ready(url, process):
    deadline = time.monotonic() + 240
    while time.monotonic() < deadline and process.poll() is None:
        try:
            if httpx.get(f"{url}/ready").status_code == 200:
                return
        except httpx.TransportError:
            pass
        time.sleep(0.05)
    raise AssertionError("the server did not become ready")


class Server(NamedTuple):
    url: str
    process: subprocess.Popen
    log: Path


@contextmanager
def serving(folder, *flags, memory_cap=None, **variables):
    port = free_port()
    log = folder / f"{port}.log"
    environment = os.environ | {f"POOLCAST_{name.upper()}": str(v) for name, v in variables.items()}
    with log.open("w") as sink:
        command = [*POOLCAST, "serve", "--port", str(port), *flags]
        process = subprocess.Popen(command, env=environment, stdout=sink, stderr=sink)
    try:
        if memory_cap:
            psutil.Process(process.pid).rlimit(psutil.RLIMIT_DATA, (memory_cap, memory_cap))
        wait_until_ready(f"http://127.0.0.1:{port}", process)
        yield Server(f"http://127.0.0.1:{port}", process, log)
    finally:
        process.terminate()
        process.wait(30)


@contextmanager
def mock_server(answer):
    """Something that is not poolcast. ``answer`` gives a status, headers and a body, or None to
    hang up."""
    methods = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            self.rfile.read(int(self.headers.get("content-length", 0)))
            methods.append(self.command)
            if (reply := answer(self)) is None:
                self.close_connection = True
                return
            status, headers, body = reply
            self.send_response(status)
            for name, value in (headers | {"content-length": len(body)}).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        def do_POST(self):
            self.do_GET()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", methods=methods)
        finally:
            server.shutdown()


def post_raw(server, path, body, length=None, key="k1"):
    """Send a JSON body, or the start of one, and leave the connection unread."""
    connection = socket.create_connection(("127.0.0.1", httpx.URL(server.url).port), timeout=60)
    head = f"POST {path} HTTP/1.1\r\nhost: a\r\nx-api-key: {key}\r\n"
    head += f"content-type: application/json\r\ncontent-length: {length or len(body)}\r\n\r\n"
    connection.sendall(head.encode() + body)
    return connection


def wait_for(condition, seconds=10):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.01)


def problem(response, status=422):
    assert response.status_code == status, response.text[:1000]
    assert response.headers["content-type"] == "application/problem+json"
    body = response.json()
    assert body["status"] == status
    assert all(fault["where"] and fault["found"] and fault["fix"] for fault in body["errors"])
    return body


def run(*arguments, stdin=None):
    """Run a command in this process, which spares each test the time to start one."""
    from typer.testing import CliRunner

    from poolcast.cli.main import app

    return CliRunner().invoke(app, list(map(str, arguments)), input=stdin, catch_exceptions=False)


def table_of(result, status=0):
    assert result.exit_code == status, result.stderr
    return pl.read_csv(result.stdout_bytes, infer_schema=False)


def quantiles_in(table, labels=LABELS):
    return table.select(pl.col(labels).cast(pl.Float64)).to_numpy()


def plain_table(values, **keys):
    """The plain layout of (forecast, member, level) values, with members A, B and so on."""
    count, size, _ = values.shape
    keys = keys or {"series": [f"s{i}" for i in range(count)]}
    rows = pl.DataFrame(keys)[np.repeat(np.arange(count), size)]
    names = pl.Series("member", [chr(ord("A") + i) for i in range(size)] * count)
    return rows.with_columns(names).hstack(
        pl.DataFrame(values.reshape(-1, 9), schema=LABELS, orient="row")
    )


def history(values, actuals, horizon=1, stride=None, **keys):
    """Tables from (series, origin × step, member, level) values and (series, period) actuals.

    Periods are numbered from 1, and the origins are 0, stride, 2 × stride and so on.
    """
    series, row = np.indices(values.shape[:2]).reshape(2, -1)
    origin, step = row // horizon * (stride or horizon), row % horizon + 1
    keys = {name: np.asarray(each)[series] for name, each in keys.items()}
    flat = values.reshape(-1, *values.shape[2:])
    forecasts = plain_table(
        flat, series=series, origin=origin, step=step, date=origin + step, **keys
    )
    series, period = np.indices(actuals.shape).reshape(2, -1)
    return forecasts, pl.DataFrame(
        {"series": series, "date": period + 1, "actual": actuals.ravel()}
    )


def normal(mean, sd):
    return np.asarray(mean)[..., None] + np.asarray(sd)[..., None] * ndtri(DECILES)


def holds(whole, part):
    """Whether every field of ``part`` is in ``whole``, at any depth."""
    if isinstance(part, dict):
        return all(name in whole and holds(whole[name], each) for name, each in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def by_name(report):
    return {each.name: each for each in report.forecasters}
