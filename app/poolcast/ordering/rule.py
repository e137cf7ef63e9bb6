"""The order rule: from a stock to order up to, to a quantity that can be bought."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from poolcast.contract.orders import Policy
from poolcast.numerics.kernel import Floats, Ints, inline, kernel


class Terms(NamedTuple):
    """Each item's policy, as arrays."""

    service_level: Floats
    position: Floats
    min_order: Floats
    pack_size: Floats

    @classmethod
    def of(cls, policies: Sequence[Policy]) -> Self:
        rows = [(each.level, each.position, each.min_order, each.pack_size) for each in policies]
        return cls(*np.array(rows, np.float64).reshape(-1, 4).T.copy())

    def part(self, items: slice | Ints) -> Self:
        return type(self)(*(each[items] for each in self))

    def need(self, target: Floats) -> Floats:
        return np.maximum(target - self.position, 0)

    def quantity(self, target: Floats) -> Floats:
        """The order for each of ``(item,)`` or ``(whose, item)`` targets."""
        targets = np.array(target, order="C", ndmin=2)
        return _quantities(targets, *self[1:]).reshape(target.shape)


@inline
def order_quantity(target: float, position: float, min_order: float, pack_size: float) -> float:
    """A positive need, raised to the minimum and then to whole packs."""
    # Rounding must not buy a pack: 118.00000000000001 is 118.
    need = target - position - min(1e-8 * abs(target) + 1e-6, 1e-3 * pack_size)
    if not need > 0:
        return 0.0
    units: float = np.ceil(max(need, min_order * (1 - 1e-12)) / pack_size) * pack_size
    return units if units == np.floor(units) else round(units, 9)


@kernel
def _quantities(targets: Floats, position: Floats, min_order: Floats, pack_size: Floats) -> Floats:
    out = np.empty(targets.shape)
    for row in range(len(targets)):
        for i in range(len(position)):
            out[row, i] = order_quantity(targets[row, i], position[i], min_order[i], pack_size[i])
    return out
