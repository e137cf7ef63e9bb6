"""An uncertain lead time, as stretches of demand.

This order and the next each come early or late by a normal amount. A longer wait is the same as
more demand in the steps that it should have taken, so no forecast past the cover is needed.
"""

from typing import NamedTuple

import numpy as np

from poolcast.numerics.kernel import Flags, Floats, Ints


class Delays(NamedTuple):
    sd: Floats
    """``(lane,)``, in steps."""
    in_turn: Flags
    """Where it matters what is sold before this order arrives, and not only the total."""
    lead_time: int
    review_period: int

    def lanes(self, chosen: slice | Ints) -> Delays:
        return self._replace(sd=self.sd[chosen], in_turn=self.in_turn[chosen])

    def stretches(self, own: Floats, following: Floats) -> Floats:
        """``(2, ..., lane)``: the factors on demand before and after the lead time, when this order
        and the following one are late by these many standard deviations."""
        lead_time, review = self.lead_time, self.review_period
        end = np.maximum(lead_time + self.sd * following, 0) + review
        start = (lead_time + self.sd * own * bool(lead_time)).clip(0, end)  # orders do not cross
        apart = start / max(lead_time, 1), (end - start) / max(review, 1)
        return np.where(self.in_turn, apart, end / (lead_time + review))
