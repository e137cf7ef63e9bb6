"""The total of many smooth steps, from its cumulants.

Given the copula's common factor, such a total is nearly normal, and Cornish and Fisher's cubic in
a normal variable describes it. The mixture over the factor is solved at a few evenly spaced z, and
read between them. Each lane is judged on whether that can be trusted; the rest need a convolution
or paths, which take many times as long.
"""

import math
from collections.abc import Callable

import numpy as np

from poolcast.distributions.copula import quadrature
from poolcast.distributions.cumulants import standardised, total_cumulants
from poolcast.distributions.curve import Grid
from poolcast.distributions.normal import normal_cdf, tail_and_density
from poolcast.distributions.paths import Course, StepCurves
from poolcast.numerics.kernel import (
    Flags,
    Floats,
    Ints,
    fused,
    greater,
    inline,
    kernel,
    lesser,
    pick,
)

FEWEST_STEPS = 4
MOST_CORRELATION = 0.6
"""Past it, the kinks of the steps' curves show in their total."""

_LANES = 72  # at a time, so that their moments stay in the cache
_TERMS_AT_ONCE = 10**8  # of moments, so that work which nobody awaits stops soon
_Z_STRIDE = 0.5
_SETTLED = 0.03  # in z: the last of Newton's steps, which leaves about its square

# What a lane must meet. They were set on made-up steps, to keep p50 to p99 within 0.5%.
_MOST_PEAKED = 0.7  # a smooth step's sd times its mean density; a normal's is 0.28
_STEEPEST = 5.0  # and its greatest rise for one z, in its own sd; a normal's is 1
_SMOOTH_OVER_ROUGH = 3.0  # the smooth steps' variance, over that of the largest other step
_SMOOTH_SHARE = 0.25  # and over that of all steps
_MOST_DOUBT = 0.04
_LEAST_SPREAD = 0.1  # counted for a narrow total, as its errors beside its own sd matter too

# What is kept of each node's cubic.
_ORIGIN, _PER_SD, _LINEAR, _SQUARE, _CUBE = range(5)


