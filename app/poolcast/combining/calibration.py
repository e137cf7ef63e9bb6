"""Applying a recipe's corrections to combined quantiles."""

import numpy as np

from poolcast.contract.learned import Calibration
from poolcast.data.index import Groups, Index, fold
from poolcast.distributions.curve import ANCHORS, Grid
from poolcast.numerics.kernel import Floats, Ints, greater, kernel, lesser
from poolcast.numerics.network import merging_network, sort_rows


class Calibrator:
    def __init__(
        self,
        calibration: Calibration,
        members: Grid,
        *,
        tails: bool,
        first_step: int,
    ) -> None:
        """Without ``tails`` it keeps to the members' levels, whose results are the same."""
        self.by, self._offset = calibration.by, calibration.offset
        self._first_step, self._step_offset = first_step, calibration.step_offset
        self._keeps_zero = calibration.keeps_zero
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

    def rows(self, index: Index, count: int) -> Ints:
        """Each forecast's row of corrections: 0, the overall ones, if it has none of its own."""
        if self.by and fold(self.by) == "step" and index.step is not None:
            return self._rows_by_step(index.step, index)
        groups = (index.key(self.by) or index.group) if self.by else None
        return self._rows_of(groups) if groups else np.zeros(count, np.int64)

    def _rows_of(self, groups: Groups) -> Ints:
        return np.array([self._rows.get(name, 0) for name in groups.names], np.int64)[groups.of_row]

    def _rows_by_step(self, step: Ints, index: Index) -> Ints:
        offset = self._step_offset + (self._first_step - 1 if index.counted else 0)
        rows = self._rows_of(Groups.of(step + offset))
        if index.doubt is None:
            return rows
        rival = self._rows_of(Groups.of(index.doubt.step + offset))
        if (rival == rows).all():
            return rows
        # The steps that the recipe was fitted on tell which calendar it knows.
        ahead = step > 0
        if index.doubt.unlikely and not rival[ahead].all():
            return rows
        if index.doubt.unlikely and not rows[ahead].all():
            return rival
        raise index.doubt.error

    def apply(self, curve: Floats, rows: Ints) -> Floats:
        """Correct ``(level, lane)`` quantiles. The result rises and lies within the bounds."""
        if self._additive:
            moved = _added(
                curve, width_of(curve, self.grid) + self._offset, self._corrections, rows
            )
        else:
            moved = _multiplied(curve, self._offset, self._corrections, rows)
        if self._keeps_zero:
            moved[:, (curve[0] == 0) & (curve[-1] == 0)] = 0
        return _in_order(moved, self._first, *self._network, self.grid.lower, self.grid.upper)


def width_of(curve: Floats, grid: Grid) -> Floats:
    """p90 - p10 of ``(level, lane)`` quantiles."""
    near = [int(np.abs(grid.levels - level).argmin()) for level in ANCHORS[::2]]
    if grid.levels[near].tolist() == list(ANCHORS[::2]):
        return np.asarray(curve[near[1]] - curve[near[0]])
    low, high = grid.read(curve[None], grid.stencil(ANCHORS[::2]))[0]
    return np.asarray(high - low)


@kernel
def _added(curve: Floats, unit: Floats, corrections: Floats, rows: Ints) -> Floats:
    moved = np.empty(curve.shape)
    for level in range(len(curve)):
        own, correction = curve[level], corrections[level]
        for lane in range(len(own)):
            moved[level, lane] = own[lane] + correction[np.uint64(rows[lane])] * unit[lane]
    return moved


@kernel
def _multiplied(curve: Floats, offset: float, factors: Floats, rows: Ints) -> Floats:
    moved = np.empty(curve.shape)
    for level in range(len(curve)):
        own, factor = curve[level], factors[level]
        for lane in range(len(own)):
            growth = factor[np.uint64(rows[lane])] - 1.0
            moved[level, lane] = own[lane] + growth * (own[lane] + offset)
    return moved


@kernel
def _in_order(
    moved: Floats, first: int, pairs: Ints, ranks: Ints, lower: float, upper: float
) -> Floats:
    """``first`` is the row of the members' lowest level."""
    levels, lanes = moved.shape
    out = np.empty((levels, lanes))
    for level in range(levels):
        row = moved[level]
        for lane in range(lanes):
            row[lane] = lesser(greater(row[lane], lower), upper)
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
