"""Comparing forecasters. Any two are compared only on the forecasts that both made."""

from dataclasses import dataclass, field

import numpy as np

from poolcast.contract.evaluation import Difference
from poolcast.evaluation.scores import ratio
from poolcast.numerics.kernel import Flags, Floats, Ints

BASELINE = ""
"""The baseline's name among the losses. No forecaster can have it."""

_RESAMPLES = 1000
_MOST_CLUSTERS = 2000  # more are merged, whole, which leaves the interval as it is
_FEWEST_CLUSTERS = 3
_FEW_SERIES = 10
_AT_ONCE = 20_000
_SAME = 1e-9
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

    def overlap(self, name: str, other: Floats, within: Flags | bool = True) -> Flags:
        return np.asarray(~np.isnan(self.of[name] + other) & within)

    def contenders(self) -> list[str]:
        """Those that made enough of the forecasts not to lead by the luck of a few."""
        made = {name: np.count_nonzero(~np.isnan(loss)) for name, loss in self.of.items() if name}
        return [name for name, n in made.items() if n and 2 * n >= max(made.values())]

    def ranking(self, within: Flags | bool = True) -> dict[str, int]:
        """Ranks, best first, by the mean log of each one's loss over each rival's on the units that
        both have. Equals share a rank, and those that do not contend come last."""
        names = [name for name in self.of if name]
        sums, counts = np.zeros((2, len(names), len(names)))
        chosen = np.broadcast_to(within, len(self.series))
        for start in range(0, len(self.series) if names else 0, _AT_ONCE):
            part = slice(start, start + _AT_ONCE)
            losses = np.array([self.of[name][part] for name in names])
            made = ~np.isnan(losses) & chosen[part]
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
        made = ~np.isnan(self.of[name])
        size = made.sum() if self.size is None else self.size[made].sum()
        return ratio(self.of[name][made].sum(), size)

    def best(self, within: Flags | bool = True) -> str | None:
        contenders = self.contenders()
        return next((name for name in self.ranking(within) if name in contenders), None)

    def beats(self, name: str, rival: str, within: Flags | bool = True) -> bool | None:
        """None if they have no forecast in common."""
        both = self.overlap(name, self.of[rival], within)
        own, theirs = self.of[name].sum(where=both), self.of[rival].sum(where=both)
        return bool(own < theirs - _SAME * abs(theirs)) if both.any() else None

    def against_baseline(self, name: str) -> tuple[float | None, float | None]:
        """The ratio of the sums, and the geometric mean of each series' ratio."""
        both = self.overlap(name, self.of[BASELINE])
        own, theirs = (
            np.bincount(self.series[both], self.of[who][both]) for who in (name, BASELINE)
        )
        ratios = (own[theirs > 0] / theirs[theirs > 0]).clip(*_SERIES_RATIOS)
        return ratio(own.sum(), theirs.sum()), float(np.exp(np.log(ratios).mean())) if len(
            ratios
        ) else None

    def clusters(self, resample: str | None) -> Ints:
        series, origins = (
            np.unique(each, return_inverse=True)[1] for each in (self.series, self.origin)
        )
        few = series.max(initial=0) + 1 < _FEW_SERIES and origins.max(initial=0) > series.max(
            initial=0
        )
        return (
            origins if resample == "origins" or (few and not resample) else series
        ) % _MOST_CLUSTERS

    def difference(self, name: str, rival: str, clusters: Ints) -> Difference | None:
        both = self.overlap(name, self.of[rival])
        if not both.any():
            return None
        members = clusters[both]
        counts = np.bincount(members)
        excess = np.bincount(members, (self.of[name] - self.of[rival])[both])[counts > 0]
        sizes = counts if self.size is None else np.bincount(members, self.size[both])
        sizes = (sizes if sizes.any() else counts)[counts > 0]
        result = Difference(int(both.sum()), float(excess.sum() / sizes.sum()), None, None)
        if len(sizes) >= _FEWEST_CLUSTERS:
            draws = _resamples(len(sizes))
            totals = sizes[draws].sum(axis=1)
            resampled = excess[draws].sum(axis=1)[totals > 0] / totals[totals > 0]
            result.low, result.high = np.quantile(resampled, [0.025, 0.975]).tolist()
        return result


def _resamples(clusters: int) -> Ints:
    return np.random.default_rng(0).integers(clusters, size=(_RESAMPLES, clusters))