def expanded(
    curves: StepCurves,
    course: Course | None,
    correlation: float,
    wanted: Grid,
    checkpoint: Callable[[], None],
) -> tuple[Floats, Flags]:
    """``(level, lane)`` quantiles of the total or a course's peak, and where they are sound."""
    grid, (steps, _, lanes) = curves.grid, curves.values.shape
    # A cap bends the total as the factor rises, which takes closer nodes to follow.
    as_if_steps = 2 * len(course.cap) if course else steps
    rule = quadrature(tuple(grid.levels.tolist()), correlation, as_if_steps)
    caps, offset, _ = course.pruned(grid) if course else Course.of_total(steps, lanes)
    side = math.ceil(np.abs(wanted.z).max() / _Z_STRIDE - 0.01)
    z = np.arange(-side, side + 1) * _Z_STRIDE
    levels, solved = normal_cdf(z), np.empty((len(z), lanes))
    sound = np.asarray((offset[:-1] == -np.inf).all(axis=0))  # the peak must come at the end
    at_once = min(max(_TERMS_AT_ONCE // (len(caps) * rule.chances.size), 1), _LANES)
    for start in range(0, lanes, at_once):
        checkpoint()
        own = slice(start, start + at_once)
        values, own_caps = curves.values[: len(caps), :, own].copy(), caps[:, own].copy()
        total, variances = total_cumulants(values, own_caps, grid, rule)
        solved[:, own], settled = _solve(total, rule.nodes, z, levels)
        sound[own] &= settled & _smooth_enough(values, grid, variances, own_caps)
        sound[own] &= _doubt(total, rule.nodes, variances) <= _MOST_DOUBT
    solved = np.where(sound, solved + offset[-1], 0)
    return _read(solved, *_cubic_stencil(wanted.z / _Z_STRIDE + side, len(z))), sound


@kernel
def _smooth_enough(values: Floats, grid: Grid, variances: Floats, caps: Floats) -> Flags:
    """Steps that are tied, bunched or spiked can add up to a comb, and a cap leaves a point mass.
    Enough smooth steps after the last cap blur both."""
    steps, lanes = caps.shape
    smooth, whole, rough = np.zeros(lanes), np.zeros(lanes), np.zeros(lanes)
    for step in range(steps):
        density, steepest = np.zeros(lanes), np.zeros(lanes)
        for i in range(len(grid.levels) - 1):
            mass, per_z = grid.levels[i + 1] - grid.levels[i], 1 / (grid.z[i + 1] - grid.z[i])
            for lane in range(lanes):
                width = values[step, i + 1, lane] - values[step, i, lane]
                density[lane] += mass * mass / width
                steepest[lane] = greater(width * per_z, steepest[lane])
        for lane in range(lanes):
            variance = variances[step, lane]
            whole[lane] += variance
            peaked = not variance * density[lane] ** 2 <= _MOST_PEAKED**2
            if not peaked and steepest[lane] ** 2 <= variance * _STEEPEST**2:
                smooth[lane] += variance
            else:
                rough[lane] = max(rough[lane], variance)
            if caps[step, lane] < np.inf:
                smooth[lane] = 0
    enough = np.empty(lanes, np.bool_)
    for lane in range(lanes):
        needed = max(_SMOOTH_OVER_ROUGH * rough[lane], _SMOOTH_SHARE * whole[lane], 1e-60)
        enough[lane] = needed <= smooth[lane] < 1e60  # fourth powers must fit in a double
    return enough


@kernel
def _doubt(total: Floats, nodes: Floats, variances: Floats) -> Floats:
    """What the relative error grows with: how far the total is from normal at each node, how few
    steps carry it, how little the common factor blurs it, and its spread beside its mean."""
    out = np.empty(total.shape[2])
    for lane in range(len(out)):
        mean = within = between = shape = whole = squares = 0.0
        for node in range(len(nodes)):
            own_mean, sd, skew, kurtosis = standardised(total[node], lane)
            mean += nodes[node] * own_mean
            within += nodes[node] * sd * sd
            shape += nodes[node] * (skew * skew + abs(kurtosis))
        for node in range(len(nodes)):
            between += nodes[node] * (total[node, 0, lane] - mean) ** 2
        for variance in variances[:, lane]:
            whole, squares = whole + variance, squares + variance**2
        spread = max(math.sqrt(within + between) / abs(mean), _LEAST_SPREAD)
        out[lane] = (shape + squares / whole**2) * within / (within + between) * spread
    return out


@kernel
def _solve(total: Floats, nodes: Floats, z: Floats, levels: Floats) -> tuple[Floats, Flags]:
    """Work outward from the median, each answer giving the next one's first guess."""
    lanes, middle = total.shape[2], len(z) // 2
    cubics = np.empty((len(nodes), 5, lanes))
    for node in range(len(nodes)):
        _fill_cubic(total[node], cubics[node])
    out, per_z = np.empty((len(z), lanes)), np.zeros((len(z), lanes))
    below, density, settled = np.empty(lanes), np.empty(lanes), np.ones(lanes, np.bool_)
    for turn in range(len(z)):
        row = middle + turn if turn <= middle else 2 * middle - turn
        inner = row - 1 if row > middle else min(row + 1, middle)
        side, x = 1.0 if row > middle else -1.0, out[row]
        for lane in range(lanes):
            guess = out[inner, lane] + (z[row] - z[inner]) * per_z[inner, lane]
            x[lane] = guess if turn else total[len(nodes) // 2, 0, lane]
        height, wanted = tail_and_density(abs(z[row]))[1], min(levels[row], 1 - levels[row])
        for is_last in (False, True):
            _measure(cubics, nodes, x, below, density)
            for lane in range(lanes):
                tail = 1 - below[lane] if side > 0 else below[lane]
                # Newton's step on the tail's logarithm, in a form that cannot run away.
                step = side * 2 * (tail - wanted) / (tail + wanted) * tail / density[lane]
                x[lane] += step
                per_z[row, lane] = height / wanted * tail / density[lane]
                if is_last and not abs(step) < _SETTLED * per_z[row, lane]:
                    settled[lane] = False
    return out, settled


@inline
def _fill_cubic(cumulants: Floats, cubic: Floats) -> None:
    """The total is ``origin + sd * (linear * z + square * z² + cube * z³)``."""
    for lane in range(cubic.shape[1]):
        mean, sd, skew, kurtosis = standardised(cumulants, lane)
        cubic[_ORIGIN, lane], cubic[_PER_SD, lane] = mean - sd * skew / 6, 1 / sd
        cubic[_LINEAR, lane] = 1 - kurtosis / 8 + skew * skew * (5 / 36)
        cubic[_SQUARE, lane], cubic[_CUBE, lane] = skew / 6, kurtosis / 24 - skew * skew / 18


@fused
def _measure(cubics: Floats, nodes: Floats, x: Floats, below: Floats, density: Floats) -> None:
    for lane in range(len(x)):
        below[lane] = density[lane] = 0.0
    for node in range(len(nodes)):
        cubic, weight = cubics[node], nodes[node]
        for lane in range(len(x)):
            linear, square, cube = cubic[_LINEAR, lane], cubic[_SQUARE, lane], cubic[_CUBE, lane]
            w = (x[lane] - cubic[_ORIGIN, lane]) * cubic[_PER_SD, lane]
            # Solve the quadratic, then correct for the cube, which is small.
            slope = math.sqrt(greater(linear * linear + 4 * square * w, 0.01))
            z = 2 * w / (linear + slope)
            held = lesser(greater(z, -4.0), 4.0)
            per_slope = 1 / greater(slope + 3 * cube * held * held, 0.3)
            z -= cube * held * held * held * per_slope
            beyond, height = tail_and_density(abs(z))
            below[lane] += weight * pick(z < 0, beyond, 1 - beyond)
            density[lane] += weight * height * per_slope * cubic[_PER_SD, lane]


def _cubic_stencil(places: Floats, count: int) -> tuple[Ints, Floats]:
    """The first of the four rows around each place, and Lagrange's weights for them."""
    first = (places.astype(np.int64) - 1).clip(0, count - 4)
    a, b, c, d = places - first - np.arange(4)[:, None]
    return first, np.stack([-b * c * d / 6, a * c * d / 2, -a * b * d / 2, a * b * c / 6], axis=1)


@kernel
def _read(solved: Floats, first: Ints, weights: Floats) -> Floats:
    out = np.empty((len(first), solved.shape[1]))
    for i in range(len(first)):
        rows, (a, b, c, d) = solved[first[i] :], weights[i]
        for lane in range(solved.shape[1]):
            value = a * rows[0, lane] + b * rows[1, lane] + c * rows[2, lane] + d * rows[3, lane]
            out[i, lane] = greater(value, out[i - 1, lane]) if i else value
    return out
