"""Weights, lane by lane."""

import numpy as np

from poolcast.numerics.kernel import Floats, kernel


@kernel
def shares_of(weights: Floats) -> Floats:
    """Normalise ``(member, lane)`` weights. A lane with no member keeps its zeros."""
    members, lanes = weights.shape
    total, shares = np.zeros(lanes), np.empty((members, lanes))
    for member in range(members):
        for lane in range(lanes):
            total[lane] += weights[member, lane]
    for member in range(members):
        for lane in range(lanes):
            shares[member, lane] = weights[member, lane] / (total[lane] if total[lane] else 1.0)
    return shares
