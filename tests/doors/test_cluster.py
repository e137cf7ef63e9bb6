"""A run on a cluster must give the rows and the summary of a local run."""

import shutil
import subprocess
import sys
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from poolcast import PoolcastNote, combine_table
from poolcast.cluster import combine_on_cluster, order_on_cluster
from poolcast.combining.tally import Tally
from poolcast.contract.errors import PoolcastError
from poolcast.contract.resolving import COMBINE_TABLE, ORDER_TABLE, resolve
from poolcast.contract.runtime import Runtime
from poolcast.io.files.folders import folder_sources
from poolcast.io.files.table import Source
from poolcast.pipelines.orders import TermTables, order_tables
from poolcast.pipelines.tables import combine_tables
from tests.support import DATA, LABELS, METHODS, TWO_CAMPS, free_port, plain_table, run

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")

SERIES = [f"{number:03}" for number in range(24)]
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
LOOPBACK["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}


@pytest.fixture(scope="module")
def scheduler():
    with (
        dask.config.set({"distributed.worker.multiprocessing-method": "spawn"}),
        distributed.LocalCluster(n_workers=2, **LOOPBACK) as cluster,
    ):
        yield cluster.scheduler_address


def combining(**options):
    return resolve(COMBINE_TABLE, options)


def ordering(**options):
    return resolve(ORDER_TABLE, options)


def forecasts():
    """Shuffled. Only 007 has D, 003 lacks B, 005 has A alone, 011 crosses and 020 starts late."""
    rng = np.random.default_rng(0)
    values = np.sort(rng.gamma(4, 10, (len(SERIES) * 3, 4, 9)))
    values[11 * 3, 2] = values[11 * 3, 2, ::-1].copy()
    table = plain_table(values, series=np.repeat(SERIES, 3), step=[0, 1, 2] * len(SERIES))
    series, member = pl.col("series"), pl.col("member")
    table = table.filter(
        (member != "D") | (series == "007"),
        (member != "B") | (series != "003"),
        (member == "A") | (series != "005"),
        (pl.col("step") > 0) | (series != "020"),
    )
    return table.with_columns(mean=1.0).sample(fraction=1, shuffle=True, seed=0)


def partition(table, folder, by="member"):
    for (value,), rows in table.partition_by(by, as_dict=True, include_key=False).items():
        (folder / f"{by}={value}").mkdir(parents=True)
        for number, part in enumerate(rows.iter_slices(40)):
            part.write_parquet(folder / f"{by}={value}" / f"part-{number}.parquet")
    return folder


def same_as_local(scheduler, paths, options, items=None, open_orders=None):
    terms = TermTables(items, open_orders)
    sources = [source for path in paths for source in folder_sources(path, Tally())]
    here, there = Tally(), Tally()
    if options.is_order:
        expected = order_tables(sources, terms, options, Runtime(), here).table
        found = order_on_cluster(paths, terms, scheduler, options, there)
    else:
        expected = combine_tables(sources, options, Runtime(), here).table
        found = combine_on_cluster(paths, scheduler, options, there)
    assert_frame_equal(found, expected, check_exact=True)
    assert there.summary() == here.summary()
    return found, there.summary()


def test_members_in_different_files(scheduler, tmp_path):
    found, summary = same_as_local(scheduler, [partition(forecasts(), tmp_path)], combining())
    assert set(found.filter(series="003")["excluded"]) == {"B:missing;D:missing"}
    assert set(found.filter(series="007")["members"]) == {"A;B;C;D"}
    assert summary.errors == {"too_few_members": 3, "crossing": 1}
    assert summary.notes


@pytest.mark.parametrize(
    "options",
    [
        *({"method": method, "crossing": "sort"} for method in METHODS[1:]),
        {"output_layout": "hubverse"},
        {"levels": [0.9, 0.1, 0.5], "output_levels": [0.5, 0.99], "lower_bound": 20},
        {"weights": {"A": 3, "B": 1, "C": 0, "D": 1, "E": 1}, "on_invalid": "exclude"},
    ],
)
def test_options_apply_as_they_do_locally(scheduler, tmp_path, options):
    same_as_local(scheduler, [partition(forecasts(), tmp_path, "step")], combining(**options))


def test_files_of_different_layouts_and_types(scheduler, tmp_path):
    a, b, c = (forecasts().filter(member=name).drop("member", "mean") for name in "ABC")
    a.with_columns(pl.col(LABELS).cast(pl.Float32), run=1).write_parquet(tmp_path / "a.parquet")
    long = b.unpivot(LABELS, index=["series", "step"], variable_name="level")
    long.rename({"series": "item_id"}).write_parquet(tmp_path / "b.parquet")
    pl.concat([c, c[:1]]).cast({"step": pl.String}).write_parquet(tmp_path / "c.parquet")
    _, summary = same_as_local(scheduler, sorted(tmp_path.iterdir()), combining())
    assert summary.errors["duplicate_member"] == 1


def test_members_named_in_the_header(scheduler, tmp_path):
    ends = {"lo-80": 1.0, "median": 2.0, "hi-80": 4.0}
    columns = {f"{name}-{end}": np.arange(9) + at for name in "XY" for end, at in ends.items()}
    pl.DataFrame({"unique_id": SERIES[:9], **columns}).write_parquet(tmp_path / "all.parquet")
    same_as_local(scheduler, [tmp_path], combining())


@pytest.mark.parametrize("options", [combining(), ordering()])
def test_a_forecast_without_keys(scheduler, tmp_path, options):
    plain_table(TWO_CAMPS[None]).drop("series").write_parquet(tmp_path / "one.parquet")
    assert same_as_local(scheduler, [tmp_path], options)[0].height == 1


@pytest.mark.parametrize("dated", [False, True])
def test_orders_with_an_items_table(scheduler, tmp_path, dated):
    table = forecasts()
    if dated:
        weeks = {step: date(2026, 1, 5) + timedelta(weeks=step) for step in range(3)}
        table = table.with_columns(date=pl.col("step").replace_strict(weeks), origin=0).drop("step")
    terms = {"series": [*SERIES[1:], "new"], "on_hand": range(24), "lead_time": [0, 1, 2] * 8}
    items = Source("items", pl.DataFrame(terms | {"pack_size": [0.5] + [1.0] * 23}))
    coming = Source("open", pl.DataFrame({"series": SERIES, "step": 2, "quantity": 40}))
    paths, options = [partition(table, tmp_path)], ordering(unmet="lost", crossing="invalid")
    found, summary = same_as_local(scheduler, paths, options, items, coming)
    assert found["series"][-1] == "new"
    codes = ["no_item", "no_forecast", "crossing", "too_few_members"]
    if dated:  # otherwise 020 starts at a step 1 of its own
        codes.append("step_gap")
    assert summary.errors == dict.fromkeys(codes, 1)


def test_orders_when_no_item_has_enough_steps(scheduler, tmp_path):
    folder = partition(forecasts(), tmp_path)
    assert same_as_local(scheduler, [folder], ordering(lead_time=9))[1].combined == 0


def test_a_workers_refusal_reaches_the_caller(scheduler, tmp_path):
    (partition(forecasts(), tmp_path) / "member=B" / "part-1.parquet").write_bytes(b"PAR1")
    with pytest.raises(PoolcastError) as refusal:
        combine_on_cluster([tmp_path], scheduler, combining(), Tally())
    assert refusal.value.code == "unreadable_table"


def test_folders_give_text_keys(tmp_path):
    for name in ("shop=007", "shop=__HIVE_DEFAULT_PARTITION__", "shop=a%2Fb", "_temporary"):
        (tmp_path / name).mkdir()
        part = pl.DataFrame({"member": ["A", "B"], "p10": 1, "p90": 2})
        part.write_parquet(tmp_path / name / "part.parquet")
    with pytest.warns(PoolcastNote, match="_temporary"):
        shops = combine_table(tmp_path, method="quantile_mean")["shop"].to_list()
    assert shops == ["007", None, "a/b"]


def test_a_folder_without_tables_is_refused(tmp_path):
    with pytest.raises(PoolcastError, match="no tables"):
        folder_sources(tmp_path, Tally())


def test_an_unreachable_scheduler_is_refused(tmp_path):
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}),
        pytest.raises(PoolcastError, match="cannot connect"),
    ):
        combine_on_cluster([tmp_path], f"tcp://127.0.0.1:{free_port()}", combining(), Tally())


