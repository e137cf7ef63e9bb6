"""The options of combining, resolved against a recipe."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import Field

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError
from poolcast.contract.options import Levels, Name, Pooling
from poolcast.contract.recipe import Recipe
from poolcast.contract.wording import Option

# The options that change the combined quantiles of sound members.
_SHAPING = {
    "method",
    "levels",
    "weights",
    "lower_bound",
    "upper_bound",
    "temperature",
    "max_weight",
    "unit_free",
}


class Combining(Pooling):
    """Pooling, the levels to answer at, and a recipe."""

    output_levels: Annotated[Levels, Field(min_length=1)] | None = None
    """Levels to return. Those beyond the members' come from the tail and are listed in
    extrapolated. Default: the members' levels."""

    recipe: Name | Recipe | None = None
    """What `poolcast fit` learned: inline, or by name from the service's recipe folder; on the
    command line, a file."""

    @classmethod
    def parse(cls, given: Mapping[str, Any], *, strict: bool = True) -> Self:
        """Resolve each option: what the caller gave, then the recipe, then the default."""
        recipe = inline_recipe(given.get("recipe"))
        if recipe is None:
            return super().parse(given, strict=strict)
        learned = {"weights": recipe.weights, "correlation": recipe.correlation}
        stored = recipe.options.given() | {
            name: value
            for name, value in learned.items()
            if value is not None and name in cls.model_fields
        }
        stored.setdefault("levels", recipe.options.levels)
        own = {name: value for name, value in given.items() if value is not None}
        options = super().parse(stored | own | {"recipe": recipe}, strict=strict)
        if recipe.calibration or recipe.level_weights:
            for name in _SHAPING.intersection(own):
                fitted, asked = (
                    stored.get(name, getattr(recipe.options, name)),
                    getattr(options, name),
                )
                if (sorted(fitted) != sorted(asked)) if name == "levels" else fitted != asked:
                    found = "it differs from what the recipe was fitted with, and would void it"
                    fix = "Leave it out, or fit again with it"
                    raise PoolcastError.of(Code.RECIPE_CONFLICT, Option(name), found, fix)
        return options

    @property
    def learned(self) -> Recipe | None:
        return inline_recipe(self.recipe)


def inline_recipe(given: Any) -> Recipe | None:
    """A door looks up a recipe's name before the options are parsed."""
    return given if given is None or isinstance(given, Recipe) else Recipe.of(given)


class Correlated(Combining):
    correlation: Annotated[float, Field(ge=0, le=1)] = 0.2
    """Between steps, when they are totalled: 0 is independent, 1 adds the quantiles up."""


class Totalling(Correlated):
    total: bool = False
    """For members with steps: also combine their totals over all the steps."""
