"""The ways to combine. Each takes a screened block and returns ``(level, lane)`` quantiles."""

from collections.abc import Callable

from poolcast.combining.methods.guarded_pool import guarded_pool
from poolcast.combining.methods.iqr_weighted import narrowness_weights
from poolcast.combining.methods.linear_pool import linear_pool
from poolcast.combining.methods.mixture import mixture
from poolcast.combining.methods.quantile_mean import quantile_mean
from poolcast.combining.methods.quantile_median import quantile_median
from poolcast.combining.plan import Plan
from poolcast.combining.screening import Block
from poolcast.contract.options import Method
from poolcast.numerics.kernel import Floats, kernel

METHODS: dict[Method, Callable[[Block, Plan], Floats]] = {
    "guarded_pool": guarded_pool,
    "linear_pool": linear_pool,
    "mixture": mixture,
    "quantile_mean": quantile_mean,
    "quantile_median": quantile_median,
    "iqr_weighted": quantile_mean,
}

REWEIGHERS: dict[Method, Callable[[Block, Plan], Floats]] = {"iqr_weighted": narrowness_weights}
"""Methods that first set weights of their own, forecast by forecast."""


def has_own_weights(plan: Plan) -> bool:
    """Whether the weights differ from forecast to forecast, among the same members."""
    return plan.method in REWEIGHERS or plan.weigher is not None


def pool(block: Block, plan: Plan) -> tuple[Floats, Floats]:
    """Combine at the levels of ``plan.pooled_grid``; also return the weights that were used."""
    if plan.method in REWEIGHERS:
        block = block._replace(weights=REWEIGHERS[plan.method](block, plan), equal=False)
    pooled = METHODS[plan.method](block, plan)
    if plan.mean_share:
        mean = plan.grid.read(quantile_mean(block, plan)[None], plan.to_pooled_grid)[0]
        _blend(pooled, mean, plan.mean_share)
    if plan.pooled_grid is plan.grid and len(lone := (block.counts == 1).nonzero()[0]):
        pooled[:, lone] = block.values[block.weights[:, lone].argmax(axis=0), :, lone].T
    return pooled, block.weights


@kernel
def _blend(pooled: Floats, mean: Floats, share: float) -> None:
    for level in range(len(pooled)):
        row, toward = pooled[level], mean[level]
        for lane in range(len(row)):
            row[lane] = (1 - share) * row[lane] + share * toward[lane]
