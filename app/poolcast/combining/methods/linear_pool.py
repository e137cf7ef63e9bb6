"""All members' values as one sample, read by ``numpy.quantile``'s linear rule."""

import numpy as np

from poolcast.combining.plan import Plan
from poolcast.combining.screening import Block
from poolcast.numerics.kernel import Floats, Ints, kernel
from poolcast.numerics.network import copy_present, merging_network, sort_rows, sort_rows_with
from poolcast.numerics.weights import shares_of


def linear_pool(block: Block, plan: Plan) -> Floats:
    members, levels, _ = block.values.shape
    pairs, ranks = merging_network(members, levels)
    sample = _as_sample(block.values, block.weights)
    if block.equal:
        return _read_sample(sample, pairs, ranks, block.counts, members, levels)
    masses = np.repeat(shares_of(block.weights) / levels, levels, axis=0)
    return _read_weighted_sample(sample, masses, pairs, ranks, block.counts, levels)


@kernel
def _as_sample(values: Floats, weights: Floats) -> Floats:
    members, levels, lanes = values.shape
    sample = np.empty((members * levels, lanes))
    for member in range(members):
        for level in range(levels):
            copy_present(values[member, level], weights[member], sample[member * levels + level])
    return sample


@kernel
def _read_sample(
    sample: Floats, pairs: Ints, ranks: Ints, counts: Ints, members: int, levels: int
) -> Floats:
    sort_rows(sample, pairs)
    out = np.empty((levels, len(counts)))
    below, above = np.empty(members + 1, np.uint64), np.empty(members + 1, np.uint64)
    fraction = np.empty(members + 1)
    for level in range(levels):
        # The levels are i/(k + 1), so whole numbers give each position without rounding.
        for count in range(members + 1):
            rank, rest = divmod((max(count, 1) * levels - 1) * (level + 1), levels + 1)
            below[count], above[count] = ranks[rank], ranks[rank + 1]
            fraction[count] = rest / (levels + 1)
        row, low, high, short = out[level], sample[below[-1]], sample[above[-1]], 0
        share = fraction[-1]
        for lane in range(len(counts)):  # whole rows at a time, as most lanes are full
            row[lane] = low[lane] + share * (high[lane] - low[lane])
            short += counts[lane] < members
        for lane in range(len(counts) if short else 0):
            present = np.uint64(counts[lane])
            start = sample[below[present], lane]
            row[lane] = start + fraction[present] * (sample[above[present], lane] - start)
    return out


@kernel
def _read_weighted_sample(
    sample: Floats, masses: Floats, pairs: Ints, ranks: Ints, counts: Ints, levels: int
) -> Floats:
    """The same rule at Kish's effective size n: the mean over a window that holds 1/n of the mass.

    The window's mean is summed by parts, as steps up from its first value, so ties stay exact.
    """
    sort_rows_with(sample, masses, pairs)
    lanes = len(counts)
    out, squares = np.empty((levels, lanes)), np.zeros(lanes)
    for i in range(len(ranks)):
        mass = masses[ranks[i]]
        for lane in range(lanes):
            squares[lane] += mass[lane] * mass[lane]
        if i:
            previous = masses[ranks[i - 1]]
            for lane in range(lanes):
                mass[lane] += previous[lane]
    for lane in range(lanes):
        size, last = 1 / squares[lane], counts[lane] * levels - 1
        first, floor = 0, -np.inf
        for level in range(levels):
            start = (size - 1) * (level + 1) / (levels + 1)
            while first < last and masses[ranks[first], lane] * size <= start:
                first += 1
            value = sample[ranks[first], lane]
            for i in range(first, last):
                left = 1 - (masses[ranks[i], lane] * size - start)
                if left <= 0:
                    break
                value += left * (sample[ranks[i + 1], lane] - sample[ranks[i], lane])
            floor = max(floor, value)
            out[level, lane] = floor
    return out
