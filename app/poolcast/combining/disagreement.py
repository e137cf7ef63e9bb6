"""Whether members agree, and the camps that they fall into when they do not."""

from typing import NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from poolcast.combining.screening import Block
from poolcast.contract.messages import Kind
from poolcast.numerics.kernel import (
    Codes,
    Flags,
    Floats,
    Ints,
    greater,
    inline,
    kernel,
    lesser,
    pick,
)
from poolcast.numerics.network import copy_present, merging_network, middles, sort_rows
from poolcast.numerics.weights import shares_of

KINDS: tuple[Kind, ...] = get_args(Kind)
CONSENSUS, SPREAD, OUTLIER, SPLIT, SINGLE_MEMBER = range(len(KINDS))
P10, P50, P90, WEIGHT = range(4)

_WIDTH_IN_SD = 2.563  # a normal's p90 - p10
_SPREAD_FROM = 0.5
_MAJORITY = 0.75
_NOISE = 1e-9  # a verdict must not turn on rounding, or it would change with the unit


class Verdict(NamedTuple):
    """The last axis of each array is the forecast."""

    kind: Codes
    score: Floats
    tail_score: Floats
    median_in_gap: Flags
    camp_of: NDArray[np.int16]
    """``(member, lane)``: 0 for the lowest camp, -1 for a member that takes no part."""
    camps: Floats
    """``(camp, 4, lane)``: P10, P50, P90 and WEIGHT, which is 0 where a lane has fewer camps."""

    def with_every_camp(self) -> "Verdict":
        """With room for a camp a member, so that blocks can be joined."""
        padded = np.zeros((len(self.camp_of), *self.camps.shape[1:]))
        padded[: len(self.camps)] = self.camps
        return self._replace(camps=padded)

    def without_camps(self) -> "Verdict":
        return self._replace(camps=self.camps[:0])


def judge(anchors: Floats, block: Block, pooled_median: Floats, tolerance: float) -> Verdict:
    """Compare members by their ``(member, anchor, lane)``: p10, p50, p90 and then the tail's.

    With three anchors the tail is p90.
    """
    shares, tolerance = shares_of(block.weights), float(tolerance)  # an int would compile anew
    network = merging_network(len(anchors))
    width, camp_of, found = _find_camps(anchors, shares, block.counts, tolerance, *network)
    score = _score(anchors, P50, shares, width, tolerance)
    tail_score = _score(anchors, anchors.shape[1] - 1, shares, width, tolerance)
    camps = _describe_camps(anchors, shares, camp_of, found)
    kind, in_gap = _classify(camps, block.counts, pooled_median, score, tail_score)
    return Verdict(kind, score, tail_score, in_gap, camp_of, camps)


@inline
def _apart(low: float, high: float, reach: float) -> bool:
    return high - low > reach * (1 + _NOISE) + abs(low) * 1e-13


@kernel
def _find_camps(
    anchors: Floats, shares: Floats, counts: Ints, tolerance: float, pairs: Ints, ranks: Ints
) -> tuple[Floats, NDArray[np.int16], int]:
    members, lanes = shares.shape
    rows, width, cut = np.empty((members, lanes)), np.empty(lanes), np.empty(lanes)
    for member in range(members):
        for lane in range(lanes):
            width[lane] = anchors[member, P90, lane] - anchors[member, P10, lane]
        copy_present(width, shares[member], rows[member])
    sort_rows(rows, pairs)
    middles(rows, ranks, counts, width)

    camp_of = np.empty((members, lanes), np.int16)
    for member in range(members):
        copy_present(anchors[member, P50], shares[member], rows[member])
        for lane in range(lanes):
            camp_of[member, lane] = 0 if shares[member, lane] > 0 else -1
    sort_rows(rows, pairs)
    cuts = np.zeros(lanes, np.int64)
    for rank in range(1, members):
        below, above = rows[ranks[rank - 1]], rows[ranks[rank]]
        gaps = 0
        for lane in range(lanes):
            reach = width[lane] if width[lane] > tolerance else tolerance
            gap = _apart(below[lane], above[lane], reach) & (above[lane] < np.inf)
            cut[lane] = above[lane] if gap else np.inf
            cuts[lane] += gap
            gaps += gap
        for member in range(members if gaps else 0):
            median, share, camp = anchors[member, P50], shares[member], camp_of[member]
            for lane in range(lanes):
                camp[lane] += (median[lane] >= cut[lane]) & (share[lane] > 0)
    most = 0
    for lane in range(lanes):
        most = max(most, cuts[lane])
    return width, camp_of, most + 1


