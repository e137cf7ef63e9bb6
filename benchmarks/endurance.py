"""The service under load, on loopback: responsiveness, damaged bodies and a long run."""

import asyncio
import io
import json
import random
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import msgspec
import numpy as np
import psutil
import uvloop
from tests.service.test_contract import named_examples
from tests.support import METHODS, TWO_CAMPS, members, serving

import poolcast
from benchmarks.common import demand, duration, heading, past, row
from poolcast.contract import media

AS_JSON = {"content-type": media.JSON}
REQUESTS, CONNECTIONS, LONGEST_RUN, FUZZ_SECONDS = 1_000_000, 32, 900, 150


def megabytes(server):
    return psutil.Process(server.process.pid).memory_info().rss / 2**20


def responsiveness(server):
    forecasts = [
        {"id": i, "members": members(each)} for i, each in enumerate(demand(100_000, 4, 9))
    ]
    body, one = msgspec.json.encode({"forecasts": forecasts}), {"members": members(TWO_CAMPS)}
    before, peak, waits = megabytes(server), 0, {"/health": [], "/v1/combine": []}
    with ThreadPoolExecutor(1) as thread, httpx.Client(base_url=server.url) as http:
        url = f"{server.url}/v1/combine/batch"
        batch = thread.submit(httpx.post, url, content=body, headers=AS_JSON, timeout=120)
        while not batch.done():
            for path, times in waits.items():
                started = time.perf_counter()
                (
                    http.get(path) if path == "/health" else http.post(path, json=one)
                ).raise_for_status()
                times.append(time.perf_counter() - started)
            peak = max(peak, megabytes(server))
            time.sleep(0.01)
    batch.result().raise_for_status()
    heading(
        "During a JSON batch of 100,000 forecasts",
        "/health, p99",
        "/v1/combine, p99",
        "Growth ÷ body",
    )
    row(
        *(duration(np.quantile(each, 0.99)) for each in waits.values()),
        f"{(peak - before) / (len(body) / 2**20):.1f}",
    )


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, other = rng.randrange(len(data)), rng.randrange(len(data))
        pieces = [
            bytes([rng.randrange(256)]),
            b"\xff\xff\xff\x7f",
            data[other : other + rng.randrange(12)],
        ]
        piece = rng.choice([*pieces, *b'0 9 - e99 NaN null " , ; [] {} \n'.split(b" ")])
        data[at : at + rng.choice([0, len(piece), len(piece), rng.randrange(9)])] = piece
    return bytes(data)


def fuzz(server, seconds=FUZZ_SECONDS, seed=0):
    forecasts, actuals = past(demand(50, 2, 9))
    bodies = [
        (path, kind, json.dumps(value).encode())
        for path, kind, _, value in named_examples()
        if kind == media.JSON
    ]
    for write in ("write_csv", "write_parquet", "write_ipc", "write_ipc_stream"):
        getattr(forecasts[:20], write)(sink := io.BytesIO())
        paths = ("/v1/combine/table", "/v1/order/table?lead_time=1", "/v1/evaluate", "/v1/fit")
        bodies += [(path, "application/octet-stream", sink.getvalue()) for path in paths]
    rng, statuses, deadline = random.Random(seed), Counter(), time.monotonic() + seconds
    with httpx.Client(base_url=server.url, timeout=30) as http:
        while time.monotonic() < deadline:
            path, kind, body = rng.choice(bodies)
            request = {"content": damaged(body, rng), "headers": {"content-type": kind}}
            if kind != media.JSON and "table" not in path:
                files = {"forecasts": body, "actuals": actuals.write_csv().encode()}
                field = rng.choice(list(files))
                request = {"files": files | {field: damaged(files[field], rng)}}
            statuses[http.post(path, **request).status_code] += 1
    heading(f"Damaged JSON, CSV, Parquet and Arrow for {seconds} s", "Status", "Answers")
    for status, count in sorted(statuses.items()):
        row(status, f"{count:,}")


def mixed_requests():
    """Raw requests, each with the library's own answer, or None if it refuses."""
    for i, values in enumerate(demand(500, 5, 9)):
        values, options = values[: 2 + i % 4], {"method": METHODS[i % len(METHODS)]}
        values[0, 4] *= i % 13 > 0
        path, call = ("order", poolcast.order) if i % 10 == 3 else ("combine", explained)
        try:
            expected = msgspec.json.encode(call(members(values), **options))
        except poolcast.PoolcastError:
            expected = None
        body = json.dumps({"members": members(values)} | options).encode()
        head = f"POST /v1/{path} HTTP/1.1\r\nhost: a\r\ncontent-type: {media.JSON}\r\n"
        yield f"{head}content-length: {len(body)}\r\n\r\n".encode() + body, expected


def explained(sent, **options):
    names = [each["name"] for each in sent]
    return poolcast.combine([each["quantiles"] for each in sent], names=names, **options).explain()


async def converse(port, requests, count, rng):
    """Bare sockets, since an HTTP library would be slower than the server."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    wrong = 0
    for request, expected in rng.choices(requests, k=count):
        writer.write(request)
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(head.partition(b"content-length: ")[2].split()[0]))
        wrong += body != expected if expected else b" 422 " not in head
    writer.close()
    return wrong


async def long_run(server):
    requests, port, rng = list(mixed_requests()), httpx.URL(server.url).port, random.Random(0)
    heading("A million mixed requests", "Sent", "Unlike the library's", "Server memory")
    async with asyncio.timeout(LONGEST_RUN):
        for quarter in range(1, 5):
            each = -(-REQUESTS // 4 // CONNECTIONS)
            wrong = await asyncio.gather(
                *(converse(port, requests, each, rng) for _ in range(CONNECTIONS))
            )
            row(f"{quarter * each * CONNECTIONS:,}", sum(wrong), f"{megabytes(server):.0f} MB")


def main():
    with tempfile.TemporaryDirectory() as folder:
        for trial in (responsiveness, fuzz, lambda server: uvloop.run(long_run(server))):
            with serving(Path(folder)) as server:
                trial(server)
