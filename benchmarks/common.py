"""Inputs, timing and tables for the benchmarks."""

import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
from scipy.special import ndtri
from tests.support import ROOT, free_port, history, wait_until_ready

PEERS = ROOT / ".peers"


def even_levels(count):
    return np.arange(1, count + 1) / (count + 1)


def demand(*shape, seed=0):
    """Skewed forecasts of shape (..., member, level), whose members differ in level and width."""
    rng = np.random.default_rng(seed)
    *leading, members, levels = shape
    centre = rng.gamma(4, 25, (*leading, 1, 1)) * rng.lognormal(0, 0.1, (*leading, members, 1))
    return centre * np.exp(rng.uniform(0.1, 0.4, centre.shape) * ndtri(even_levels(levels)))


def past(values):
    """Tables of these forecasts as 10 origins of 5 steps a series, and of actuals to match."""
    by_series = values.reshape(-1, 50, *values.shape[1:])
    noise = np.random.default_rng(1).lognormal(0, 0.3, by_series.shape[:2])
    return history(by_series, by_series[:, :, :2, 4].mean(axis=2) * noise, horizon=5)


def best_of(work, *args, repeats=3, **kwargs):
    """The shortest time of several runs, in seconds."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = work(*args, **kwargs)
        times.append(time.perf_counter() - started)
        del result
    return min(times)


def heading(title, *columns):
    print(f"\n{title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)):
        if seconds >= size or unit == "ns":
            return f"{float(f'{seconds / size:.3g}'):g} {unit}"


@contextmanager
def plain_fastapi():
    """The rival service, on the same uvicorn, with its access log off."""
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "benchmarks.plain_fastapi:app", "--port", str(port)]
    process = subprocess.Popen([*command, "--log-level", "warning"], cwd=ROOT)
    try:
        wait_until_ready(f"http://127.0.0.1:{port}", process)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.terminate()
        process.wait()
