"""Granite's weights: the narrower a member's central interval, the more it counts."""

import numpy as np

from poolcast.combining.plan import Plan
from poolcast.combining.screening import Block
from poolcast.contract.levels import SAME_LEVEL
from poolcast.numerics.kernel import Floats, Ints, greater, inline, kernel, lesser, part, pick

_SMALLEST_WIDTH = 1e-6
_UNDERFLOWING = 1e-200


def narrowness_weights(block: Block, plan: Plan) -> Floats:
    options, levels = plan.options.pooling, plan.grid.levels
    low = max(int(levels.searchsorted(0.25 + SAME_LEVEL)) - 1, 0)
    high = min(int(levels.searchsorted(0.75 - SAME_LEVEL)), len(levels) - 1)
    widths = block.values[:, high] - block.values[:, low]
    if options.unit_free:
        mean = np.sum(widths, axis=0, where=block.weights > 0) / np.maximum(block.counts, 1)
        widths /= np.where(mean > 0, mean, 1)
    return _capped_softmax(
        widths, block.weights, block.counts, options.temperature, options.max_weight
    )


@kernel
def _capped_softmax(
    widths: Floats, given: Floats, counts: Ints, temperature: float, max_weight: float
) -> Floats:
    members, lanes = widths.shape
    # A member leaves the contest, with a score of -inf, when it is absent or has reached the cap.
    scores, powers = np.empty((members, lanes)), np.empty((members, lanes))
    for member in range(members):
        for lane in range(lanes):
            score = 1 / ((widths[member, lane] + _SMALLEST_WIDTH) * temperature)
            scores[member, lane] = pick(given[member, lane] > 0, score, -np.inf)
    caps, left = np.empty(lanes), np.ones(lanes)
    for lane in range(lanes):
        caps[lane] = greater(max_weight, 1 / counts[lane])
    out = np.zeros((members, lanes))

    total, scale = np.zeros(lanes), np.empty(lanes)
    capped = 1
    while capped:
        # Powers are taken afresh if those still in the contest have underflowed.
        stale = 0
        for lane in range(lanes):
            stale += total[lane] < _UNDERFLOWING
        if stale:
            _exponentiate(scores, powers, total)
        for lane in range(lanes):
            scale[lane] = greater(left[lane], 0.0) / greater(total[lane], _UNDERFLOWING)
            total[lane] = 0.0
        capped = 0
        for member in range(members):
            score_of, power_of, weight_of = scores[member], powers[member], out[member]
            for lane in range(lanes):
                share, cap = power_of[lane] * scale[lane], caps[lane]
                over = share > cap
                earned = lesser(share, cap) * given[member, lane]
                weight_of[lane] = pick(score_of[lane] > -np.inf, earned, weight_of[lane])
                score_of[lane] = pick(over, -np.inf, score_of[lane])
                power_of[lane] = pick(over, 0.0, power_of[lane])
                left[lane] -= pick(over, cap, 0.0)
                total[lane] += power_of[lane]
                capped += over
    return out


@part
def _exponentiate(scores: Floats, powers: Floats, total: Floats) -> None:
    members, lanes = scores.shape
    best = np.full(lanes, -1.0)
    for member in range(members):
        for lane in range(lanes):
            best[lane] = greater(best[lane], scores[member, lane])
    total[:] = 0
    for member in range(members):
        for lane in range(lanes):
            powers[member, lane] = _exp(scores[member, lane] - best[lane])
            total[lane] += powers[member, lane]


@inline
def _exp(x: float) -> float:
    """``exp(x)`` for ``x <= 0``, to 1e-10 or better down to -400. Unlike libm's, it vectorises."""
    s = greater(x, -800.0) * (1 / 1024)
    # Taylor's series in pairs of terms, which the processor works on side by side.
    s2 = s * s
    s4 = s2 * s2
    low = (1 + s) + s2 * (1 / 2 + s * (1 / 6))
    middle = (1 / 24 + s * (1 / 120)) + s2 * (1 / 720 + s * (1 / 5040))
    high = (1 / 40320 + s * (1 / 362880)) + s2 * (1 / 3628800 + s * (1 / 39916800))
    power = low + s4 * (middle + s4 * high)
    for _ in range(10):
        power *= power
    return power
