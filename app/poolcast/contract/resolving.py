"""Options are flat on the wire and composed inside. ``resolve`` goes from the one to the other."""

import os
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

from pydantic.fields import FieldInfo

from poolcast.contract.codes import Code
from poolcast.contract.combining import Output, Pooling, Screening, Total, Totalling
from poolcast.contract.errors import Fault, PoolcastError
from poolcast.contract.history import Catalogue, Learning, Matching, Scoring
from poolcast.contract.options import Options, at_odds, unknown
from poolcast.contract.orders import COSTS, Policy, Scenarios
from poolcast.contract.recipe import Learned, Recipe
from poolcast.contract.tables import Reading, Timeline, Writing
from poolcast.contract.wording import Option, Words

# The options that change the combined quantiles of sound members.
_SHAPING = (
    "method",
    "levels",
    "weights",
    "lower_bound",
    "upper_bound",
    "temperature",
    "max_weight",
    "unit_free",
)
# A term that is given sets aside the defaults that say the same thing in another way.
_DISPLACES = {
    "service_level": {*COSTS, "fill_rate"},
    "fill_rate": {*COSTS, "service_level"},
    **{cost: {"service_level", "fill_rate"} for cost in COSTS},
    "on_order": {"arrivals"},
    "arrivals": {"on_order"},
}


@dataclass(frozen=True, eq=False)
class Accepted:
    """The options that an operation takes, through some doors."""

    groups: tuple[type[Options], ...]
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Where they are not the group's own."""
    descriptions: Mapping[str, str] = field(default_factory=dict)
    """Likewise."""

    def plus(self, *groups: type[Options]) -> "Accepted":
        return replace(self, groups=self.groups + groups)

    @cached_property
    def fields(self) -> dict[str, FieldInfo]:
        """Flat, as callers give them."""
        fields = {}
        for group in self.groups:
            for name, declared in group.model_fields.items():
                own = fields[name] = copy(declared)
                own.default = self.defaults.get(name, own.default)
                own.description = self.descriptions.get(name, own.description)
        return fields


COMBINE = Accepted((Pooling, Screening, Output, Learned))
COMBINE_STEPS = COMBINE.plus(Totalling, Total)
COMBINE_TABLE = COMBINE.plus(Reading, Timeline, Writing)
ORDER = Accepted(
    (Policy, Scenarios, Totalling, *COMBINE.groups),
    {"lower_bound": 0, "tolerance": 1, "crossing": "sort"},
    {
        "method": "How to combine the members' totals. Default: guarded_pool on evenly spaced "
        "levels such as 0.1 … 0.9, else mixture.",
        "lower_bound": "Smallest possible demand in a step. Members and tails are clipped to it.",
        "tolerance": "Medians this close agree.",
    },
)
ORDER_TABLE = ORDER.plus(Catalogue, Reading, Timeline, Matching)
INSPECT = Accepted((Reading, Timeline))
_IN_A_REPLAY = {
    "review_period": "Steps until the next order in the replay. Default: the spacing of the "
    "origins.",
    "on_hand": "Units in stock when the replay starts.",
}
FIT = Accepted(
    (Learning, Pooling, Screening, Policy, Reading, Timeline, Matching), descriptions=_IN_A_REPLAY
)
EVALUATE = Accepted(
    (Scoring, Learned, Pooling, Screening, Policy, Totalling, Reading, Timeline, Matching),
    descriptions={
        "recipe": "A recipe to score beside the members and the methods.",
        **_IN_A_REPLAY,
        "correlation": "Between steps, in the replay of orders.",
    },
)


@dataclass(frozen=True)
class Resolved:
    """Every option, by group. A group that the operation does not take holds its defaults."""

    accepted: Accepted
    recipe: Recipe | None
    pooling: Pooling
    screening: Screening
    output: Output
    totalling: Totalling
    total: Total
    policy: Policy
    scenarios: Scenarios
    catalogue: Catalogue
    reading: Reading
    timeline: Timeline
    writing: Writing
    matching: Matching
    scoring: Scoring
    learning: Learning

    def __hash__(self) -> int:
        return hash((self.accepted, self.pooling.method, len(self.pooling.levels)))

    @property
    def is_order(self) -> bool:
        return Scenarios in self.accepted.groups

    def combining(self) -> dict[str, Any]:
        """The options of screening and pooling that were set, flat."""
        return self.pooling.given() | self.screening.given()

    def changed(self, **values: Any) -> "Resolved":
        """With some options replaced by the engine itself, which is why they are not validated."""
        groups = {}
        for group, attribute in _ATTRIBUTES.items():
            if own := {name: values[name] for name in values if name in _names_in(group)}:
                groups[attribute] = getattr(self, attribute).model_copy(update=own)
        return replace(self, **groups)


