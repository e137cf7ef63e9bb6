"""The weighted mean of the members' distribution functions, inverted without sampling.

That mean is smooth between the members' quantiles and may kink or jump at them. Newton's method
runs inside a shrinking bracket, and steps onto those quantiles when it cannot make headway.
"""

import numpy as np

from poolcast.contract.levels import SAME_LEVEL
from poolcast.distributions.curve import Grid, Stencil
from poolcast.distributions.mixture_lanes import MOST_LEVELS, SETTLED, STRAIGHT, easy_quantiles
from poolcast.distributions.normal import tail_and_density
from poolcast.numerics.kernel import Flags, Floats, Ints, inline, kernel
from poolcast.numerics.weights import shares_of

_FAR = 12.0  # standard deviations: past every level that can be asked for
_NO_GAP = 1e-6  # two crossings this close, in widths, are one point and not the ends of a gap

# What is kept of each member besides its quantiles.
_SHARE, _PER_LOWER_SD, _PER_UPPER_SD = range(3)


def mixture_quantiles(curves: Floats, weights: Floats, grid: Grid, wanted: Floats) -> Floats:
    """Solve ``(curve, level, lane)`` for rising levels: ``(level, lane)``, or ``(level, 1)`` where
    lanes share them."""
    stencil = grid.stencil(wanted.ravel())
    places, fractions = _places(stencil, wanted)
    shares, shape = shares_of(weights), (len(wanted), curves.shape[2])
    if wanted.shape[1] == 1 and len(curves) > 1 and len(grid.levels) <= MOST_LEVELS:
        out, settled = easy_quantiles(curves, shares, grid, wanted.ravel(), stencil)
    else:
        out, settled = np.full(shape, np.nan), np.zeros(shape, bool)
    _solve_lanes(curves, shares, *grid, wanted, places, fractions, out, settled)
    return out


def _places(stencil: Stencil, wanted: Floats) -> tuple[Ints, Floats]:
    near, far, fraction = stencil
    return np.stack([near, far], axis=1).reshape(*wanted.shape, 2), fraction.reshape(wanted.shape)


@kernel
def _solve_lanes(
    values: Floats,
    shares: Floats,
    levels: Floats,
    z: Floats,
    lower: float,
    upper: float,
    wanted: Floats,
    places: Ints,
    fractions: Floats,
    out: Floats,
    settled: Flags,
) -> None:
    """``out`` comes with the answers that are ``settled``, and guesses or NaN for the others."""
    members, size, lanes = values.shape
    all_knots, all_traits = np.empty((members, size)), np.empty((members, 3))
    cursors = np.zeros(members, np.int64)
    for lane in range(lanes):
        left = 0
        for row in range(len(wanted)):
            left += not settled[row, lane]
            out[row, lane] = min(max(out[row, lane], lower), upper)
        if not left:
            continue
        count, narrowest, bottom, top = 0, np.inf, np.inf, -np.inf
        for member in range(members):
            if shares[member, lane] > 0:
                for i in range(size):
                    all_knots[count, i] = values[member, i, lane]
                first, last = all_knots[count, 0], all_knots[count, -1]
                lower_sd = (all_knots[count, 1] - first) / (z[1] - z[0])
                upper_sd = (last - all_knots[count, -2]) / (z[-1] - z[-2])
                all_traits[count, _SHARE] = shares[member, lane]
                all_traits[count, _PER_LOWER_SD] = 1 / lower_sd
                all_traits[count, _PER_UPPER_SD] = 1 / upper_sd
                bottom, top = min(bottom, first - _FAR * lower_sd), max(top, last + _FAR * upper_sd)
                narrowest = min(narrowest, last - first if last > first else np.inf)
                count += 1
        if not count:
            out[:, lane] = 0
            continue
        curves = (all_knots[:count], all_traits[:count], cursors, levels, z)
        bottom, top = max(bottom, lower), min(top, upper)
        column = min(lane, wanted.shape[1] - 1)
        guess = np.nan
        for row in range(len(wanted)):
            if settled[row, lane]:
                out[row, lane] = bottom = max(out[row, lane], bottom)
                continue
            guess = guess if np.isnan(out[row, lane]) else out[row, lane]
            level, near, far = wanted[row, column], places[row, column, 0], places[row, column, 1]
            least, most, mean = np.inf, -np.inf, 0.0
            for member in range(count):
                start = all_knots[member, near]
                own = start + fractions[row, column] * (all_knots[member, far] - start)
                least, most = min(least, own), max(most, own)
                mean += own * all_traits[member, _SHARE]
            if least == most:
                answer, density = least, 0.0
            else:
                guess = guess if least < guess < most else mean
                answer, density = _quantile(curves, level, bottom, top, guess, narrowest)
            bottom = min(max(answer, bottom), top)
            out[row, lane] = bottom
            if row + 1 < len(wanted):
                guess = bottom + (wanted[row + 1, column] - level) / density


Curves = tuple[Floats, Floats, Ints, Floats, Floats]


