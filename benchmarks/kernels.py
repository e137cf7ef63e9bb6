"""Arrays on one thread. Our side includes validation and disagreement."""

import runpy
import sys
from functools import partial
from types import SimpleNamespace

import numpy as np

import poolcast
from benchmarks.common import PEERS, best_of, demand, duration, even_levels, heading, row


def load_granite():
    """Load its one aggregation file. The stand-ins are for imports that sound members never use,
    and for the plain record that holds its result."""
    sys.modules["sklearn.isotonic"] = SimpleNamespace(IsotonicRegression=None)
    sys.modules["tsfm_public.toolkit.forecasters"] = SimpleNamespace(ForecastResult=SimpleNamespace)
    granite = runpy.run_path(next(PEERS.rglob("ensemble_aggregation.py")))
    del sys.modules["sklearn.isotonic"]
    return {
        "linear_pool": granite["aggregate_linear_pool"],
        "quantile_mean": partial(granite["aggregate_vincent"], aggregation="mean"),
        "quantile_median": granite["aggregate_vincent"],
        "iqr_weighted": partial(granite["aggregate_iqr_weighted"], temperature=0.5, max_weight=0.4),
    }


def ours(values, method):
    levels = even_levels(values.shape[-1])
    poolcast.combine(values[:2], method=method, levels=levels)
    return best_of(poolcast.combine, values, method=method, levels=levels, threads=1)


def numpy_quantile(values):
    pooled = values.reshape(len(values), -1)
    return best_of(np.quantile, pooled, even_levels(values.shape[-1]), axis=1)


def main():
    values, levels = demand(1_000_000, 4, 9), even_levels(9).tolist()
    theirs = np.ascontiguousarray(values.transpose(0, 2, 1)).reshape(-1, 10, 1, 9, 4)
    rivals, bare = load_granite(), numpy_quantile(values)
    heading(
        "A million forecasts, 4 members × 9 levels",
        "Method",
        "poolcast",
        "Rival",
        "Its time",
        "Speed-up",
    )
    for method in ("guarded_pool", "linear_pool", "mixture"):
        mine = ours(values, method)
        row(method, duration(mine), "numpy.quantile", duration(bare), f"{bare / mine:.1f}×")
    for method, rival in rivals.items():
        expected = np.reshape(rival(theirs[:10], levels).predicted_quantiles, (-1, 9))
        np.testing.assert_allclose(
            poolcast.combine(values[:100], method=method).quantiles, expected
        )
        mine, other = ours(values, method), best_of(rival, theirs, levels)
        row(method, duration(mine), "granite-tsfm", duration(other), f"{other / mine:.1f}×")

    sizes = (3, 9, 23, 99)
    heading(
        "Speed-up over numpy.quantile: guarded_pool (mixture)",
        "Members",
        *[f"{n} levels" for n in sizes],
    )
    for members in (2, 4, 16, 40, 64):
        cells = []
        for size in sizes:
            values = demand(6_000_000 // (members * size), members, size)
            bare = numpy_quantile(values)
            cells.append(
                f"{bare / ours(values, 'guarded_pool'):.1f} ({bare / ours(values, 'mixture'):.1f})"
            )
        row(members, *cells)
