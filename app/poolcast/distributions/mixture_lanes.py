"""The easy quantiles of a mixture, solved for many lanes at once.

Every lane takes the same few steps of Halley's method, with no branch, and is settled if the last
is short and crosses no member's quantile. Gaps, point masses and slow lanes are left, with the best
guess so far, for the search in ``mixture.py``.
"""

import numpy as np

from poolcast.contract.levels import SAME_LEVEL
from poolcast.distributions.curve import Grid, Stencil
from poolcast.distributions.normal import probit, tail_and_density
from poolcast.numerics.kernel import Flags, Floats, fused, greater, inline, kernel, lesser, pick

MOST_LEVELS = 16
"""Each step here visits all of a member's levels. With more, it is quicker to search them."""

SETTLED = 1e-4
"""A second-order step this short, in standard deviations, is off by about 1e-12."""

STRAIGHT = 1e-6
"""For this many standard deviations, a tail's density is taken not to change."""

_LANES = 200
_STEPS = 3
_HUGE = 1e200  # stands for infinity where that would meet 0
_POINT_MASS = 1e120  # a density that only _HUGE gives

# The rows kept for each stretch between two quantiles, for each member's tails, and of the search.
_START, _SLOPE, _MASS = range(3)
_FIRST, _LAST, _PER_LOWER_SD, _PER_UPPER_SD, _SHARE = range(5)
_X, _LOW, _HIGH, _BELOW, _DENSITY, _BEND, _NEAREST, _SHARPNESS = range(8)


def easy_quantiles(
    curves: Floats, shares: Floats, grid: Grid, wanted: Floats, stencil: Stencil
) -> tuple[Floats, Flags]:
    """``(level, lane)`` answers or guesses, without regard to the bounds, and which are answers."""
    own = grid._replace(lower=-np.inf, upper=np.inf).read(curves, stencil)
    return _solve(curves, shares, own, grid.levels, grid.z, wanted, probit(wanted))


