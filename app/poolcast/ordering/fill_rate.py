"""The target that meets a share of the cycle's demand from stock."""

import numpy as np

from poolcast.contract.levels import SMALLEST_LEVEL
from poolcast.numerics.kernel import Floats
from poolcast.ordering.distribution import Curves

_HALVINGS = 30
_ENDS = np.array([[SMALLEST_LEVEL], [1 - SMALLEST_LEVEL]])


def target_for_shortage(
    required: Curves, owed_before: Curves | None, allowed: Floats
) -> tuple[Floats, Floats]:
    """The least position whose mean shortage is ``allowed``, and its chance of none.

    ``owed_before`` is the demand until the cycle starts, where what it lacks is carried into it.
    """
    bottom, top = required.quantiles(_ENDS)
    low, high = np.minimum(bottom - allowed, 0), top
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        short = required.short_and_left(middle)[0]
        if owed_before:
            short -= owed_before.short_and_left(middle)[0]
        enough = short <= allowed
        low, high = np.where(enough, low, middle), np.where(enough, middle, high)
    target = np.where(allowed > 0, high, top)
    nudge = 1e-6 * np.maximum(np.abs(target), 1e-6)
    slope = required.short_and_left(target + nudge)[1] - required.short_and_left(target)[1]
    return target, (slope / nudge).round(4).clip(1e-4, 1 - 1e-4)
