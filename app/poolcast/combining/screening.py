"""Validate, repair and clip the members of a block. Crossing is judged within the bounds."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from poolcast.combining.plan import Plan
from poolcast.combining.roster import Roster
from poolcast.contract.options import LARGEST_VALUE
from poolcast.data.status import (
    CLIPPED,
    CROSSING,
    EXCLUDED,
    FATAL,
    INVALID,
    MISSING,
    NOT_FINITE,
    REPAIRED,
    USED,
)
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

_REFUSE, _SORT, _ISOTONIC = range(3)
_REPAIRS = {"invalid": _REFUSE, "sort": _SORT, "isotonic": _ISOTONIC}


class Block(NamedTuple):
    """Screened forecasts. A member that takes no part has weight 0 and harmless values."""

    values: Floats
    """``(member, level, lane)``: finite, rising and within the bounds."""
    weights: Floats
    """``(member, lane)``, not normalised."""
    counts: Ints
    """``(lane,)``: how many members take part."""
    equal: bool
    """Whether all that take part have weight 1."""
    by_level: Floats = np.ones((0, 0))
    """``(member, level)`` factors on the weights, if a recipe has them."""

    def only(self, chosen: Flags) -> "Block":
        """The same block with just the ``(member, lane)`` that are chosen."""
        weights = self.weights * chosen
        return self._replace(weights=weights, counts=np.count_nonzero(weights, axis=0))

    def times(self, factors: Floats | None) -> "Block":
        """The same block with ``(member, lane)`` factors on its weights."""
        if factors is None:
            return self
        return self._replace(weights=self.weights * factors, equal=False)


def screen(
    values: NDArray[Any], read_as: Codes, roster: Roster, plan: Plan
) -> tuple[Block, Codes, Flags]:
    """Turn ``(forecast, member, level)`` into a block, the members' status, and who failed."""
    # Kernels are compiled for one kind of array; any other is copied, a block at a time.
    if not (values.flags.carray and values.dtype == np.float64):
        values = np.array(values, np.float64, order="C")
    turned, status = _turn(values, read_as.copy(), plan.input_order, len(roster.names))
    faults = np.empty_like(status)
    if _find_faults(turned, status, roster.verdicts, faults):
        repair = _REPAIRS[plan.options.screening.crossing]
        _judge(turned, status, roster.verdicts, faults, repair, plan.grid.lower, plan.grid.upper)
    if plan.bounded:
        _clip(turned, status, plan.grid.lower, plan.grid.upper)
    block, failed = admit(turned, status, roster, plan)
    return block, status, failed


def admit(values: Floats, status: Codes, roster: Roster, plan: Plan) -> tuple[Block, Flags]:
    """Weigh the members that their status lets in, and tell which forecasts fail."""
    weights = np.empty(status.shape)
    counts = np.zeros(status.shape[1], np.int64)
    failed = np.zeros(status.shape[1], np.bool_)
    _admit(
        status,
        roster.weights,
        rejected_from(plan),
        plan.options.screening.min_members,
        weights,
        counts,
        failed,
    )
    return Block(values, weights, counts, roster.equal, roster.by_level), failed


def rejected_from(plan: Plan) -> int:
    """The lowest status that rejects a whole forecast."""
    return INVALID if plan.options.screening.on_invalid == "reject" else FATAL


@kernel
def _turn(values: Floats, read_as: Codes, order: Ints, members: int) -> tuple[Floats, Codes]:
    lanes, sent, levels = values.shape
    rows = np.empty((members * levels, lanes))
    flat = values.reshape(lanes, sent * levels)
    targets = np.empty(sent * levels, np.uint64)
    status = np.full((members, lanes), MISSING, np.uint8)
    for member in range(sent):
        for level in range(levels):
            targets[member * levels + order[level]] = member * levels + level
        for lane in range(lanes):
            status[member, lane] = read_as[lane, member]
    # The input comes from main memory, so it is the side to walk in order.
    for lane in range(lanes):
        for i in range(len(targets)):
            rows[targets[i], lane] = flat[lane, i]
    return rows.reshape(members, levels, lanes), status


