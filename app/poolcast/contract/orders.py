"""What ordering takes and returns."""

import math
from functools import cache
from typing import Annotated, Any, Literal, Self

import msgspec
from msgspec import Struct
from pydantic import Field, field_validator, model_validator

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
Unmet = Literal["backordered", "lost"]
DemandUnits = Literal["auto", "whole", "continuous"]
Aim = Literal["cost", "service", "fill_rate"]
COSTS = {"shortage_cost", "leftover_cost"}
_RATES = ("service_level", "fill_rate")
STOCK = {"on_hand", "on_order", "arrivals", "backorders"}
"""The terms that change from one order to the next."""
WORDS = ("unmet", "demand_units")
"""The terms that are not numbers."""
_BASIC_TERMS = ("on_hand", "lead_time", "review_period", "service_level")
Assumed = tuple[tuple[str, float], ...]
"""Terms, with the default that each took."""
# With lost sales, a spare unit lowers the next order and a lost sale does not raise it. That cuts
# the best odds by up to this share, half of it at this lead time in review periods. Both were
# fitted to optimal policies for Poisson demand.
_MOST_RELIEF, _HALF_RELIEF_AT = 0.5, 0.4


class Policy(Options):
    """What may differ from item to item."""

    service_level: Level = 0.9
    """The share of cycles without a shortage, inside (0, 1). Give this, a fill rate or the two
    costs."""

    fill_rate: Level | None = None
    """The share of a cycle's demand to be met from stock, inside (0, 1)."""

    shortage_cost: Cost | None = None
    """The cost of being one unit short. The order then aims at the least cost."""

    leftover_cost: Cost | None = None
    """The cost of having one unit left over at the end of a cycle."""

    unmet: Unmet = "backordered"
    """What becomes of demand that finds no stock: it waits and is ordered for, or it is lost."""

    demand_units: DemandUnits = "auto"
    """Whether demand comes in whole units. auto: as the recipe says, or for slow movers."""

    lead_time: Steps = 0
    """Steps until the order arrives."""

    lead_time_sd: Annotated[float, Field(ge=0, le=1_000_000)] = 0
    """The standard deviation of the lead time, in steps."""

    review_period: Steps = 1
    """Steps until the next order. With the lead time it makes the cover."""

    on_hand: Amount = 0
    """Units in stock."""

    on_order: Amount = 0
    """Units ordered and not yet here. Without arrivals, they come at step 1."""

    arrivals: Annotated[list[Amount], Field(max_length=10_000)] | None = None
    """Units on their way, by the step at whose start they arrive: steps 1, 2 and so on."""

    backorders: Amount = 0
    """Units owed to customers."""

    min_order: Amount = 0
    """A positive need is raised to this."""

    pack_size: Annotated[float, Field(ge=1e-6, le=LARGEST_VALUE)] = 1
    """The order is then raised to a multiple of this."""

    max_stock: Amount | None = None
    """The position plus the order never exceeds this."""

    unit_cost: Amount | None = None
    """What one unit costs to buy. It gives the order's value, and puts at_stake in money."""

    @model_validator(mode="after")
    def _workable(self) -> Self:
        costs = COSTS & self.model_fields_set
        aims: list[Option | str] = [
            Option(name) for name in _RATES if name in self.model_fields_set
        ]
        if costs:
            aims.append("costs")
        if len(aims) > 1:
            raise at_odds(Words("both {} and {} are given", *aims[:2]), "Give one or the other")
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
        if self.unmet == "lost" and not self.review_period:
            fix = Words("Give a {} of 1 or more", Option("review_period"))
            raise at_odds("with lost sales, an order that arrives after the cover meets none", fix)
        if self.arrivals is not None and "on_order" in self.model_fields_set:
            self._require_same_on_order(sum(self.arrivals))
        return self

    def _require_same_on_order(self, arriving: float) -> None:
        if not math.isclose(arriving, self.on_order):
            found = "{} is {}, but the dated deliveries add up to {}"
            raise at_odds(
                Words(found, Option("on_order"), f"{self.on_order:.15g}", f"{arriving:.15g}"),
                Words("Date all that is on order, or leave {} out", Option("on_order")),
            )

    def _cost_ratio(self) -> float:
        shortage, leftover = self.costs
        if self.unmet == "lost" and self.lead_time:
            relief = self.lead_time / (self.lead_time + _HALF_RELIEF_AT * self.review_period)
            shortage = min((shortage + leftover) * (1 - _MOST_RELIEF * relief), shortage)
        return shortage / (shortage + leftover)

    @property
    def costs(self) -> tuple[float, float]:
        """Of a unit short and a unit left over: as given, or as the level implies."""
        if self.shortage_cost and self.leftover_cost:
            return self.shortage_cost, self.leftover_cost
        return self.level / (1 - self.level), 1

    @property
    def aim(self) -> Aim:
        if self.shortage_cost:
            return "cost"
        return "fill_rate" if self.fill_rate else "service"

    @property
    def level(self) -> float:
        """The service level, the one that the costs imply, or the fill rate."""
        if self.shortage_cost:
            return canonical(self._cost_ratio())
        return self.fill_rate or self.service_level

    @property
    def cover(self) -> int:
        return self.lead_time + self.review_period

    @property
    def assumed(self) -> Assumed:
        """The terms that every order rests on, where nobody gave them."""
        return _assumed_beside(frozenset(self.model_fields_set))

    @property
    def coming(self) -> list[float]:
        """Units that arrive at each step."""
        return [self.on_order] if self.arrivals is None else self.arrivals

    @property
    def has_late_delivery(self) -> bool:
        """Whether one comes within the cover, but after this order."""
        return any(self.coming[self.lead_time + 1 : self.cover])


