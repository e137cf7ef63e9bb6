"""The options of combining."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from poolcast.contract.levels import DECILES
from poolcast.contract.options import (
    LARGEST_VALUE,
    WHOLE,
    Amount,
    Levels,
    Method,
    Name,
    Number,
    Options,
    at_odds,
)
from poolcast.contract.wording import Option, Words


class Pooling(Options):
    """How members are combined."""

    method: Method | None = None
    """How to combine. Default: guarded_pool on evenly spaced levels such as 0.1 … 0.9, else
    mixture."""

    levels: Annotated[Levels, Field(min_length=2)] = list(DECILES)
    """The members' levels, inside (0, 1), in the order of their quantiles. A table gives its own;
    there this picks among them."""

    weights: dict[Name, Amount] | None = None
    """A weight for every member by name, renormalised over those present. 0 excludes a member.
    Default: equal."""

    tolerance: Amount = 0
    """Medians this close agree. Use 1 for whole units."""

    temperature: Annotated[float, Field(ge=1e-100, le=LARGEST_VALUE)] = 0.5
    """For iqr_weighted: the softmax temperature. Higher is closer to equal weights."""

    max_weight: Annotated[float, Field(gt=0, le=1)] = 0.4
    """For iqr_weighted: the most that narrowness may earn one member (1/n if that is more)."""

    unit_free: bool = False
    """For iqr_weighted: divide widths by their mean first, so that the unit does not matter."""

    @model_validator(mode="after")
    def _some_weight(self) -> Self:
        if self.weights is not None and not any(self.weights.values()):
            fix = Words("Give one, or leave {} out", Option("weights"))
            raise at_odds("no member has a positive weight", fix)
        return self


class Screening(Options):
    """Which members take part, and what is done to them first."""

    expected_members: list[Name] | None = None
    """Who should take part. One that is absent is reported as missing; a stranger is an error."""

    min_members: Annotated[int, Field(ge=1, le=1_000_000), WHOLE] = 2
    """Fewest usable members that make a forecast. With 1, a lone member comes back unchanged."""

    on_invalid: Literal["reject", "exclude"] = "reject"
    """What an invalid member does: reject the forecast, or exclude the member and report it."""

    crossing: Literal["invalid", "sort", "isotonic"] = "invalid"
    """Quantiles that fall: invalid, or repaired by sort or isotonic regression and reported."""

    lower_bound: Number | None = None
    """Smallest possible value, such as 0 for demand. Members and tails are clipped to it."""

    upper_bound: Number | None = None
    """Largest possible value. Members and tails are clipped to it."""

    @model_validator(mode="after")
    def _bounds_rise(self) -> Self:
        lower, upper = self.lower_bound, self.upper_bound
        if lower is not None and upper is not None and lower > upper:
            bounds = Option("lower_bound", f"{lower:g}"), Option("upper_bound", f"{upper:g}")
            raise at_odds(Words("{} is above {}", *bounds), "Swap or correct them")
        return self


class Output(Options):
    output_levels: Annotated[Levels, Field(min_length=1)] | None = None
    """Levels to return. Those beyond the members' come from the tail and are listed in
    extrapolated. Default: the members' levels."""


class Totalling(Options):
    correlation: Annotated[float, Field(ge=0, le=1)] = 0.2
    """Between steps, when they are totalled: 0 is independent, 1 adds the quantiles up."""


class Total(Options):
    total: bool = False
    """For members with steps: also combine their totals over all the steps."""
