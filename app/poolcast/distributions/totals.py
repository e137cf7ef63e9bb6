"""The distribution of one member's total over several steps, by convolution on a lattice.

Each step's mass is shared between neighbouring lattice points so that its mean is kept. The
lattice starts at the least possible total, where intermittent demand has its point mass.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from poolcast.distributions.copula import AS_ONE, copula
from poolcast.distributions.curve import Grid
from poolcast.numerics.kernel import Floats, Ints, inline, kernel, part

Masses = NDArray[np.float32]

_POINTS_PER_SD = 32.0  # of the total
_ADDED_VARIANCE = 0.002  # the most that the lattice may add, as a share of the total's
_TRIMMED = 1e-6  # the most mass that is moved in from each end, at each step and node
_MOST_POINTS = 1 << 16
_ERROR = 0.002  # the relative error in a quantile that calls for a finer lattice
_LEAST_MASS = 5e-4  # at a point, for its error to matter
_FINER, _MOST_FINER_POINTS, _MOST_PASSES = 5, 1500, 4
_TAPS = 4


def member_totals(
    steps: Floats,
    cover: int,
    used: Floats,
    grid: Grid,
    fine: Grid,
    correlation: float,
    checkpoint: Callable[[], None],
) -> Floats:
    """Total each run of ``cover`` lanes. Returns ``(member, level, lane)`` on the fine grid."""
    levels = tuple(grid.levels.tolist())
    if correlation >= AS_ONE:
        stencil = grid.stencil(fine.levels)
        totals = grid.read(steps[:, :, ::cover].copy(), stencil)
        for step in range(1, cover):
            totals += grid.read(steps[:, :, step::cover].copy(), stencil)
    else:
        edges, masses, nodes = copula(levels, correlation, cover)
        model = (*edges, masses, nodes, correlation, grid.lower, grid.upper, fine.levels)
        totals = np.empty((len(used), len(fine.levels), used.shape[1]))
        for member in range(len(used)):
            checkpoint()
            own = slice(member, member + 1)
            totals[own] = _totals(steps[own], used[own], *model)
    return totals.clip(fine.lower, fine.upper)


@kernel
def _totals(
    values: Floats,
    used: Floats,
    near: Ints,
    far: Ints,
    fraction: Floats,
    masses: Masses,
    nodes: Floats,
    correlation: float,
    lower: float,
    upper: float,
    levels: Floats,
) -> Floats:
    members, lanes = used.shape
    cover, cells = values.shape[2] // max(lanes, 1), len(masses)
    out = np.zeros((members, len(levels), lanes))
    overall = np.zeros(cells)
    for cell in range(cells):
        for node in range(len(nodes)):
            overall[cell] += masses[cell, node] * nodes[node]
    # Each step's cell edges and upper end, counted from its least value.
    edges, tops = np.empty((cover, cells + 1)), np.empty(cover)
    for member in range(members):
        for lane in range(lanes):
            if not used[member, lane]:
                continue
            least = reach = sd_sum = variance_sum = 0.0
            for step in range(cover):
                curve, start = values[member, :, lane * cover + step], 0.0
                for i in range(cells + 1):
                    edge = curve[near[i]] + fraction[i] * (curve[far[i]] - curve[near[i]])
                    start = start if i else min(max(edge, lower), upper)
                    edges[step, i] = edge - start
                tops[step] = max(min(edges[step, cells], upper - start), 0.0)
                sd = _sd(edges[step], tops[step], overall)
                least, reach = least + start, reach + tops[step]
                sd_sum, variance_sum = sd_sum + sd, variance_sum + sd * sd
            sd = math.sqrt(correlation * sd_sum**2 + (1 - correlation) * variance_sum)
            spacing = sd / max(_POINTS_PER_SD, math.sqrt(cover / (6 * _ADDED_VARIANCE)))
            spacing = max(spacing, reach / _MOST_POINTS, 1e-300)
            total, wanted, points = out[member, :, lane], len(levels), 2 * _MOST_POINTS
            for _ in range(_MOST_PASSES):
                lattice, at_least = _lattice(edges, tops, masses, nodes, spacing, points)
                _invert(lattice, at_least, spacing, levels[:wanted], total)
                # No step is negative here, so the total up to a point depends only on the steps up
                # to it, and a blurred lower part can be redone alone on a finer lattice.
                blurred, mass = _blurred_part(lattice, at_least, least / spacing, cover)
                if not blurred or blurred * _FINER > _MOST_FINER_POINTS:
                    break
                while wanted and levels[wanted - 1] > mass:
                    wanted -= 1
                spacing, points = spacing / _FINER, (blurred + 2) * _FINER
            floor = 0.0
            for i in range(len(levels)):
                floor = max(floor, min(total[i], reach))
                total[i] = least + floor
    return out


@inline
def _blurred_part(lattice: Floats, at_least: float, origin: float, cover: int) -> tuple[int, float]:
    """How many points from the start hold a jump or a kink that matters, and their mass."""
    points, mass, running = 0, 0.0, lattice[0]
    # The first point stands for half a spacing, besides its point mass.
    previous = 2 * (lattice[0] - at_least)
    for i in range(1, len(lattice) - 2):
        heavier = max(previous, lattice[i])
        # Sharing each step between two points smooths the total, and so shifts its quantiles.
        shift = (cover / 12 + 0.25) * abs(lattice[i] - previous) / heavier
        previous, running = lattice[i], running + lattice[i]
        if shift > _ERROR * abs(origin + i) and heavier > _LEAST_MASS and running > 0.01:
            points = i + 2
        if i < points:
            mass = running
    return points, mass


@inline
def _sd(edges: Floats, top: float, masses: Floats) -> float:
    mean = square = 0.0
    for cell in range(len(masses)):
        middle = min(max(0.5 * (edges[cell] + edges[cell + 1]), 0.0), top)
        mean += masses[cell] * middle
        square += masses[cell] * middle * middle
    return math.sqrt(max(square - mean * mean, 0.0))


@part
def _lattice(
    edges: Floats, tops: Floats, masses: Masses, nodes: Floats, spacing: float, most: int
) -> tuple[Floats, float]:
    """The total's mass at up to ``most`` lattice points, and the mass exactly at the first."""
    cover, count = len(edges), len(nodes)
    starts = np.zeros(cover + 1, np.int64)
    for step in range(cover):
        starts[step + 1] = starts[step] + int(min(tops[step] / spacing, most)) + 2
    shares = np.zeros((starts[cover] + _TAPS, count), np.float32)
    all_least, least = nodes.copy(), np.empty(count)
    for step in range(cover):
        own = shares[starts[step] : starts[step + 1]]
        _deposit(edges[step], tops[step], masses, spacing, own, least)
        for node in range(count):
            all_least[node] *= least[node]

    size = min(starts[cover], most)
    lattice = np.zeros(size)
    room = 2 * size + 8 * _TAPS
    running, spare = np.zeros(room, np.float32), np.zeros(room, np.float32)
    taps = np.zeros(room, np.float32)
    for node in range(count):
        trimmed = min(_TRIMMED / (nodes[node] * count), 1e-3)
        # `running` holds `length` masses from index `at`; the first is at lattice point `offset`.
        at, length, offset = _TAPS, 1, 0
        running[at] = 1
        for step in range(cover):
            width = min(starts[step + 1] - starts[step], size)
            for i in range(width):
                taps[i] = shares[starts[step] + i, node]
            first, last = _trim(taps, 0, width, trimmed)
            offset += first
            kept = max(min(length + last - first - 1, size - offset), 0)
            _convolve(running, at, length, taps, first, last - first, spare[: _TAPS + kept])
            running, spare, length = spare, running, kept
            at, end = _trim(running, _TAPS, _TAPS + length, trimmed)
            length, offset = end - at, offset + at - _TAPS
            if not length:
                break
        for i in range(length):
            lattice[offset + i] += nodes[node] * running[at + i]
    return lattice, all_least.sum()


