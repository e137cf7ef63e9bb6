"""Single requests under wrk, one worker. Our side logs each request and keeps metrics."""

import json
import re
import subprocess
import tempfile
from pathlib import Path

from tests.support import TWO_CAMPS, members, serving

from benchmarks.common import heading, plain_fastapi, row


def rate(url, script):
    command = ["wrk", "-t1", "-c16", "-d4s", "-s", script, f"{url}/v1/combine"]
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
            runs = [(rate(server.url, script), rate(rival, script)) for _ in range(3)]
    mine, other = map(max, zip(*runs, strict=True))
    heading("Requests a second, one worker", "poolcast", "Plain FastAPI", "Speed-up")
    row(f"{mine:,.0f}", f"{other:,.0f}", f"{mine / other:.1f}×")
