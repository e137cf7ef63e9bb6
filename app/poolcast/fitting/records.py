"""What the members' records say, overall and for each series, as a recipe's weights."""

from typing import Any

import numpy as np

from poolcast.combining.weighing import position_of
from poolcast.contract.learned import SeriesFactors, StepFactors
from poolcast.evaluation.history import History
from poolcast.evaluation.scores import pinball
from poolcast.fitting.evidence import evened, independent_share, origin_numbers, recency
from poolcast.fitting.weights import LogWeights, Sample, best_weights
from poolcast.numerics.kernel import Floats

_MOST_VALUES = 1_500_000  # of the sample that the overall weights are fitted to
_ORIGINS_PER_MEMBER = 1 / 3  # at which what was learned is half trusted
_TILT = 4.0  # a series' weight goes as the member's relative loss there, to minus this power
_HALF_TILT_AT = 8  # origins
_LEAST_LOSS = 0.02  # of the mean, so that a series with next to no error is not tilted
_LEAST_WEIGHT, _LARGEST_FACTOR = 1e-9, 1000.0


class Records:
    def __init__(self, history: History, members: Floats) -> None:
        """``members`` is ``(member, level, forecast)``, NaN where one is absent."""
        self._history, self._levels = history, np.array(history.levels)
        self._members = np.ascontiguousarray(members.transpose(2, 0, 1))
        self._present = ~np.isnan(self._members[:, :, 0])
        self._filled = np.where(self._present[:, :, None], self._members, 0)
        mean = self._filled.sum(axis=1) / self._present.sum(axis=1)[:, None]
        self._plain_loss = pinball(mean[:, None], history.actual, self._levels).loss[:, 0]
        self._origin = origin_numbers(history)
        # However many series there are, they share each origin's luck, and among many members some
        # will have had it at every one of a few origins.
        origins, half_trusted = self._origin.max() + 1, _ORIGINS_PER_MEMBER * len(members)
        self._trust = origins**2 / (origins**2 + half_trusted**2)

    def weights(self, weighting: str, *, by_level: bool) -> dict[str, Any]:
        """The recipe's fields."""
        history, names = self._history, self._history.forecasts.names
        varied = weighting == "auto"
        last_step = int(history.step.max())
        by_step = varied and last_step > int(history.step.min())
        logs = self._log_weights(self._shapes(weighting) if by_level else [], by_step=by_step)
        total = np.exp(logs.own).sum()
        overall = (np.exp(logs.own) / total).clip(_LEAST_WEIGHT)
        fields: dict[str, Any] = {
            "weights": dict(zip(names, overall.tolist(), strict=True)),
            "newcomer_weight": float(np.clip(1 / total, _LEAST_WEIGHT, 1)),
        }
        if by_level:
            levelled = overall[:, None] * np.exp(logs.by_level)
            levelled = (levelled / levelled.sum(axis=0)).clip(_LEAST_WEIGHT)
            fields["level_weights"] = dict(zip(names, levelled.tolist(), strict=True))
        if by_step:
            factors = dict(zip(names, _factors(logs.slope), strict=True))
            fields["by_step"] = StepFactors(last_step=last_step, factors=factors)
        if varied and len(np.unique(history.series.of_row)) > 1:
            fields["by_series"] = self._by_series()
        return fields

    def _shapes(self, weighting: str) -> list[Floats]:
        if weighting == "per_level":
            return list(np.eye(len(self._levels)) * len(self._levels))  # each all but free
        line = np.linspace(-1, 1, len(self._levels))
        return [line, line**2 - np.mean(line**2)]

    def _log_weights(self, shapes: list[Floats], *, by_step: bool) -> LogWeights:
        history = self._history
        evidence = recency(self._origin).sum() * independent_share(history)
        rows = self._sampled()
        counts_for = evened(history, self._plain_loss)[rows]
        counts_for *= evidence / ((counts_for * self._plain_loss[rows]).sum() or np.inf)
        steps, step_of = np.unique(history.step[rows], return_inverse=True)
        positions = position_of(steps, history.first_step, int(history.step.max())) * by_step
        present = self._present[rows].astype(np.float64)
        sample = Sample(self._filled[rows], present, history.actual[rows], counts_for, step_of)
        curves = np.reshape(shapes, (-1, len(self._levels)))
        logs = best_weights(sample, self._levels, positions, curves)
        return LogWeights(*(self._trust * each for each in logs))

    def _sampled(self) -> np.ndarray:
        """The rows in an order that does not depend on the table's, and not too many."""
        history = self._history
        rank = history.series.ranks()[history.series.of_row]
        rows = np.lexsort((history.step, history.origin, rank))
        most = max(_MOST_VALUES // self._filled[0].size, 1000)
        return rows if len(rows) <= most else np.random.default_rng(0).choice(rows, most, False)

    def _by_series(self) -> SeriesFactors:
        """Toward the members that did better on a series than they do on the others."""
        history, fading = self._history, recency(self._origin)
        seen, series = np.unique(history.series.of_row, return_inverse=True)

        def summed(values: Floats) -> Floats:
            """``(member, series)``, over the forecasts that the member made."""
            kept = np.where(self._present, values, 0).T * fading
            return np.array([np.bincount(series, row) for row in kept])

        own = summed(pinball(self._members, history.actual, self._levels).loss)
        plain = summed(self._plain_loss[:, None])
        origins = summed(np.ones(1)) * independent_share(history)
        floor = _LEAST_LOSS * plain.mean() or 1.0
        relative = np.log(own + floor) - np.log(plain + floor)
        counts_for = origins * np.sqrt(plain)
        usual = (relative * counts_for).sum(axis=1) / counts_for.sum(axis=1).clip(1e-300)
        tilt = (
            -_TILT * self._trust * (relative - usual[:, None]) * origins / (origins + _HALF_TILT_AT)
        )
        names = [history.series.names[i] for i in seen.tolist()]
        return SeriesFactors.model_construct(  # checking 100,000 rows of our own would be slow
            keys=list(history.forecasts.index.series_keys),
            members=list(history.forecasts.names),
            factors=dict(zip(names, _factors(tilt.T), strict=True)),
        )


def _factors(logs: Floats) -> Any:
    bound = np.log(_LARGEST_FACTOR)
    return np.exp(logs.clip(-bound, bound)).round(4).tolist()
