"""Calibration, overall and group by group."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from poolcast.contract.evaluation import Coverage, Slice
from poolcast.data.index import Groups
from poolcast.evaluation.scores import ratio
from poolcast.numerics.kernel import Floats, Ints, kernel

NOMINAL = {"p90": 0.9, "p10-p90": 0.8}

_Z_95 = 1.959963984540054
_Z_CLEAR = 3.0  # many groups are looked at, so chance alone would often pass 1.96
_MATTERS = 0.03
_LOSS, _SIZE, _WIDTH, _BELOW, _ABOVE, _ON_EDGE, _ON_TOP = range(7)


class Outcomes(NamedTuple):
    """One forecaster's, with an entry for each forecast."""

    loss: Floats
    missed: NDArray[np.uint16]
    anchors: Floats
    """``(3, forecast)``: p10, p50, p90."""


def wilson(hits: float, n: int, z: float = _Z_95) -> tuple[float, float]:
    centre = (hits + z * z / 2) / (n + z * z)
    half = z * math.sqrt(hits * (n - hits) / n + z * z / 4) / (n + z * z)
    return max(centre - half, 0), min(centre + half, 1)


def _coverage(hits: float, n: int) -> Coverage:
    return Coverage(int(hits), n, hits / n, *wilson(hits, n))


class Sums:
    """One forecaster's outcomes, summed group by group."""

    def __init__(self, groups: Groups, labels: list[str]) -> None:
        self._groups, self._labels = groups, labels
        self._sums = np.zeros((len(groups.names), _ON_TOP + 1))
        self._by_missed = np.zeros((len(groups.names), len(labels) + 1), np.int64)

    def add(self, part: slice, outcomes: Outcomes, actual: Floats) -> None:
        _sum_up(*outcomes, actual[part], self._groups.of_row[part], self._sums, self._by_missed)

    def slices(self) -> dict[str, Slice]:
        rows, hits = self._sums.tolist(), self._by_missed.cumsum(axis=1).tolist()
        each = zip(self._groups.names, rows, hits, strict=True)
        return {name: self._slice(row, own) for name, row, own in each if own[-1]}

    def _slice(self, row: list[float], hits: list[int]) -> Slice:
        n = hits[-1]
        under, inside = n - row[_ABOVE], n - row[_ABOVE] - row[_BELOW]
        tests = {"p90": (under, row[_ON_TOP]), "p10-p90": (inside, row[_ON_EDGE])}
        by_level = zip(self._labels, hits[:-1], strict=True)
        return Slice(
            n=n,
            mwql=ratio(2 * row[_LOSS], row[_SIZE]),
            coverage={label: _coverage(k, n) for label, k in by_level},
            interval=_coverage(inside, n),
            mean_width=row[_WIDTH] / n,
            below=int(row[_BELOW]),
            above=int(row[_ABOVE]),
            off=[what for what, test in tests.items() if _is_off(*test, n, NOMINAL[what])],
        )


def _is_off(hits: float, ties: float, n: int, nominal: float) -> bool:
    """Actuals that sit on a quantile, as zeros do, cannot show that it covers too much."""
    too_few = wilson(hits, n, _Z_CLEAR)[1] < nominal and hits / n < nominal - _MATTERS
    strictly = hits - ties
    return too_few or (
        wilson(strictly, n, _Z_CLEAR)[0] > nominal and strictly / n > nominal + _MATTERS
    )


@kernel
def _sum_up(
    loss: Floats,
    missed: NDArray[np.uint16],
    anchors: Floats,
    actual: Floats,
    group_of: Ints,
    sums: Floats,
    by_missed: Ints,
) -> None:
    for i in range(len(loss)):
        if loss[i] >= 0:
            group, x, low, high = group_of[i], actual[i], anchors[0, i], anchors[2, i]
            by_missed[group, missed[i]] += 1
            sums[group, _LOSS] += loss[i]
            sums[group, _SIZE] += abs(x)
            sums[group, _WIDTH] += high - low
            sums[group, _BELOW] += x < low
            sums[group, _ABOVE] += x > high
            sums[group, _ON_EDGE] += (x == low) | (x == high)
            sums[group, _ON_TOP] += x == high
