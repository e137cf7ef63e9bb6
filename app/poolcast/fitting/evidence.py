"""How much each past forecast counts in learning."""

import numpy as np

from poolcast.evaluation.history import History
from poolcast.numerics.kernel import Floats, Ints

_HALF_LIFE = 36  # origins
LEAST_SIZE = 0.05
"""Of the mean, so that a series of zeros does not count without limit."""


def origin_numbers(history: History) -> Ints:
    """0 for the earliest origin, 1 for the next, and so on."""
    return np.unique(history.origin, return_inverse=True)[1]


def recency(origin: Ints) -> Floats:
    return np.asarray(0.5 ** ((origin.max() - origin) / _HALF_LIFE))


def means_by(group: Ints, values: Floats, weights: Floats | None = None) -> Floats:
    """Each group's mean, and 0 for a group that has no rows."""
    sums = np.bincount(group, values if weights is None else values * weights)
    return np.asarray(sums / np.bincount(group, weights).clip(1e-300))


def evened(history: History, size: Floats) -> Floats:
    """A weight for each forecast, whose errors are of about this ``size``.

    Unweighted, a few large series in a few wild weeks would decide everything. So a series counts
    by the square root of its size, every origin counts alike, and old ones fade.
    """
    series, origin = history.series.of_row, origin_numbers(history)
    floor = LEAST_SIZE * size.mean() or 1.0
    weights = (means_by(series, size)[series] + floor) ** -0.5
    weights /= means_by(origin, size, weights)[origin] + LEAST_SIZE * floor
    return np.asarray(weights * recency(origin))


def independent_share(history: History) -> float:
    """Steps from one origin err together, so they count as one forecast."""
    origin = origin_numbers(history)
    return len(np.unique(history.series.of_row * (origin.max() + 1) + origin)) / len(origin)
