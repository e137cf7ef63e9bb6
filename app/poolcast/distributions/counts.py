"""Telling counts from amounts, and the upper tail that a count's quantiles hide.

The deciles of a slow mover, such as 0 … 0, 1, 1, are steps of a staircase. Read as a curve they
say that 2 can never happen, and that 0.4 can.
"""

import numpy as np

from poolcast.distributions.curve import Grid
from poolcast.numerics.kernel import Flags, Floats

SMALL_COUNT = 30
"""Above it, one unit is small beside the spread, and a curve serves as well."""

_NEXT_TO_NOTHING = 0.05
_OVERDISPERSION = 1.2  # the most that the tail may be wider than the quantiles suggest


def are_counts(steps: Floats) -> Flags:
    """``(member, item)``, from ``(member, level, item, step)``: small whole numbers, of which some
    are one apart. Multiples of 10 or 12 are no sign of single units."""
    found = steps[:, -1].max(axis=2) <= SMALL_COUNT
    if found.any():
        found &= (steps == steps.round()).all(axis=(1, 3))
        found &= (np.diff(steps, axis=1) == 1).any(axis=(1, 3))
    return np.asarray(found)


def are_sparse(steps: Floats) -> Flags:
    """Likewise: small amounts that may be nothing at every step, as a slow mover's are."""
    lowest, highest = steps[:, 0].max(axis=2), steps[:, -1].max(axis=2)
    return np.asarray((lowest <= _NEXT_TO_NOTHING) & (highest <= SMALL_COUNT))


def tail_spread(curves: Floats, counts: Flags, grid: Grid) -> Floats:
    """``(step, lane)``: how far ``(step, level, lane)`` quantiles rise for each z past the top."""
    lowest, top, gap = curves[:, 0], curves[:, -1], curves[:, -1] - curves[:, -2]
    if not counts.any():
        return np.asarray(gap / (grid.z[-1] - grid.z[-2]))
    # A gap between counts is uncertain by a unit. Where it tells little, a Poisson tail stands in.
    by_gap = np.maximum(gap - counts, 0) / (grid.z[-1] - grid.z[-2])
    poisson = np.sqrt(np.maximum(top - 0.25, 0))
    widest = _OVERDISPERSION * (top - lowest + 1) / (grid.z[-1] - grid.z[0])
    spread: Floats = np.where(
        counts & (top > lowest), np.maximum(by_gap, np.minimum(poisson, widest)), by_gap
    )
    return spread