@inline
def _deposit(
    edges: Floats, top: float, masses: Masses, spacing: float, shares: Masses, least: Floats
) -> None:
    """Spread one step over its lattice points, for every node at once."""
    per_point, limit = 1 / spacing, len(shares) - 1
    top *= per_point
    for node in range(len(least)):
        least[node] = 0
    for cell in range(len(masses)):
        start, end = edges[cell] * per_point, edges[cell + 1] * per_point
        flat = not end - start > 1e-9
        density = 0.0 if flat else 1 / (end - start)
        # What lies beyond the bounds is a point mass on them.
        if flat or top == 0:
            under = 1.0 if end <= 0 or top == 0 else 0.0
        else:
            under = min(max(-start * density, 0.0), 1.0)
        over = 1 - under if flat else min(max((end - top) * density, 0.0), 1 - under)
        if under:
            _share(masses, cell, under, 0.0, shares)
            for node in range(len(least)):
                least[node] += under * masses[cell, node]
        if over and min(end, top) < limit:
            _share(masses, cell, over, min(end, top), shares)
        start, end = max(start, 0.0), min(end, top, limit)
        while start < end and not flat:
            stop = min(math.floor(start) + 1.0, end)
            _share(masses, cell, (stop - start) * density, 0.5 * (start + stop), shares)
            start = stop


