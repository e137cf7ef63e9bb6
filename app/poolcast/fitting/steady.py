"""The default calibration, which corrects only errors that were steady over time.

The correction that a level needs is that level's quantile of the errors, in widths. It is also
found in each of a few stretches of time, and kept as far as it stands out from how they differ.
The centre must stand out much further than the spread: a wrong centre harms every level.
"""

from typing import NamedTuple

import numpy as np

from poolcast.combining.calibration import width_of
from poolcast.contract.learned import Calibration, Corrections
from poolcast.data.index import Groups
from poolcast.distributions.curve import Grid
from poolcast.evaluation.history import History
from poolcast.fitting.conformal import points_needed
from poolcast.fitting.evidence import evened, means_by, origin_numbers
from poolcast.numerics.kernel import Flags, Floats, Ints, kernel

FEWEST_ORIGINS = 3
ROWS_PER_POINT = 3
"""How many times the forecasts that a conformal correction would need."""

_STRETCHES = 8
# Standard errors, under which nothing is corrected. At twice as many, 94% is.
_SURE_OF_CENTRE, _SURE_OF_SPREAD, _SURE_OF_GROUP = 3.0, 1.6, 2.0
# Errors made while demand trebled say little of those to come when it falls. Between these
# ratios of the largest stretch's demand to the smallest's, the corrections fade out.
_STEADY_SWING, _WILD_SWING = 1.5, 2.5
_NARROWEST, _WIDEST = 0.25, 4.0  # times a level's usual distance from the median
_NEGLIGIBLE = 0.01  # widths
_Z_90 = 1.2815515655446004


class Calibrated(NamedTuple):
    calibration: Calibration | None
    why_not: str = ""


class Needed(NamedTuple):
    """Corrections that a history asks for. The last axis is the level."""

    overall: Floats
    by_stretch: Floats
    """With the stretch on a first axis. NaN where one has no forecasts."""

    def less(self, other: "Needed") -> "Needed":
        return Needed(self.overall - other.overall, self.by_stretch - other.by_stretch)

    def kept(self, levels: Flags, sure: float) -> Floats:
        """The share of the corrections at these levels to keep, with a last axis of 1."""
        stretches = np.ma.masked_invalid(self.by_stretch[..., levels])
        variance = stretches.var(axis=0, ddof=1) / stretches.count(axis=0)
        variance = np.where(stretches.count(axis=0) < FEWEST_ORIGINS, np.inf, variance.filled(0))
        standing = (self.overall[..., levels] ** 2 / (variance + 1e-12)).mean(
            axis=-1, keepdims=True
        )
        return np.asarray(1 - (sure**2 / np.maximum(standing, sure**2)) ** 2)


def calibrate_steadily(
    history: History, curve: Floats, grid: Grid, tails: Flags, by: tuple[str, Groups] | None
) -> Calibrated:
    """Fit to ``(level, forecast)`` quantiles. ``tails`` marks the levels beyond the members'."""
    width = width_of(curve, grid)
    median = grid.read(curve[None], grid.stencil([0.5]))[0, 0]
    origin = origin_numbers(history)
    origins = int(origin.max()) + 1
    stretch = origin * min(_STRETCHES, origins) // origins
    swing = _swing(history, np.abs(median) + width, stretch)
    if swing >= _WILD_SWING:
        return Calibrated(None, f"demand changed {swing:.1f}-fold within this history")
    if not (wide := width > 0).any():
        return Calibrated(None, "the forecasts have no width to correct")

    errors = ((history.actual - np.vstack([curve, median]))[:, wide] / width[wide]).clip(-1e9, 1e9)
    counts_for = (evened(history, width) * width)[wide]
    groups = by[1].take(np.flatnonzero(wide)) if by else None
    overall, by_group = _needed(errors, np.r_[grid.levels, 0.5], counts_for, stretch[wide], groups)
    trust = np.interp(np.log(swing), np.log([_STEADY_SWING, _WILD_SWING]), [1, 0])
    distance = (curve - median)[:, wide] / width[wide] @ counts_for / counts_for.sum()

    def corrections(kept: Floats, n: int) -> Corrections:
        centre, moves = kept[-1], kept[:-1] - kept[-1]
        ends = np.sort([distance * (_NARROWEST - 1), distance * (_WIDEST - 1)], axis=0)
        return Corrections(n=n, corrections=(trust * (centre + moves.clip(*ends))).tolist())

    kept = _kept(overall, grid, tails)
    own: dict[str, Corrections] = {}
    if groups and by_group:
        gaps = by_group.less(Needed(overall.overall, overall.by_stretch[:, None]))
        share = gaps.kept(np.r_[~tails, False], _SURE_OF_GROUP)
        rows = kept + share * (by_group.overall - kept)
        sizes = np.bincount(groups.of_row, minlength=len(groups.names))
        able = np.isfinite(gaps.by_stretch[..., 0]).sum(axis=0) >= FEWEST_ORIGINS
        able &= sizes >= ROWS_PER_POINT * points_needed(grid.levels[~tails].tolist())
        own = {groups.names[i]: corrections(rows[i], int(sizes[i])) for i in np.flatnonzero(able)}
    whole = corrections(kept, int(wide.sum()))
    if max(np.abs(each.corrections).max() for each in (whole, *own.values())) < _NEGLIGIBLE:
        return Calibrated(None, "no error stood out steadily over time")
    return Calibrated(
        Calibration(
            scale="additive",
            offset=0,
            levels=grid.levels.tolist(),
            overall=whole,
            by=by[0] if by else None,
            groups=own,
            keeps_zero=True,
        )
    )


