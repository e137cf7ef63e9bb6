"""Walking forward: how this way of fitting does on origins that it has not learned from."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from poolcast.contract.learned import Trial, Validation
from poolcast.contract.recipe import Recipe
from poolcast.evaluation.history import History
from poolcast.evaluation.scores import pinball, ratio
from poolcast.fitting.conformal import points_needed
from poolcast.numerics.kernel import Flags, Floats, Ints

FOLDS = 4
_FIRST_TRAINED_ON = 1 / 3  # of the origins


class Fold(NamedTuple):
    recipe: Recipe
    first_origin: int
    """Of those that it is judged on. It learned from nothing dated later."""


def latest(origin: Ints, within: Flags, window: int | None) -> Flags:
    """Those ``within`` that belong to its last ``window`` origins."""
    origins = np.unique(origin[within])
    return within & (origin >= origins[-window]) if window and window < len(origins) else within


def splits(history: History, window: int | None) -> Iterator[tuple[Flags, Flags]]:
    """What to learn from, with no actual dated after the origins judged, and what to judge."""
    origins = np.unique(history.origin)
    judged = origins[max(round(len(origins) * _FIRST_TRAINED_ON), 1) :]
    for part in np.array_split(judged, min(FOLDS, len(judged))) if len(judged) else ():
        later = np.isin(history.origin, part)
        known = latest(history.origin, history.known_by_all(later), window)
        if known.sum() >= points_needed(history.levels):
            yield known, later


def validate(history: History, curves: Sequence[Floats], names: Sequence[str]) -> Validation:
    """Compare the recipe's ``(level, forecast)`` curve with the plain pool's, where it has one."""
    held_out = ~np.isnan(curves[0][0])
    if not held_out.any():
        return Validation(chosen=names[0], forecasts=0, tried=[])
    levels, actual = np.array(history.levels), history.actual[held_out]
    scores = pinball(np.stack([each.T[held_out] for each in curves], axis=1), actual, levels)
    top = int(np.abs(levels - 0.9).argmin())
    totals = scores.loss.sum(axis=0)
    tried = [
        Trial(
            name=names[i],
            mwql=ratio(2 * totals[i], np.abs(actual).sum()),
            coverage=float(scores.hits[i, top] / len(actual)),
        )
        for i in totals.argsort(kind="stable")
    ]
    validation = Validation(chosen=names[0], forecasts=len(actual), tried=tried)
    if not totals[1] > 0:
        return validation
    share = float(totals[0] / totals[1])
    surplus = (scores.loss[:, 0] - share * scores.loss[:, 1]) / totals[1]
    gains = {"gain": 1 - share}
    # Series err together within an origin, and origins within a series. The wider interval counts.
    if margin := _margin(surplus, history.origin[held_out]):
        margin = max(margin, _margin(surplus, history.series.of_row[held_out]))
        gains |= {"gain_low": 1 - share - margin, "gain_high": 1 - share + margin}
    return validation.model_copy(update=gains)


def _margin(surplus: Floats, cluster: Ints) -> float:
    """Half the 95% interval of a sum, or 0 if there is but one cluster."""
    sums = np.bincount(np.unique(cluster, return_inverse=True)[1], surplus)
    if len(sums) < 2:
        return 0.0
    return float(stdtrit(len(sums) - 1, 0.975) * sums.std(ddof=1) * len(sums) ** 0.5)
