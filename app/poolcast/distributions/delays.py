"""An uncertain lead time, as stretches of demand.

This order and the next each come early or late by a normal amount. A longer wait is the same as
more demand in the steps that it should have taken, so no forecast past the cover is needed.
"""

from typing import Any, NamedTuple

import numpy as np

from poolcast.numerics.kernel import Flags, Floats, Ints, inline


class Delays(NamedTuple):
    sd: Floats
    """``(lane,)``, in steps."""
    in_turn: Flags
    """Where it matters what is sold before this order arrives, and not only the total."""
    lead_time: int
    review_period: int

    def lanes(self, chosen: slice | Ints) -> "Delays":
        return self._replace(sd=self.sd[chosen].copy(), in_turn=self.in_turn[chosen].copy())

    def stretches(self, own: Floats, following: Floats) -> tuple[Floats, Floats]:
        """The factors on demand before and after the lead time, when each lane's order and the
        following one are late by these many standard deviations."""
        return _stretches(*self, own, following)


def _stretches(
    sd: Any, in_turn: Any, lead_time: int, review: int, own: Any, following: Any
) -> tuple[Any, Any]:
    """For arrays and, compiled, for one lane."""
    end = np.maximum(lead_time + sd * following, 0.0) + review
    start = np.maximum(lead_time + sd * own * (lead_time > 0), 0.0)
    start = np.minimum(start, end)  # orders do not cross
    as_one = (1.0 - in_turn) * end / (lead_time + review)
    before, after = start / max(lead_time, 1), (end - start) / max(review, 1)
    return in_turn * before + as_one, in_turn * after + as_one


_stretches_of_lane = inline(_stretches)


@inline
def fill_stretches(delays: Delays, own: float, following: float, out: Floats) -> None:
    """``(2, lane)``, where all lanes are late alike."""
    sd, in_turn, lead_time, review = delays
    for lane in range(len(sd)):
        out[0, lane], out[1, lane] = _stretches_of_lane(
            sd[lane], in_turn[lane], lead_time, review, own, following
        )


NO_DELAYS = Delays(np.empty(0), np.empty(0, bool), 0, 0)
