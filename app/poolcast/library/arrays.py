"""Combining NumPy arrays."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from poolcast import operations
from poolcast.combining.disagreement import CONSENSUS, KINDS
from poolcast.combining.result import CALIBRATIONS, Combined
from poolcast.contract.codes import Code
from poolcast.contract.errors import MAX_FAULTS, PoolcastError, quote
from poolcast.contract.messages import Combination
from poolcast.contract.resolving import COMBINE
from poolcast.contract.runtime import Runtime
from poolcast.contract.wording import Option, Words
from poolcast.data import status
from poolcast.data.forecasts import Forecasts
from poolcast.data.index import Groups, Index
from poolcast.io.json.answers import combinations
from poolcast.library.options import plan_for
from poolcast.numerics.kernel import Flags, Floats


def combine(
    quantiles: ArrayLike,
    *,
    names: Sequence[str] | None = None,
    present: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    series: ArrayLike | None = None,
    steps: ArrayLike | None = None,
    errors: Literal["raise", "report"] = "raise",
    threads: int | None = None,
    **options: Any,
) -> "CombinedArrays":
    """Combine one forecast or a million.

    Parameters
    ----------
    quantiles
        Shape ``(..., member, level)``. It is never modified.
    names
        The members' names. Default: "0", "1" and so on.
    present
        Shape ``(..., member)``: False where a member made no forecast, which is then ``missing``.
    groups
        Shape ``(...)``: each forecast's group or step, for a recipe that tells them apart.
    series, steps
        Shape ``(...)``: each forecast's series and step, for a recipe whose weights vary by them.
    errors
        Whether a forecast that cannot be combined raises ``PoolcastError``, or is reported in the
        result's ``failed`` with NaN for its quantiles.
    threads
        Default: one for each core that the process may use.
    **options
        Those of ``POST /v1/combine``. ``weights`` may also be a list in the members' order.

    Examples
    --------
    >>> result = combine([[8, 10, 12], [28, 30, 32]], levels=[0.25, 0.5, 0.75])
    >>> result.quantiles.tolist(), str(result.kind)
    ([10.5, 20.0, 29.5], 'split')
    """
    values, mask = _as_array(quantiles), np.ma.getmask(quantiles)
    if mask is not np.ma.nomask:
        values = np.where(mask, np.nan, values)
    *shape, members, levels = values.shape
    names = tuple(map(str, range(members) if names is None else names))
    _require(len(names) == members, "names", f"{len(names)} names for {members} members")
    _require(errors in ("raise", "report"), "errors", f"{quote(errors)} is not raise or report")
    plan = plan_for(COMBINE, options, names)
    if levels != len(plan.grid.levels):
        found = f"the last axis holds {levels} values for {len(plan.grid.levels)} levels"
        fix = Words(
            "Pass the shape (..., member, level), and {} if they are not 0.1 … 0.9",
            Option("levels"),
        )
        raise PoolcastError.of(Code.WRONG_LENGTH, "quantiles", found, fix)

    count = int(np.prod(shape))
    read_as = _presence(present, values.shape[:-1]).reshape(count, members)
    step = None if steps is None else np.broadcast_to(steps, shape).ravel()
    _require(step is None or step.dtype.kind == "i", "steps", "they are not whole numbers")
    index = Index(group=_keyed(groups, shape), series=_keyed(series, shape), step=step)
    forecasts = Forecasts(names, values.reshape(count, members, levels), read_as, index)
    combined = operations.combine(forecasts, plan, Runtime(threads))
    result = CombinedArrays(combined, tuple(shape))
    if errors == "raise" and combined.report.any_failed:
        failures = np.argwhere(result.failed)[:MAX_FAULTS].tolist()
        raise PoolcastError(fault for at in failures for fault in result.error(*at).faults)
    return result


def _keyed(values: ArrayLike | None, shape: Sequence[int]) -> Groups | None:
    return None if values is None else Groups.of(np.broadcast_to(values, shape))


def _as_array(quantiles: ArrayLike) -> NDArray[Any]:
    fix = "Pass numbers in the shape (..., member, level)"
    try:
        values = np.asarray(quantiles)
        values = values.astype(np.float64) if values.dtype == object else values
    except (ValueError, TypeError, OverflowError):
        found = "not a rectangular array of numbers"
        raise PoolcastError.of(Code.WRONG_LENGTH, "quantiles", found, fix) from None
    if values.dtype.kind not in "fiu" or values.ndim < 2:
        found = f"got {values.dtype} of shape {values.shape}"
        raise PoolcastError.of(Code.INVALID_REQUEST, "quantiles", found, fix)
    return values


def _presence(present: ArrayLike | None, shape: tuple[int, ...]) -> NDArray[np.uint8]:
    if present is None:
        return np.zeros(shape, np.uint8)
    mask = np.asarray(present)
    fits = mask.dtype == bool and mask.shape == shape[len(shape) - mask.ndim :]
    _require(fits, "present", f"got {mask.dtype} of shape {mask.shape}, not booleans of {shape}")
    return np.broadcast_to(np.where(mask, status.USED, status.MISSING).astype(np.uint8), shape)


def _require(holds: bool, argument: str, found: str) -> None:
    if not holds:
        raise PoolcastError.of(Code.INVALID_OPTION, argument, found, "See help(poolcast.combine)")


class CombinedArrays:
    """Combined forecasts. Each array begins with the input's leading axes, written ``...``."""

    def __init__(self, combined: Combined, shape: tuple[int, ...]) -> None:
        self._combined, self._report, self._shape = combined, combined.report, shape
        plan = combined.report.plan
        self.method = plan.method
        self.levels = list(plan.output_levels)
        self.extrapolated = list(plan.extrapolated)
        self.names = combined.report.names
        self.quantiles: Floats = self._shaped(combined.quantiles)
        """``(..., level)``, in the order of ``levels``."""
        self.failed: Flags = self._shaped(combined.report.failed)

    def __repr__(self) -> str:
        return f"CombinedArrays(method={self.method!r}, quantiles={self.quantiles!r})"

    def _shaped(self, array: NDArray[Any], if_failed: Any = None) -> NDArray[Any]:
        if if_failed is not None and self._report.any_failed:
            array = np.where(self._report.failed, if_failed, array)
        return array.T.reshape((*self._shape, *array.shape[:-1]))

    @property
    def kind(self) -> NDArray[np.str_]:
        """consensus, spread, outlier, split or single_member; empty where the forecast failed."""
        return self._shaped(np.array(KINDS)[self._combined.verdict.kind], "")

    @property
    def flag(self) -> Flags:
        """False only for consensus."""
        return self._shaped(self._combined.verdict.kind != CONSENSUS, True)

    @property
    def score(self) -> Floats:
        return self._shaped(self._combined.verdict.score, np.nan)

    @property
    def tail_score(self) -> Floats:
        return self._shaped(self._combined.verdict.tail_score, np.nan)

    @property
    def median_in_gap(self) -> Flags:
        return self._shaped(self._combined.verdict.median_in_gap, False)

    @property
    def camp(self) -> NDArray[np.int16]:
        """``(..., member)``: 0 for the lowest camp, -1 for a member that took no part."""
        return self._shaped(self._combined.verdict.camp_of, -1)

    @property
    def used(self) -> Flags:
        """``(..., member)``"""
        return self._shaped(self._report.used, False)

    @property
    def weights(self) -> Floats:
        """``(..., member)``, summing to 1."""
        return self._shaped(self._report.weights, np.nan)

    @property
    def repaired(self) -> Flags:
        """``(..., member)``"""
        return self._shaped(self._report.changed(status.REPAIRED))

    @property
    def clipped(self) -> Flags:
        """``(..., member)``"""
        return self._shaped(self._report.changed(status.CLIPPED))

    @property
    def degraded(self) -> Flags:
        return self._shaped(self._report.degraded)

    @property
    def calibration(self) -> NDArray[np.str_]:
        """overall, group, or fallback where the group has no corrections; else empty."""
        return self._shaped(
            np.array([how or "" for how in CALIBRATIONS])[self._combined.calibrations()]
        )

    def error(self, *index: int) -> PoolcastError:
        """Why the forecast at this index failed."""
        if not self.failed[index]:
            raise LookupError(f"the forecast at {index} did not fail")
        at = "".join(f"{i}, " for i in index)
        return self._report.error(
            self._flat(index),
            lambda member, name: f"quantiles[{at}{member}] ({quote(name)})",
            f"quantiles[{at}:]",
        )

    def explain(self, *index: int) -> Combination:
        """The full answer for the forecast at this index, as ``POST /v1/combine`` gives it."""
        if self.failed[index]:
            raise self.error(*index)
        source, at = self._report.forecasts, self._flat(index)
        one = source.take(np.array([at]))
        combined = operations.combine(one, self._report.plan, Runtime(), camps=True)
        (answer,) = combinations(combined, [None])
        assert isinstance(answer, Combination)
        return answer

    def _flat(self, index: tuple[int, ...]) -> int:
        return int(np.ravel_multi_index(index, self._shape, mode="wrap")) if self._shape else 0
