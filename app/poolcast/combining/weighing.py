"""A recipe's factors on the weights, looked up by each forecast's series and step."""

import re
from functools import lru_cache

import numpy as np

from poolcast.contract.recipe import Recipe
from poolcast.data.forecasts import Forecasts
from poolcast.data.index import NO_STEP, Index, fold
from poolcast.numerics.kernel import Floats, Ints


def position_of(step: Ints, first: int, last: int) -> Floats:
    """From -1 at the first step to 1 at the last; 0 where it is blank."""
    position = (2 * (step - first) / max(last - first, 1) - 1).clip(-1, 1)
    return np.where(step == NO_STEP, 0.0, position)


@lru_cache(maxsize=8)
def weigher_for(recipe: Recipe) -> "Weigher | None":
    return Weigher(recipe) if recipe.by_step or recipe.by_series else None


class Weigher:
    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        own = recipe.by_series
        members, known = (own.members, own.factors) if own else ([], {})
        self._row = {name: i for i, name in enumerate(members)}
        self._column = {series: i for i, series in enumerate(known)}
        # A last row for newcomers and a last column for unseen series, which have no factors.
        self._by_series = np.ones((len(members) + 1, len(known) + 1))
        self._by_series[:-1, :-1] = np.transpose(list(known.values()))

    def factors(self, forecasts: Forecasts, names: tuple[str, ...]) -> Floats:
        """``(member, forecast)``"""
        index, by_step = forecasts.index, self._recipe.by_step
        rows = np.array([self._row.get(name, -1) for name in names], int)
        columns = np.full(len(forecasts), -1)
        if series := index.series:
            columns = np.array([self._column.get(name, -1) for name in series.names], int)
            columns = columns[series.of_row]
        factors = self._by_series[rows[:, None], columns]
        if by_step and (step := self._steps(index)) is not None:
            steps, step_of = np.unique(step, return_inverse=True)
            position = position_of(steps, self._recipe.starts_at, by_step.last_step)
            at_last = np.array([by_step.factors.get(name, 1.0) for name in names])
            factors *= (at_last[:, None] ** position)[:, step_of]
        return np.ascontiguousarray(factors)

    def _steps(self, index: Index) -> Ints | None:
        if index.step is not None:
            return index.step + (self._recipe.starts_at - 1) if index.counted else index.step
        if not index.group or any(fold(key) != "step" for key in self._recipe.looks_up):
            return None
        # A forecast that comes without steps may name its step as its group.
        named = [re.fullmatch(r"-?\d{1,9}", name) for name in index.group.names]
        return np.array([int(each[0]) if each else NO_STEP for each in named])[index.group.of_row]
