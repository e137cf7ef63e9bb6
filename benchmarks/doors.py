"""Every feature through every door, on small and large inputs and on awkward shapes."""

import json
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import polars as pl
from tests.support import POOLCAST, TWO_CAMPS, members, serving

import poolcast
from benchmarks.common import best_of, demand, duration, even_levels, heading, past, row
from poolcast.contract import media
from poolcast.contract.levels import label

DOORS = ("Python", "HTTP JSON", "HTTP Parquet", "Client", "Command line")
RNG = np.random.default_rng(0)


def invalid(values):
    values[RNG.random(values.shape[:2]) < 0.1, 4] = 0
    return values


def combine_cases():
    """Name, (forecast, member, level) values, the share of members present, id length, options."""
    size = 50_000
    yield "1 forecast", demand(1, 4, 9), 1, 8, {}
    yield "50,000, 4 × 9", demand(size, 4, 9), 1, 8, {}
    yield "50,000, ragged: 8 members, 70% present", demand(size, 8, 9), 0.7, 8, {}
    yield "2,000, 40 × 23, 80% present", demand(2_000, 40, 23), 0.8, 8, {"method": "mixture"}
    yield (
        "50,000, weights",
        demand(size, 4, 9),
        1,
        8,
        {"weights": {f"m{i}": i + 1 for i in range(4)}},
    )
    yield (
        "50,000, 10% invalid, excluded",
        invalid(demand(size, 4, 9)),
        1,
        8,
        {"on_invalid": "exclude"},
    )
    yield "50,000, 10% invalid, rejected", invalid(demand(size, 4, 9)), 1, 8, {}
    yield "50,000, all split", demand(size, 4, 9) + np.array([0, 0, 900, 900])[:, None], 1, 8, {}
    yield "50,000, ids of 500 characters", demand(size, 4, 9), 1, 500, {}


def as_table(values, present, ids, **keys):
    forecast, member = np.nonzero(present)
    columns = {"series": ids, **keys}
    labels = [label(round(float(level), 9)) for level in even_levels(values.shape[-1])]
    frame = pl.DataFrame(columns)[forecast].with_columns(
        member="m" + pl.Series(member).cast(pl.String)
    )
    return frame.hstack(pl.DataFrame(values[present], labels, orient="row"))


def as_items(values, present, ids, field):
    return [
        {"id": id_, "members": [{"name": f"m{i}", field: rows[i]} for i in np.flatnonzero(kept)]}
        for id_, rows, kept in zip(ids, values.tolist(), present, strict=True)
    ]


def as_text(value):
    return ",".join(f"{k}={v}" for k, v in value.items()) if isinstance(value, dict) else str(value)


def run_command(command):
    result = subprocess.run(command, capture_output=True)
    assert result.returncode in (0, 1) and b"Traceback" not in result.stderr, result.stderr  # noqa: PT018


class Doors:
    def __init__(self, url, folder):
        self.http, self.client = httpx.Client(base_url=url, timeout=300), poolcast.Client(url)
        self.folder = folder

    def post(self, path, **request):
        self.http.post(f"/v1/{path}", **request).raise_for_status()

    def time(self, name, operation, tables, options, in_python, body, by_client):
        files = {field: self.folder / f"{field}.parquet" for field in tables}
        for field, table in tables.items():
            table.write_parquet(files[field])
        texts = {option: as_text(value) for option, value in options.items()}
        flags = [f"--{option.replace('_', '-')}={text}" for option, text in texts.items()]
        flags += [f"--actuals={files['actuals']}"] if "actuals" in files else []
        learning = "actuals" in files
        output = self.folder / ("out.json" if learning else "out.parquet")
        command = [*POOLCAST, operation, files["forecasts"], *flags, "-o", output]
        form = {field: file.read_bytes() for field, file in files.items()}
        accept = {"accept": media.JSON if learning else media.PARQUET}
        json_path = operation + "/batch" * (not learning and "forecasts" in body)
        runs = (
            in_python,
            partial(
                self.post,
                json_path,
                content=json.dumps(body).encode(),
                headers={"content-type": media.JSON},
            ),
            partial(
                self.post,
                operation + "/table" * (not learning),
                files=form,
                params=texts,
                headers=accept,
            ),
            by_client or partial(getattr(self.client, operation), *files.values(), **options),
            partial(run_command, command),
        )
        row(name, *(duration(best_of(run, repeats=2)) for run in runs))

    def forecasts(self, name, operation, table, items, options, in_python):
        grid = {"levels": even_levels(len(table.select(r"^p\d.*$").columns)).tolist()}
        if len(items) == 1:
            body = items[0] | options
            by_client = partial(getattr(self.client, operation), items[0]["members"], **options)
        else:
            body = {"forecasts": items} | grid | options
            by_client = partial(
                getattr(self.client, f"{operation}_batch"), items, **grid, **options
            )
        self.time(
            f"{operation}: {name}",
            operation,
            {"forecasts": table},
            options,
            in_python,
            body,
            by_client,
        )


def main():
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        with serving(Path(folder)) as server:
            ready, doors = time.perf_counter() - started, Doors(server.url, Path(folder))
            first = best_of(doors.post, "combine", json={"members": members(TWO_CAMPS)}, repeats=1)
            heading("Start, with compiled kernels", "Until ready", "First request")
            row(duration(ready), duration(first))
            heading("Every door", "Work", *DOORS)
            time_combining(doors)
            time_the_rest(doors)


def time_combining(doors):
    for name, values, share, length, options in combine_cases():
        present = RNG.random(values.shape[:2]) < share
        present[:, :2] = True
        ids, names = (
            [f"{i:0{length}}" for i in range(len(values))],
            [f"m{i}" for i in range(values.shape[1])],
        )
        given = {"names": names, "present": present, "levels": even_levels(values.shape[2])}
        in_python = partial(poolcast.combine, values, errors="report", **given, **options)
        items = as_items(values, present, ids, "quantiles")
        doors.forecasts(name, "combine", as_table(values, present, ids), items, options, in_python)


def time_the_rest(doors):
    for count, steps in ((1, 14), (1_000, 14), (20_000, 1)):
        values, ids = demand(count, steps, 6, 9), np.arange(count).astype(str)
        rows, options = values.reshape(-1, 6, 9), {"review_period": steps}
        table = as_table(
            rows,
            np.ones(rows.shape[:2], bool),
            ids.repeat(steps),
            step=np.tile(range(1, steps + 1), count),
        )
        items = as_items(values.swapaxes(1, 2), np.ones((count, 6), bool), ids.tolist(), "steps")
        one = partial(poolcast.order, items[0]["members"], **options)
        in_python = one if count == 1 else partial(poolcast.order_table, table, **options)
        doors.forecasts(
            f"{count:,} × 6 members, cover {steps}", "order", table, items, options, in_python
        )
    for operation in ("evaluate", "fit"):
        for count in (500, 20_000):
            tables = dict(zip(("forecasts", "actuals"), past(demand(count, 6, 9)), strict=True))
            body = {field: table.to_dicts() for field, table in tables.items()}
            in_python = partial(getattr(poolcast, operation), *tables.values())
            doors.time(
                f"{operation}: {count:,} × 6 members", operation, tables, {}, in_python, body, None
            )
