"""What a recipe learned of orders by replaying the past. It is stored, so meanings never change."""

from typing import Annotated, NamedTuple

from pydantic import Field

from poolcast.contract.options import Integer, Level, Options
from poolcast.contract.orders import Policy, Steps, Unmet

_ON_OTHER_TERMS = 0.5


class Applied(NamedTuple):
    """What a tuning comes to on some terms."""

    share: float = 0
    shift: float = 0
    shortage_factor: float = 1


class Tuned(Options):
    """How the level is moved for one aim."""

    shift: Annotated[float, Field(ge=-20, le=20)]
    """Added to the level's log odds."""
    shortage_factor: Annotated[float, Field(ge=1e-3, le=1e3)] = 1
    """The shortage that came, over the one that was expected."""
    cycles: Integer
    """How many replayed orders it comes from."""
    unmet: list[Unmet]
    """What became of their unmet demand."""
    lead_times: Annotated[list[Steps], Field(min_length=2, max_length=2)]
    """Their least and greatest, as with the next two."""
    review_periods: Annotated[list[Steps], Field(min_length=2, max_length=2)]
    """In steps."""
    levels: Annotated[list[Level], Field(min_length=2, max_length=2)]
    """Before the shift."""

    def share_for(self, policy: Policy) -> float:
        if policy.unmet not in self.unmet:
            return 0
        within = (
            self.lead_times[0] <= policy.lead_time <= self.lead_times[1]
            and self.review_periods[0] <= policy.review_period <= self.review_periods[1]
            and self.levels[0] <= policy.level <= self.levels[1]
        )
        return 1 if within else _ON_OTHER_TERMS


class Tuning(Options):
    """How the level at which orders read demand is moved."""

    for_cost: Tuned | None = None
    """For orders that give costs: to make them least."""
    for_service: Tuned | None = None
    """For orders that give a service level: to make it true."""
    for_fill_rate: Tuned | None = None
    """Likewise for a fill rate."""

    def applied_to(self, policy: Policy) -> Applied:
        tuned: Tuned | None = getattr(self, f"for_{policy.aim}")
        if not tuned:
            return Applied()
        share = tuned.share_for(policy)
        return Applied(share, share * tuned.shift, tuned.shortage_factor**share)
