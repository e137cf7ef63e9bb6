"""The order rule: from a stock to order up to, to a quantity that can be bought."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from poolcast.combining.kernel import Floats
from poolcast.contract.orders import Policy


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

    def part(self, items: slice) -> Self:
        return type(self)(*(each[items] for each in self))

    def need(self, target: Floats) -> Floats:
        return np.maximum(target - self.position, 0)

    def quantity(self, target: Floats) -> Floats:
        """A positive need, raised to the minimum and then to whole packs."""
        # Rounding must not buy a pack: 118.00000000000001 is 118.
        need = self.need(target) - np.minimum(1e-8 * np.abs(target) + 1e-6, 1e-3 * self.pack_size)
        packs = np.ceil(np.maximum(need, self.min_order * (1 - 1e-12)) / self.pack_size)
        return np.where(need > 0, (packs * self.pack_size).round(9), 0)