@kernel
def _score(anchors: Floats, anchor: int, shares: Floats, width: Floats, tolerance: float) -> Floats:
    members, lanes = shares.shape
    low, high = np.full(lanes, np.inf), np.full(lanes, -np.inf)
    mean, between = np.zeros(lanes), np.zeros(lanes)
    for member in range(members):
        point, share = anchors[member, anchor], shares[member]
        for lane in range(lanes):
            value, used = point[lane], share[lane] > 0
            mean[lane] += share[lane] * value
            low[lane] = lesser(pick(used, value, np.inf), low[lane])
            high[lane] = greater(pick(used, value, -np.inf), high[lane])
    for member in range(members):
        point, share = anchors[member, anchor], shares[member]
        for lane in range(lanes):
            between[lane] += share[lane] * (point[lane] - mean[lane]) ** 2
    for lane in range(lanes):
        within = (width[lane] * (1 / _WIDTH_IN_SD)) ** 2
        differ = _apart(low[lane], high[lane], tolerance) & (between[lane] > 0)
        between[lane] = between[lane] / (between[lane] + within) if differ else 0.0
    return between


@kernel
def _describe_camps(
    anchors: Floats, shares: Floats, camp_of: NDArray[np.int16], found: int
) -> Floats:
    members, lanes = shares.shape
    camps, inside = np.zeros((found, 4, lanes)), np.empty(lanes)
    for camp in range(found):
        weight = camps[camp, WEIGHT]
        for member in range(members):
            for lane in range(lanes):
                inside[lane] = shares[member, lane] * (camp_of[member, lane] == camp)
                weight[lane] += inside[lane]
            for anchor in (P10, P50, P90):
                total, point = camps[camp, anchor], anchors[member, anchor]
                for lane in range(lanes):
                    total[lane] += inside[lane] * point[lane]
        for anchor in (P10, P50, P90):
            total = camps[camp, anchor]
            for lane in range(lanes):
                total[lane] /= weight[lane]
    return camps


@kernel
def _classify(
    camps: Floats, counts: Ints, pooled_median: Floats, score: Floats, tail_score: Floats
) -> tuple[Codes, Flags]:
    lanes = len(counts)
    kind, in_gap = np.empty(lanes, np.uint8), np.zeros(lanes, np.bool_)
    for lane in range(lanes):
        kind[lane] = CONSENSUS if score[lane] < _SPREAD_FROM - _NOISE else SPREAD
    for lane in range(lanes):
        if counts[lane] == 1:
            kind[lane], score[lane], tail_score[lane] = SINGLE_MEMBER, np.nan, np.nan
        elif len(camps) > 1 and camps[1, WEIGHT, lane] > 0:
            heaviest, above_one, below_one, inside_one = 0.0, False, False, False
            for camp in range(len(camps)):
                if camps[camp, WEIGHT, lane] > 0:
                    heaviest = max(heaviest, camps[camp, WEIGHT, lane])
                    above = _apart(camps[camp, P90, lane], pooled_median[lane], 0.0)
                    below = _apart(pooled_median[lane], camps[camp, P10, lane], 0.0)
                    above_one, below_one = above_one | above, below_one | below
                    inside_one |= not (above | below)
            kind[lane] = OUTLIER if heaviest >= _MAJORITY - _NOISE else SPLIT
            in_gap[lane] = above_one & below_one & (not inside_one)
    return kind, in_gap
