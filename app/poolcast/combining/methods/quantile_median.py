"""The weighted median at each level."""

import numpy as np

from poolcast.combining.plan import Plan
from poolcast.combining.screening import Block
from poolcast.numerics.kernel import Floats, Ints, kernel, pick
from poolcast.numerics.network import (
    copy_present,
    merging_network,
    middles,
    sort_rows,
    sort_rows_with,
)
from poolcast.numerics.weights import shares_of

_HALF_WITHIN = 1e-9


def quantile_median(block: Block, plan: Plan) -> Floats:
    network = merging_network(len(block.values))
    if block.equal:
        return _median(block.values, block.weights, block.counts, *network)
    return _weighted_median(block.values, shares_of(block.weights), *network)


@kernel
def _median(values: Floats, weights: Floats, counts: Ints, pairs: Ints, ranks: Ints) -> Floats:
    members, levels, lanes = values.shape
    out, rows = np.empty((levels, lanes)), np.empty((members, lanes))
    for level in range(levels):
        for member in range(members):
            copy_present(values[member, level], weights[member], rows[member])
        sort_rows(rows, pairs)
        middles(rows, ranks, counts, out[level])
    return out


@kernel
def _weighted_median(values: Floats, shares: Floats, pairs: Ints, ranks: Ints) -> Floats:
    """The midpoint of where the running weight reaches a half and where it passes it."""
    members, levels, lanes = values.shape
    out, rows = np.empty((levels, lanes)), np.empty((members, lanes))
    for level in range(levels):
        cargo = shares.copy()
        for member in range(members):
            copy_present(values[member, level], shares[member], rows[member])
        sort_rows_with(rows, cargo, pairs)
        running, reached, passed = np.zeros(lanes), np.zeros(lanes), np.zeros(lanes)
        for rank in ranks:
            row, share = rows[rank], cargo[rank]
            for lane in range(lanes):
                value, before = row[lane], running[lane]
                reached[lane] = pick(before < 0.5 - _HALF_WITHIN, value, reached[lane])
                passed[lane] = pick(before <= 0.5 + _HALF_WITHIN, value, passed[lane])
                running[lane] = before + share[lane]
        for lane in range(lanes):
            out[level, lane] = (reached[lane] + passed[lane]) * 0.5
    return out
