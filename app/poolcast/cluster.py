"""Combining and ordering a partitioned Parquet data set on a Dask cluster.

Workers read the files and send back their keys. From those the caller settles what is table-wide,
as a local run does, and cuts the forecasts into buckets. Quantiles go only from worker to worker.
Buckets are consecutive rather than hashed, so that rows and tallies add up in the local order.
One thing differs: the cap on the number of errors that are worded in full holds for each bucket.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import islice
from operator import getitem
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from poolcast.combining.plan import Plan
from poolcast.combining.tally import Tally
from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote
from poolcast.contract.resolving import Resolved
from poolcast.contract.runtime import Runtime
from poolcast.contract.wording import Option, Words
from poolcast.data.index import Index
from poolcast.io.files.folders import files_in, load
from poolcast.io.files.table import Reader, Source
from poolcast.io.tables import panel
from poolcast.io.tables.index import Items, read_index
from poolcast.io.tables.keys import group
from poolcast.io.tables.levels import target_column
from poolcast.io.tables.parts import FileRead, Part, default_members, read_file, usable_parts
from poolcast.numerics.kernel import Ints
from poolcast.pipelines.orders import Listing, TermTables, order_keyed, order_listed
from poolcast.pipelines.tables import Written, combine_keyed

Paths = Sequence[str | Path]
Work = Callable[..., Written]  # takes a bucket's forecasts, the plan, a runtime and a tally
Read = Callable[[], tuple[FileRead, Tally]]
_BUCKET_VALUES = 2**23


class Bucket(NamedTuple):
    rows: Ints
    of_rows: Index
    work: Work


def combine_on_cluster(
    paths: Paths, scheduler: str, options: Resolved, tally: Tally
) -> pl.DataFrame:
    """As ``combine_tables``. The workers must see the files under the caller's paths."""
    with _connect(scheduler) as client:
        data = _DataSet(client, paths, options, tally)
        keys = data.outline.keys.frame
        rows, index = np.arange(keys.height), read_index(data.outline.keys, options)
        buckets = [
            Bucket(rows[cut], index.take(rows[cut]), partial(combine_keyed, _cut(keys, cut)))
            for cut in data.cuts(len(rows), 1)
        ]
        return data.run(buckets)


