"""What stock, deliveries and lost sales make of demand.

An order must meet the item's *requirement*: the position that would just avoid a shortage in the
cycle. With backorders and no delivery within the cycle, that is the demand over the cover. Lost
sales lower it, since what is sold before the order arrives cannot exceed the supply. A delivery
late in the cycle raises it, since it is in the position but no help until it comes.
"""

from typing import NamedTuple

import numpy as np

from poolcast.distributions.paths import Course
from poolcast.numerics.kernel import Floats
from poolcast.ordering.rule import Terms
from poolcast.ordering.totalling import Members, Totaller


class Arrival(NamedTuple):
    """How things stand when the order arrives."""

    stock: Floats
    """The mean stock without the order. Below 0, units are owed."""
    chance_out: Floats
    """The chance that some demand has found no stock by then."""


class Supply:
    """Of items that share a lead time. Its arrays are ``(step, item)``."""

    def __init__(self, terms: Terms) -> None:
        arrivals, self._lead_time = terms.arrivals.T, terms.shared_lead_time
        # With a review period of 0 the order arrives after the cover, whose last step stands in.
        self._cycle_start = min(self._lead_time, len(arrivals) - 1)
        self._so_far = terms.stock + arrivals.cumsum(axis=0)
        self._yet_to_come = arrivals[::-1].cumsum(axis=0)[::-1] - arrivals
        waiting = np.arange(len(arrivals))[:, None] < self._lead_time
        self._most_sold = np.where(waiting & terms.lost, self._so_far.clip(0), np.inf)
        self.is_late = bool(self._yet_to_come[self._cycle_start].any())
        """Whether a delivery comes after the order does."""
        self._terms, self._delays = terms, terms.delays(terms.lost)
        self.matters = self.is_late or bool(self._delays or (self._lead_time and terms.lost.any()))
        """Whether the requirement differs from the demand."""

    def requirement(self) -> Course:
        offset = self._yet_to_come.copy()
        offset[: self._cycle_start] = -np.inf
        return Course(self._most_sold, offset, self._delays)

    def too_late(self, members: Members, totaller: Totaller) -> Floats:
        """The mean units that come too late to prevent a lost sale, and so are left over."""
        means = totaller.means(members, self.requirement())
        return means.peak - means.total

    def arrival(self, members: Members, totaller: Totaller) -> Arrival:
        supplied = self._so_far[self._cycle_start]
        if not self._lead_time:
            return Arrival(supplied, np.zeros(len(supplied)))
        before = self.until_arrival()
        lacking = before._replace(
            cap=np.full(before.cap.shape, np.inf), offset=-self._so_far[: self._lead_time].clip(0)
        )
        demand = totaller.means(members, lacking)
        # The most that demand ever runs ahead of supply is what is lost.
        used = demand.total - np.where(self._terms.lost, demand.excess, 0)
        return Arrival((supplied - used).round(9), demand.chance.clip(0, 1))

    def until_arrival(self) -> Course:
        """The units that are sold or owed by then."""
        cap = self._most_sold[: self._lead_time]
        delays = self._terms.delays(np.ones(cap.shape[1], bool))
        return Course.of_total(*cap.shape)._replace(cap=cap, delays=delays)