@kernel
def _solve(
    values: Floats,
    shares: Floats,
    own_quantiles: Floats,
    levels: Floats,
    z: Floats,
    wanted: Floats,
    wanted_z: Floats,
) -> tuple[Floats, Flags]:
    members, size, lanes = values.shape
    out, settled = np.empty((len(wanted), lanes)), np.empty((len(wanted), lanes), np.bool_)
    stretches = np.empty(((members * (size - 1) + 3) // 4 * 4, 3, _LANES))
    tails, search = np.empty((members, 5, _LANES)), np.empty((8, _LANES))
    for first in range(0, lanes, _LANES):
        count = min(_LANES, lanes - first)
        for member in range(members):
            share = shares[member, first : first + count]
            _lay_out(values[member], first, share, levels, stretches[member * (size - 1) :])
            _lay_out_tails(values[member], first, share, z, tails[member])
        _pad(stretches[members * (size - 1) :], count)
        for row in range(len(wanted)):
            answers, flags = out[row, first : first + count], settled[row, first : first + count]
            _begin(own_quantiles, row, first, tails, wanted_z[row], search, flags)
            for _ in range(_STEPS):
                _add_stretches(stretches, count, search)
                _add_tails(tails, levels, z, count, search)
                _step(wanted[row], search, flags)
            for lane in range(count):
                answers[lane] = search[_X, lane]
    return out, settled


@inline
def _lay_out(curve: Floats, first: int, share: Floats, levels: Floats, stretches: Floats) -> None:
    """An absent member gets no mass, and quantiles far from any answer."""
    for i in range(len(levels) - 1):
        start, end, stretch = curve[i, first:], curve[i + 1, first:], stretches[i]
        rise = levels[i + 1] - levels[i]
        for lane in range(len(share)):
            present, mass = share[lane] > 0, share[lane] * rise
            slope = lesser(abs(mass / (end[lane] - start[lane])), _HUGE)
            stretch[_START, lane] = pick(present, start[lane], _HUGE)
            stretch[_SLOPE, lane], stretch[_MASS, lane] = pick(present, slope, 0.0), mass


@inline
def _lay_out_tails(curve: Floats, first: int, share: Floats, z: Floats, tails: Floats) -> None:
    for row, per_sd, end, inner in ((_FIRST, _PER_LOWER_SD, 0, 1), (_LAST, _PER_UPPER_SD, -1, -2)):
        ends, next_in, rise = curve[end, first:], curve[inner, first:], z[end] - z[inner]
        for lane in range(len(share)):
            tails[row, lane] = pick(share[lane] > 0, ends[lane], _HUGE)
            tails[per_sd, lane] = lesser(abs(rise / (ends[lane] - next_in[lane])), _HUGE)
            tails[_SHARE, lane] = share[lane]


@inline
def _pad(stretches: Floats, count: int) -> None:
    for i in range(len(stretches)):
        for lane in range(count):
            stretches[i, _START, lane] = _HUGE
            stretches[i, _SLOPE, lane] = stretches[i, _MASS, lane] = 0.0


@inline
def _begin(
    own_quantiles: Floats,
    row: int,
    first: int,
    tails: Floats,
    z: float,
    search: Floats,
    settled: Flags,
) -> None:
    """The members' own quantiles bracket the answer. The first guess is their mean, weighted by
    density, and moved outward by their spread as a normal's would be."""
    weights, total, squares = search[_DENSITY], search[_BELOW], search[_BEND]
    for lane in range(len(settled)):
        weights[lane] = total[lane] = squares[lane] = 0.0
        search[_LOW, lane], search[_HIGH, lane] = np.inf, -np.inf
    side = _PER_UPPER_SD if z > 0 else _PER_LOWER_SD
    for member in range(len(tails)):
        quantiles, own = own_quantiles[member, row, first:], tails[member]
        for lane in range(len(settled)):
            present, weight = own[_SHARE, lane] > 0, own[_SHARE, lane] * own[side, lane]
            quantile = pick(present, quantiles[lane], 0.0)
            weights[lane] += weight
            total[lane] += weight * quantile
            squares[lane] += weight * quantile * quantile
            search[_LOW, lane] = lesser(quantile if present else np.inf, search[_LOW, lane])
            search[_HIGH, lane] = greater(quantile if present else -np.inf, search[_HIGH, lane])
    for lane in range(len(settled)):
        low, high, sd = search[_LOW, lane], search[_HIGH, lane], 1 / weights[lane]
        mean = total[lane] * sd
        guess = mean + z * (np.sqrt(sd * sd + squares[lane] * sd - mean * mean) - sd)
        search[_X, lane] = guess if (low < guess) & (guess < high) else 0.5 * (low + high)
        settled[lane] = low == high
        _clear(search, lane)


@inline
def _clear(search: Floats, lane: int) -> None:
    search[_BELOW, lane] = search[_DENSITY, lane] = search[_BEND, lane] = 0.0
    search[_SHARPNESS, lane], search[_NEAREST, lane] = 0.0, np.inf


@inline
def _add_stretches(stretches: Floats, count: int, search: Floats) -> None:
    """Four to a pass, which spares most of the stores."""
    for i in range(0, len(stretches), 4):
        four = stretches[i:]
        for lane in range(count):
            x, nearest = search[_X, lane], search[_NEAREST, lane]
            below, density = search[_BELOW, lane], search[_DENSITY, lane]
            for j in range(4):
                past, slope = x - four[j, _START, lane], four[j, _SLOPE, lane]
                reached, mass = past * slope, four[j, _MASS, lane]
                held = reached if reached > 0 else 0.0
                held = held if held < mass else mass
                below += held
                density += slope if held == reached else 0.0
                nearest = abs(past) if abs(past) < nearest else nearest
            search[_BELOW, lane], search[_DENSITY, lane] = below, density
            search[_NEAREST, lane] = nearest


@fused
def _add_tails(tails: Floats, levels: Floats, z: Floats, count: int, search: Floats) -> None:
    lowest, inner_mass, lower_z, upper_z = levels[0], levels[-1] - levels[0], z[0], z[-1]
    for member in range(len(tails)):
        own = tails[member]
        for lane in range(count):
            x, share = search[_X, lane], own[_SHARE, lane]
            over, under = x - own[_LAST, lane], x - own[_FIRST, lane]
            per_lower, per_upper = own[_PER_LOWER_SD, lane], own[_PER_UPPER_SD, lane]
            per_sd = pick(over > 0, per_upper, pick(under < 0, per_lower, 0.0))
            at = upper_z + over * per_sd if over > 0 else lower_z + under * per_sd
            beyond, height = tail_and_density(abs(at))
            level = beyond if at < 0 else 1 - beyond
            in_tails = level - inner_mass if over > 0 else level if under < 0 else lowest
            density = share * height * per_sd
            search[_BELOW, lane] += share * in_tails
            search[_DENSITY, lane] += density
            search[_BEND, lane] -= density * per_sd * at if height > 0 else 0.0
            search[_NEAREST, lane] = lesser(abs(over), search[_NEAREST, lane])
            sharpness = per_sd if per_sd < _HUGE else 0.0
            search[_SHARPNESS, lane] = greater(sharpness * (share > 0), search[_SHARPNESS, lane])


@inline
def _step(level: float, search: Floats, settled: Flags) -> None:
    for lane in range(len(settled)):
        x, excess = search[_X, lane], search[_BELOW, lane] - level
        per_density, sharpness = 1 / search[_DENSITY, lane], search[_SHARPNESS, lane]
        low = pick(excess < 0, x, search[_LOW, lane])
        high = pick(excess < 0, search[_HIGH, lane], x)
        step = -excess * per_density
        correction = 0.5 * step * search[_BEND, lane] * per_density
        step /= 1 + (correction if abs(correction) < 0.5 else 0.0)
        # The mixture must rise past the level on both sides, or this may be the edge of a gap.
        margin = 2 * SAME_LEVEL * per_density
        clear = (abs(step) + margin < search[_NEAREST, lane]) & (margin * sharpness <= STRAIGHT)
        settles = clear & (abs(step) * sharpness <= SETTLED) & (per_density > 1 / _POINT_MASS)
        within = (low < x + step) & (x + step < high)
        ahead = x + step if settles | within else 0.5 * (low + high)
        search[_X, lane] = pick(settled[lane], x, ahead)
        search[_LOW, lane], search[_HIGH, lane] = low, high
        settled[lane] |= settles
        _clear(search, lane)
