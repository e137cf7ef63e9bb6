"""Past forecasts joined with their actuals. Times are counted in periods."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote, suggest
from poolcast.data.calendar import Calendar
from poolcast.data.forecasts import Actuals, Forecasts
from poolcast.data.index import Groups, Index, fold
from poolcast.numerics.kernel import Flags, Floats, Ints


class Observed(NamedTuple):
    """Every actual that was not a stockout, by series and then period."""

    series: Ints
    period: Ints
    value: Floats


@dataclass
class History:
    """Each array has one entry a forecast."""

    forecasts: Forecasts
    levels: list[float]
    sold: Floats
    """The actual as given, NaN if there is none."""
    stockout: Flags
    observed: Observed
    first_step: int
    """1, or less where the steps are numbered from before it, as a hub's horizons are."""
    estimate: Floats
    """In a stockout, an estimate of the demand. NaN if there is none."""

    def __post_init__(self) -> None:
        index = self.forecasts.index
        self.series, self.period, self.moment, self.calendar = _placed(index)
        assert index.origin is not None
        assert index.step is not None
        self.origin, self.step = index.origin, index.step

    @classmethod
    def of(cls, forecasts: Forecasts, actuals: Actuals, levels: Sequence[float]) -> "History":
        series, period, moment, calendar = _placed(forecasts.index)
        their_series, their_period, _, _ = _placed(actuals.index)
        first = min(period.min(), their_period.min())
        span = max(period.max(), their_period.max()) - first + 1
        wanted = series.of_row * span + (period - first)
        places = their_series.of_row * span + (their_period - first)
        order = places.argsort()
        row = order[places.searchsorted(wanted, sorter=order).clip(max=len(order) - 1)]
        found = places[row] == wanted
        sold = np.where(found, actuals.value[row], np.nan)
        if period.min() > their_period.max():
            start, end = map(calendar.clock.text, (moment.min(), _placed(actuals.index)[2].max()))
            ahead = f"they are of the future: from {start}, and the actuals end on {end}"
            fix = "Give here past forecasts, whose actuals are known"
            raise PoolcastError.of(Code.NO_ACTUALS, "forecasts", ahead, fix)
        if np.isnan(sold).all():
            example = f"{quote(series.names[series.of_row[0]])} on {calendar.clock.text(moment[0])}"
            fix = "Write the series and the dates as the forecasts do"
            found_text = f"none is for a forecast such as {example}"
            raise PoolcastError.of(Code.NO_ACTUALS, "actuals", found_text, fix)

        kept = order[~np.isnan(actuals.value[order]) & ~actuals.stockout[order]]
        observed = Observed(their_series.of_row[kept], their_period[kept], actuals.value[kept])
        assert forecasts.index.step is not None
        first_step = min(int(forecasts.index.step.min()), 1)
        stockout = found & actuals.stockout[row]
        return cls(
            forecasts,
            list(levels),
            sold,
            stockout,
            observed,
            first_step,
            np.full(len(sold), np.nan),
        )

    @property
    def actual(self) -> Floats:
        """Demand. Sales in a stockout only bound it, so the estimate stands in."""
        return np.where(self.stockout, self.estimate, self.sold)

    @property
    def horizon(self) -> int:
        """How many steps the furthest forecast is from the first."""
        return int(self.step.max()) - self.first_step + 1

    @property
    def is_whole(self) -> bool:
        """Whether demand comes in whole units."""
        return bool((np.nan_to_num(self.sold) % 1 == 0).all())

    def only(self, chosen: Flags) -> "History":
        if chosen.all():
            return self
        rows = np.flatnonzero(chosen)
        forecasts = self.forecasts.take(rows)
        sold, stockout, estimate = self.sold[rows], self.stockout[rows], self.estimate[rows]
        return replace(self, forecasts=forecasts, sold=sold, stockout=stockout, estimate=estimate)

    def known_by_all(self, chosen: Flags) -> Flags:
        """The forecasts whose actuals were known when each of those chosen was made.

        Series may end their weeks on different days, so this goes by date and not by period.
        """
        earliest = chosen & (self.origin == self.origin[chosen].min())
        moments, back = self.moment[earliest], (self.origin - self.period)[earliest]
        last_known = self.calendar.advanced(moments, back, like=moments).min()
        return np.asarray(self.moment <= last_known)

    def groups(self, name: str) -> Groups:
        """The values of a key column, or the steps."""
        if fold(name) == "step":
            return Groups.of(self.step)
        if groups := self.forecasts.index.key(name):
            return groups
        fix = suggest(name, ["step", *self.forecasts.index.keys])
        raise PoolcastError.of(Code.MISSING_COLUMN, "forecasts", f"no key {quote(name)}", fix)

    def runs(self, cover: int) -> Ints:
        """``(item, step)``: the rows of the first ``cover`` steps, by series and then origin."""
        if cover > self.horizon:
            return np.empty((0, cover), np.int64)
        series = self.series.of_row
        rows = np.lexsort((self.step, self.origin, series))
        may_start = rows[: max(len(rows) - cover + 1, 0)]
        starts = np.flatnonzero(self.step[may_start] == self.first_step)
        runs = rows[starts[:, None] + np.arange(cover)]
        first, last = runs[:, 0], runs[:, -1]
        one_item = (self.origin[first] == self.origin[last]) & (series[first] == series[last])
        return np.asarray(runs[one_item & (self.step[last] - self.step[first] == cover - 1)])

    def stride(self) -> int | None:
        """The usual number of periods from one of a series' origins to the next."""
        order = np.lexsort((self.origin, self.series.of_row))
        gaps = np.diff(self.origin[order])[np.diff(self.series.of_row[order]) == 0]
        gaps, counts = np.unique(gaps[gaps > 0], return_counts=True)
        return int(gaps[counts.argmax()]) if len(gaps) else None


def _placed(index: Index) -> tuple[Groups, Ints, Ints, Calendar]:
    assert index.series
    assert index.period is not None
    assert index.moment is not None
    assert index.calendar
    return index.series, index.period, index.moment, index.calendar