@inline
def _quantile(
    curves: Curves, level: float, bottom: float, top: float, guess: float, narrowest: float
) -> tuple[float, float]:
    """The midpoint of where the mixture first reaches ``level`` less and plus 1e-9."""
    first = np.nan
    for shift in (-SAME_LEVEL, SAME_LEVEL):
        x, density, spare, knot = _first_reaching(curves, level, shift, bottom, top, guess)
        if shift < 0 and spare >= 2 * SAME_LEVEL:
            return x + SAME_LEVEL / density, density
        if shift < 0:
            first = bottom = guess = x
    if knot >= first and x - first <= _NO_GAP * narrowest < np.inf:
        return knot, density
    return (first + x) * 0.5, density


@inline
def _first_reaching(
    curves: Curves, level: float, shift: float, bottom: float, top: float, guess: float
) -> tuple[float, float, float, float]:
    """Find the least x at which the mixture reaches ``level + shift``.

    Also returns the density there (infinite on a point mass), how much more mass lies straight
    ahead at that density, and the nearest of the members' quantiles at or below x.
    """
    low, high = bottom, top
    low_open = high_open = True  # whether that end of the bracket has yet to be tried
    x = min(max(guess, low), high)
    stride = older_stride = np.inf
    while True:
        steady, tails, density, bend, atom, start, end, sharpness = _measure(curves, x)
        # Summed in this order, a tail of 1e-9 keeps its digits beside a level of 0.5.
        excess = ((steady - level) - shift) + tails
        if excess >= 0:
            if x <= bottom or excess < atom:
                return x, np.inf, excess, x
            high, high_open = x, False
        else:
            if x >= top:
                return x, np.inf, np.inf, x
            low, low_open = x, False
        step = -excess / density
        correction = 0.5 * step * bend / density
        ahead = x + (step / (1 + correction) if abs(correction) < 0.5 else step)
        within = max(start, bottom) <= ahead <= min(end, top)
        if within and (abs(step) * sharpness <= SETTLED or ahead == x):
            straight = min(min(end, top) - ahead, STRAIGHT / sharpness)
            return ahead, density, straight * density, start
        slow = not abs(step) < 0.5 * older_stride
        if slow or not low < ahead < high:
            knot = start if excess >= 0 else end
            half = 0.5 * (low + high)
            if low < knot < high and not (slow and abs(knot - x) < 0.5 * older_stride < np.inf):
                ahead = knot
            elif low_open and excess >= 0:
                ahead = low
            elif high_open and excess < 0:
                ahead = high
            elif low < half < high:
                ahead = half
            else:
                return high, np.inf, 0.0, start
        older_stride, stride, x = stride, abs(ahead - x), ahead


@inline
def _measure(
    curves: Curves, x: float
) -> tuple[float, float, float, float, float, float, float, float]:
    """The mixture at x, and the smooth piece ``[start, end)`` that holds x.

    The distribution function is ``steady + tails``, ``bend`` is the slope of its density, ``atom``
    the mass exactly at x, and ``sharpness`` one over the shortest scale of the tails in play.
    """
    knots, traits, cursors, levels, z = curves
    size = len(levels)
    steady = tails = density = bend = atom = sharpness = 0.0
    start, end = -np.inf, np.inf
    for member in range(len(knots)):
        share, passed = traits[member, _SHARE], cursors[member]
        while passed < size and knots[member, np.uint64(passed)] <= x:
            passed += 1
        while passed and knots[member, np.uint64(passed - 1)] > x:
            passed -= 1
        cursors[member] = passed
        below, above = np.uint64(max(passed - 1, 0)), np.uint64(min(passed, size - 1))
        left, right = knots[member, below], knots[member, above]
        if passed:
            start = max(start, left)
        if passed < size:
            end = min(end, right)
        if below != above:
            slope = share * (levels[above] - levels[below]) / (right - left)
            if slope < np.inf:
                density += slope
                steady += slope * (x - left)
            steady += share * levels[below]
        else:
            side = 1.0 if passed else -1.0
            steady += share if passed else 0.0
            per_sd = traits[member, _PER_UPPER_SD if passed else _PER_LOWER_SD]
            if per_sd < np.inf:
                at = z[below] + (x - left) * per_sd
                beyond, height = tail_and_density(abs(at))
                tails -= side * share * (beyond if at * side >= 0 else 1 - beyond)
                if height:
                    density += share * height * per_sd
                    bend -= share * height * per_sd * per_sd * at
                sharpness = max(sharpness, per_sd if height else min(per_sd, 1 / abs(x - left)))
        if left == x and passed:
            tied = passed - 1
            while tied and knots[member, tied - 1] == x:
                tied -= 1
            before = levels[tied] if tied or traits[member, _PER_LOWER_SD] < np.inf else 0.0
            flat_above = passed == size and traits[member, _PER_UPPER_SD] == np.inf
            atom += share * ((1.0 if flat_above else levels[below]) - before)
    return steady, tails, density, bend, atom, start, end, sharpness
