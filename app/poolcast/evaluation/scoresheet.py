"""Scoring forecasters a block of forecasts at a time, and keeping their losses for comparison."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from poolcast.combining.disagreement import KINDS
from poolcast.combining.result import Combined
from poolcast.contract.evaluation import Forecaster, Relative
from poolcast.contract.history import Scoring
from poolcast.data.index import Groups
from poolcast.evaluation.comparison import BASELINE, Losses
from poolcast.evaluation.consumed import Consumer
from poolcast.evaluation.coverage import Outcomes, Sums
from poolcast.evaluation.forecasters import Role, anchors_of
from poolcast.evaluation.history import History
from poolcast.evaluation.scores import log_score, pinball
from poolcast.numerics.kernel import Floats

_MOST_GROUPS = 100
_FIFTHS = ["1 (smallest)", "2", "3", "4", "5 (largest)", "not combined"]


class Scored(NamedTuple):
    """One forecaster's scores on a block."""

    outcomes: Outcomes
    surprise: Floats
    by_level: Floats
    """The pinball loss, summed over the block."""


class _Record:
    """One forecaster's scores so far."""

    def __init__(self, count: int, breakdowns: Iterable[Groups], labels: list[str]) -> None:
        self.loss, self.median, self.surprise = (np.empty(count) for _ in range(3))
        self.by_level = np.zeros(len(labels))
        self.sums = [Sums(groups, labels) for groups in breakdowns]


class Scoresheet:
    def __init__(
        self, history: History, actual: Floats, scale: Floats, pool: Combined, options: Scoring
    ) -> None:
        self._actual, self._plan = actual, pool.report.plan
        self.consumer = Consumer(history, ~np.isnan(actual), options)
        self.breakdowns = _breakdowns(history, pool, options.group_by)
        everything = Groups(np.zeros(len(actual), np.int64), [""])
        kept_by = [everything, *self.breakdowns.values()]
        self._records = defaultdict[str, _Record](
            partial(_Record, len(actual), kept_by, self._plan.labels)
        )
        units, size = (history.series.of_row, history.origin), np.abs(actual)
        errors: dict[str, Floats] = {}  # one store for the three metrics of the median
        self.metrics = {
            "mwql": Losses(*units, size),
            "nmae": Losses(*units, size, errors),
            "mae": Losses(*units, None, errors),
            "mase": Losses(*units, None, errors, scale=scale),
            "log_score": Losses(*units, signed=True),
        }

    def score(self, part: slice, quantiles: Floats) -> Scored:
        """Of ``(level, lane)``. Any thread may call this."""
        actual, plan = self._actual[part], self._plan
        scores = pinball(quantiles.T[:, None], actual, plan.grid.levels)
        outcomes = Outcomes(scores.loss[:, 0], scores.missed[:, 0], anchors_of(quantiles, plan))
        return Scored(outcomes, log_score(quantiles, actual, plan.grid), scores.by_level[0])

    def enter(self, key: str, part: slice, scored: Scored) -> None:
        record, outcomes = self._records[key], scored.outcomes
        record.loss[part], record.median[part] = 2 * outcomes.loss, outcomes.anchors[1]
        record.surprise[part] = scored.surprise
        record.by_level += scored.by_level
        for sums in record.sums:
            sums.add(part, outcomes, self._actual)

    def close(self, key: str, name: str, role: Role) -> Forecaster:
        """Sum up what was entered under ``key``, and keep its losses among the metrics."""
        record, actual = self._records.pop(key), self._actual
        made = ~np.isnan(record.loss)
        n = int(np.count_nonzero(made))
        result = Forecaster(name, role, n, consumed=self.consumer.consume(key, record.median))
        error = np.abs(record.median - actual, out=record.median)
        no_density = int(np.count_nonzero(np.isnan(record.surprise) & made))
        self.metrics["mwql"].of[key], self.metrics["mae"].of[key] = record.loss, error
        if not no_density:
            self.metrics["log_score"].of[key] = record.surprise
        if not n:
            result.why_null = {"all": "it made none of the forecasts that have an actual"}
            return result

        overall, *by_group = (sums.slices() for sums in record.sums)
        result.calibration = overall[""]
        result.by = dict(zip(self.breakdowns, by_group, strict=True))
        result.mwql, result.coverage_80 = result.calibration.mwql, result.calibration.interval.rate
        result.wis = float(record.loss.sum(where=made)) / n
        result.mae, result.nmae, result.mase = (
            self.metrics[each].value(key) for each in ("mae", "nmae", "mase")
        )
        result.log_score = None if no_density else self.metrics["log_score"].value(key)
        result.pinball = dict(zip(self._plan.labels, (record.by_level / n).tolist(), strict=True))
        reasons = dict.fromkeys(("mwql", "nmae"), "all its actuals are 0") | {
            "mase": "the actuals up to its origins show no change over a season",
            "log_score": f"ties or bounds leave no density at {no_density:,} of its actuals",
        }
        result.why_null = {
            name: why for name, why in reasons.items() if getattr(result, name) is None
        }
        return result

    def relative(self, name: str) -> Relative:
        accuracy, surprise = self.metrics["mwql"], self.metrics["log_score"]
        both = accuracy.overlap(name, BASELINE)
        of_all, of_median, scaled = (
            self.metrics[metric].against_baseline(name) for metric in ("mwql", "mae", "mase")
        )
        pairs = {"mwql": of_all, "nmae": of_median, "mae": of_median, "mase": scaled}
        comparable = name in surprise.of and BASELINE in surprise.of and both.any()
        return Relative(
            int(both.sum()),
            {metric: pair[0] for metric, pair in pairs.items()},
            {metric: pair[1] for metric, pair in pairs.items()},
            float((surprise.of[name] - surprise.of[BASELINE]).mean(where=both))
            if comparable
            else None,
        )


def _breakdowns(history: History, pool: Combined, named: list[str] | None) -> dict[str, Groups]:
    """Sizes and kinds are the pool's, so that every forecaster is broken down alike."""
    few = [
        name
        for name, groups in history.forecasts.index.keys.items()
        if 1 < len(groups.names) <= _MOST_GROUPS
    ]
    failed, size = pool.report.failed, pool.quantiles[len(pool.quantiles) // 2]
    edges = np.quantile(size[~failed], [0.2, 0.4, 0.6, 0.8]) if not failed.all() else np.empty(0)
    return {
        "step": history.groups("step"),
        "size_fifth": Groups(np.where(failed, len(_FIFTHS) - 1, edges.searchsorted(size)), _FIFTHS),
        "disagreement": Groups(
            np.where(failed, len(KINDS), pool.verdict.kind).astype(np.int64), [*KINDS, _FIFTHS[-1]]
        ),
    } | {name: history.groups(name) for name in (few if named is None else named)}