def order_on_cluster(
    paths: Paths,
    terms: TermTables,
    scheduler: str,
    options: Resolved,
    tally: Tally,
    *,
    for_page: bool = False,
) -> pl.DataFrame:
    """As ``order_tables``. Only the caller reads the ``terms``."""

    def order_all(items: Items, listing: Listing) -> Written:
        policies = listing.policies
        assert items.index.item is not None
        ahead = items.ahead[items.index.item[items.ahead].argsort(kind="stable")]
        item_of, buckets = items.index.item[ahead], []
        for cut in data.cuts(len(policies), max(len(ahead) // max(len(policies), 1), 1)):
            start, stop = item_of.searchsorted([cut.start, cut.stop])
            rows, own = ahead[start:stop], policies[cut]
            index = replace(
                items.index.take(rows), item=item_of[start:stop] - cut.start, items=len(own)
            )
            work = partial(order_keyed, listing.part(cut), for_page=for_page)
            buckets.append(Bucket(rows, index, work))
        return Written(data.run(buckets))

    with _connect(scheduler) as client:
        data = _DataSet(client, paths, options, tally)
        return order_listed(data.outline.keys, terms, options, order_all).table


def _cut(keys: pl.DataFrame, cut: slice) -> pl.DataFrame:
    return keys[cut] if keys.width else keys


@contextmanager
def _connect(scheduler: str) -> Iterator[Any]:
    refuse = partial(
        PoolcastError.of,
        Code.CLUSTER_UNAVAILABLE,
        Words("{} {}", Option("scheduler"), quote(scheduler)),
    )
    try:
        distributed = import_module("distributed")
    except ImportError:
        raise refuse("Dask is not installed", "Install poolcast[cluster]") from None
    try:
        client = distributed.Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise refuse(f"cannot connect: {error}", "Give one that runs, as tcp://HOST:PORT") from None
    with client:
        if not client.nthreads():
            raise refuse("it has no workers", "Start some with dask worker")
        try:  # a task that cannot be unpickled would only be cancelled, with no reason
            client.run_on_scheduler(exec, "import poolcast.cluster")
            client.run(exec, "import poolcast.cluster")
        except ImportError as error:
            raise refuse(str(error), "Install poolcast on the scheduler and every worker") from None
        try:
            yield client
        except (distributed.KilledWorker, distributed.CancelledError, OSError) as error:
            raise refuse(f"the run broke off: {error}", "See the cluster's logs") from error


class _DataSet:
    def __init__(self, client: Any, paths: Paths, options: Resolved, tally: Tally) -> None:
        self._submit, self._tally = partial(client.submit, pure=False), tally
        self._threads = sum(client.nthreads().values())
        files = [each for path in paths for each in files_in(Path(path), tally)]
        defaults = default_members([Source(str(file), file) for file, _ in files])
        loads = [partial(load, *each, Path.cwd()) for each in files]
        reads = [partial(_read, *each, options) for each in zip(loads, defaults, strict=True)]
        reader, surveys = Reader(tally=tally, reading=options.reading), []
        for future in [self._submit(_survey, read) for read in reads]:
            survey, noted = future.result()
            tally.merge(noted)
            for part in survey.parts:
                part.rows.table.reader = reader
            surveys.append(survey)
        pairs = zip(reads, surveys, strict=True)
        self._reads = [(read, len(survey.parts)) for read, survey in pairs if survey.parts]
        self.outline = panel.outline_of(*usable_parts(surveys), options, reader)
        self._answer = partial(_answer, options, self.outline.shape)

    def cuts(self, count: int, steps: int) -> list[slice]:
        names, levels, _ = self.outline.shape
        most = _BUCKET_VALUES // (steps * len(names) * len(levels))
        size = max(min(most, -(-count // (2 * self._threads))), 1)
        return [slice(start, start + size) for start in range(0, max(count, 1), size)]

    def run(self, buckets: Sequence[Bucket]) -> pl.DataFrame:
        keys, names, slots = self.outline.keys, self.outline.shape.names, self.outline.slots
        homes = np.full((keys.frame.height, 2), -1)  # each forecast's bucket, and its place there
        for bucket, (rows, _, _) in enumerate(buckets):
            homes[rows, 0], homes[rows, 1] = bucket, np.arange(len(rows))
        by_part, pieces = (homes[each // len(names)] for each in slots), defaultdict(list)
        for read, size in self._reads:
            own = np.stack(list(islice(by_part, size)))
            split = self._submit(partial(_split, read, own, names))
            for bucket in np.setdiff1d(own[..., 0], -1).tolist():
                pieces[bucket].append(self._submit(getitem, split, bucket))
        futures = [
            self._submit(partial(self._answer, work, index, len(rows)), *pieces.pop(bucket, ()))
            for bucket, (rows, index, work) in enumerate(buckets)
        ]
        answers: list[tuple[pl.DataFrame, Tally]] = [future.result() for future in futures]
        for _, tally in answers:
            self._tally.merge(tally)
        return pl.concat([frame for frame, _ in answers], how="vertical_relaxed")


def _read(source: Callable[[], Source], member: str, options: Resolved) -> tuple[FileRead, Tally]:
    reader = Reader(reading=options.reading)
    return read_file(source(), member, reader), reader.tally


def _telling(parts: list[Part]) -> Ints:
    return np.unique(np.concatenate([part.telling() for part in parts]))


def _survey(read: Read) -> tuple[FileRead, Tally]:
    """A file's telling rows, without their quantiles."""
    file, tally = read()
    if not file.parts:
        return file, tally
    telling, rows = _telling(file.parts), file.parts[0].rows
    target = target_column(rows)
    frame = rows.table.frame.select(target)[telling] if target else pl.DataFrame()
    table = replace(rows.table, frame=frame, lines=rows.table.places().gather(telling))
    return file._replace(parts=[part.outlined(telling, table) for part in file.parts]), tally


def _split(read: Read, homes: Ints, names: tuple[str, ...]) -> dict[int, list[Any]]:
    parts, pieces = read()[0].parts, defaultdict(list)
    telling = _telling(parts)
    for part, own in zip(parts, homes, strict=True):
        key_of, firsts = group(part.keys)
        bucket_of, place = own[np.searchsorted(telling, firsts)][key_of].T
        slots = place * len(names) + part.members.cast(pl.Enum(names)).to_physical().to_numpy()
        for bucket in np.setdiff1d(bucket_of, -1).tolist():
            at = np.flatnonzero(bucket_of == bucket)
            pieces[bucket].append((part.rows_at(at), slots[at]))
    return pieces


def _answer(
    options: Resolved,
    shape: panel.Shape,
    work: Work,
    index: Index,
    count: int,
    *pieces: list[Any],
) -> tuple[pl.DataFrame, Tally]:
    rows, slots = ([each[i] for piece in pieces for each in piece] for i in (0, 1))
    forecasts, tally = replace(panel.fill(rows, slots, shape, count), index=index), Tally()
    plan = Plan(options.changed(levels=shape.levels))
    return work(forecasts, plan, Runtime(threads=1), tally).table, tally
