"""Parquet to Parquet, each side as a process of its own, start-up included."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl
from tests.support import POOLCAST, plain_table

from benchmarks.common import demand, duration, heading, row

POLARS_SCRIPT = """
import sys
import polars as pl

levels = {f"p{percent}": percent / 100 for percent in range(10, 100, 10)}
long = pl.scan_parquet(sys.argv[1]).unpivot(list(levels), index=["series", "member"])
quantiles = [pl.col("value").quantile(p, "linear").alias(name) for name, p in levels.items()]
long.group_by("series").agg(quantiles).collect().write_parquet(sys.argv[2])
"""

# A child inherits its parent's peak, so a small parent stands between.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stderr=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


def measure(*command):
    """The best of three runs' seconds, and the peak memory."""
    runs = []
    for _ in range(3):
        started = time.perf_counter()
        peak = subprocess.check_output([sys.executable, "-S", "-c", PEAK, *command])
        runs.append((time.perf_counter() - started, int(peak)))
    return min(runs)


def main():
    columns = ("Forecasts", "poolcast", "Polars script", "Speed-up", "Peak memory ÷ decoded input")
    heading(f"Parquet to Parquet, 4 × 9, {os.cpu_count()} cores", *columns)
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in.parquet"), Path(folder, "out.parquet")
        for count in (100_000, 1_000_000):
            plain_table(demand(count, 4, 9)).write_parquet(source)
            size = pl.read_parquet(source).estimated_size()
            mine, peak = measure(*POOLCAST, "combine", source, "-o", target)
            other, _ = measure(sys.executable, "-c", POLARS_SCRIPT, source, target)
            row(
                f"{count:,}",
                duration(mine),
                duration(other),
                f"{other / mine:.1f}×",
                f"{peak / size:.1f}",
            )