@cache  # a catalogue has many items, and few sets of terms
def _assumed_beside(given: frozenset[str]) -> Assumed:
    names = [name for name in _BASIC_TERMS if name not in given]
    if COSTS & given or "fill_rate" in given:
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

    @field_validator("scenarios", mode="before")
    @classmethod
    def _several(cls, given: Any) -> Any:
        if not isinstance(given, list | dict):
            raise ValueError('give a list of demands, as [90, 145], or name them, as {"low": 90}')
        return given

    def named(self) -> dict[str, float]:
        if isinstance(self.scenarios, dict):
            return self.scenarios
        return {f"{demand:.15g}": demand for demand in self.scenarios or ()}


_ITEM_TYPES: dict[str, Any] = {"arrivals": list[float]} | dict.fromkeys(WORDS, str)
Item: Any = msgspec.defstruct(
    "Item",
    [(name, _ITEM_TYPES.get(name, int | float) | None, None) for name in POLICY_FIELDS],
    bases=(Forecast,),
    namespace={"__doc__": "A forecast, with those terms that differ from the batch's."},
    module=__name__,
)


Units = int | float
Target = Annotated[float, about("The position to order up to.")]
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
            "degraded: a member that counts is left out. flagged: a camp would order otherwise. "
            "targets_split: the members' own targets fall into camps. runs_out: stock is likely to "
            "end before the order arrives. large_minimum: the minimum or pack is many covers. "
            "max_stock: it cut the order."
        ),
    ]
    at_stake: Annotated[
        float,
        about(
            "The expected cost of having ordered too little or too much: in money if costs or "
            "unit_cost are given, else in units."
        ),
    ]
    due_step: Annotated[int, about("The step at whose start the order arrives.")]
    service_level: Annotated[
        float, about("As given, or the one that the costs or the fill rate imply.")
    ]
    unmet: Annotated[Unmet, about("What was taken to become of demand that finds no stock.")]
    demand_units: Annotated[
        Literal["whole", "continuous"], about("whole: demand was read as counts of units.")
    ]
    target: Target
    position: Annotated[
        float, about("On hand, plus what arrives within the cover, less backorders.")
    ]
    need: Annotated[float, about("The target less the position, or 0.")]
    stock_at_arrival: Annotated[
        float, about("Mean stock when this order arrives, without it. Below 0, units are owed.")
    ]
    chance_out_before_arrival: Annotated[
        float, about("The chance of running out before then, which this order cannot mend.")
    ]
    arriving_after_cover: Annotated[float, about("Units on order that come too late to count.")]
    expected_shortage: Annotated[
        float, about("Mean units short from this order's arrival to the next one's.")
    ]
    expected_leftover: Annotated[float, about("Mean units left at the end of that cycle.")]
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
    order_value: Annotated[float | None, about("Its cost. Absent without a unit_cost.")] = None
    scenarios: Annotated[list[Scenario], about("Absent unless some were named.")] = []
    recipe: RecipeUsed = None
    calibration: Calibrated = None
    tuning_applied: Annotated[
        float | None,
        about(
            "The share of the recipe's tuning that applied: 1 on the terms that it was tuned on, "
            "0.5 on others, 0 for another unmet or kind of aim. Absent if it has no tuning."
        ),
    ] = None
    tuned_level: Annotated[
        float | None, about("The level or fill rate that was then aimed at. Absent likewise.")
    ] = None
    priority: Annotated[
        int | None, about("Its rank by at_stake. In a batch, failures take the first ranks.")
    ] = None
