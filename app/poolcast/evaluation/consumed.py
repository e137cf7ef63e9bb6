"""Forecasts as a decision consumes them: stitched across origins, averaged in blocks."""

import numpy as np

from poolcast.contract.evaluation import Consumed
from poolcast.contract.history import Scoring
from poolcast.evaluation.comparison import Losses
from poolcast.evaluation.history import History
from poolcast.evaluation.scores import ratio
from poolcast.numerics.kernel import Flags, Floats, Ints


def _runs(*keys: Ints) -> tuple[Ints, Ints]:
    """Number the runs of equal keys in sorted arrays; also return where each starts."""
    starts = np.ones(len(keys[0]), bool)
    starts[1:] = np.any([np.diff(key) != 0 for key in keys], axis=0)
    return starts.cumsum() - 1, np.flatnonzero(starts)


class Consumer:
    def __init__(self, history: History, scored: Flags, options: Scoring) -> None:
        self._options = options
        series, origin, period = history.series.of_row, history.origin, history.period
        if options.stitch == "latest" and (stride := history.stride()):
            # Further on, the last origin's steps survive only because the history stops.
            last = np.full(series.max() + 1, origin.min())
            np.maximum.at(last, series, origin)
            scored = scored & (period <= last[series] + stride)
        strand = np.zeros_like(origin) if options.stitch else origin
        rows = np.flatnonzero(scored)
        self._rows = rows = rows[
            np.lexsort((origin[rows], period[rows], strand[rows], series[rows]))
        ]
        self._point_of, firsts = _runs(series[rows], strand[rows], period[rows])

        points = rows[firsts]
        strand_of, strand_starts = _runs(series[points], strand[points])
        blocks = (period[points] - period[points][strand_starts][strand_of]) // options.block
        self._block_of, block_starts = _runs(strand_of, blocks)
        self._actual = self._in_blocks(history.actual[points])
        heads = points[block_starts]
        self._series, ages = series[heads], period[heads] if options.stitch else origin[heads]
        self._as_they_are = not options.stitch and options.block == 1
        self.metrics: dict[str, Losses] = {}
        if not self._as_they_are or options.decide_by == "consumed_nmae":  # or it repeats nmae
            self.metrics["consumed_nmae"] = Losses(self._series, ages, np.abs(self._actual))
        if options.normal_range:
            self.metrics |= {
                name: Losses(self._series, ages) for name in ("missed_alarms", "false_alarms")
            }

        steps, step_of = np.unique(history.step, return_inverse=True)
        kept = np.bincount(step_of[rows], self._shares(np.ones(len(rows), bool)), len(steps))
        sent = np.bincount(step_of[rows], minlength=len(steps))
        shares = kept / np.maximum(sent, 1)
        self.step_shares = dict(zip(map(str, steps.tolist()), shares.tolist(), strict=True))

    def _shares(self, made: Flags) -> Floats:
        """How much each row counts toward its date."""
        rows = np.flatnonzero(made)
        point, shares = self._point_of[rows], np.zeros(len(made))
        if self._options.stitch == "latest":
            shares[rows[np.diff(point, append=-1) != 0]] = 1
        elif self._options.stitch == "first":
            shares[rows[np.diff(point, prepend=-1) != 0]] = 1
        else:
            shares[rows] = 1 / np.bincount(point)[point]
        return shares

    def _in_blocks(self, values: Floats) -> Floats:
        """The mean of each block; NaN for one that is not whole."""
        whole = np.bincount(self._block_of) == self._options.block
        return np.where(whole, np.bincount(self._block_of, values) / self._options.block, np.nan)

    def _as_consumed(self, medians: Floats) -> Floats:
        values: Floats = medians[self._rows]
        if self._as_they_are:
            return values
        shares = self._shares(~np.isnan(values))
        stitched = np.bincount(self._point_of, np.nan_to_num(values) * shares)
        return self._in_blocks(np.where(np.bincount(self._point_of, shares), stitched, np.nan))

    def consume(self, name: str, medians: Floats) -> Consumed | None:
        """Score a forecaster, and enter its losses among the metrics."""
        forecast = self._as_consumed(medians)
        errors = forecast - self._actual
        if "consumed_nmae" in self.metrics:
            self.metrics["consumed_nmae"].of[name] = np.abs(errors)
        made = ~np.isnan(errors)
        if not made.any():
            return None
        whole = slice(None) if made.all() else made
        error, series = errors[whole], self._series[whole]
        counts = np.bincount(series)
        bias = np.bincount(series, error) / counts.clip(1)
        mae, noise = float(np.abs(error).mean()), error - bias[series]
        result = Consumed(
            n=len(error),
            mae=mae,
            nmae=ratio(mae, np.abs(self._actual[whole]).mean()),
            mean_error=float(error.mean()),
            bias=float(np.sqrt((counts * bias**2).sum() / len(error))),
            noise=float(np.sqrt(np.square(noise, out=noise).mean())),
        )
        if self._options.normal_range:
            low, high = self._options.normal_range
            side, called = (
                (each > high).astype(int) - (each < low) for each in (self._actual, forecast)
            )
            missed, false = (side != 0) & (called != side), (side == 0) & (called != 0)
            self.metrics["missed_alarms"].of[name] = np.where(made, missed, np.nan)
            self.metrics["false_alarms"].of[name] = np.where(made, false, np.nan)
            result.missed_alarms, result.false_alarms = (
                int(missed[made].sum()),
                int(false[made].sum()),
            )
            result.alarms = int(np.count_nonzero(side[made]))
            result.toward_inside = ratio((error * side[made] < 0).sum(), result.alarms)
            leaving = np.isin(series, series[side[made] != 0])
            result.concentration = ratio(np.abs(error[leaving]).sum(), leaving.sum() * result.mae)
        return result
