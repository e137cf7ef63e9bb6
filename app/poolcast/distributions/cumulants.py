"""The first four cumulants of a running total, for each value of the copula's common factor.

Given the factor the steps are independent, so their cumulants add. Where stock caps the total,
the moments of the capped total come from Edgeworth's series, and the adding goes on.
"""

import math

import numpy as np

from poolcast.distributions.copula import Quadrature
from poolcast.distributions.curve import Grid, between
from poolcast.distributions.normal import cdf, tail_and_density
from poolcast.numerics.kernel import Floats, Ints, fused, greater, inline, kernel, lesser

Four = tuple[float, float, float, float]

_MOST_SKEW, _MOST_KURTOSIS = 2.0, 5.0
_OUT_OF_REACH = 6.0  # standard deviations from the mean, for a cap


def total_cumulants(
    values: Floats, caps: Floats, grid: Grid, rule: Quadrature
) -> tuple[Floats, Floats]:
    """From ``(step, level, lane)`` quantiles and ``(step, lane)`` caps.

    Returns the total's ``(node, cumulant, lane)``, and each step's mean variance at a node.
    """
    return _add_steps(values, caps, *rule.points, rule.chances, rule.nodes, grid.lower, grid.upper)


@kernel
def _add_steps(
    values: Floats,
    caps: Floats,
    near: Ints,
    far: Ints,
    fraction: Floats,
    chances: Floats,
    nodes: Floats,
    lower: float,
    upper: float,
) -> tuple[Floats, Floats]:
    steps, levels, lanes = values.shape
    total, variances = np.zeros((len(chances), 4, lanes)), np.zeros((steps, lanes))
    # Moments are taken about a middle quantile, as those about 0 would cancel.
    offsets, moments = np.empty((len(near), lanes)), np.empty((4, lanes))
    for step in range(steps):
        centre = values[step, levels // 2]
        for i in range(len(near)):
            start, end, share = values[step, near[i]], values[step, far[i]], fraction[i]
            for lane in range(lanes):
                value = between(start[lane], end[lane], share, lower, upper)
                offsets[i, lane] = value - centre[lane]
        for node in range(len(chances)):
            _moments(offsets, chances[node], moments)
            _add(moments, centre, total[node])
            own, weight = variances[step], nodes[node]
            for lane in range(lanes):
                own[lane] += weight * (moments[1, lane] - moments[0, lane] ** 2)
        for lane in range(lanes):
            if caps[step, lane] < np.inf:
                for node in range(len(chances)):
                    _cap(total[node], lane, caps[step, lane])
    return total, variances


@fused
def _moments(offsets: Floats, chances: Floats, out: Floats) -> None:
    """Four points to a pass, which spares most of the stores."""
    for power in range(4):
        for lane in range(out.shape[1]):
            out[power, lane] = 0.0
    first, second, third, fourth = out[0], out[1], out[2], out[3]
    for i in range(0, len(chances), 4):
        own, points = (chances[i], chances[i + 1], chances[i + 2], chances[i + 3]), offsets[i:]
        for lane in range(len(first)):
            a, b, c, d = first[lane], second[lane], third[lane], fourth[lane]
            for j in range(4):
                value = points[j, lane]
                term, square = own[j] * value, value * value
                a, b, c = a + term, b + term * value, c + term * square
                d += term * square * value
            first[lane], second[lane], third[lane], fourth[lane] = a, b, c, d


@inline
def _add(moments: Floats, centre: Floats, total: Floats) -> None:
    for lane in range(len(centre)):
        raw = moments[0, lane], moments[1, lane], moments[2, lane], moments[3, lane]
        mean, variance, third, fourth = _cumulants(raw)
        total[0, lane] += centre[lane] + mean
        total[1, lane] += variance
        total[2, lane] += third
        total[3, lane] += fourth


@inline
def _cumulants(moments: Four) -> Four:
    mean, second, third, fourth = moments
    square = mean * mean
    variance = second - square
    central_fourth = fourth - 4 * mean * third + square * (6 * second - 3 * square)
    central_third = third - mean * (3 * second - 2 * square)
    return mean, variance, central_third, central_fourth - 3 * variance * variance


@inline
def standardised(cumulants: Floats, lane: int) -> Four:
    """The mean, sd, skew and excess kurtosis. The last two are held to where series can follow."""
    variance = greater(cumulants[1, lane], 1e-100)
    sd = math.sqrt(variance)
    skew, kurtosis = cumulants[2, lane] / (variance * sd), cumulants[3, lane] / variance**2
    skew = lesser(greater(skew, -_MOST_SKEW), _MOST_SKEW)
    return cumulants[0, lane], sd, skew, lesser(greater(kurtosis, -2.0), _MOST_KURTOSIS)


@inline
def _cap(total: Floats, lane: int, cap: float) -> None:
    mean, sd, skew, kurtosis = standardised(total, lane)
    z = (cap - mean) / sd
    if z < _OUT_OF_REACH:
        spare = _cumulants(_moments_below(max(z, -_OUT_OF_REACH), skew, kurtosis))
        total[0, lane], total[1, lane] = cap - sd * spare[0], sd**2 * spare[1]
        total[2, lane], total[3, lane] = -(sd**3) * spare[2], sd**4 * spare[3]


@inline
def _moments_below(z: float, skew: float, kurtosis: float) -> Four:
    """Of ``max(z - X, 0)``. The k-th is k! times the k-fold integral of X's distribution function,
    which the series writes as Φ - a·Φ‴ + b·Φ⁗ + c·Φ⁽⁶⁾."""
    a, b, c = skew / 6, kurtosis / 24, skew * skew / 72
    # Φ and its derivatives, then its integrals.
    d0, d1 = cdf(z), tail_and_density(abs(z))[1]
    d2 = -z * d1
    d3 = -z * d2 - d1
    d4 = -z * d3 - 2 * d2
    d5 = -z * d4 - 3 * d3
    i1 = z * d0 + d1
    i2 = (z * i1 + d0) / 2
    i3 = (z * i2 + i1) / 3
    i4 = (z * i3 + i2) / 4
    return (
        i1 - a * d2 + b * d3 + c * d5,
        2 * (i2 - a * d1 + b * d2 + c * d4),
        6 * (i3 - a * d0 + b * d1 + c * d3),
        24 * (i4 - a * i1 + b * d0 + c * d2),
    )
