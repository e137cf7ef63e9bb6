"""Split conformal corrections: at each level, the error of rank ⌈(n + 1)·level⌉."""

import math
from collections.abc import Sequence

import numpy as np

from poolcast.combining.calibration import width_of
from poolcast.contract.learned import Calibration, Corrections, Scale
from poolcast.data.index import Groups
from poolcast.distributions.curve import Grid
from poolcast.numerics.kernel import Flags, Floats

_TAILS = (0.01, 0.025, 0.05, 0.95, 0.975, 0.99)
_OFFSET_IN_WIDTHS = 0.05
_LARGEST = 50.0


def points_needed(levels: Sequence[float]) -> int:
    """With fewer errors than this, the rank of an outermost level would lie beyond them."""
    return math.ceil(1 / min(min(levels), 1 - max(levels)) - 1 - 1e-9)


def with_tails(levels: Sequence[float], n: int) -> list[float]:
    """The members' levels, and those tail levels that ``n`` errors can calibrate."""
    beyond = [level for level in _TAILS if not levels[0] <= level <= levels[-1]]
    return sorted([*levels, *(level for level in beyond if n >= points_needed([level]))])


def can_multiply(curve: Floats, actual: Floats, grid: Grid) -> bool:
    return bool(actual.min() >= 0 and (grid.lower >= 0 or np.median(curve[0]) >= 0))


def calibrate(
    curve: Floats,
    actual: Floats,
    grid: Grid,
    tails: Flags,
    scale: Scale,
    by: tuple[str, Groups] | None,
) -> Calibration:
    """Fit to ``(level, forecast)`` quantiles. ``tails`` marks the levels beyond the members'."""
    width = width_of(curve, grid)
    # A forecast of zero, or of zero width, needs some unit to be corrected in.
    small = _OFFSET_IN_WIDTHS * float(width.mean() or np.abs(actual).mean()) or 1.0
    if scale == "additive":
        offset = small if width.min() < small else 0.0
        errors = ((actual - curve) / (width + offset)).clip(-1e50, 1e50)
    else:
        whole = bool((actual % 1 == 0).all())
        offset = 0.0 if min(actual.min(), curve[~tails].min()) > 0 else 1.0 if whole else small
        logs = np.log((actual + offset).clip(1e-200)) - np.log((curve + offset).clip(1e-200))
        errors = logs.clip(-_LARGEST, _LARGEST)

    overall, groups = _ranked(errors, grid.levels), {}
    if by:
        index, names = by[1]
        order = index.argsort(kind="stable")
        parts = np.split(
            errors[:, order], np.bincount(index, minlength=len(names)).cumsum()[:-1], axis=1
        )
        needed = points_needed(grid.levels[~tails].tolist())
        groups = {
            name: _of_group(part, grid.levels, overall)
            for name, part in zip(names, parts, strict=True)
            if part.shape[1] >= needed
        }
    return Calibration(
        scale=scale,
        offset=offset,
        levels=grid.levels.tolist(),
        overall=Corrections(n=len(actual), corrections=overall.tolist()),
        by=by[0] if by else None,
        groups=groups,
        keeps_zero=True,
    )


def _ranked(errors: Floats, levels: Floats) -> Floats:
    n = errors.shape[1]
    ranks = np.ceil((n + 1) * levels - 1e-9).clip(1, n).astype(int) - 1
    return np.array(
        [np.partition(row, rank)[rank] for row, rank in zip(errors, ranks, strict=True)]
    )


def _of_group(errors: Floats, levels: Floats, overall: Floats) -> Corrections:
    """At tail levels that it is too thin for, a group follows the overall corrections."""
    n, own = errors.shape[1], _ranked(errors, levels)
    able = np.flatnonzero((n + 1) * np.minimum(levels, 1 - levels) >= 1 - 1e-9)
    nearest = np.arange(len(levels)).clip(able[0], able[-1])
    return Corrections(
        n=n, corrections=(own[nearest] + (overall - overall[nearest])).clip(-1e50, 1e50).tolist()
    )
