"""Weights that minimise the pinball loss of the members' weighted mean."""

import numpy as np
from scipy.optimize import LinearConstraint, minimize

from poolcast.numerics.kernel import Floats, kernel

_EVIDENCE_PER_MEMBER = 10  # with this many series-origins a member, weights go halfway to equal
_LEAST_WEIGHT = 1e-6  # so that whoever is present has some weight to renormalise


def best_weights(members: Floats, actual: Floats, levels: Floats) -> Floats:
    """Fit to ``(member, level, forecast)`` values, NaN where absent, renormalised over the rest."""
    count = len(members)
    equal = np.full(count, 1 / count)
    present = ~np.isnan(members[:, 0])
    values, shown = np.where(present[:, None], members, 0), present.astype(np.float64)
    scale = _loss_and_slope(equal, values, shown, actual, levels)[0]
    if count == 1 or not scale > 0:
        return equal

    def objective(weights: Floats) -> tuple[float, Floats]:
        loss, slope = _loss_and_slope(weights, values, shown, actual, levels)
        return loss / scale, slope / scale

    found = minimize(
        objective,
        equal,
        jac=True,
        method="SLSQP",
        bounds=[(_LEAST_WEIGHT, 1)] * count,
        constraints=LinearConstraint(np.ones((1, count)), 1, 1),
        options={"ftol": 1e-8, "maxiter": 100},
    )
    weights = found.x.clip(_LEAST_WEIGHT)
    return np.asarray(weights / weights.sum()) if found.fun <= 1 else equal


def shrunk(weights: Floats, toward: Floats | float, evidence: int) -> Floats:
    """Pull ``(member, ...)`` weights in, the more the fewer series-origins stand behind them."""
    doubt = _EVIDENCE_PER_MEMBER * len(weights)
    return weights + (toward - weights) * (doubt / (doubt + evidence))


@kernel
def _loss_and_slope(
    weights: Floats, values: Floats, present: Floats, actual: Floats, levels: Floats
) -> tuple[float, Floats]:
    members, size, count = values.shape
    loss, slope = 0.0, np.zeros(members)
    per_total, mean, pull = np.zeros(count), np.empty(count), np.empty(count)
    for member in range(members):
        for i in range(count):
            per_total[i] += weights[member] * present[member, i]
    for i in range(count):
        per_total[i] = 1 / per_total[i]
    for level in range(size):
        mean[:] = 0
        for member in range(members):
            weight, row = weights[member], values[member, level]
            for i in range(count):
                mean[i] += weight * row[i] * per_total[i]
        for i in range(count):
            side = levels[level] - (actual[i] < mean[i])
            loss += side * (actual[i] - mean[i])
            pull[i] = side * per_total[i]
        for member in range(members):
            row, shown, total = values[member, level], present[member], 0.0
            for i in range(count):
                total += pull[i] * (shown[i] * mean[i] - row[i])
            slope[member] += total
    return loss, slope
