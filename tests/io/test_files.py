"""Files as people save them, and what the command line writes."""

import gzip
import json
import os
import pty
import subprocess
import sys

import openpyxl
import polars as pl
import pytest

from tests.support import POOLCAST, TWO_CAMPS, members, run, table_of

CLEAN = """\
sku,member,p10,p50,p90
007,A,1.5,2.25,1200.5
007,B,2.5,3.75,1400.5
7,A,1,2,3
7,B,3,4,5
NA,A,0,0,1
NA,B,0,2,3
café,A,1,1,1
café,B,3,3,3
"""
EXPECTED = [
    ("007", "2.0", "3.0", "1300.5"),
    ("7", "2.0", "3.0", "4.0"),
    ("NA", "0.0", "1.0", "2.0"),
    ("café", "2.0", "2.0", "2.0"),
]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
MEAN = ("--method", "quantile_mean")


def combined(content, *flags):
    return run("combine", "-", *MEAN, *flags, stdin=content)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        EUROPEAN,
        EUROPEAN.replace("1200", "1.200").replace("1400", "1 400"),
        EUROPEAN.replace("p10;p50;p90", "0,1;0,5;0,9"),
        CLEAN.replace("1200.5", '"1,200.5"'),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n7,A", "\n\n,,,,\n7,A"),
        CLEAN.replace("member,p10,p50", " Member ,P10, P50 "),
        "Forecasts, week 3\n\n" + CLEAN,
        "sep=;\n" + EUROPEAN,
        "".join(f"{i - 1 if i else ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
    ],
)
def test_a_saved_file_gives_the_clean_result(content):
    assert table_of(combined(content))[:, :4].rows() == EXPECTED


def test_a_workbook_with_a_title_and_a_sheet_of_notes(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    header, *rows = (line.split(",") for line in CLEAN.splitlines())
    for row in [["Week 3"], [], header, *([*row[:2], *map(float, row[2:])] for row in rows)]:
        sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    assert table_of(run("combine", tmp_path / "book.xlsx", *MEAN))[:, :4].rows() == EXPECTED


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("", "it is empty"),
        ("sku,member,p10,p50,p90\n", "no forecasts"),
        ("a,b\n1,2\n", "no header with quantile columns"),
        (CLEAN.replace("3,4,5", "3,four,5"), "line 5, column 'p50': 'four' is not a number"),
        (CLEAN.replace("3,4,5", "3,4,5,5"), "line 5: 6 cells where the header has 5"),
        (CLEAN.replace("7,B,3", '"7,B,3'), "line 5"),
        (CLEAN.replace("7,B,3", "7,,3"), "line 5, column 'member': the member is blank"),
        (CLEAN.replace("p50", "q0.1"), "name the same level"),
        ("member,p0,p100\nA,1,2\nB,1,2\n", "inside (0, 1)"),
        ('member,p10,p90\nA,"1,200","1,300"\nB,"1,250","1,350"\n', "--decimal comma"),
        (gzip.compress(CLEAN.encode())[:-12], "gzip"),
        (b"PAR1" + bytes(40) + b"PAR1", "cannot be read as Parquet"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(content, says):
    result = combined(content)
    assert (result.exit_code, result.stdout) == (2, "")
    assert says in result.stderr


def test_an_ambiguous_mark_can_be_named():
    content = 'member,p10,p90\nA,"1,200","1,300"\nB,"1,250","1,350"\n'
    assert table_of(combined(content, "--decimal", "point"))["p10"].item() == "1225.0"
    assert table_of(combined(content, "--decimal", "comma"))["p10"].item() == "1.225"


def test_formulas_stay_text_in_csv_and_unchanged_elsewhere(tmp_path):
    content = CLEAN.replace("007", "=1+1").replace("NA", "-1").replace(",A,", ",@A,")
    result = combined(content.replace("sku", "+sku"))
    table = table_of(result)
    assert table["'+sku"].to_list() == ["'=1+1", "7", "-1", "café"]
    assert table["members"][0] == "'@A;B"
    combined(content, "-o", tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet")["sku"][0] == "=1+1"


@pytest.mark.parametrize(
    "weights", [None, "name,weight\nA,3\nB,1\n", "A;1,5\nB;0,5\n", "Weight,model\n3,A\n1,B\n"]
)
def test_weights_inline_or_from_a_file(tmp_path, weights):
    (tmp_path / "w.csv").write_text(weights or "")
    flag = tmp_path / "w.csv" if weights else "A=3,B=1"
    assert table_of(combined(CLEAN, "--weights", flag))["p10"][1] == "1.5"


@pytest.mark.parametrize(("suffix", "read"), [("parquet", pl.read_parquet), ("arrow", pl.read_ipc)])
def test_the_extension_chooses_the_format(tmp_path, suffix, read):
    result = combined(CLEAN, "-o", tmp_path / f"out.{suffix}")
    assert "4 combined, 0 degraded" in result.stderr
    assert read(tmp_path / f"out.{suffix}")["p90"].to_list() == [1300.5, 4, 2, 2]
    assert len(list(tmp_path.iterdir())) == 1


def test_neither_an_input_nor_an_earlier_output_is_lost(tmp_path):
    file = tmp_path / "a.csv"
    file.write_text(CLEAN)
    assert run("combine", file, "-o", file).exit_code == 2
    assert combined("broken", "-o", file).exit_code == 2
    assert file.read_text() == CLEAN


def test_json_requests_with_flags_on_top(tmp_path):
    one = {"id": 7, "members": members(TWO_CAMPS), "method": "mixture"}
    assert json.loads(combined(json.dumps(one)).stdout)["quantiles"]["p10"] == 110
    (tmp_path / "batch.json").write_text(json.dumps({"forecasts": [{"members": []}]}))
    result = run("combine", tmp_path / "batch.json")
    assert (result.exit_code, json.loads(result.stdout)["summary"]["failed"]) == (1, 1)


def test_a_terminal_gets_a_progress_bar(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN)
    ours, theirs = pty.openpty()
    command = [*POOLCAST, "combine", tmp_path / "a.csv", "-o", tmp_path / "b.csv"]
    subprocess.run(command, stderr=theirs, env=os.environ | {"TERM": "xterm"}, check=True)
    assert b"Combining" in os.read(ours, 4096)


@pytest.mark.parametrize(
    "code",
    [
        "from poolcast import Client",
        "from poolcast.cli.main import app; app(['combine', '--help'], standalone_mode=False)",
    ],
)
def test_the_client_and_help_load_no_numeric_library(code):
    check = "; import sys; assert not {'numpy', 'numba', 'polars', 'scipy'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", code + check], capture_output=True).returncode == 0
