"""HTTP as callers speak it."""

import gzip
import json
import shutil
import socket
import subprocess

import httpx
import numpy as np
import polars as pl
import pytest

import poolcast
from poolcast.contract.media import CSV, JSON, PNG, SVG
from tests.support import DATA, TWO_CAMPS, members, plain_table, problem, run, table_of

REQUEST = {"id": "Ærø €", "members": members(TWO_CAMPS)}
BODY = json.dumps(REQUEST, ensure_ascii=False).encode()
TABLE = plain_table(TWO_CAMPS[None], series=["Łódź"]).write_csv()
JAVA = """
import java.net.URI;
import java.net.http.*;

class Post {
    public static void main(String[] given) throws Exception {
        var request = HttpRequest.newBuilder(URI.create(given[0]))
            .header("Content-Type", "application/json")
            .POST(HttpRequest.BodyPublishers.ofString(given[1])).build();
        var client = HttpClient.newHttpClient();
        for (int i = 0; i < 2; i++)
            System.out.println(client.send(request, HttpResponse.BodyHandlers.ofString()).body());
    }
}
"""


def post(http, body, kind=JSON, path="/v1/combine", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return http.post(path, content=body, headers={"content-type": kind} | headers)


def p90_of(text):
    return json.loads(text)["quantiles"]["p90"]


@pytest.mark.parametrize(
    "more", [[], ["-H", "Transfer-Encoding: chunked"], ["-H", "Expect: 100-continue"]]
)
def test_curl_that_offers_http2_keeps_its_body(server, more):
    command = ["curl", "-sf", "--http2", "-H", f"Content-Type: {JSON}", *more, "-d", BODY]
    answer = subprocess.run([*command, f"{server.url}/v1/combine"], capture_output=True, check=True)
    assert p90_of(answer.stdout) == 144.5


@pytest.mark.skipif(not shutil.which("javac"), reason="no JDK is installed")
def test_javas_client_keeps_its_body(server, tmp_path):
    (tmp_path / "Post.java").write_text(JAVA)
    command = ["java", tmp_path / "Post.java", f"{server.url}/v1/combine", json.dumps(REQUEST)]
    answers = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
    assert list(map(p90_of, answers)) == [144.5, 144.5]


@pytest.mark.parametrize("cut", [1, 40, 150, 10_000])
def test_offers_of_an_upgrade_are_declined_however_they_arrive(server, cut):
    head = "POST /v1/combine HTTP/1.1\r\nhost: a\r\nconnection: upgrade\r\nupgrade: h2c\r\n"
    one = f"{head}content-type: {JSON}\r\ncontent-length: {len(BODY)}\r\n\r\n".encode() + BODY
    data = one * 2 + b"HEAD /health HTTP/1.1\r\nhost: a\r\nconnection: close\r\n\r\n"
    with socket.create_connection(("127.0.0.1", httpx.URL(server.url).port), 20) as connection:
        for start in range(0, len(data), cut):
            connection.sendall(data[start : start + cut])
        answers = connection.makefile("rb").read()
    assert (answers.count(b"HTTP/1.1 200 OK"), answers.count(b'"p90":144.5')) == (3, 2)


def test_gzip_is_unpacked_on_every_kind_of_route(http):
    zipped = {"content_encoding": "gzip"}
    joined = gzip.compress(BODY[:50]) + gzip.compress(BODY[50:] + b" " * 3 * 2**20)
    for body in (gzip.compress(BODY), joined):
        assert p90_of(post(http, body, **zipped).text) == 144.5
    batch = gzip.compress(json.dumps({"forecasts": [REQUEST] * 9_000}).encode())
    assert post(http, batch, path="/v1/order/batch", **zipped).json()["summary"]["combined"] == 9000
    table = {"path": "/v1/combine/table", **zipped}
    assert ",144.5," in post(http, gzip.compress(TABLE.encode()), CSV, **table).text
    form = http.build_request("POST", "/", files={"forecasts": TABLE.encode()})
    kind = form.headers["content-type"]
    assert ",144.5," in post(http, gzip.compress(form.read()), kind, **table).text


@pytest.mark.parametrize(
    ("body", "coding", "status", "found"),
    [
        (BODY, "gzip", 400, "not gzip"),
        (gzip.compress(BODY)[:-4], "gzip", 400, "cut short"),
        (gzip.compress(BODY) + b"more", "gzip", 400, "not gzip"),
        (gzip.compress(b" " * 2**20) * 257, "gzip", 413, "max_body_bytes"),
        (BODY, "br", 415, "'br'"),
    ],
    ids=["plain", "short", "long", "swollen", "brotli"],
)
def test_a_body_that_is_not_the_gzip_it_claims_is_refused(http, body, coding, status, found):
    assert found in problem(post(http, body, content_encoding=coding), status)["detail"]


@pytest.mark.parametrize("charset", ["UTF-8", "utf-16", "UTF-16BE", '"windows-1252"'])
def test_json_is_read_in_its_charset(http, charset):
    body = BODY.decode().encode(charset.strip('"'))
    assert post(http, body, f"{JSON}; charset={charset}").json()["id"] == REQUEST["id"]


def test_a_table_is_read_in_its_charset(http):
    body, kind = TABLE.encode("cp1250"), f"{CSV}; charset=windows-1250"
    assert "Łódź" in post(http, body, kind, "/v1/combine/table").text
    assert "Łódź" in http.post("/v1/combine/table", files={"forecasts": ("a", body, kind)}).text
    assert "Łódź" in post(http, TABLE.encode("utf-8-sig"), kind, "/v1/combine/table").text
    binary = "application/octet-stream; charset=utf-16"
    assert "Łódź" in post(http, TABLE.encode(), binary, "/v1/combine/table").text


@pytest.mark.parametrize(
    ("charset", "status"), [("klingon", 415), ("base64", 415), ("punycode", 415), ("utf-32", 400)]
)
def test_a_wrong_charset_is_named(http, charset, status):
    assert charset in problem(post(http, BODY, f"{JSON}; charset={charset}"), status)["detail"]


@pytest.mark.parametrize(
    ("accept", "expected"),
    [
        (f"{PNG};q=0, */*", JSON),
        (f"{JSON};q=0, {PNG};q=0.0, */*", SVG),
        (f"image/*, {PNG};q=0", SVG),
        (f"{SVG};q=0.2, {JSON};q=0.7", JSON),
        (f"{SVG}, {JSON}", SVG),
        (f"*/*, {SVG}", SVG),
        ("text/html, image/gif, *; q=.2, */*; q=.2", JSON),
        (f"{JSON};q=0", None),
        ("*/*;q=0", None),
    ],
)
def test_accept(http, accept, expected):
    response = post(http, BODY, accept=accept)
    if expected:
        assert response.headers["content-type"] == expected
    else:
        assert problem(response, 406)


def test_a_form_that_is_cut_short_is_refused(http):
    form = http.build_request("POST", "/", files={"forecasts": TABLE.encode()})
    response = post(http, form.read()[:-80], form.headers["content-type"], "/v1/combine/table")
    assert "cut short" in problem(response)["detail"]


def test_a_whole_float_is_an_integer_in_every_door(http, tmp_path):
    days = np.repeat(TWO_CAMPS[:, None], 3, axis=1)
    expected = poolcast.order(days, lead_time=2).target
    assert poolcast.order(days, lead_time=np.float64(2), min_members=2.0).target == expected
    item = {"members": members(days, "steps"), "lead_time": 2.0}
    assert http.post("/v1/order", json=item).json()["target"] == expected
    batch = {"forecasts": [item, item | {"lead_time": 1.5}]}
    good, bad = http.post("/v1/order/batch", json=batch).json()["results"]
    assert (good["target"], bad["error"]["code"]) == (expected, "invalid_option")
    plain_table(days.swapaxes(0, 1), step=[1, 2, 3]).write_csv(file := tmp_path / "days.csv")
    assert float(table_of(run("order", file, "--lead-time", "2.0"))["target"][0]) == expected
    for wrong in (2.5, True, "2"):
        assert problem(http.post("/v1/order", json=item | {"lead_time": wrong}))


def test_a_recipe_survives_a_language_whose_numbers_are_all_floats(http):
    stored = json.loads((DATA / "recipe_v1.json").read_text(), parse_int=float)
    stored["calibration"]["groups"]["7"] = stored["calibration"]["groups"]["city"]
    body = {"members": members([[10, 20, 30], [18, 30, 50]]), "recipe": stored, "group": 7.0}
    assert http.post("/v1/combine", json=body).json()["calibration"] == "group"


@pytest.mark.parametrize(
    ("weights", "expected"),
    [
        ("ARIMA(1,1,1)=3,ETS[A,N]=1", "ARIMA(1,1,1), ETS[A,N]"),
        ('{"ARIMA(1,1,1)": 3, "ETS[A,N]": 1}', '["ARIMA(1,1,1)", "ETS[A,N]"]'),
    ],
)
def test_names_with_commas_can_be_written_as_text(http, tmp_path, weights, expected):
    table = pl.DataFrame({"member": ["ARIMA(1,1,1)", "ETS[A,N]"], "p10": [0, 4], "p90": [8, 12]})
    table.write_csv(file := tmp_path / "models.csv")
    options = {"method": "quantile_mean", "weights": weights, "expected_members": expected}
    answer = http.post("/v1/combine/table", files={"forecasts": file.read_bytes()}, params=options)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    assert answer.text == run("combine", file, *flags).stdout
    assert answer.text.splitlines()[1].startswith("1.0,9.0,")
