"""What ordering takes and returns."""

from functools import cache
from typing import Annotated, Any, Self

import msgspec
from msgspec import Struct
from pydantic import Field, model_validator

from poolcast.contract.levels import SMALLEST_LEVEL, canonical
from poolcast.contract.messages import (
    Agreement,
    Calibrated,
    Extrapolated,
    Forecast,
    Id,
    MemberName,
    Members,
    MethodUsed,
    RecipeUsed,
    about,
)
from poolcast.contract.options import (
    LARGEST_VALUE,
    WHOLE,
    Amount,
    Level,
    Name,
    Number,
    Options,
    at_odds,
)
from poolcast.contract.wording import Option, Words

Steps = Annotated[int, Field(ge=0, le=1_000_000), WHOLE]
Cost = Annotated[float, Field(gt=0, le=LARGEST_VALUE)]
COSTS = {"shortage_cost", "leftover_cost"}
_BASIC_TERMS = ("on_hand", "lead_time", "review_period", "service_level")
Assumed = tuple[tuple[str, float], ...]
"""Terms, with the default that each took."""


class Policy(Options):
    """What may differ from item to item."""

    service_level: Level = 0.9
    """The chance of no shortage over the cover, inside (0, 1). Give this or the two costs."""

    shortage_cost: Cost | None = None
    """The cost of being one unit short. The service level is then shortage / (shortage +
    leftover)."""

    leftover_cost: Cost | None = None
    """The cost of having one unit left over."""

    lead_time: Steps = 0
    """Steps until the order arrives."""

    review_period: Steps = 1
    """Steps until the next order. With the lead time it makes the cover."""

    on_hand: Amount = 0
    """Units in stock."""

    on_order: Amount = 0
    """Units ordered and not yet here."""

    backorders: Amount = 0
    """Units owed to customers."""

    min_order: Amount = 0
    """A positive need is raised to this."""

    pack_size: Annotated[float, Field(ge=1e-6, le=LARGEST_VALUE)] = 1
    """The order is then raised to a multiple of this."""

    @model_validator(mode="after")
    def _workable(self) -> Self:
        costs = COSTS & self.model_fields_set
        if costs and "service_level" in self.model_fields_set:
            raise at_odds(
                Words("both {} and costs are given", Option("service_level")),
                "Give one or the other",
            )
        if len(costs) == 1:
            raise at_odds(
                "one cost is given",
                Words("Give both {} and {}", Option("shortage_cost"), Option("leftover_cost")),
            )
        if costs and not SMALLEST_LEVEL <= self._cost_ratio() <= 1 - SMALLEST_LEVEL:
            raise at_odds("the costs make a service level of 0 or 1", "Bring them closer together")
        if not self.cover:
            raise at_odds(
                "the cover is 0 steps",
                Words("Raise {} or {}", Option("lead_time"), Option("review_period")),
            )
        return self

    def _cost_ratio(self) -> float:
        shortage, leftover = self.shortage_cost or 0, self.leftover_cost or 0
        return shortage / (shortage + leftover)

    @property
    def level(self) -> float:
        return canonical(self._cost_ratio()) if self.shortage_cost else self.service_level

    @property
    def cover(self) -> int:
        return self.lead_time + self.review_period

    @property
    def assumed(self) -> Assumed:
        """The terms that every order rests on, where nobody gave them."""
        return _assumed_beside(frozenset(self.model_fields_set))

    @property
    def position(self) -> float:
        return self.on_hand + self.on_order - self.backorders


@cache  # a catalogue has many items, and few sets of terms
def _assumed_beside(given: frozenset[str]) -> Assumed:
    names = [name for name in _BASIC_TERMS if name not in given]
    if COSTS & given:
        names.remove("service_level")
    return tuple((name, Policy.model_fields[name].default) for name in names)


POLICY_FIELDS = tuple(Policy.model_fields)


class Scenarios(Options):
    scenarios: (
        Annotated[list[Number], Field(max_length=50)]
        | Annotated[dict[Name, Number], Field(max_length=50)]
        | None
    ) = None
    """Demands over the cover to try the order against, as a list or by name."""

    def named(self) -> dict[str, float]:
        if isinstance(self.scenarios, dict):
            return self.scenarios
        return {f"{demand:.15g}": demand for demand in self.scenarios or ()}


Item: Any = msgspec.defstruct(
    "Item",
    [(name, int | float | None, None) for name in POLICY_FIELDS],
    bases=(Forecast,),
    namespace={"__doc__": "A forecast, with those terms that differ from the batch's."},
    module=__name__,
)


Units = int | float
Target = Annotated[float, about("The stock to order up to: demand at the service level.")]
Quantity = Annotated[Units, about("The units to order.")]


class MemberOrder(Struct, gc=False):
    """What one member alone would order."""

    name: MemberName
    target: Target
    order_quantity: Quantity


class CampOrder(Struct, gc=False):
    """What one camp alone would order, and how the chosen order fares if that camp is right."""

    members: Annotated[list[str], about("The members of this camp.")]
    target: Target
    order_quantity: Quantity
    expected_shortage: Annotated[float, about("Units that the chosen order leaves short.")]
    expected_leftover: Annotated[float, about("Units that the chosen order leaves over.")]


class Scenario(Struct, gc=False):
    """How the order fares at a demand that the caller named."""

    name: Annotated[str, about("As given, or the demand as text.")]
    demand: Annotated[float, about("Demand over the cover.")]
    leftover: Annotated[float, about("Units left over.")]
    shortage: Annotated[float, about("Units short.")]


class Order(Struct, omit_defaults=True, gc=False):
    """A purchase quantity, with its working."""

    id: Id
    order_quantity: Quantity
    needs_review: Annotated[bool, about("True if there is any review reason.")]
    review_reasons: Annotated[
        list[str],
        about(
            "degraded: a member is left out. flagged: no consensus. targets_split: the members' "
            "own targets fall into camps."
        ),
    ]
    service_level: Annotated[float, about("As given, or from the costs.")]
    target: Target
    position: Annotated[float, about("On hand, plus on order, less backorders.")]
    need: Annotated[float, about("The target less the position, or 0.")]
    expected_shortage: Annotated[float, about("Mean units short over the cover, after ordering.")]
    expected_leftover: Annotated[float, about("Mean units left at its end.")]
    method: MethodUsed
    correlation: Annotated[float, about("The correlation between steps that was used.")]
    steps_used: Annotated[int, about("The cover: lead time plus review period.")]
    quantiles: Annotated[dict[str, float], about("Demand over the cover, by level.")]
    extrapolated: Extrapolated
    members: Members
    disagreement: Agreement
    by_member: Annotated[list[MemberOrder], about("Each member's own order.")]
    by_camp: Annotated[list[CampOrder], about("Each camp's, lowest first.")]
    assumed: Annotated[
        dict[str, Units],
        about(
            "Those of on_hand, lead_time, review_period and service_level that were not given, "
            "with the default that was taken. Absent if there are none."
        ),
    ] = {}
    scenarios: Annotated[list[Scenario], about("Absent unless some were named.")] = []
    recipe: RecipeUsed = None
    calibration: Calibrated = None
