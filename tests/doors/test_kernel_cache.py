"""Compiled kernels are kept, and a cache that is damaged, full or outdated does no harm."""

import os
import re
import shutil
import subprocess
import sys

import httpx
import pytest

from poolcast import Client
from tests.support import ROOT, TWO_CAMPS, free_port

PROGRAM = """
import numpy as np
from numba.core import event
from poolcast.distributions.copula import _masses
with event.install_recorder("numba:compile") as compiling:
    below = _masses(np.array([-9.0, 0.0, 9.0]), np.zeros(1), 1.0)[0, 0]
print(below, "compiled" if compiling.buffer else "loaded")
"""
WATCHED_WARM_UP = """
from poolcast.numerics import kernel
from poolcast.service.warmup import warm_up
cached = kernel._cached
kernel._cached = lambda function: print(function.__name__) or cached(function)
warm_up()
"""
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"


@pytest.fixture
def package(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(ROOT / "app" / "poolcast", tmp_path / "poolcast", ignore=ignore)


def call(package, first="", **variables):
    environment = {"PYTHONPATH": str(package.parent), "PYTHONDONTWRITEBYTECODE": "1"} | variables
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-c", first + PROGRAM]
    return subprocess.check_output(command, env=inherited | environment, text=True).strip()


def test_a_damaged_cache_heals(package):
    assert (call(package), call(package)) == ("0.5 compiled", "0.5 loaded")
    for pattern, size in (("*.nbi", 0), ("*.nbc", 200)):
        (path,) = package.rglob(pattern)
        os.truncate(path, size)
        assert (call(package), call(package)) == ("0.5 compiled", "0.5 loaded")


def test_a_cache_that_cannot_be_written_is_done_without(package):
    assert call(package, FULL_DISK) == "0.5 compiled"


def test_an_edit_to_a_kernels_helper_takes_effect(package):
    call(package)
    helper = package / "distributions" / "normal.py"
    helper.write_text(helper.read_text().replace("else 1 - beyond", "else 0.75 - beyond"))
    assert call(package) == "0.25 compiled"
    assert len(list(package.rglob("*.nbi"))) == 1


def test_an_empty_mount_takes_the_built_in_kernels(package, tmp_path):
    call(package)
    (mount := tmp_path / "mount").mkdir()
    assert call(package, NUMBA_CACHE_DIR=str(mount)) == "0.5 loaded"
    assert list(mount.rglob("*.nbc"))


def test_warming_up_reaches_every_kernel():
    """Or some request would wait for the compiler."""
    source = "".join(path.read_text() for path in (ROOT / "app").rglob("*.py"))
    called = subprocess.check_output([sys.executable, "-c", WATCHED_WARM_UP], text=True)
    assert sorted(called.split()) == sorted(re.findall(r"@kernel\ndef (\w+)", source))


def test_the_first_request_does_not_wait_for_every_kernel(package):
    port = free_port()
    command = [sys.executable, "-m", "poolcast", "serve", "--port", str(port)]
    server = subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(package.parent)})
    try:
        with Client(f"http://127.0.0.1:{port}", retries=8) as client:
            assert client.combine(TWO_CAMPS).quantiles["p50"] == 114
        assert httpx.get(f"http://127.0.0.1:{port}/ready").status_code == 503
    finally:
        server.terminate()
        server.wait(30)
