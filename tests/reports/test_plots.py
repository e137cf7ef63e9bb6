from xml.etree import ElementTree

import numpy as np
import pytest

from poolcast import plot
from tests.support import TWO_CAMPS, members, plain_table, run


def words(svg):
    return [
        each.text for each in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")
    ]


def test_the_two_camp_picture_says_that_nobody_expects_114(http):
    request = {"json": {"members": members(TWO_CAMPS)}}
    combined = http.post("/v1/combine", headers={"accept": "image/svg+xml"}, **request)
    assert {
        "Split: no member expects the combined median, 114",
        "camp at 86",
        "camp at 142",
    } <= set(words(combined.content))
    assert "order 145" in words(
        http.post("/v1/order", headers={"accept": "image/svg+xml"}, **request).content
    )
    assert http.post("/v1/order", headers={"accept": "image/png"}, **request).content.startswith(
        b"\x89PNG"
    )


@pytest.mark.parametrize("name", ["<script>&", r"$\frac$", "_hidden"])
@pytest.mark.parametrize("steps", [1, 3])
def test_names_stay_text(name, steps):
    shown = words(plot({name: [TWO_CAMPS[0]] * steps, "B": [TWO_CAMPS[1]] * steps}))
    assert name in [each.strip() for each in shown]


def test_forty_members_are_all_named_and_one_that_failed_is_shown():
    many = members(np.sort(np.random.default_rng(0).gamma(9, 9, (40, 9))))
    shown = words(plot([*many, {"name": "late", "error": "timed out"}]))
    assert {each["name"] for each in many} | {"late", "left out: failed"} <= set(shown)


def test_the_command_line_draws_one_item_and_refuses_several(tmp_path):
    days = np.stack([TWO_CAMPS] * 3)
    one = plain_table(days, series=["x"] * 3, step=[1, 2, 3]).write_csv()
    assert (
        run("order", "-", "--lead-time", 2, "--plot", tmp_path / "a.svg", stdin=one).exit_code == 0
    )
    assert any(
        each.startswith("total over 3 steps") for each in words((tmp_path / "a.svg").read_bytes())
    )
    several = run("combine", "-", "--plot", tmp_path / "b.png", stdin=plain_table(days).write_csv())
    assert several.exit_code == 2
    assert "draws one item" in several.stderr
