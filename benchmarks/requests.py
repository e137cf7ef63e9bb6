"""JSON over HTTP to one worker. Our side logs each request and keeps metrics."""

import json
import re
import subprocess
import tempfile
from pathlib import Path

import httpx
from tests.support import TWO_CAMPS, members, serving

from benchmarks.common import best_of, demand, duration, heading, plain_fastapi, row

COLUMNS = ("poolcast", "Plain FastAPI", "Speed-up")
CLIENT = httpx.Client(headers={"content-type": "application/json"}, timeout=60)


def post(url, batch):
    CLIENT.post(f"{url}/v1/combine/batch", content=batch).raise_for_status()


def rate(url, script, connections):
    command = ["wrk", "-t1", f"-c{connections}", "-d3s", "-s", script, f"{url}/v1/combine"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "Non-2xx" not in output, output
    return float(re.search(r"Requests/sec:\s*([\d.]+)", output)[1])


def main():
    body = json.dumps({"id": "part-7", "members": members(TWO_CAMPS)})
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "post.lua")
        script.write_text(
            f"wrk.method = 'POST'\nwrk.body = '{body}'\n"
            "wrk.headers['Content-Type'] = 'application/json'\n"
        )
        with serving(Path(folder)) as server, plain_fastapi() as rival:
            heading("Requests a second, one worker", "Connections", *COLUMNS)
            for count in (1, 10, 64):
                runs = [[rate(url, script, count) for url in (server.url, rival)] for _ in range(2)]
                mine, other = map(max, zip(*runs, strict=True))
                row(count, f"{mine:,.0f}", f"{other:,.0f}", f"{mine / other:.1f}×")

            heading("A JSON batch of 10,000 forecasts, 4 × 9", "Numbers", *COLUMNS)
            values = demand(10_000, 4, 9)
            for name, numbers in (("17 digits", values), ("2 decimals", values.round(2))):
                forecasts = [
                    {"id": f"sku-{i}", "members": members(n)} for i, n in enumerate(numbers)
                ]
                batch = json.dumps({"forecasts": forecasts}).encode()
                mine, other = (best_of(post, url, batch, repeats=7) for url in (server.url, rival))
                row(name, duration(mine), duration(other), f"{other / mine:.1f}×")
