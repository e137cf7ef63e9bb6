"""Without the plot extra everything works but pictures, and those say what to install."""

import subprocess
import sys

from tests.support import ROOT

EXAMPLE = ROOT / "examples" / "replenishment"
ONE_FORECAST = "member,p10,p50,p90\n東京,1,2,3\nB,2,3,4\n"


def without(package, *arguments):
    hidden = f"import sys; sys.modules['{package}'] = None"
    program = f"{hidden}; from poolcast.cli.main import app; app()"
    command = [sys.executable, "-c", program, *map(str, arguments)]
    return subprocess.run(command, input=ONE_FORECAST, capture_output=True, encoding="utf-8")


def test_a_picture_is_refused_before_anything_is_written(tmp_path):
    paths = "-o", tmp_path / "out.csv", "--plot", tmp_path / "out.svg"
    done = without("matplotlib", "combine", "-", *paths)
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "not_installed" in done.stderr
    assert "[plot]" in done.stderr


def test_the_report_comes_without_its_charts(tmp_path):
    tables = EXAMPLE / "past_forecasts.csv", "--actuals", EXAMPLE / "actuals.csv"
    done = without("matplotlib", "evaluate", *tables, "-o", tmp_path / "report.html")
    assert done.returncode == 0, done.stderr
    page = (tmp_path / "report.html").read_text()
    assert "The charts are left out" in page
    assert "<table" in page


def test_an_environment_s_own_matplotlib_will_do(tmp_path):
    done = without("matplotlib_fontja", "combine", "-", "--plot", tmp_path / "out.png")
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")
