"""Weights that minimise the pinball loss of the members' weighted mean.

A member's log weight is its own term, plus a slope over the steps, plus a curve over the levels.
Each term is pulled toward 0, which is equal weights, by a ridge penalty. The loss is scaled so that
a forecast of typical error counts 1, so the pull fades as the history grows. Weights are
renormalised over the members that are present, and one that is seldom there stays near 0.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

from poolcast.numerics.kernel import Floats, Ints, kernel

_OWN_PULL, _STEP_PULL, _LEVEL_PULL = 0.5, 1.0, 3.0
_CURVATURE = 0.015  # of the loss of one forecast, roughly; it only conditions the search
_ITERATIONS = 40
_LARGEST_TERM = 12.0


class Sample(NamedTuple):
    values: Floats
    """``(forecast, member, level)``, 0 where a member is absent."""
    present: Floats
    """``(forecast, member)``: 1 or 0."""
    actual: Floats
    counts_for: Floats
    step_of: Ints
    """Each forecast's index into the steps' positions."""


class LogWeights(NamedTuple):
    own: Floats
    """``(member,)``"""
    slope: Floats
    """``(member,)``: added at the last step and taken off at the first."""
    by_level: Floats
    """``(member, level)``"""


def best_weights(sample: Sample, levels: Floats, positions: Floats, shapes: Floats) -> LogWeights:
    """``positions`` run from -1 to 1 over the steps. ``shapes`` is ``(shape, level)``: the curves
    over the levels that a log weight may be made of."""
    members = sample.values.shape[1]
    pull = np.array([_OWN_PULL, _STEP_PULL, *[_LEVEL_PULL] * len(shapes)])[:, None]

    def loss_and_slope(terms: Floats) -> tuple[float, Floats]:
        by_step = np.exp(terms[0] + positions[:, None] * terms[1])
        loss, over_steps, over_levels = _loss(
            *sample, by_step, np.exp(terms[2:].T @ shapes), levels
        )
        return loss, np.vstack(
            [over_steps.sum(axis=0), positions @ over_steps, shapes @ over_levels.T]
        )

    evidence = loss_and_slope(np.zeros((len(pull), members)))[0]
    unit = (_CURVATURE * evidence + pull) ** -0.5

    def terms_of(scaled: Floats) -> Floats:
        return np.asarray(scaled.reshape(-1, members) * unit).clip(-_LARGEST_TERM, _LARGEST_TERM)

    def objective(scaled: Floats) -> tuple[float, Floats]:
        terms = terms_of(scaled)
        loss, slope = loss_and_slope(terms)
        return loss + (pull * terms**2).sum() / 2, ((slope + pull * terms) * unit).ravel()

    with threadpool_limits(1, "blas"):  # its threads spin on a busy machine
        options: Any = {"maxiter": _ITERATIONS, "ftol": 1e-7}
        found = minimize(
            objective, np.zeros(unit.size * members), jac=True, method="L-BFGS-B", options=options
        )
    terms = terms_of(found.x)
    return LogWeights(terms[0], terms[1], terms[2:].T @ shapes)


@kernel
def _loss(
    values: Floats,
    present: Floats,
    actual: Floats,
    counts_for: Floats,
    step_of: Ints,
    by_step: Floats,
    by_level: Floats,
    levels: Floats,
) -> tuple[float, Floats, Floats]:
    """Also returns its slopes in the logs of ``by_step`` and of ``by_level``."""
    count, members, size = values.shape
    loss, over_steps, over_levels = 0.0, np.zeros(by_step.shape), np.zeros(by_level.shape)
    mean, total, pull = np.empty(size), np.empty(size), np.empty(size)
    for i in range(count):
        step = step_of[i]
        for level in range(size):
            mean[level] = total[level] = 0
        for member in range(members):
            weight = by_step[step, member] * present[i, member]
            for level in range(size):
                own = weight * by_level[member, level]
                mean[level] += own * values[i, member, level]
                total[level] += own
        for level in range(size):
            mean[level] /= total[level]
            side = counts_for[i] * (levels[level] - (actual[i] < mean[level])) / size
            loss += side * (actual[i] - mean[level])
            pull[level] = side / total[level]
        for member in range(members):
            weight, summed = by_step[step, member] * present[i, member], 0.0
            for level in range(size):
                gap = mean[level] - values[i, member, level]
                slope = pull[level] * weight * by_level[member, level] * gap
                over_levels[member, level] += slope
                summed += slope
            over_steps[step, member] += summed
    return loss, over_steps, over_levels
