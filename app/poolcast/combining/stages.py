"""From pooled quantiles to the answer: a recipe's stages, and reading the output levels.

Serving, orders, evaluation and the validation of a fit all apply a recipe through this.
"""

from collections.abc import Sequence

import numpy as np

from poolcast.combining.calibration import Calibrator
from poolcast.data.forecasts import Forecasts
from poolcast.distributions.curve import Grid
from poolcast.numerics.kernel import Floats, Ints

_ROUNDED_BELOW = 0.9  # rounding p90 and beyond would undo the coverage that calibration gave them


def levels_needed(output_levels: Sequence[float], *, whole_units: bool) -> list[float]:
    """The output; p90, which rounding must not pass; and last the median, for the disagreement."""
    ceiling = [_ROUNDED_BELOW] if whole_units else []
    return [*output_levels, *ceiling, 0.5]


class Stages:
    def __init__(
        self,
        pooled: Grid,
        output_levels: Sequence[float],
        calibrator: Calibrator | None = None,
        *,
        whole_units: bool = False,
    ) -> None:
        self.calibrator, self._whole_units = calibrator, whole_units
        self.grid = calibrator.grid if calibrator else pooled
        """The levels of the corrected curve."""
        self._pooled, self._output_levels = pooled, list(output_levels)
        self._to_corrected = pooled.stencil(self.grid.levels) if calibrator else None
        self._to_needed = self.grid.stencil(levels_needed(output_levels, whole_units=whole_units))
        same_levels = self._output_levels == self.grid.levels.tolist()
        self._curve_is_answer = same_levels and 0.5 in output_levels and not whole_units

    def rows(self, forecasts: Forecasts) -> Ints | None:
        """Each forecast's row of corrections, if there are any."""
        if not self.calibrator:
            return None
        return self.calibrator.rows(forecasts.index, len(forecasts))

    def uncorrected(self, pooled: Floats) -> Floats:
        """The pooled ``(level, lane)`` curve on ``grid``."""
        if self._to_corrected is None:
            return pooled
        curve: Floats = self._pooled.read(pooled[None], self._to_corrected)[0]
        return curve

    def corrected(self, pooled: Floats, rows: Ints | None) -> Floats:
        if not self.calibrator or rows is None:
            return pooled
        return self.calibrator.apply(self.uncorrected(pooled), rows)

    def answer(self, pooled: Floats, rows: Ints | None) -> tuple[Floats, Floats]:
        """The quantiles at the output levels, and the median."""
        curve = self.corrected(pooled, rows)
        if self._curve_is_answer:
            return curve, curve[self._to_needed.near[-1]]
        needed: Floats = self.grid.read(curve[None], self._to_needed)[0]
        quantiles, median = needed[: len(self._output_levels)], needed[-1]
        if self._whole_units:
            rounded = np.minimum(np.maximum(quantiles.round(), self.grid.lower), needed[-2])
            low = np.less(self._output_levels, _ROUNDED_BELOW)
            quantiles = np.where(low[:, None], rounded, quantiles)
        return quantiles, median
