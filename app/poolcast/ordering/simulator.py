"""Stock over a run of orders, with lost sales."""

import numpy as np

from poolcast.numerics.kernel import Flags, Floats, kernel
from poolcast.ordering.rule import order_quantity


@kernel
def simulate(
    targets: Floats,
    demand: Floats,
    follows: Flags,
    lead_time: int,
    opening: float,
    min_order: float,
    pack_size: float,
) -> tuple[Floats, Floats]:
    """Each order is judged from its arrival to the next one's. A break in the origins restarts."""
    items, cover = demand.shape
    review = cover - lead_time
    short, left = np.zeros(items), np.zeros(items)
    stock, arrivals = 0.0, np.zeros(cover)
    for item in range(items):
        if not follows[item] or np.isnan(targets[item - 1]):
            stock, arrivals[:] = max(opening, 0.0), 0
        position = stock + arrivals.sum()
        arrivals[lead_time] += order_quantity(targets[item], position, min_order, pack_size)
        ahead = stock
        for step in range(cover):
            ahead += arrivals[step] - demand[item, step]
            if step >= lead_time:
                short[item] += max(-ahead, 0.0)
            ahead = max(ahead, 0.0)
            if step == review - 1:
                stock = ahead
        left[item] = ahead
        for step in range(cover):
            arrivals[step] = arrivals[step + review] if step < lead_time else 0.0
    return short, left
