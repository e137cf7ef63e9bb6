"""The weighted mean at each level."""

import numpy as np

from poolcast.combining.plan import Plan
from poolcast.combining.screening import Block
from poolcast.numerics.kernel import Floats, greater, kernel, lesser, pick
from poolcast.numerics.network import merging_network, sort_rows


def quantile_mean(block: Block, plan: Plan) -> Floats:
    means = _weighted_mean(block.values, block.weights, block.by_level)
    if not block.by_level.size:
        return means
    pairs, ranks = merging_network(len(means))  # weights that differ by level can make it fall
    sort_rows(means, pairs)
    return means[ranks]


@kernel
def _weighted_mean(values: Floats, weights: Floats, by_level: Floats) -> Floats:
    members, levels, lanes = values.shape
    out, scale = np.zeros((levels, lanes)), np.empty(lanes)
    low, high = np.full(lanes, np.inf), np.full(lanes, -np.inf)
    for level in range(levels):
        if level == 0 or by_level.size:
            scale[:] = 0
            for member in range(members):
                factor = by_level[member, level] if by_level.size else 1.0
                for lane in range(lanes):
                    scale[lane] += factor * weights[member, lane]
        row = out[level]
        for member in range(members):
            source, weight = values[member, level], weights[member]
            factor = by_level[member, level] if by_level.size else 1.0
            for lane in range(lanes):
                value, used = source[lane], weight[lane] > 0
                row[lane] += factor * weight[lane] * value
                low[lane] = lesser(pick(used, value, np.inf), low[lane])
                high[lane] = greater(pick(used, value, -np.inf), high[lane])
        # Rounding must not carry the mean of equal values off them: 100 stays exactly 100.
        for lane in range(lanes):
            row[lane] = lesser(greater(row[lane] / scale[lane], low[lane]), high[lane])
            low[lane], high[lane] = np.inf, -np.inf
    return out
