"""What the actuals alone say at each origin: the scale for MASE, and a seasonal naive forecast."""

from typing import NamedTuple

import numpy as np

from poolcast.distributions.curve import Grid
from poolcast.evaluation.history import History
from poolcast.numerics.kernel import Floats, Ints


class Naive(NamedTuple):
    scale: Floats
    """The mean absolute change over a season. NaN where that is unknown or 0."""
    point: Floats
    """The last season again."""
    sd: Floats
    """That of a seasonal random walk."""

    def quantiles(self, part: slice, grid: Grid) -> Floats:
        """``(level, lane)``"""
        return (self.point[part] + self.sd[part] * grid.z[:, None]).clip(grid.lower, grid.upper)


def seasonal_naive(history: History, season: int) -> Naive:
    series, period, value = history.observed
    first = min(period.min(), history.origin.min()) - season
    span = max(period.max(), history.period.max()) - first + 1
    places = series * span + (period - first)

    def value_at(of: Ints, when: Ints) -> Floats:
        wanted = of * span + (when - first)
        found = places.searchsorted(wanted).clip(max=len(places) - 1)
        return np.where(places[found] == wanted, value[found], np.nan)

    change = np.abs(value - value_at(series, period - season))
    known = ~np.isnan(change)
    running = np.zeros((3, len(value)))
    running[:, known] = np.ones(known.sum()), change[known], change[known] ** 2
    # Series by series, or a large one would swallow the digits of the next.
    for part in np.split(running, np.flatnonzero(np.diff(series)) + 1, axis=1):
        part.cumsum(axis=1, out=part)
    own = history.series.of_row
    latest = places.searchsorted(own * span + (history.origin - first), side="right") - 1
    count, absolute, squared = running[:, latest] * ((latest >= 0) & (series[latest] == own))
    count = np.maximum(count, 1)

    seasons = -((history.origin - history.period) // season)
    point = value_at(own, history.period - seasons * season)
    scale = np.where(absolute > 0, absolute / count, np.nan)
    return Naive(scale, point, np.sqrt(squared / count * seasons))
