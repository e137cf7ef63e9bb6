"""Starting the service where it is deployed."""

import os
import re
import shutil
import subprocess
import sys

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from poolcast import Client
from poolcast.contract.serving import Serving
from poolcast.service.settings import Settings
from tests.support import DATA, POOLCAST, ROOT, TWO_CAMPS, free_port, members, serving

RECIPE = DATA / "recipe_v1.json"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("POOLCAST_API_KEYS", blank) for blank in ("", " \n", ",")],
        *[(slip, "s3cret") for slip in ("POOLCAST_API_KEY", "POOLCAST_APIKEYS", "poolcast_token")],
    ],
)
def test_a_failed_attempt_at_keys_does_not_start_an_open_server(name, value):
    command = [*POOLCAST, "serve", "--port", str(free_port())]
    result = subprocess.run(
        command, env=os.environ | {name: value}, capture_output=True, text=True, timeout=60
    )
    assert result.returncode == 2
    assert name in result.stderr
    assert "s3cret" not in result.stderr


def test_a_kubernetes_service_link_is_not_a_port(monkeypatch):
    monkeypatch.setenv("POOLCAST_PORT", "tcp://127.0.0.1:80")
    monkeypatch.setenv("POOLCAST_PORT_80_TCP_PROTO", "tcp")
    monkeypatch.setenv("POOLCAST_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("POOLCAST_RECIPE_DIR", "")
    monkeypatch.setenv("POOLCAST_WORKER", "2")
    assert (Settings.load().port, Settings.load({"port": "9"}).port) == (8000, 9)
    assert Settings.unknown_variables() == ["POOLCAST_WORKER"]


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="there is no affinity here")
def test_threads_follow_the_cores_that_the_process_may_use():
    program = (
        "import os; os.sched_setaffinity(0, list(os.sched_getaffinity(0))[:1]);"
        "from poolcast.contract.runtime import usable_cores; print(usable_cores())"
    )
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b"1"


@pytest.fixture(scope="module")
def deployed(tmp_path_factory):
    """A server with a key, whose recipe folder is a link to a release."""
    folder = tmp_path_factory.mktemp("deployed")
    for release in ("first", "second"):
        (folder / release).mkdir()
        shutil.copy(RECIPE, folder / release / f"{release}.json")
    (folder / "current").symlink_to("first")
    link = {"port": "tcp://127.0.0.1:80"}
    with serving(folder, recipe_dir=folder / "current", api_keys="k1\n", **link) as server:
        yield server, folder


def test_a_swapped_recipe_folder_is_followed_and_its_litter_skipped(deployed):
    server, folder = deployed
    with Client(server.url, api_key="k1") as client:
        assert [each.name for each in client.recipes()] == ["first"]
        second = folder / "second"
        shutil.copy(RECIPE, second / os.fsdecode(b"caf\xe9.json"))
        (second / "loop.json").symlink_to("loop.json")
        (second / "folder.json").mkdir()
        os.mkfifo(second / "pipe.json")
        (folder / "next").symlink_to("second")
        (folder / "next").replace(folder / "current")
        assert [each.name for each in client.recipes()] == ["second"]
        answer = client.combine({"A": [10, 20, 30], "B": [18, 30, 50]}, recipe="second")
        assert answer.recipe == "second"


@pytest.mark.parametrize("path", ["/v1/combine", "/v1/order"])
@pytest.mark.parametrize(
    ("token", "key", "status"), [("other", "k1", 200), ("k1", "other", 200), ("k", "1", 401)]
)
def test_either_header_may_hold_the_key(deployed, path, token, key, status):
    headers = {"authorization": f"Bearer {token}", "x-api-key": key}
    body = {"members": members(TWO_CAMPS)}
    assert httpx.post(deployed[0].url + path, json=body, headers=headers).status_code == status


def test_every_route_under_v1_needs_the_key(deployed):
    url = deployed[0].url
    paths = httpx.get(f"{url}/openapi.json").json()["paths"]
    keyed = [(method, path) for path in paths for method in paths[path] if path.startswith("/v1")]
    assert len(keyed) == 9
    for method, path in keyed:
        assert httpx.request(method, url + path).status_code == 401, path


def test_the_metrics_that_alerts_watch_start_at_zero(tmp_path):
    with serving(tmp_path) as server:
        families = text_string_to_metric_families(httpx.get(f"{server.url}/metrics").text)
    zeros = {
        (sample.name, *sorted(sample.labels.values()))
        for family in families
        for sample in family.samples
        if sample.value == 0
    }
    assert zeros >= {
        *(
            ("poolcast_requests_total", "/v1/order/table", status)
            for status in ("422", "500", "503")
        ),
        ("poolcast_request_seconds_count", "/v1/combine"),
        ("poolcast_forecasts_total", "single_member"),
        *(("poolcast_exclusions_total", why) for why in ("failed", "missing", "not_finite")),
        *(("poolcast_failures_total", code) for code in ("crossing", "too_few_members", "no_item")),
    }


def test_compose_passes_every_setting_and_invents_no_key():
    compose = (ROOT / "docker-compose.yml").read_text()
    named = set(re.findall(r"POOLCAST_(\w+)", compose))
    assert {name.upper() for name in Serving.model_fields} - named == {"HOST"}
    assert re.search(r"^ +- POOLCAST_API_KEYS$", compose, re.M)
