"""Quantile levels: their canonical values and their labels."""

import struct
from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise

DECILES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
SAME_LEVEL = 1e-9
SMALLEST_LEVEL = 1e-8  # a mixture looks 1e-9 to either side of a level


def canonical(level: float) -> float:
    """Undo float noise: 0.30000000000000004 and float32's 0.3 are both 0.3."""
    if not SMALLEST_LEVEL <= level <= 1 - SMALLEST_LEVEL:
        raise ValueError(f"a level must lie inside (0, 1), such as 0.9 for p90, not {level:g}")
    short = round(level, 6)
    (as_float32,) = struct.unpack("f", struct.pack("f", short))
    return short if abs(level - short) <= SAME_LEVEL or level == as_float32 else level


def distinct(levels: list[float]) -> list[float]:
    for lower, upper in pairwise(sorted(levels)):
        if upper - lower <= SAME_LEVEL:
            raise ValueError(f"level {lower:g} is given twice")
    return levels


def label(level: float) -> str:
    """Name a level exactly.

    >>> label(0.025), label(0.29), label(0.5)
    ('p2.5', 'p29', 'p50')
    """
    return f"p{Decimal(repr(level)).scaleb(2):f}"


def evenly_spaced(levels: Sequence[float]) -> bool:
    """Tell whether k sorted levels are i/(k + 1), so that each stands for an equal share."""
    parts = len(levels) + 1
    return all(abs(level - i / parts) <= SAME_LEVEL for i, level in enumerate(levels, start=1))
