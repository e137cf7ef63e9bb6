"""Past forecasts with their actuals, as arrays. Times are counted in periods."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from poolcast.combining.calibration import Calibrator
from poolcast.combining.plan import Plan
from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote, suggest
from poolcast.contract.wording import Text
from poolcast.data.forecasts import Forecasts
from poolcast.numerics.kernel import Flags, Floats, Ints

_EPOCH = datetime(1970, 1, 1)


class Groups(NamedTuple):
    index: Ints  # type: ignore[assignment]
    names: list[str]

    @classmethod
    def of(cls, values: NDArray[Any]) -> "Groups":
        distinct, index = np.unique(values, return_inverse=True)
        return cls(index, list(map(str, distinct.tolist())))

    def take(self, rows: Ints) -> "Groups":
        return Groups(self.index[rows], self.names)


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
    series: Groups
    origin: Ints
    """The last period whose actual was known."""
    period: Ints
    step: Ints
    moment: Ints
    """The date as given: microseconds since 1970 if ``dated``, else its number."""
    dated: bool
    keys: dict[str, Groups]
    costs: dict[str, Floats]
    observed: Observed

    @property
    def actual(self) -> Floats:
        """Demand. Sales in a stockout only bound it, so they count as unknown."""
        return np.where(self.stockout, np.nan, self.sold)

    def only(self, chosen: Flags) -> "History":
        if chosen.all():
            return self
        rows = np.flatnonzero(chosen)
        arrays = ("sold", "stockout", "origin", "period", "step", "moment")
        return replace(
            self,
            forecasts=self.forecasts.take(rows),
            series=self.series.take(rows),
            keys={name: groups.take(rows) for name, groups in self.keys.items()},
            costs={name: cost[rows] for name, cost in self.costs.items()},
            **{name: getattr(self, name)[rows] for name in arrays},
        )

    def groups(self, name: str) -> Groups:
        """The values of a key column, or the steps."""
        known = {key.casefold(): groups for key, groups in self.keys.items()}
        if name.casefold() == "step":
            return Groups.of(self.step)
        if name.casefold() not in known:
            fix = suggest(name, ["step", *self.keys])
            raise PoolcastError.of(Code.MISSING_COLUMN, "forecasts", f"no key {quote(name)}", fix)
        return known[name.casefold()]

    def grouped_for(self, plan: Plan) -> Forecasts:
        """The forecasts, each with its group in the plan's calibration."""
        if not plan.calibrator:
            return self.forecasts
        return replace(self.forecasts, groups=self.correction_rows(plan.calibrator))

    def correction_rows(self, calibrator: Calibrator) -> Ints:
        if not calibrator.by:
            return np.zeros(len(self.step), np.int64)
        index, names = self.groups(calibrator.by)
        return calibrator.rows_of(names)[index]

    def runs(self, cover: int) -> Ints:
        """``(item, step)``: the rows of steps 1 to ``cover``, by series and then origin."""
        if cover > self.step.max():
            return np.empty((0, cover), np.int64)
        rows = np.lexsort((self.step, self.origin, self.series.index))
        starts = np.flatnonzero(self.step[rows[: max(len(rows) - cover + 1, 0)]] == 1)
        runs = rows[starts[:, None] + np.arange(cover)]
        first, last = runs[:, 0], runs[:, -1]
        whole = (self.step[last] == cover) & (self.origin[first] == self.origin[last])
        return np.asarray(runs[whole & (self.series.index[first] == self.series.index[last])])

    def stride(self) -> int | None:
        """The usual number of periods from one of a series' origins to the next."""
        order = np.lexsort((self.origin, self.series.index))
        gaps = np.diff(self.origin[order])[np.diff(self.series.index[order]) == 0]
        gaps, counts = np.unique(gaps[gaps > 0], return_counts=True)
        return int(gaps[counts.argmax()]) if len(gaps) else None

    def date_text(self, moment: int) -> str:
        if not self.dated:
            return str(moment)
        return (_EPOCH + timedelta(microseconds=int(moment))).isoformat().removesuffix("T00:00:00")

    def moment_of(self, text: str, where: Text) -> int:
        try:
            if not self.dated:
                return int(text)
            time = datetime.fromisoformat(text)
            time = time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
        except (ValueError, OverflowError):
            fix = f"Write it like {self.date_text(self.moment[0])}"
            raise PoolcastError.of(Code.NOT_A_DATE, where, f"got {quote(text)}", fix) from None
        return (time - _EPOCH) // timedelta(microseconds=1)
