import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import isotonic_regression

from poolcast import PoolcastError, combine
from tests.support import TWO_CAMPS

THREE = {"levels": [0.1, 0.5, 0.9], "method": "quantile_mean"}
NAMES = list("ABCD")


def refusal(values, **options):
    with pytest.raises(PoolcastError) as caught:
        combine(values, **options)
    return caught.value


def reasons(result):
    return {each.name: each.code for each in result.explain().members.excluded}


@pytest.mark.parametrize(
    ("policy", "expected"), [("sort", [10, 12, 20]), ("isotonic", [11, 11, 20])]
)
def test_crossing_is_repaired_on_request_and_reported(policy, expected):
    result = combine([[12, 10, 20]], crossing=policy, min_members=1, **THREE)
    assert result.quantiles.tolist() == expected
    assert result.explain().members.repaired == ["0"]


def test_repairs_equal_scipy_and_precede_clipping():
    values = np.random.default_rng(0).normal(size=(300, 1, 9))
    before = values.copy()
    ours = combine(values, crossing="isotonic", min_members=1, lower_bound=0).quantiles
    assert_allclose(ours, [isotonic_regression(row).x.clip(0) for (row,) in values], atol=1e-14)
    assert (values == before).all()


def test_crossing_is_refused_by_default_saying_where():
    error = refusal([[[1, 2, 3], [1, 2, 3]], [[1, 2, 3], [12, 10, 20]]], **THREE)
    assert error.code == "crossing"
    assert "quantiles[1, 1]" in error.detail
    assert "from 12 at p10 to 10 at p50" in error.detail


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 1e101, None])
@pytest.mark.parametrize("at", [0, 4, 8])
def test_a_value_that_is_not_finite_rejects_or_excludes(bad, at):
    values = TWO_CAMPS.astype(object)
    values[1, at] = bad
    assert refusal(values, crossing="sort").code == "not_finite"
    result = combine(values, on_invalid="exclude", names=NAMES)
    assert reasons(result) == {"B": "not_finite"}
    assert result.degraded
    assert_allclose(result.quantiles, combine(TWO_CAMPS[[0, 2, 3]]).quantiles)


def test_masked_values_are_not_read():
    assert refusal(np.ma.masked_equal(TWO_CAMPS, 80)).code == "not_finite"


def test_weights_are_renormalised_over_those_present():
    weights = {"A": 0.5, "B": 0.3, "C": 0.2}
    result = combine([[10, 20, 30], [18, 28, 38]], names=["A", "B"], weights=weights, **THREE)
    assert_allclose(result.quantiles, [13, 23, 33])
    assert result.explain().members.weights == pytest.approx({"A": 0.625, "B": 0.375})
    assert reasons(result) == {"C": "missing"}


def test_a_zero_weight_does_not_degrade_even_when_the_member_is_invalid():
    result = combine([*TWO_CAMPS[:2], [np.nan] * 9], weights=[1, 1, 0])
    assert reasons(result) == {"2": "zero_weight"}
    assert not result.degraded


def test_a_member_that_the_weights_omit_is_invalid():
    options = {"names": NAMES, "weights": {"A": 1, "B": 1, "C": 1}}
    assert refusal(TWO_CAMPS, **options).code == "unweighted"
    assert reasons(combine(TWO_CAMPS, on_invalid="exclude", **options)) == {"D": "unweighted"}


@pytest.mark.parametrize("policy", ["reject", "exclude"])
def test_faults_that_no_policy_forgives(policy):
    typo = {"A": 1, "B": 1, "c": 1, "D": 1}
    for code, options in {
        "unweighted": {"names": NAMES, "weights": typo},
        "unexpected_member": {"names": NAMES, "expected_members": ["A", "B", "C"]},
        "duplicate_member": {"names": list("ABCA")},
        "too_few_members": {"min_members": 4, "present": [True, True, False, True]},
    }.items():
        assert refusal(TWO_CAMPS, on_invalid=policy, **options).code == code


def test_an_expected_member_that_is_absent_is_missing():
    result = combine(TWO_CAMPS, names=NAMES, expected_members=[*NAMES, "E"])
    assert reasons(result) == {"E": "missing"}


def test_failures_can_be_reported_in_place():
    result = combine([TWO_CAMPS, TWO_CAMPS[:, ::-1]], errors="report")
    assert result.failed.tolist() == [False, True]
    assert result.kind.tolist() == ["split", ""]
    assert np.isnan(result.quantiles[1]).all()
    assert result.error(1).code == "crossing"


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"output_levels": [0]}, "inside (0, 1)"),
        ({"output_levels": [1]}, "inside (0, 1)"),
        ({"levels": [0.1, 0.1 + 1e-10]}, "twice"),
        ({"levels": [0.1, 0.9]}, "9 values for 2 levels"),
        ({"lower_bound": 2, "upper_bound": 1}, "is above"),
        ({"weights": [1, -1, 1, 1]}, "greater than or equal to 0"),
        ({"weights": [0, 0, 0, 0]}, "positive weight"),
        ({"weights": [1, 1]}, "each of 4 members"),
        ({"tolerance": True}, "valid number"),
        ({"tolerance": np.nan}, "finite"),
        ({"metod": "mixture"}, "Did you mean 'method'?"),
    ],
)
def test_bad_options_say_what_to_do(options, says):
    assert says in refusal(TWO_CAMPS, **options).detail
