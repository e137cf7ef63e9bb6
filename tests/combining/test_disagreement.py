import numpy as np
import pytest

from poolcast import combine
from tests.support import TWO_CAMPS, rising


@pytest.mark.parametrize(
    ("starts", "kind"),
    [
        ((110, 111, 110.5, 109), "consensus"),
        ((104, 108, 112, 116), "spread"),
        ((80, 82, 84, 140), "outlier"),
        ((80, 100, 120, 140), "split"),
        ((80, 88), "spread"),
        ((80, 88.001), "split"),
    ],
)
def test_kinds(starts, kind):
    for unit in (1, 0.1, 1e-7):
        result = combine(rising(*starts) * unit)
        assert (result.kind, result.flag) == (kind, kind != "consensus")


def test_a_very_wide_member_does_not_hide_a_split():
    assert combine([*TWO_CAMPS, np.linspace(-900, 1128, 9)]).kind == "split"


def test_scores_follow_their_formula():
    values = np.sort(np.random.default_rng(0).gamma(2, 10, (5, 9)))
    weights = [1, 2, 3, 4, 5]
    within = (np.median(values[:, 8] - values[:, 0]) / 2.563) ** 2
    result = combine(values, weights=weights)
    for ours, points in ((result.score, values[:, 4]), (result.tail_score, values[:, 8])):
        between = np.cov(points, aweights=weights, ddof=0)
        assert ours == pytest.approx(between / (between + within))


def test_weights_decide_between_outlier_and_split():
    result = combine(TWO_CAMPS, weights=[5, 3, 1, 1])
    low, high = result.explain().disagreement.camps
    assert (result.kind, result.median_in_gap) == ("outlier", False)
    assert (low.weight, low.p50, high.p50) == pytest.approx((0.8, (5 * 84 + 3 * 88) / 8, 142))


def test_tolerance_makes_near_medians_agree():
    flat = np.repeat([[0.0], [1.0]], 9, axis=1)
    lenient = combine(flat, tolerance=1)
    assert (combine(flat).kind, lenient.kind, lenient.score) == ("split", "consensus", 0)


def test_members_can_share_a_median_and_differ_on_the_risk():
    result = combine([[0] * 8 + [1], [0, 0, 0, 0, 0, 10, 20, 40, 60]])
    assert result.score == 0
    assert result.tail_score == pytest.approx(29.5**2 / (29.5**2 + (30.5 / 2.563) ** 2))


def test_camps_equal_a_plain_loop():
    rng = np.random.default_rng(1)
    values = np.sort(rng.normal(rng.normal(0, 4, (300, 7, 1)), 1, (300, 7, 9)))
    present = rng.random((300, 7)) < 0.7
    present[:, :2] = True
    for rows, kept, camp in zip(
        values, present, combine(values, present=present).camp, strict=True
    ):
        medians = np.sort(rows[kept, 4])
        cuts = medians[1:][np.diff(medians) > np.median(rows[kept, 8] - rows[kept, 0])]
        assert (camp == np.where(kept, cuts.searchsorted(rows[:, 4], side="right"), -1)).all()