@inline
def _share(masses: Masses, cell: int, portion: float, at: float, shares: Masses) -> None:
    point = np.uint64(min(at, len(shares) - 2))
    above = np.float32(portion * (at - point))
    below = np.float32(portion) - above
    low, high, mass = shares[point], shares[point + np.uint64(1)], masses[cell]
    for node in range(len(mass)):
        low[node] += below * mass[node]
        high[node] += above * mass[node]


@inline
def _trim(masses: Masses, first: int, last: int, most: float) -> tuple[int, int]:
    """Fold the negligible ends of ``masses[first:last]`` into what is left."""
    while first < last - 1 and masses[first] + masses[first + 1] < most:
        masses[first + 1] += masses[first]
        first += 1
    while first < last - 1 and masses[last - 1] + masses[last - 2] < most:
        masses[last - 2] += masses[last - 1]
        last -= 1
    return first, last


@inline
def _convolve(
    running: Masses, at: int, length: int, taps: Masses, first: int, width: int, out: Masses
) -> None:
    """Fill ``out[_TAPS:]`` with the convolution's start, four taps to a pass."""
    for i in range(_TAPS):
        running[at - 1 - i] = running[at + length + i] = taps[first + width + i] = 0
    for i in range(len(out)):
        out[i] = 0
    now, back1, back2, back3 = running[at:], running[at - 1 :], running[at - 2 :], running[at - 3 :]
    for tap in range(0, width, _TAPS):
        a, b = taps[first + tap], taps[first + tap + 1]
        c, d = taps[first + tap + 2], taps[first + tap + 3]
        row = out[_TAPS + tap :]
        for i in range(min(length + _TAPS - 1, len(row))):
            row[i] += (a * now[i] + b * back1[i]) + (c * back2[i] + d * back3[i])


@inline
def _invert(lattice: Floats, at_least: float, spacing: float, levels: Floats, out: Floats) -> None:
    """Read quantiles, taking each point's mass as spread halfway to its neighbours."""
    point, below = 0, 0.0
    for i in range(len(levels)):
        while point < len(lattice) - 1 and below + lattice[point] < levels[i]:
            below += lattice[point]
            point += 1
        if levels[i] <= at_least + 1e-6:
            out[i] = 0
        elif point == 0:
            out[i] = 0.5 * spacing * min((levels[i] - at_least) / abs(lattice[0] - at_least), 1.0)
        else:
            out[i] = spacing * (point - 0.5 + min((levels[i] - below) / lattice[point], 1.0))
