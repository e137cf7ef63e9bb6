"""What the options say about each member by name: its weight, and whether it is expected."""

from collections import Counter
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from poolcast.contract.options import LARGEST_VALUE
from poolcast.contract.resolving import Resolved
from poolcast.data import status
from poolcast.numerics.kernel import Codes, Floats


class Roster(NamedTuple):
    names: tuple[str, ...]
    """The members that were sent, then those that the options name and nobody sent."""
    weights: Floats
    equal: bool
    by_level: Floats
    """``(member, level)`` factors on the weights; with no levels, there are none."""
    verdicts: Codes
    """``(member, status)``: the status that each reader's status becomes."""


def build_roster(sent: tuple[str, ...], options: Resolved) -> Roster:
    weights, expected = options.pooling.weights, options.screening.expected_members
    if weights is None and expected is None and len(set(sent)) == len(sent):
        return Roster(sent, *_all_welcome(len(sent)))
    named = [*(expected or ()), *(name for name, weight in (weights or {}).items() if weight)]
    times_sent = Counter(sent)
    absent = [name for name in dict.fromkeys(named) if name not in times_sent]
    absent_folded = {_fold(name) for name in absent}
    names = (*sent, *absent)

    newcomer = options.recipe.newcomer_weight if options.recipe else None
    verdicts = _all_welcome(len(names))[-1].copy()
    for verdict, name in zip(verdicts, names, strict=True):
        if times_sent[name] > 1:
            verdict[:] = status.DUPLICATE
        elif expected is not None and name not in expected and name in times_sent:
            verdict[:] = status.UNEXPECTED
            verdict[status.MISSING] = status.MISSING if name in named else status.NOT_EXPECTED
        elif weights is not None and weights.get(name) == 0:
            verdict[:] = status.ZERO_WEIGHT
        elif weights is not None and name not in weights:
            # Leaving out "C" because the weights say "c" is never what the caller meant.
            if _fold(name) in absent_folded:
                verdict[status.USED] = status.MISSPELLED
            elif newcomer is None:
                verdict[status.USED] = status.UNWEIGHTED

    given = np.array([weights.get(name, newcomer or 0.0) if weights else 1.0 for name in names])
    # Scaled so that equal weights are exactly 1 and no product of weights underflows.
    scaled = np.maximum(given / given.max(initial=np.finfo(float).tiny), 1 / LARGEST_VALUE)
    by_level = np.ones((len(names), 0))
    if options.recipe and (rows := options.recipe.level_weights):
        flat = [newcomer or 1.0] * len(options.pooling.levels)
        by_level = np.reshape([rows.get(name, flat) for name in names], (-1, len(flat)))
        by_level /= scaled[:, None]
    return Roster(names, scaled, bool((scaled[given > 0] == 1).all()), by_level, verdicts)


@lru_cache(maxsize=256)
def _all_welcome(count: int) -> tuple[Floats, bool, Floats, Codes]:
    """Most of a roster on which the options say nothing. Ragged batches need one for each shape."""
    unchanged = np.tile(np.arange(status.DUPLICATE + 1, dtype=np.uint8), (count, 1))
    return np.ones(count), True, np.ones((count, 0)), unchanged


def _fold(name: str) -> str:
    return name.strip().casefold()
