"""Choosing among candidates by validation in time order."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from poolcast.contract.recipe import Trial, Validation
from poolcast.contract.runtime import Runtime
from poolcast.evaluation.history import History
from poolcast.evaluation.scores import pinball, ratio
from poolcast.fitting.candidates import Candidate, Learner
from poolcast.fitting.conformal import points_needed
from poolcast.numerics.kernel import Flags, Floats, Ints

_FOLDS = 4
_FIRST_TRAINED_ON = 1 / 3  # of the origins
_WORTHWHILE = 0.002  # a smaller share of the loss is no reason for an addition, however sure
_SURE = 2.0  # standard errors


def latest(origin: Ints, within: Flags, window: int | None) -> Flags:
    """Those ``within`` that belong to its last ``window`` origins."""
    origins = np.unique(origin[within])
    return within & (origin >= origins[-window]) if window and window < len(origins) else within


def folds(history: History, window: int | None) -> Iterator[tuple[Flags, Flags]]:
    """What to learn from, with no actual dated after the origins judged, and what to judge."""
    origins = np.unique(history.origin)
    judged = origins[max(round(len(origins) * _FIRST_TRAINED_ON), 1) :]
    for part in np.array_split(judged, min(_FOLDS, len(judged))) if len(judged) else ():
        later = np.isin(history.origin, part)
        known = latest(history.origin, history.known_by_all(later), window)
        if known.sum() >= points_needed(history.levels):
            yield known, later


def predictions(
    learner: Learner, later: History, field: Sequence[Candidate]
) -> Iterator[tuple[Candidate, Floats]]:
    levels = learner.history.levels
    for pool, sharing in groupby(field, key=lambda each: each.pool):
        recipe = learner.weighted(pool)
        plain, own = learner.pooled(recipe, later.forecasts), None
        for (scale, by), alike in groupby(sharing, key=lambda each: (each.scale, each.by)):
            calibration = None
            if scale:
                own = learner.pooled(recipe, learner.history.forecasts) if own is None else own
                calibration = learner.calibration(own, levels, scale, by)
            for candidate in alike:
                yield candidate, learner.applied(calibration, candidate.whole_units, plain, later)


class Contest:
    """Every candidate's loss on forecasts that it had not seen, summed by series and by origin."""

    def __init__(self, history: History) -> None:
        self._levels = np.array(history.levels)
        self._top = int(np.abs(self._levels - 0.9).argmin())
        self._origins, self._series = np.unique(history.origin), len(history.series.names)
        self._by_series: dict[Candidate, Any] = defaultdict(float)
        self._by_origin: dict[Candidate, Any] = defaultdict(float)
        self._hits: dict[Candidate, int] = defaultdict(int)
        self._size, self.n = 0.0, 0

    def judge(self, learner: Learner, later: History, field: Sequence[Candidate]) -> None:
        actual, origin = later.actual, self._origins.searchsorted(later.origin)
        self._size, self.n = self._size + np.abs(actual).sum(), self.n + len(actual)
        for candidate, curve in predictions(learner, later, field):
            scores = pinball(curve.T[:, None], actual, self._levels)
            self._by_series[candidate] += np.bincount(
                later.series.of_row, scores.loss[:, 0], self._series
            )
            self._by_origin[candidate] += np.bincount(origin, scores.loss[:, 0], len(self._origins))
            self._hits[candidate] += int(scores.hits[0, self._top])

    def loss(self, candidate: Candidate) -> float:
        return float(self._by_origin[candidate].sum())

    def clearly_worse(self, candidate: Candidate, rival: Candidate, errors: float = 1) -> bool:
        """By so many standard errors between series, and by one between origins."""
        excess = self.loss(candidate) - self.loss(rival)
        margins = [_WORTHWHILE * self.loss(rival)]
        for sums in (self._by_series, self._by_origin):
            judged = sums[candidate] + sums[rival] > 0
            gaps = (sums[candidate] - sums[rival])[judged]
            if len(gaps) > 1:
                margins.append(errors * gaps.std(ddof=1) * len(gaps) ** 0.5)
                errors = 1
        return bool(excess > max(margins))

    def trials(self) -> list[Trial]:
        return [
            Trial(
                name=str(each),
                mwql=ratio(2 * self.loss(each), self._size),
                coverage=self._hits[each] / self.n,
            )
            for each in sorted(self._hits, key=self.loss)
        ]


def is_miscalibrated(learner: Learner, candidate: Candidate, *, by_origin: bool) -> bool:
    """Whether its pool's p90 misses its level by more than chance, even allowing for ties."""
    history = learner.history
    (p90,) = learner.pooled(learner.weighted(candidate.pool), history.forecasts, [0.9])
    origin = np.unique(history.origin, return_inverse=True)[1]
    for surprises in ((history.actual > p90) - 0.1, 0.1 - (history.actual >= p90)):
        sums = np.bincount(origin, surprises)
        spread = sums.var(ddof=1) * len(sums) if by_origin and len(sums) > 1 else 0
        if surprises.sum() > _SURE * max(0.09 * len(p90), spread) ** 0.5:
            return True
    return False


def choose(
    history: History,
    final: Learner,
    field: list[Candidate],
    given: dict[str, Any],
    window: int | None,
    runtime: Runtime,
) -> tuple[Candidate, Validation]:
    contest, splits = Contest(history), list(folds(history, window))
    for done, (known, judged) in enumerate(splits):
        runtime.progress(done, len(splits) + 2)
        contest.judge(
            Learner(history.only(known), given, runtime.quiet()), history.only(judged), field
        )
    held_out = contest.n
    if not held_out:  # in sample, every addition looks good: only the scale is left to choose
        first = field[0]
        field = [each for each in field if each._replace(scale=first.scale) == first]
        contest.judge(final, final.history, field)

    def simplest(among: list[Candidate]) -> Candidate:
        best = min(among, key=contest.loss)
        close = [each for each in among if not (held_out and contest.clearly_worse(each, best))]
        return min(close, key=lambda each: (each.additions(final.plan.method), contest.loss(each)))

    chosen = simplest(field)
    # The best of many candidates is partly lucky, so leaving the plainest takes more evidence.
    if held_out and not contest.clearly_worse(field[0], min(field, key=contest.loss), _SURE):
        chosen = field[0]
    # A p90 that is not a p90 is a clear loss too, even where the pinball loss hardly shows it.
    calibrated = [
        each for each in field if each.scale and each._replace(scale=None, by=None) == chosen
    ]
    if calibrated:
        mended = simplest(calibrated)
        # If calibration lost in validation, the miss may be no more than a few bad origins.
        lost = bool(held_out) and contest.loss(mended) > contest.loss(chosen)
        harmful = lost and contest.clearly_worse(mended, chosen)
        if not harmful and is_miscalibrated(final, chosen, by_origin=lost):
            chosen = mended
    return chosen, Validation(chosen=str(chosen), forecasts=held_out, tried=contest.trials())
