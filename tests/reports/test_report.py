"""What an evaluation recommends, and its page in a real browser."""

import shlex

import numpy as np
import polars as pl
import pytest

from poolcast import combine_table, evaluate
from tests.service.test_swagger import ACTUALS, PAST
from tests.support import by_name, history, normal, quantiles_in, run, shared, table_of

pytestmark = pytest.mark.filterwarnings("ignore::poolcast.PoolcastNote")
EVERY = pl.read_csv(PAST)
TWO = EVERY.filter(pl.col("member").is_in(["flowstate_r1", "chronos_bolt_tiny"]))


def test_forecasters_are_ranked_on_what_they_have_in_common():
    path = shared("../cases/verdict_cv.csv")
    assert evaluate(path, path, gate="A").verdict.gate_passed
    paths = [shared(f"../cases/subset_{name}.csv") for name in ("forecasts", "actuals")]
    ranked = by_name(evaluate(*paths))
    assert ranked["A"].rank == ranked["B"].rank


def test_a_tie_still_says_what_to_use():
    report = evaluate(EVERY, ACTUALS, gate="patchtst_fm_r1")
    advice = report.advice
    assert (report.verdict.winner, report.verdict.gate_passed) == (None, False)
    assert (advice.use, advice.avoid, advice.p90_trusted) == (
        "patchtst_fm_r1",
        ["chronos_bolt_tiny"],
        True,
    )
    assert "guarded_pool" in advice.as_good
    assert report.verdict.text.startswith("Use patchtst_fm_r1. As good")


def test_a_winner_whose_p90_is_too_low_is_said_to_be():
    report = evaluate(TWO, ACTUALS)
    own = TWO.filter(member="flowstate_r1").join(pl.read_csv(ACTUALS), on=["series", "date"])
    held = (own["actual"] <= own["p90"]).sum()
    assert (report.advice.use, report.advice.p90_trusted) == ("flowstate_r1", False)
    assert f"held {held} of 462 actuals (76%), and should hold 90%" in report.verdict.text
    assert any("p90 holds 76% of 462" in each for each in report.warnings[:2])
    printed = run("evaluate", "-", "--actuals", ACTUALS, stdin=TWO.write_csv()).stdout
    assert all(line in printed for line in (report.advice.p90, report.advice.saving))


@pytest.mark.parametrize("best", ["A", "it's, odd", "quantile_mean"])
def test_the_command_gives_the_forecasts_of_the_one_to_use(tmp_path, best):
    actuals = np.random.default_rng(0).normal(100, 10, (20, 20))
    centres = np.array([70, 130] if best == "quantile_mean" else [100, 130])
    forecasts, actuals = history(np.broadcast_to(normal(centres, 10), (20, 20, 2, 9)), actuals)
    if "odd" in best:
        forecasts = forecasts.with_columns(pl.col("member").replace("A", best))
    advice = evaluate(forecasts, actuals, lower_bound=0).advice
    assert advice.use == best
    forecasts.write_csv(path := tmp_path / "f.csv")
    words = [path if each == "FORECASTS" else each for each in shlex.split(advice.command)]
    for table in (table_of(run(*words[1:])), combine_table(forecasts, **advice.options)):
        assert quantiles_in(table)[0] == pytest.approx(normal(100, 10))


def many_members():
    rng = np.random.default_rng(0)
    values = np.broadcast_to(normal(95, 8), (8, 20, 1, 9))
    forecasts, actuals = history(values, rng.normal(100, 10, (8, 20)))
    tables = [
        forecasts.with_columns(
            pl.selectors.starts_with("p") + shift,
            member=pl.lit("team_with_a_long_name" * 3 + str(shift)),
        )
        for shift in range(34)
    ]
    return pl.concat(tables), actuals


@pytest.mark.parametrize("members", [2, 4, 34])
def test_the_first_screen_holds_the_advice_and_its_p90(browser, tmp_path, members):
    forecasts, actuals = (
        many_members() if members == 34 else ({2: TWO, 4: EVERY}[members], pl.read_csv(ACTUALS))
    )
    actuals.write_csv(tmp_path / "a.csv")
    flags = ["--actuals", tmp_path / "a.csv", "-o", path := tmp_path / "report.html"]
    assert run("evaluate", "-", *flags, stdin=forecasts.write_csv()).exit_code == 0
    for width in (1280, 390):
        page = browser.new_page(viewport={"width": width, "height": 660})
        page.goto(path.as_uri())
        for part in (".use", ".p90"):
            box = page.locator(part).bounding_box()
            assert box["y"] + box["height"] < 660
        column = page.get_by_role("columnheader", name="p90 holds", exact=True).first.bounding_box()
        assert column["x"] + column["width"] <= width
        # The charts' text is 10 points on 4.2 inches.
        assert page.locator("img").first.bounding_box()["width"] * 10 / (4.2 * 72) > 11
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        page.close()
