"""Which order to look at first."""

import math
from collections.abc import Sequence


def priorities(stakes: Sequence[float | None]) -> list[int]:
    """1 for the most at stake, and so on. Items that failed have no order at all, and go first."""
    weights = [math.inf if stake is None else stake for stake in stakes]
    ranks = [0] * len(stakes)
    for rank, item in enumerate(sorted(range(len(stakes)), key=weights.__getitem__, reverse=True)):
        ranks[item] = rank + 1
    return ranks
