"""What totals over steps take. It is far more than their values suggest as the correlation
nears 1, so it is judged before any is started."""

from typing import NamedTuple

from poolcast.combining.plan import Plan
from poolcast.contract.runtime import Runtime
from poolcast.data.forecasts import Forecasts
from poolcast.distributions.copula import AS_ONE, size_of
from poolcast.numerics.blocks import lanes_for

_MASSES_PER_VALUE = 200
_SECONDS_PER_NODE = 5e-6  # of one member's step, on sparse demand; smooth demand is quicker
_FINE_LEVELS = 230
_LONGEST_BLOCK = 1.0  # seconds, so that work which nobody awaits stops soon


class Effort(NamedTuple):
    work: float
    """Counted like values, against ``max_values``."""
    seconds: float


def totalling(members: int, cover: int, plan: Plan) -> Effort:
    """For one item."""
    if cover == 1:
        return Effort(0, 0)
    correlation = plan.options.totalling.correlation
    cells, nodes = (0, 0) if correlation >= AS_ONE else size_of(correlation, cover)
    steps, masses = members * cover, (cells + len(plan.grid.levels)) * nodes
    return Effort(steps * masses / _MASSES_PER_VALUE, steps * (nodes + 1) * _SECONDS_PER_NODE)


def check_totalling(work: float, runtime: Runtime) -> None:
    runtime.check("max_values", work, "the work of totalling")


def items_per_block(
    steps: Forecasts, cover: int, plan: Plan, runtime: Runtime, *, rough: bool
) -> int:
    """How many items to total at a time. Refuses them if they are past the limits."""
    runtime.check("max_steps", cover, "the cover")
    members = len(plan.roster(steps.names).names)  # an absent one takes room, though no time
    if cover == 1:
        return lanes_for(members * len(plan.grid.levels))
    if rough:
        return lanes_for(members * cover * len(plan.grid.levels))
    each = totalling(max(len(steps.names), 1), cover, plan)
    check_totalling(len(steps) // cover * each.work, runtime)
    # Totals are worked out a few lanes at a time, so only what is kept of them need fit the cache.
    in_cache = lanes_for(members * (_FINE_LEVELS + cover * len(plan.grid.levels)) // 2)
    return min(in_cache, max(int(_LONGEST_BLOCK / each.seconds), 1))