def _swing(history: History, size: Floats, stretch: Ints) -> float:
    """The largest stretch's demand over the smallest's, each series against its own mean."""
    usual = means_by(history.series.of_row, size)[history.series.of_row]
    counts_for = np.sqrt(usual)
    by_stretch = means_by(stretch, size / usual.clip(1e-300), counts_for)
    return float(by_stretch.max() / max(by_stretch.min(), 1e-3)) or 1.0


def _needed(
    errors: Floats, levels: Floats, counts_for: Floats, stretch: Ints, groups: Groups | None
) -> tuple[Needed, Needed | None]:
    order, stretches = errors.argsort(axis=1), int(stretch.max()) + 1

    def of(group_of: Ints, count: int) -> Needed:
        overall = _quantiles(errors, order, levels, counts_for, group_of, count)
        cell = stretch * count + group_of
        cells = _quantiles(errors, order, levels, counts_for, cell, stretches * count)
        return Needed(overall, cells.reshape(stretches, count, -1))

    overall, by_stretch = of(np.zeros_like(stretch), 1)
    by_group = of(groups.of_row, len(groups.names)) if groups else None
    return Needed(overall[0], by_stretch[:, 0]), by_group


def _kept(needed: Needed, grid: Grid, tails: Flags) -> Floats:
    """The corrections at the grid's levels, and last the median's."""
    is_median = np.r_[np.zeros(len(tails), bool), True]
    centre_share = needed.kept(is_median, _SURE_OF_CENTRE)
    centre = centre_share * needed.overall[-1]
    # What is not trusted at the centre is not let in through the levels beside it.
    nearness = np.r_[1 - np.minimum(np.abs(grid.z) / _Z_90, 1), 1]
    rest = Needed(*(each - centre - nearness * (each[..., -1:] - centre) for each in needed))
    kept = np.full(len(is_median), centre)
    for side in (grid.levels < 0.5, grid.levels > 0.5):
        share = centre_share
        for band in (np.r_[side & ~tails, False], np.r_[side & tails, False]):
            if band.any():  # each is corrected at least as fully as the levels inside it
                share = np.maximum(share, rest.kept(band, _SURE_OF_SPREAD))
                kept[band] += share * rest.overall[band]
    return kept


@kernel
def _quantiles(
    errors: Floats, order: Ints, levels: Floats, weights: Floats, cell_of: Ints, cells: int
) -> Floats:
    """``(cell, level)``: each level's weighted quantile of its own row of errors."""
    out, totals, counts = np.full((cells, len(levels)), np.nan), np.zeros(cells), np.zeros(cells)
    for i in range(len(weights)):
        totals[cell_of[i]] += weights[i]
        counts[cell_of[i]] += 1
    totals += totals / counts  # the forecast to come is one more, as in the conformal rank
    for level in range(len(levels)):
        left = totals * levels[level]
        for i in order[level]:
            cell = cell_of[i]
            if left[cell] > 0:
                out[cell, level] = errors[level, i]
                left[cell] -= weights[i]
    return out
