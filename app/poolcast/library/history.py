"""Learning from past forecasts and actuals."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from poolcast.combining.tally import Tally
from poolcast.contract.codes import Code
from poolcast.contract.combining import Pooling
from poolcast.contract.errors import PoolcastError
from poolcast.contract.evaluation import Evaluation
from poolcast.contract.recipe import Recipe
from poolcast.contract.resolving import EVALUATE, FIT, resolve
from poolcast.contract.runtime import Runtime
from poolcast.evaluation.scores import pinball
from poolcast.library import frames
from poolcast.numerics.kernel import Floats, Ints
from poolcast.pipelines.history import PastTables, evaluate_tables, fit_tables


def evaluate(forecasts: Any, actuals: Any = None, items: Any = None, **options: Any) -> Evaluation:
    """Compare every member, every method and any recipe on past forecasts.

    Both are Polars, pandas or Arrow tables or paths, and ``forecasts`` may be several, as for
    ``combine_table``. Without ``actuals``, the forecasts' own ``y`` is used. ``items`` gives
    each series its own order terms. The options are those of ``POST /v1/evaluate``.
    """
    tally = Tally()
    tables = _tables(forecasts, actuals, items, tally)
    return evaluate_tables(tables, resolve(EVALUATE, options), Runtime(), tally).report


def fit(forecasts: Any, actuals: Any = None, items: Any = None, **options: Any) -> Recipe:
    """Learn a recipe from the same tables as ``evaluate``, with the options of ``POST /v1/fit``.

    With order terms or ``items``, it also tunes orders on a replay of the past.
    Pass the result as ``recipe=`` to any other call, or keep it with its ``save(path)``.
    """
    tally = Tally()
    tables = _tables(forecasts, actuals, items, tally)
    return fit_tables(tables, resolve(FIT, options), Runtime(), tally)


def _tables(forecasts: Any, actuals: Any, items: Any, tally: Tally) -> PastTables:
    return PastTables(
        frames.sources(forecasts, "forecasts", tally),
        frames.optional(actuals, "actuals"),
        frames.optional(items, "items"),
    )


class Scores(NamedTuple):
    n: Ints
    """``(member,)``: the forecasts scored."""
    pinball: Floats
    """``(member, level)``: the mean pinball loss."""
    coverage: Floats
    """``(member, level)``: the share of actuals at or below the quantile."""


def score(quantiles: ArrayLike, actuals: ArrayLike, levels: ArrayLike | None = None) -> Scores:
    """Score ``(forecast, member, level)`` quantiles, skipping and not counting any with NaN.

    Examples
    --------
    >>> round(2 * float(score([[[10, 20, 30]]], [35], [0.1, 0.5, 0.8]).pinball.mean()), 4)
    9.3333
    """
    grid = np.array(Pooling.parse({"levels": levels}).levels)
    values, observed = np.asarray(quantiles, np.float64), np.array(actuals, np.float64, ndmin=1)
    if values.ndim != 3 or values.shape[::2] != (*observed.shape, len(grid)):
        found = f"shape {values.shape} for actuals of shape {observed.shape} and {len(grid)} levels"
        raise PoolcastError.of(
            Code.WRONG_LENGTH, "quantiles", found, "Pass (forecast, member, level)"
        )
    scores = pinball(values, observed, grid)
    n = np.where(scores.n, scores.n, np.nan)[:, None]
    return Scores(scores.n, scores.by_level / n, scores.hits / n)