@kernel
def _find_faults(values: Floats, status: Codes, verdicts: Codes, faults: Codes) -> int:
    """Mark the members that fall or are out of range. Returns 0 if there is nothing to judge."""
    members, levels, lanes = values.shape
    unusual = 0
    for member in range(members):
        rows, own = values[member], faults[member]
        # NaN fails every comparison, so one vector pass clears the usual, sound member.
        for lane in range(lanes):
            in_range = (rows[0, lane] >= -LARGEST_VALUE) & (rows[-1, lane] <= LARGEST_VALUE)
            own[lane] = not in_range
        for level in range(1, levels):
            below, above = rows[level - 1], rows[level]
            for lane in range(lanes):
                own[lane] |= not below[lane] <= above[lane]
        unusual |= verdicts[member, USED]
        for lane in range(lanes):
            unusual |= own[lane] | status[member, lane]
    return unusual


@kernel
def _judge(
    values: Floats,
    status: Codes,
    verdicts: Codes,
    faults: Codes,
    repair: int,
    lower: float,
    upper: float,
) -> None:
    members, levels, lanes = values.shape
    for member in range(members):
        rows = values[member]
        for lane in range(lanes):
            verdict = verdicts[member, status[member, lane]]
            if verdict == USED and faults[member, lane]:
                verdict = _diagnose(rows[:, lane], repair, lower, upper)
            status[member, lane] = verdict
            if verdict >= EXCLUDED:
                for level in range(levels):
                    rows[level, lane] = 0


@inline
def _diagnose(quantiles: Floats, repair: int, lower: float, upper: float) -> int:
    for i in range(len(quantiles)):
        if not abs(quantiles[i]) <= LARGEST_VALUE:
            return NOT_FINITE
    falls = False
    for i in range(1, len(quantiles)):
        falls |= min(quantiles[i - 1], upper) > max(quantiles[i], lower)
    if not falls:
        return CLIPPED
    if repair == _REFUSE:
        return CROSSING
    if repair == _SORT:
        sort_in_place(quantiles)
    else:
        _pool_violators(quantiles)
    return REPAIRED


@inline
def sort_in_place(quantiles: Floats) -> None:
    """Insertion sort, since crossed quantiles are nearly in order."""
    for i in range(1, len(quantiles)):
        value, at = quantiles[i], i
        while at and quantiles[at - 1] > value:
            quantiles[at] = quantiles[at - 1]
            at -= 1
        quantiles[at] = value


@inline
def _pool_violators(quantiles: Floats) -> None:
    """Isotonic regression: replace each falling stretch by its mean."""
    for end in range(1, len(quantiles)):
        start, total = end, quantiles[end]
        while start and quantiles[start - 1] > total / (end - start + 1):
            start -= 1
            total += quantiles[start]
        for i in range(start, end + 1):
            quantiles[i] = total / (end - start + 1)


@kernel
def _clip(values: Floats, status: Codes, lower: float, upper: float) -> None:
    members, levels, lanes = values.shape
    for member in range(members):
        rows = values[member]
        for lane in range(lanes):
            outside = (rows[0, lane] < lower) | (rows[-1, lane] > upper)
            status[member, lane] |= CLIPPED * (outside & (status[member, lane] < EXCLUDED))
        for level in range(levels):
            row = rows[level]
            for lane in range(lanes):
                row[lane] = lesser(greater(row[lane], lower), upper)


@kernel
def _admit(
    status: Codes,
    given: Floats,
    rejected: int,
    fewest: int,
    weights: Floats,
    counts: Ints,
    failed: Flags,
) -> None:
    worst = np.zeros(len(counts), np.uint8)
    for member in range(len(status)):
        weight, row, own = given[member], status[member], weights[member]
        for lane in range(len(counts)):
            used = row[lane] < EXCLUDED
            own[lane] = pick(used, weight, 0.0)
            counts[lane] += used
        for lane in range(len(counts)):
            worst[lane] = max(worst[lane], row[lane])
    for lane in range(len(counts)):
        failed[lane] = (worst[lane] >= rejected) | (counts[lane] < fewest)
