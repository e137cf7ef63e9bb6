"""The weighted mean of the members' distribution functions, solved at the very levels needed."""

from poolcast.combining.plan import Plan
from poolcast.combining.screening import Block
from poolcast.distributions.mixture import mixture_quantiles
from poolcast.numerics.kernel import Floats


def mixture(block: Block, plan: Plan) -> Floats:
    wanted = plan.pooled_grid.levels[:, None].copy()
    return mixture_quantiles(block.values, block.weights, plan.grid, wanted)
