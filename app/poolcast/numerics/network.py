"""Sorting every lane at once, by a fixed sequence of compare-and-swaps on rows.

A network has no branches, so it vectorises across lanes, and it can skip the work that
members have already done by arriving sorted.
"""

from functools import lru_cache

import numpy as np

from poolcast.numerics.kernel import Floats, Ints, greater, inline, lesser, part, pick

Network = tuple[Ints, Ints]
"""The pairs of rows to compare, and the row that then holds each rank."""


def merging_network(runs: int, length: int = 1) -> Network:
    """Batcher's odd-even merges for ``runs`` sorted runs of ``length`` rows each."""
    return (_few_large if runs * length > 4096 else _many_small)(runs, length)


def _build(runs: int, length: int) -> Network:
    padded = 1 << (length - 1).bit_length()
    wires = np.full(padded << (runs - 1).bit_length(), -1)
    wires.reshape(-1, padded)[:runs, :length] = np.arange(runs * length).reshape(runs, length)
    places = np.arange(len(wires))
    pairs = [np.empty((0, 2), np.int64)]
    while padded < len(wires):
        within = places % (2 * padded)
        gap = padded
        while gap:
            starts = (within - gap % padded) // gap % 2 == 0
            low = places[starts & (within + gap < 2 * padded)]
            first, second = wires[low], wires[low + gap]
            # Padding (-1) stands for infinity: its comparisons are settled here, not at run time.
            pairs.append(np.stack([first, second], axis=1)[(first >= 0) & (second >= 0)])
            wires[low] = np.where(first < 0, second, first)
            wires[low + gap] = np.where(first < 0, first, second)
            gap //= 2
        padded *= 2
    return np.concatenate(pairs), wires[: runs * length].copy()


# A network for the most members and levels takes some 40 MB.
_many_small, _few_large = lru_cache(maxsize=64)(_build), lru_cache(maxsize=2)(_build)


@part
def sort_rows(rows: Floats, pairs: Ints) -> None:
    for i in range(len(pairs)):
        low, high = rows[pairs[i, 0]], rows[pairs[i, 1]]
        for lane in range(len(low)):
            a, b = low[lane], high[lane]
            low[lane] = lesser(a, b)
            high[lane] = greater(a, b)


@part
def sort_rows_with(rows: Floats, cargo: Floats, pairs: Ints) -> None:
    """Sort ``rows`` and move ``cargo`` in step."""
    for i in range(len(pairs)):
        low, high = rows[pairs[i, 0]], rows[pairs[i, 1]]
        low_cargo, high_cargo = cargo[pairs[i, 0]], cargo[pairs[i, 1]]
        for lane in range(len(low)):
            a, b, c, d = low[lane], high[lane], low_cargo[lane], high_cargo[lane]
            low[lane], high[lane] = lesser(a, b), greater(a, b)
            low_cargo[lane], high_cargo[lane] = pick(b < a, d, c), pick(b < a, c, d)


@inline
def copy_present(source: Floats, weights: Floats, row: Floats) -> None:
    """Fill a row for sorting, in which absent members sort last."""
    for lane in range(len(row)):
        row[lane] = pick(weights[lane] > 0, source[lane], np.inf)


@inline
def middles(rows: Floats, ranks: Ints, counts: Ints, out: Floats) -> None:
    """The median of each sorted lane, which holds ``counts`` members."""
    full, short = len(ranks), 0
    lower, upper = rows[ranks[(full - 1) >> 1]], rows[ranks[full >> 1]]
    for lane in range(len(out)):  # whole rows at a time, as most lanes are full
        out[lane] = (lower[lane] + upper[lane]) * 0.5
        short += counts[lane] < full
    for lane in range(len(out) if short else 0):
        below, above = ranks[max(counts[lane] - 1, 0) >> 1], ranks[counts[lane] >> 1]
        out[lane] = (rows[below, lane] + rows[above, lane]) * 0.5
