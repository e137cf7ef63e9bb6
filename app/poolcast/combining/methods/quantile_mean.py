"""The weighted mean at each level."""

import numpy as np

from poolcast.combining.kernel import Floats, greater, kernel, lesser, pick
from poolcast.combining.plan import Plan
from poolcast.combining.screening import Block


def quantile_mean(block: Block, plan: Plan) -> Floats:
    return weighted_mean(block.values, block.weights)


@kernel
def weighted_mean(values: Floats, weights: Floats) -> Floats:
    members, levels, lanes = values.shape
    out = np.zeros((levels, lanes))
    total, low, high = np.zeros(lanes), np.full(lanes, np.inf), np.full(lanes, -np.inf)
    for member in range(members):
        for lane in range(lanes):
            total[lane] += weights[member, lane]
    for level in range(levels):
        row = out[level]
        for member in range(members):
            source, weight = values[member, level], weights[member]
            for lane in range(lanes):
                value, used = source[lane], weight[lane] > 0
                row[lane] += weight[lane] * value
                low[lane] = lesser(pick(used, value, np.inf), low[lane])
                high[lane] = greater(pick(used, value, -np.inf), high[lane])
        # Rounding must not carry the mean of equal values off them: 100 stays exactly 100.
        for lane in range(lanes):
            row[lane] = lesser(greater(row[lane] / total[lane], low[lane]), high[lane])
            low[lane], high[lane] = np.inf, -np.inf
    return out
