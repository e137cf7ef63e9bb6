"""Applying a recipe's corrections to combined quantiles."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from poolcast.contract.recipe import Calibration
from poolcast.distributions.curve import ANCHORS, Grid
from poolcast.numerics.kernel import Floats, Ints, greater, kernel, lesser
from poolcast.numerics.network import merging_network, sort_rows

CALIBRATIONS: tuple[Literal["overall", "group", "fallback"] | None, ...] = (
    None,
    "overall",
    "group",
    "fallback",
)

ROUNDED_BELOW = 0.9
"""Rounding p90 and beyond would undo the coverage that calibration gave them."""


class Calibrator:
    def __init__(self, calibration: Calibration, members: Grid, *, tails: bool) -> None:
        """Without ``tails`` it keeps to the members' levels, whose results are the same."""
        self.by, self._offset = calibration.by, calibration.offset
        self.by_step = (calibration.by or "").casefold() == "step"
        self._additive = calibration.scale == "additive"
        beyond = members.beyond(calibration.levels)
        kept = ~beyond | tails
        self.grid = Grid.of(np.compress(kept, calibration.levels), members.lower, members.upper)
        self._first = int(beyond[kept].argmin())
        self._network = merging_network(len(members.levels))
        self._rows = {name: row for row, name in enumerate(calibration.groups, start=1)}
        rows = [each.corrections for each in (calibration.overall, *calibration.groups.values())]
        corrections = np.array(rows, np.float64)[:, kept].T.copy()
        self._corrections = corrections if self._additive else np.exp(corrections)

    def rows_of(self, groups: Iterable[object]) -> Ints:
        """Each group's row of corrections: 0, the overall ones, if it has none of its own."""
        return np.array([self._rows.get(str(group), 0) for group in groups], np.int64)

    def apply(self, curve: Floats, rows: Ints) -> Floats:
        """Correct ``(level, lane)`` quantiles. The result rises and lies within the bounds."""
        unit = (width_of(curve, self.grid)[None] if self._additive else curve) + self._offset
        bounds = (self.grid.lower, self.grid.upper)
        return _correct(curve, unit, self._corrections, rows, self._first, *self._network, *bounds)


def width_of(curve: Floats, grid: Grid) -> Floats:
    """p90 - p10 of ``(level, lane)`` quantiles."""
    near = [int(np.abs(grid.levels - level).argmin()) for level in ANCHORS[::2]]
    if grid.levels[near].tolist() == list(ANCHORS[::2]):
        return np.asarray(curve[near[1]] - curve[near[0]])
    low, high = grid.read(curve[None], grid.stencil(ANCHORS[::2]))[0]
    return np.asarray(high - low)


def to_whole_units(quantiles: Floats, levels: ArrayLike, ceiling: Floats, lower: float) -> Floats:
    """Round ``(level, lane)`` quantiles below ROUNDED_BELOW, up to its value, ``ceiling``."""
    rounded = np.minimum(np.maximum(quantiles.round(), lower), ceiling)
    return np.where(np.less(levels, ROUNDED_BELOW)[:, None], rounded, quantiles)


@kernel
def _correct(
    curve: Floats,
    unit: Floats,
    corrections: Floats,
    rows: Ints,
    first: int,
    pairs: Ints,
    ranks: Ints,
    lower: float,
    upper: float,
) -> Floats:
    """``unit`` has one row if corrections are added in that unit, else they multiply each row."""
    levels, lanes = curve.shape
    moved, out = np.empty((levels, lanes)), np.empty((levels, lanes))
    for level in range(levels):
        size, none = (unit[0], 0.0) if len(unit) == 1 else (unit[level], 1.0)
        correction = corrections[level]
        for lane in range(lanes):
            value = curve[level, lane] + (correction[np.uint64(rows[lane])] - none) * size[lane]
            moved[level, lane] = lesser(greater(value, lower), upper)
    # The members' levels are sorted among themselves; the tails then lead away from them.
    sort_rows(moved[first:], pairs)
    for level in range(first, levels):
        inside = level - first < len(ranks)
        source = moved[first + ranks[level - first] if inside else level]
        floor = source if inside else out[level - 1]
        for lane in range(lanes):
            out[level, lane] = greater(source[lane], floor[lane])
    for level in range(first - 1, -1, -1):
        for lane in range(lanes):
            out[level, lane] = lesser(moved[level, lane], out[level + 1, lane])
    return out
