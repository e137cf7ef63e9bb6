"""Scoring one forecaster after another, and keeping their losses for comparison."""

import numpy as np
from numpy.typing import NDArray

from poolcast.combining.disagreement import KINDS
from poolcast.combining.result import Combined
from poolcast.contract.evaluation import Forecaster, Relative
from poolcast.contract.history import Scoring
from poolcast.data.index import Groups
from poolcast.evaluation.comparison import BASELINE, Losses
from poolcast.evaluation.consumed import Consumer
from poolcast.evaluation.coverage import Outcomes, slices
from poolcast.evaluation.forecasters import Entrant
from poolcast.evaluation.history import History
from poolcast.evaluation.scores import log_score, pinball, ratio
from poolcast.numerics.kernel import Floats

_MOST_GROUPS = 100
_LARGEST_DRAWN = 1e38
_FIFTHS = ["1 (smallest)", "2", "3", "4", "5 (largest)", "not combined"]


class Scoresheet:
    def __init__(
        self, history: History, actual: Floats, scale: Floats, pool: Combined, options: Scoring
    ) -> None:
        self._actual, self._scale, self._plan = actual, scale, pool.report.plan
        self.consumer = Consumer(history, ~np.isnan(actual), options)
        self.breakdowns = _breakdowns(history, pool, options.group_by)
        self.anchors: dict[str, NDArray[np.float32]] = {}
        """Each forecaster's p10, p50 and p90, for pictures."""
        units, size = (history.series.of_row, history.origin), np.abs(actual)
        self.metrics = {
            "mwql": Losses(*units, size),
            "nmae": Losses(*units, size),
            "mae": Losses(*units),
            "mase": Losses(*units),
            "log_score": Losses(*units, signed=True),
        }

    def score(self, entrant: Entrant, key: str) -> Forecaster:
        """Score an entrant, and keep its losses under ``key``."""
        actual, plan, quantiles = self._actual, self._plan, np.ascontiguousarray(entrant.quantiles)
        scores = pinball(quantiles.T[:, None], actual, plan.grid.levels)
        made, n = ~np.isnan(scores.loss[:, 0]), int(scores.n[0])
        anchors = np.where(
            np.isnan(quantiles[0]), np.nan, plan.grid.read(quantiles[None], plan.to_anchors)[0]
        )
        error, surprise = np.abs(anchors[1] - actual), log_score(quantiles, actual, plan.grid)
        no_density = int(np.isnan(surprise[made]).sum())
        losses = {
            "mwql": 2 * scores.loss[:, 0],
            "nmae": error,
            "mae": error,
            "mase": error / self._scale,
        }
        for name, loss in (losses | ({} if no_density else {"log_score": surprise})).items():
            self.metrics[name].of[key] = loss
        self.anchors[key] = anchors.clip(-_LARGEST_DRAWN, _LARGEST_DRAWN).astype(np.float32)
        result = Forecaster(
            entrant.name, entrant.kind, n, consumed=self.consumer.consume(key, anchors[1])
        )
        if not n:
            result.why_null = {"all": "it made none of the forecasts that have an actual"}
            return result

        outcomes = Outcomes(scores.loss[:, 0], scores.missed[:, 0], anchors)
        everything = Groups(np.zeros(len(actual), np.int64), [""])
        result.calibration = slices(outcomes, actual, everything, plan.labels)[""]
        result.by = {
            name: slices(outcomes, actual, groups, plan.labels)
            for name, groups in self.breakdowns.items()
        }
        result.mwql, result.coverage_80 = result.calibration.mwql, result.calibration.interval.rate
        result.wis, result.mae = float(losses["mwql"][made].mean()), float(error[made].mean())
        result.nmae = ratio(error[made].sum(), np.abs(actual[made]).sum())
        scaled = losses["mase"][~np.isnan(losses["mase"])]
        result.mase = ratio(scaled.sum(), len(scaled))
        result.log_score = None if no_density else float(surprise[made].mean())
        result.pinball = dict(zip(plan.labels, (scores.by_level[0] / n).tolist(), strict=True))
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
        both = accuracy.overlap(name, accuracy.of[BASELINE])
        of_all, of_median, scaled = (
            self.metrics[metric].against_baseline(name) for metric in ("mwql", "mae", "mase")
        )
        pairs = {"mwql": of_all, "nmae": of_median, "mae": of_median, "mase": scaled}
        comparable = name in surprise.of and BASELINE in surprise.of and both.any()
        return Relative(
            int(both.sum()),
            {metric: pair[0] for metric, pair in pairs.items()},
            {metric: pair[1] for metric, pair in pairs.items()},
            float((surprise.of[name] - surprise.of[BASELINE])[both].mean()) if comparable else None,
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
