"""The manual's commands and code are run, and what it shows of their output is checked."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from poolcast import Client
from tests.support import ROOT, TWO_CAMPS, free_port

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/README.md")]
RUNNABLE = [page for page in PAGES if page.parent.name != "granite"]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```\n(?:```(text|json)\n(.*?)^```\n)?", re.S | re.M)
ENVIRONMENT = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
}
NEXT = "--- next block ---"


def outputs(page, folder, url):
    """Each block's output. A page's Python blocks run as one program."""
    blocks = BLOCK.findall(page.read_text().replace("http://127.0.0.1:8000", url))
    shutil.copytree(ROOT / "examples", folder / "examples", ignore=shutil.ignore_patterns(".*"))
    folder = folder / page.parent.relative_to(ROOT) if "examples" in page.parts[-3:] else folder

    def run(*command):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        result = subprocess.run(command, cwd=folder, env=ENVIRONMENT, text=True, **streams)
        assert result.returncode == 0, result.stdout
        return result.stdout

    program = f"\nprint({NEXT!r})\n".join(code for kind, code, *_ in blocks if kind == "python")
    printed = iter(run(sys.executable, "-c", program).split(NEXT + "\n"))
    for kind, code, form, shown in blocks:
        if not code.startswith(("make run", "pip install")):  # these have tests of their own
            yield (
                form,
                shown,
                next(printed) if kind == "python" else run("bash", "-euo", "pipefail", "-c", code),
            )


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_page_runs_as_shown(page, server, tmp_path):
    assert "```" not in BLOCK.sub("", page.read_text()), "a block is neither code nor its output"
    for form, shown, output in outputs(page, tmp_path, server.url):
        if form == "json":
            rounded = {"parse_float": lambda text: round(float(text), 9)}
            assert json.loads(output, **rounded) == json.loads(shown, **rounded)
        elif form:
            assert output == shown


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                assert anchor in [each.replace(" ", "-") for each in headings], f"{path}#{anchor}"


def serve_with(command, folder, **variables):
    port = free_port()
    environment = ENVIRONMENT | {"POOLCAST_PORT": str(port)} | variables
    process = subprocess.Popen(command, cwd=folder, env=environment, start_new_session=True)
    try:
        with Client(f"http://127.0.0.1:{port}", retries=9) as client:
            assert client.combine(TWO_CAMPS).disagreement.kind == "split"
        return httpx.get(f"http://127.0.0.1:{port}/", follow_redirects=True).text
    finally:
        os.killpg(process.pid, signal.SIGTERM)
        process.wait(30)


@pytest.mark.skipif(Path(sys.prefix) != ROOT / ".venv", reason="it is not run by make test")
def test_make_run_serves():
    assert "swagger-ui" in serve_with(["make", "run"], ROOT)


def test_an_installed_copy_serves_from_outside_the_checkout(tmp_path):
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", tmp_path, "."]
    subprocess.run(install, cwd=ROOT, check=True)
    assert (tmp_path / "poolcast" / "reports" / "orders.js").exists()
    assert "swagger-ui" in serve_with(
        [tmp_path / "bin" / "poolcast", "serve"], tmp_path, PYTHONPATH=str(tmp_path)
    )
