"""Writing a result never costs the user a file."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from poolcast import PoolcastError, Recipe
from tests.support import DATA, POOLCAST, run

HUB = DATA / "cases" / "mixed_hub"


@pytest.mark.parametrize("output", ["team-a/2026-01-10-team-a.parquet", "out.parquet"])
def test_nothing_is_written_into_a_folder_that_is_read(output, tmp_path):
    hub = shutil.copytree(HUB, tmp_path / "hub")

    def contents():
        return {file: file.read_bytes() for file in hub.rglob("*.*")}

    before, result = contents(), run("combine", hub, "-o", hub / output)
    assert (result.exit_code, "unwritable_output" in result.stderr) == (2, True)
    assert contents() == before


def test_a_recipe_that_cannot_be_saved_leaves_the_old_one(tmp_path):
    resource = pytest.importorskip("resource")
    path, recipe = tmp_path / "recipe.json", Recipe.load(DATA / "recipe_v1.json")
    path.write_text("the old one")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(PoolcastError, match="too large"):
            recipe.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["the old one"]


def test_sigterm_leaves_no_draft(tmp_path):
    program = """
import signal
from poolcast.contract.saving import saving

with saving("out.csv") as sink:
    sink.write(b"half")
    signal.raise_signal(signal.SIGTERM)
"""
    ended = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=False)
    assert (ended.returncode, list(tmp_path.iterdir())) == (128 + signal.SIGTERM, [])


def test_standard_output_by_its_path_is_appended_to(tmp_path):
    log = tmp_path / "log"
    log.write_text("earlier\n")
    with log.open("a") as sink:
        subprocess.run([*POOLCAST, "combine", HUB, "-o", "/dev/stdout"], stdout=sink, check=True)
    assert log.read_text().startswith("earlier\nreference_date,")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no device that is always full")
@pytest.mark.parametrize("suffix", ["csv", "parquet", "arrow", "json"])
def test_a_full_disk_exits_with_2(suffix, tmp_path):
    (full := tmp_path / f"out.{suffix}").symlink_to("/dev/full")
    result = run("combine", HUB, "-o", full)
    assert result.exit_code == 2
    assert "error (unwritable_output)" in result.stderr


def test_a_crash_does_not_exit_as_if_it_had_written(monkeypatch):
    def crash(*arguments, **keywords):
        raise MemoryError

    monkeypatch.setattr("poolcast.operations.combine", crash)
    result = run("combine", HUB)
    assert (result.exit_code, "error (internal_error)" in result.stderr) == (2, True)