def test_a_cluster_without_workers_is_refused(tmp_path):
    with (
        distributed.LocalCluster(n_workers=0, **LOOPBACK) as cluster,
        pytest.raises(PoolcastError, match="no workers"),
    ):
        combine_on_cluster([tmp_path], cluster.scheduler_address, combining(), Tally())


def test_without_dask_the_error_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(PoolcastError, match=r"poolcast\[cluster\]"):
        combine_on_cluster([tmp_path], f"tcp://127.0.0.1:{free_port()}", combining(), Tally())


def test_the_command_line_takes_a_scheduler_and_a_folder(scheduler, tmp_path):
    partition(forecasts(), tmp_path / "set")
    local = run("combine", tmp_path / "set")
    assert run("combine", tmp_path / "set", "--scheduler", scheduler).stdout == local.stdout
    assert local.stdout.count("\n") > 2


def test_files_that_are_skipped_or_failed(scheduler, tmp_path):
    for name in ("hub_quantiles.csv", "hub_pmf_only.csv"):
        shutil.copy(DATA / "cases" / name, tmp_path)
    (tmp_path / "C.json").write_text('{"success": false, "message": "out of memory"}')
    paths = sorted(tmp_path.iterdir())
    found, _ = same_as_local(scheduler, paths, combining(on_invalid="exclude", min_members=1))
    assert set(found["excluded"]) == {"C:failed"}


def test_targets_on_different_levels_are_refused(scheduler):
    path = DATA / "cases" / "levels_differ_by_target.csv"
    with pytest.raises(PoolcastError, match="the targets' levels"):
        combine_on_cluster([path], scheduler, combining(), Tally())


def test_a_cluster_without_poolcast_is_named_as_the_cause(tmp_path):
    (tmp_path / "poolcast.py").write_text("raise ImportError('No module named poolcast')")
    settings = LOOPBACK | {"n_workers": 1, "processes": False, "protocol": "tcp"}
    start = f"import distributed; c = distributed.LocalCluster(**{settings}); "
    start += "print(c.scheduler_address, flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", start], cwd=tmp_path, **pipes) as cluster:
        address = cluster.stdout.readline().strip()
        result = run("combine", DATA / "cases" / "four_days.csv", "--scheduler", address)
        cluster.kill()
    assert result.exit_code == 2
    assert "Install poolcast on the scheduler" in result.stderr
