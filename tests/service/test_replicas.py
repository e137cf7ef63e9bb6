"""Two replicas behind the real nginx, with the configuration that is deployed."""

import http.client
import json
import re
import shutil
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from poolcast import Client
from poolcast.contract.serving import Serving
from tests.support import (
    ROOT,
    TWO_CAMPS,
    free_port,
    members,
    mock_server,
    serving,
    wait_for,
    wait_until_ready,
)

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
CALLERS, MOST_REQUESTS, PATIENCE = 4, 5_000, 10

pytestmark = pytest.mark.skipif(not NGINX, reason="nginx is not installed")


@contextmanager
def proxying(folder, first, second):
    address = f"127.0.0.1:{free_port()}"
    conf = (ROOT / "deploy" / "nginx.conf").read_text()
    for deployed, here in {
        "/tmp/": f"{folder}/",
        "/dev/stdout": f"{folder}/access.log",
        "listen 8080": f"listen {address}",
        "replica-1:8000": first.url.removeprefix("http://"),
        "replica-2:8000": second.url.removeprefix("http://"),
    }.items():
        assert deployed in conf
        conf = conf.replace(deployed, here)
    (folder / "nginx.conf").write_text(conf)
    command = [NGINX, "-e", "stderr", "-c", folder / "nginx.conf", "-g", "daemon off;"]
    process = subprocess.Popen(command)
    try:
        wait_until_ready(f"http://{address}", process)
        yield f"http://{address}"
    finally:
        process.terminate()
        process.wait(PATIENCE)


@pytest.fixture
def replicas(server, tmp_path):
    """The proxy's address, and the one of its replicas that a test may stop."""
    with ExitStack() as running:
        doomed = running.enter_context(serving(tmp_path))
        yield running.enter_context(proxying(tmp_path, doomed, server)), doomed


def stop_under_load(url, replica, how, retries):
    """Signal a replica while callers send requests, every one of which must get its own answer."""
    answered, enough = [], threading.Event()

    def call(caller):
        with Client(url, retries=retries, timeout=PATIENCE) as client:
            for number in range(MOST_REQUESTS):
                answer = client.combine(members(TWO_CAMPS), id=f"{caller}-{number}")
                assert (answer.id, answer.quantiles["p50"]) == (f"{caller}-{number}", 114)
                answered.append(answer.id)
                if enough.is_set():
                    return

    with ThreadPoolExecutor(CALLERS) as pool:
        callers = [pool.submit(call, caller) for caller in range(CALLERS)]
        try:
            wait_for(lambda: replica.log.read_text().count("/v1/combine") >= 50)
            replica.process.send_signal(how)
            replica.process.wait(PATIENCE)
            goal = len(answered) + 200
            wait_for(lambda: len(answered) >= goal)
        finally:
            enough.set()
            for caller in callers:
                caller.result()


def test_stopping_a_replica_loses_no_request_even_without_retries(replicas):
    stop_under_load(*replicas, signal.SIGTERM, retries=0)


def test_killing_a_replica_loses_no_request(replicas):
    stop_under_load(*replicas, signal.SIGKILL, retries=5)


def test_a_body_past_the_limit_is_refused_as_the_service_would(server, tmp_path):
    limit = Serving().max_body_bytes
    conf = (ROOT / "deploy" / "nginx.conf").read_text()
    assert int(re.search(r"client_max_body_size (\d+)m", conf)[1]) * 2**20 == limit
    with proxying(tmp_path, server, server) as url:
        connection = http.client.HTTPConnection("127.0.0.1", httpx.URL(url).port, timeout=PATIENCE)
        connection.request("POST", "/v1/combine", headers={"content-length": str(limit + 1)})
        response = connection.getresponse()
        assert (response.status, json.load(response)["code"]) == (413, "too_large")
        assert response.headers["content-type"] == "application/problem+json"
        connection.close()


def test_a_request_that_breaks_a_replica_arrives_twice_at_most(tmp_path):
    def slow_or_dead(request):
        time.sleep(0.05)
        return (200, {}, b"") if request.command == "GET" else None

    with (
        mock_server(slow_or_dead) as first,
        mock_server(slow_or_dead) as second,
        proxying(tmp_path, first, second) as url,
        ThreadPoolExecutor(8) as threads,
    ):
        # nginx does not count a try on a connection that it had kept open.
        list(threads.map(httpx.get, [url] * 8))
        assert httpx.post(url, content=b"{}").status_code == 502
        assert (first.methods + second.methods).count("POST") == 2
        assert httpx.get(url).is_success
