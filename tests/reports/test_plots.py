from xml.etree import ElementTree

import numpy as np
import pytest

from poolcast import order, plot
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


def test_long_names_are_told_apart_and_a_long_id_leaves_room():
    stem = "a_model_with_a_very_long_name"
    names = [f"{stem}_v1", f"{stem}_v2", f"{stem}_small_{stem}", f"{stem}_large_{stem}"]
    shown = words(plot(dict(zip(names, TWO_CAMPS, strict=True)), order=True, id="x" * 300))
    assert len({each for each in shown if each.startswith("a_model_")}) == 4
    (title,) = (each for each in shown if each.endswith("needs review"))
    assert len(title) < 70


def test_the_order_picture_shows_the_target_and_leaves_out_whom_the_order_did():
    steps = {"A": [TWO_CAMPS[0]] * 2, "B": [TWO_CAMPS[1]] * 2, "wild": [TWO_CAMPS[3] * 100, None]}
    options = {"lead_time": 1, "service_level": 0.95, "on_invalid": "exclude"}
    shown = [each.strip() for each in words(plot(steps, order=True, **options))]
    assert f"target {order(steps, **options).target:.4g}, for 95% service" in shown
    assert "wild (left out: not_finite)" in shown
    assert not any("," in each and each.replace(",", "").isdigit() for each in shown)


def test_among_many_members_the_outlier_and_the_repaired_are_named():
    steps = {f"m{i}": [TWO_CAMPS[0] + i / 10] * 3 for i in range(10)}
    steps |= {"far": [TWO_CAMPS[3]] * 3, "crossed": [TWO_CAMPS[0][::-1] + 0.5] * 3}
    shown = {each.strip() for each in words(plot(steps, crossing="sort"))}
    assert {"far", "crossed (repaired)", "8 other members"} <= shown


def test_millions_and_a_light_camp_are_written_out():
    shown = words(plot(TWO_CAMPS * 1e5, weights=[1, 1, 0.001, 0.001]))
    assert {"10,000,000", "under 1% of weight"} <= set(shown)
    assert not any(each.startswith("1e") for each in shown)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("names", [("需要", "予測"), ("수요", "예측")])
def test_a_png_draws_any_script(tmp_path, names):
    one, other = (
        plot({name: TWO_CAMPS[0], "B": TWO_CAMPS[1]}, tmp_path / "a.png") for name in names
    )
    assert one != other  # as boxes, they would be the same
