"""What combining returns."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from poolcast.combining.disagreement import Verdict
from poolcast.combining.report import Report
from poolcast.combining.tally import Tally
from poolcast.data.status import over_steps
from poolcast.numerics.kernel import Floats, Ints

Calibrated = Literal["overall", "group", "fallback"] | None
CALIBRATIONS: tuple[Calibrated, ...] = (None, "overall", "group", "fallback")


class Bands(NamedTuple):
    """p10, p50 and p90, for a picture."""

    members: Floats
    """``(member, 3, forecast)``. Those of a member that took no part mean nothing."""
    combined: Floats
    """``(3, forecast)``"""


@dataclass(slots=True)
class Combined:
    """The last axis of every array is the forecast. Values of one that failed mean nothing."""

    quantiles: Floats
    """``(output level, forecast)``, NaN where the forecast failed."""
    report: Report
    verdict: Verdict
    correction_rows: Ints | None = None
    """Which of a recipe's corrections each forecast took; in a total, each of its steps."""
    bands: Bands | None = None
    total: "Combined | None" = None
    """Where it was asked for: the sum of each item's steps."""

    def count(self, tally: Tally, steps: int = 1) -> None:
        """An item with ``steps`` counts once, by the worst of them."""
        status, kind, failed = self.report.status, self.verdict.kind, self.report.failed
        if self.total:
            return self.total.count(tally)
        if steps > 1:
            status = over_steps(status.reshape(len(status), -1, steps).swapaxes(1, 2))
            kind = kind.reshape(-1, steps).max(axis=1)
            failed = failed.reshape(-1, steps).max(axis=1)
        tally.add(status, kind, failed)

    def calibrations(self) -> Ints:
        """Each answer's index into CALIBRATIONS. In a total, one step's fallback counts."""
        calibrator, count = self.report.plan.stages.calibrator, len(self.report.failed)
        if calibrator is None or self.correction_rows is None or not count:
            return np.full(count, CALIBRATIONS.index(None))
        if not calibrator.by:
            return np.full(count, CALIBRATIONS.index("overall"))
        has_own = self.correction_rows.reshape(count, -1).min(axis=1) > 0
        return np.where(has_own, CALIBRATIONS.index("group"), CALIBRATIONS.index("fallback"))
