import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose

from poolcast import combine
from tests.support import METHODS

pytestmark = pytest.mark.parametrize("method", METHODS)

WANTED = [0.001, 0.1, 0.25, 0.5, 0.8, 0.9, 0.999]
PLAIN = st.integers(-400, 400).map(lambda quarters: quarters / 4)
WHOLE = st.integers(1, 4)


@st.composite
def ensembles(draw, values=PLAIN, weights=WHOLE):
    count = draw(st.integers(2, 6))
    rows = np.sort(draw(arrays(float, (count, 9), elements=values)))
    return rows, draw(arrays(float, count, elements=weights))


def run(values, weights, method):
    return combine(values, weights=weights, method=method, unit_free=True, output_levels=WANTED)


def assert_same(result, quantiles, disagreement, unit=1):
    assert_allclose(result.quantiles, quantiles, rtol=0, atol=1e-5 * unit)
    assert result.kind == disagreement.kind
    assert_allclose(result.score, disagreement.score, atol=1e-9)
    assert_allclose(result.tail_score, disagreement.tail_score, atol=1e-9)


@given(ensembles(st.floats(-1e100, 1e100), st.floats(1e-300, 1e100)))
def test_output_is_finite_and_never_falls(method, ensemble):
    result = run(*ensemble, method)
    assert np.isfinite(result.quantiles).all()
    assert (np.diff(result.quantiles) >= 0).all()
    assert 0 <= result.score <= 1
    assert result.weights.sum() == pytest.approx(1)


@given(ensembles(), st.randoms())
def test_member_order_is_irrelevant(method, ensemble, random):
    values, weights = ensemble
    order = random.sample(range(len(values)), len(values))
    expected = run(values, weights, method)
    assert_same(run(values[order], weights[order], method), expected.quantiles, expected)


@given(ensembles(), st.integers(-1000, 1000), st.sampled_from([1e-9, 0.1, 3, 1e12]))
def test_the_unit_and_the_origin_are_irrelevant(method, ensemble, shift, scale):
    values, weights = ensemble
    expected = run(values, weights, method)
    moved = run((values + shift) * scale, weights, method)
    assert_same(moved, (expected.quantiles + shift) * scale, expected, scale)


@given(ensembles(), ensembles())
def test_a_zero_weight_equals_absence(method, ensemble, others):
    values, weights = ensemble
    expected = run(values, weights, method)
    padded = run(np.vstack([others[0][:1], values]), np.r_[0, weights], method)
    assert_same(padded, expected.quantiles, expected)
