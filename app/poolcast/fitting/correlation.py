"""The correlation between steps at which totals over the cover are forecast best."""

import numpy as np

from poolcast.combining.plan import Plan
from poolcast.contract.recipe import Recipe
from poolcast.contract.resolving import COMBINE_STEPS, resolve
from poolcast.contract.runtime import Runtime
from poolcast.evaluation.history import History
from poolcast.evaluation.scores import pinball
from poolcast.fitting.evidence import LEAST_SIZE
from poolcast.ordering.engine import Cover

LONGEST_COVER = 28
FEWEST_TOTALS = 30

_LEVELS = np.array([0.1, 0.25, 0.75, 0.9, 0.95])  # the median says nothing of it
_TRIED = np.array([0, 0.1, 0.2, 0.35, 0.55, 0.8, 1])
_USUAL = 0.2
_MOST_TOTALS = 2000
_RESAMPLES = 200


def fit_correlation(history: History, recipe: Recipe, cover: int, runtime: Runtime) -> float | None:
    """The mean of the best ones on resampled totals. None if there are too few totals to tell."""
    runs, rng = history.runs(cover), np.random.default_rng(0)
    rank = history.series.ranks()[history.series.of_row[runs[:, 0]]]
    runs = rng.permutation(runs[rank.argsort(kind="stable")])[:_MOST_TOTALS]
    if len(runs) < FEWEST_TOTALS:
        return None
    options = resolve(COMBINE_STEPS, {"recipe": recipe, "output_levels": _LEVELS})
    steps, totals = history.forecasts.take(runs.ravel()), history.actual[runs].sum(axis=1)
    curves = []
    for correlation in _TRIED.tolist():
        plan = Plan(options.changed(correlation=correlation))
        pooled = Cover(steps, cover, plan, runtime).totals(rough=True)
        curves.append(np.where(pooled.report.failed, np.nan, pooled.quantiles).T)
    quantiles = np.stack(curves, axis=1)
    loss = np.nan_to_num(pinball(quantiles, totals, _LEVELS).loss)
    width = np.nan_to_num(quantiles[:, -1, -1] - quantiles[:, -1, 0])
    loss /= np.sqrt(width + (LEAST_SIZE * width.mean() or 1))[:, None]
    sums = rng.exponential(size=(_RESAMPLES, len(runs))) @ loss
    # Where they all do alike, as on totals of 0, the usual one stands.
    sums += 1e-9 * (sums.mean() or 1) * np.abs(_TRIED - _USUAL)
    return round(float(_TRIED[sums.argmin(axis=1)].mean()), 2)
