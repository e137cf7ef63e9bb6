"""The correlation between steps at which totals over the cover reach their level."""

from bisect import bisect_left
from functools import cache

import numpy as np

from poolcast.combining.plan import Plan
from poolcast.contract.recipe import Recipe
from poolcast.contract.resolving import COMBINE_STEPS, resolve
from poolcast.contract.runtime import Runtime
from poolcast.evaluation.history import History
from poolcast.ordering.engine import Cover

LONGEST_COVER = 28
FEWEST_TOTALS = 30

_LEVELS = [0.9, 0.95]  # where service levels usually are
_TRIED = (0, 0.05, 0.12, 0.2, 0.35, 0.55, 1)
_MOST_TOTALS = 1000


def fit_correlation(history: History, recipe: Recipe, cover: int, runtime: Runtime) -> float | None:
    """None if the history has too few whole covers to tell."""
    runs = history.runs(cover)
    if len(runs) < FEWEST_TOTALS:
        return None
    runs = np.random.default_rng(0).permutation(runs)[:_MOST_TOTALS]
    options = resolve(COMBINE_STEPS, {"recipe": recipe, "output_levels": _LEVELS})
    steps, totals = history.forecasts.take(runs.ravel()), history.actual[runs].sum(axis=1)

    @cache
    def surplus(correlation: float) -> float:
        pooled = Cover(
            steps, cover, Plan(options.changed(correlation=correlation)), runtime
        ).totals()
        covered = (totals <= pooled.quantiles)[:, ~pooled.report.failed]
        return float(covered.mean() - np.mean(_LEVELS)) if covered.size else 0.0

    reaching = bisect_left(_TRIED, 0.0, key=surplus)
    if reaching in (0, len(_TRIED)):
        return float(reaching > 0)
    ends = _TRIED[reaching - 1 : reaching + 1]
    return round(float(np.interp(0, list(map(surplus, ends)), ends)), 2)
