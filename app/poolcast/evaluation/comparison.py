"""Comparing forecasters. Any two are compared only on the forecasts that both made."""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from poolcast.contract.evaluation import Difference
from poolcast.evaluation.scores import ratio
from poolcast.numerics.kernel import Flags, Floats, Ints, kernel

BASELINE = ""
"""The baseline's name among the losses. No forecaster can have it."""

_RESAMPLES = 1000
_MOST_CLUSTERS = 2000  # more are merged, whole, which leaves the interval as it is
_FEWEST_CLUSTERS = 3
_FEW_SERIES = 10
_AT_ONCE = 20_000
_SAME = 1e-9
_ALL = slice(None)
_UNITS, _OWN, _THEIRS, _EXCESS, _SIZE = range(5)
_SERIES_RATIOS = (
    1e-2,
    1e2,
)  # so that one perfect or hopeless series cannot decide a geometric mean


@dataclass
class Losses:
    """A metric, as each forecaster's loss on each unit: a forecast, a block or an order."""

    series: Ints
    origin: Ints
    size: Floats | None = None
    """What the metric divides the loss by. Default: the number of units."""
    of: dict[str, Floats] = field(default_factory=dict)
    """By forecaster, NaN where it made none."""
    signed: bool = False
    """Whether a loss may be negative, so that a ratio would mean nothing."""
    scale: Floats | None = None
    """What each unit's loss is divided by first. NaN leaves the unit out."""

    def loss(self, name: str, part: slice = _ALL) -> Floats:
        return self.of[name][part] if self.scale is None else self.of[name][part] / self.scale[part]

    def made(self, name: str) -> Flags:
        return np.asarray(~np.isnan(self.loss(name)))

    def overlap(self, name: str, rival: str) -> Flags:
        return self.made(name) & self.made(rival)

    def contenders(self) -> list[str]:
        """Those that made enough of the forecasts not to lead by the luck of a few."""
        made = {name: np.count_nonzero(self.made(name)) for name in self.of if name}
        return [name for name, n in made.items() if n and 2 * n >= max(made.values())]

    def ranking(self, within: Flags | bool = True) -> dict[str, int]:
        """Ranks, best first, by the mean log of each one's loss over each rival's on the units that
        both have. Equals share a rank, and those that do not contend come last."""
        names = [name for name in self.of if name]
        sums, counts = np.zeros((2, len(names), len(names)))
        chosen = np.broadcast_to(within, len(self.series))
        for start in range(0, len(self.series) if names else 0, _AT_ONCE):
            part = slice(start, start + _AT_ONCE)
            losses = np.array([self.loss(name, part) for name in names])
            made = ~np.isnan(losses) & chosen[part]
            if (made == made[0]).all():  # as is usual
                sums += losses.sum(axis=1, where=made)[:, None]
                counts += np.count_nonzero(made[0])
            else:
                rivals = made.T.astype(np.float64)
                sums += np.where(made, losses, 0) @ rivals
                counts += rivals.T @ rivals
        if self.signed:
            gaps = (sums - sums.T) / counts.clip(1)
        else:
            logs = np.log(sums + (_SAME * sums.max(initial=0) or 1))
            gaps = logs - logs.T
        met = (counts > 0).sum(axis=1)
        standing, contenders = (gaps.sum(axis=1) / met.clip(1)).round(10), self.contenders()
        places = {
            name: (name not in contenders, standing[i]) for i, name in enumerate(names) if met[i]
        }
        in_order = sorted(places.values())
        return {
            name: in_order.index(places[name]) + 1
            for name in sorted(places, key=places.__getitem__)
        }

    def value(self, name: str) -> float | None:
        """The metric itself, on all that this forecaster made."""
        made = self.made(name)
        size = np.count_nonzero(made) if self.size is None else self.size.sum(where=made)
        return ratio(self.loss(name).sum(where=made), float(size))

    def best(self, within: Flags | bool = True) -> str | None:
        contenders = self.contenders()
        return next((name for name in self.ranking(within) if name in contenders), None)

    def beats(self, name: str, rival: str, within: Flags | bool = True) -> bool | None:
        """None if they have no forecast in common."""
        both = self.overlap(name, rival) & within
        own, theirs = self.loss(name).sum(where=both), self.loss(rival).sum(where=both)
        return bool(own < theirs - _SAME * abs(theirs)) if both.any() else None

    def against_baseline(self, name: str) -> tuple[float | None, float | None]:
        """The ratio of the sums, and the geometric mean of each series' ratio."""
        sums = self._paired(name, BASELINE, self.series)
        own, theirs = sums[:, _OWN], sums[:, _THEIRS]
        ratios = (own[theirs > 0] / theirs[theirs > 0]).clip(*_SERIES_RATIOS)
        by_series = float(np.exp(np.log(ratios).mean())) if len(ratios) else None
        return ratio(own.sum(), theirs.sum()), by_series

    def clusters(self, resample: str | None) -> Ints:
        series, origins = (
            np.unique(each, return_inverse=True)[1] for each in (self.series, self.origin)
        )
        last_series, last_origin = series.max(initial=0), origins.max(initial=0)
        few_series = last_series + 1 < _FEW_SERIES and last_origin > last_series
        by_origin = resample == "origins" or (few_series and not resample)
        return (origins if by_origin else series) % _MOST_CLUSTERS

    def difference(self, name: str, rival: str, clusters: Ints) -> Difference | None:
        sums = self._paired(name, rival, clusters)
        sums = sums[sums[:, _UNITS] > 0]
        if not len(sums):
            return None
        excess, counts = sums[:, _EXCESS], sums[:, _UNITS]
        sizes = sums[:, _SIZE] if sums[:, _SIZE].any() else counts
        result = Difference(int(counts.sum()), float(excess.sum() / sizes.sum()), None, None)
        if len(sizes) >= _FEWEST_CLUSTERS:
            drawn_excess, drawn_size = _resampled(_draws(len(sizes)), excess.copy(), sizes.copy())
            resampled = drawn_excess[drawn_size > 0] / drawn_size[drawn_size > 0]
            result.low, result.high = np.quantile(resampled, [0.025, 0.975]).tolist()
        return result

    def _paired(self, name: str, rival: str, group_of: Ints) -> Floats:
        """Sums for each group, over the units that both have."""
        size = np.empty(0) if self.size is None else self.size
        groups = int(group_of.max(initial=0)) + 1
        return _sum_pairs(self.loss(name), self.loss(rival), size, group_of, groups)


@kernel
def _sum_pairs(own: Floats, theirs: Floats, size: Floats, group_of: Ints, groups: int) -> Floats:
    sums = np.zeros((groups, _SIZE + 1))
    for i in range(len(own)):
        if not np.isnan(own[i] + theirs[i]):
            group = group_of[i]
            sums[group, _UNITS] += 1
            sums[group, _OWN] += own[i]
            sums[group, _THEIRS] += theirs[i]
            sums[group, _EXCESS] += own[i] - theirs[i]
            sums[group, _SIZE] += size[i] if len(size) else 1.0
    return sums


@lru_cache(maxsize=1)
def _draws(clusters: int) -> NDArray[np.uint16]:
    return (
        np.random.default_rng(0).integers(clusters, size=(_RESAMPLES, clusters)).astype(np.uint16)
    )


@kernel
def _resampled(draws: NDArray[np.uint16], excess: Floats, sizes: Floats) -> Floats:
    sums = np.empty((2, len(draws)))
    for resample in range(len(draws)):
        total_excess = total_size = 0.0
        for cluster in draws[resample]:
            total_excess, total_size = total_excess + excess[cluster], total_size + sizes[cluster]
        sums[0, resample], sums[1, resample] = total_excess, total_size
    return sums
