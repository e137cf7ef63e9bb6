"""Scores of single forecasts."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from poolcast.distributions.curve import Grid
from poolcast.numerics.kernel import Floats, Ints, greater, kernel


class Pinball(NamedTuple):
    loss: Floats
    """``(forecast, forecaster)``: the mean over levels, NaN where there is nothing to score."""
    missed: NDArray[np.uint16]
    """``(forecast, forecaster)``: how many of the quantiles lie under the actual."""
    by_level: Floats
    """``(forecaster, level)``: the loss summed over forecasts."""
    hits: Ints
    """``(forecaster, level)``: actuals at or below the quantile."""
    n: Ints


def pinball(quantiles: Floats, actual: Floats, levels: Floats) -> Pinball:
    """Score ``(forecast, forecaster, level)`` quantiles. NaN in either skips the forecast."""
    count, forecasters, size = quantiles.shape
    scores = Pinball(
        np.empty((count, forecasters)),
        np.zeros((count, forecasters), np.uint16),
        np.zeros((forecasters, size)),
        np.zeros((forecasters, size), np.int64),
        np.zeros(forecasters, np.int64),
    )
    _pinball(np.ascontiguousarray(quantiles, np.float64), actual, levels, *scores)
    return scores


@kernel
def _pinball(
    quantiles: Floats,
    actual: Floats,
    levels: Floats,
    loss: Floats,
    missed: NDArray[np.uint16],
    by_level: Floats,
    hits: Ints,
    n: Ints,
) -> None:
    count, forecasters, size = quantiles.shape
    # A forecast's values are worked on as one row, which is long enough to vectorise.
    flat, sums, covered = (
        quantiles.reshape(count, forecasters * size),
        by_level.ravel(),
        hits.ravel(),
    )
    tiled, row = np.empty(len(sums)), np.empty(len(sums))
    for i in range(len(tiled)):
        tiled[i] = levels[i % size]
    for forecast in range(count):
        observed, values = actual[forecast], flat[forecast]
        for i in range(len(row)):
            error = observed - values[i]
            row[i] = greater(tiled[i] * error, (tiled[i] - 1) * error)
        for who in range(forecasters):
            total, under = 0.0, 0
            for level in range(size):
                at = np.uint64(who * size + level)
                total += row[at]
                under += values[at] < observed
            scored = total < np.inf
            loss[forecast, who] = total / size if scored else np.nan
            missed[forecast, who] = under
            n[who] += scored
            if not scored:
                row[who * size : (who + 1) * size] = np.nan
        for i in range(len(row)):
            sums[i] += greater(row[i], 0.0)
            covered[i] += (observed <= values[i]) & (row[i] >= 0)


def log_score(quantiles: Floats, actual: Floats, grid: Grid) -> Floats:
    """The negative log density under ``(level, forecast)`` curves; NaN where there is none."""
    return _log_score(quantiles, actual, *grid)


@kernel
def _log_score(
    quantiles: Floats, actual: Floats, levels: Floats, z: Floats, lower: float, upper: float
) -> Floats:
    out = np.full(len(actual), np.nan)
    last = len(levels) - 1
    for forecast in range(len(actual)):
        x, passed, equal = actual[forecast], 0, 0
        for level in range(last + 1):
            passed += quantiles[level, forecast] <= x
            equal += quantiles[level, forecast] == x
        if equal > 1 or not lower < x < upper:  # on a point mass, or where nothing can be
            continue
        i = min(max(passed - 1, 0), last - 1)
        start, gap = quantiles[i, forecast], quantiles[i + 1, forecast] - quantiles[i, forecast]
        if not gap > 0:
            continue
        if 0 < passed <= last:
            out[forecast] = math.log(gap / (levels[i + 1] - levels[i]))
        else:
            sd = gap / (z[i + 1] - z[i])
            at = min(abs(z[i] + (x - start) / sd), 1e100)
            out[forecast] = 0.5 * at * at + math.log(sd * math.sqrt(2 * math.pi))
    return out


def ratio(top: float, bottom: float) -> float | None:
    return float(top) / float(bottom) if bottom > 0 else None