_ATTRIBUTES: dict[type[Options], str] = {
    group: name
    for name, group in Resolved.__annotations__.items()
    if isinstance(group, type) and issubclass(group, Options)
}


def resolve(
    accepted: Accepted,
    given: Mapping[str, Any],
    find_recipe: Callable[[str], Recipe] = Recipe.load,
) -> Resolved:
    """Settle each option: what the caller gave, then the recipe, then the default.

    One that is ``None`` is not given. ``find_recipe`` turns a recipe's name into the recipe.
    """
    if strangers := [name for name in given if name not in accepted.fields]:
        raise PoolcastError(unknown(name, accepted.fields) for name in strangers)
    own = {name: value for name, value in given.items() if value is not None}
    recipe = _recipe(own.pop("recipe", None), find_recipe)
    # An evaluation compares its recipe with the methods, which must not follow it.
    followed = None if Scoring in accepted.groups else recipe
    otherwise = dict(accepted.defaults)
    if recipe:
        otherwise["levels"] = recipe.options.levels
    if recipe and recipe.terms and Policy in accepted.groups:
        otherwise |= _not_displaced(recipe.terms, own)
    if followed:
        otherwise |= {name: v for name, v in _stored(followed).items() if name in accepted.fields}

    options = Resolved(accepted, recipe, **_composed(otherwise | own))
    if followed and followed.is_tied_to_options:
        _require_as_fitted(options, own, otherwise)
    _require_compatible(options)
    return options


def policy_for(own: Mapping[str, Any], defaults: Policy) -> Policy:
    """An item's own terms over the rest."""
    own = {name: value for name, value in own.items() if value is not None}
    if not own:
        return defaults
    return Policy.parse(_not_displaced(defaults, own) | own)


def _not_displaced(defaults: Policy, own: Mapping[str, Any]) -> dict[str, Any]:
    displaced = {name for given, rivals in _DISPLACES.items() if given in own for name in rivals}
    return {name: value for name, value in defaults.given().items() if name not in displaced}


def _recipe(given: Any, find_recipe: Callable[[str], Recipe]) -> Recipe | None:
    if isinstance(given, str | os.PathLike):
        return find_recipe(os.fspath(given))
    if isinstance(given, Recipe):
        return given.migrated()
    return None if given is None else Recipe.of(given)


def _stored(recipe: Recipe) -> dict[str, Any]:
    stored = recipe.options.given()
    learned = {
        "weights": recipe.weights,
        "correlation": recipe.correlation,
        "frequency": recipe.frequency,
    }
    return {
        name: value
        for each in (stored, learned)
        for name, value in each.items()
        if value is not None
    }


def _composed(values: Mapping[str, Any]) -> dict[str, Any]:
    groups: dict[str, Any] = {}
    faults: list[Fault] = []
    for group, attribute in _ATTRIBUTES.items():
        names = _names_in(group)
        if names.isdisjoint(values):
            groups[attribute] = _defaults_of(group)
            continue
        try:
            groups[attribute] = group.parse(
                {name: values[name] for name in values if name in names}
            )
        except PoolcastError as error:
            faults += error.faults
    if faults:
        raise PoolcastError(faults)
    return groups


@cache
def _names_in(group: type[Options]) -> frozenset[str]:
    return frozenset(group.model_fields)


@cache
def _defaults_of(group: type[Options]) -> Options:
    return group.model_construct()  # building its validator would slow every command's start


def _require_as_fitted(
    options: Resolved, own: Mapping[str, Any], otherwise: Mapping[str, Any]
) -> None:
    """An option conflicts only if it changes what the recipe would have done without it."""
    asked = options.combining()
    for name in filter(own.__contains__, _SHAPING):
        fitted = otherwise.get(name, options.accepted.fields[name].default)
        same = sorted(asked[name]) == sorted(fitted) if name == "levels" else asked[name] == fitted
        if not same:
            found = "it differs from what the recipe was fitted with, and would void it"
            fix = "Leave it out, or fit again with it"
            raise PoolcastError.of(Code.RECIPE_CONFLICT, Option(name), found, fix)


def _require_compatible(options: Resolved) -> None:
    """What no group can tell by itself."""
    pooling, weighting = options.pooling, options.learning.weighting
    if weighting == "per_level" and pooling.method not in (None, "quantile_mean"):
        fix = Words("Leave {} out", Option("method"))
        raise at_odds("weights per level need quantile_mean", fix)
    if pooling.weights is not None and weighting != "auto":
        found = Words("both {} and {} are given", Option("weights"), Option("weighting"))
        raise at_odds(found, "Give one or the other")
    if not options.is_order and not options.policy.review_period:
        fix = Words("Give a {} of 1 or more", Option("review_period"))
        raise at_odds("orders cannot be replayed 0 steps apart", fix)
