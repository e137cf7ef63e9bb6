"""The recipe: what was learned from history. It is stored, so a released version never changes."""

import json
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import msgspec
from pydantic import Field, model_validator

from poolcast.contract.codes import Code
from poolcast.contract.combining import Pooling, Screening
from poolcast.contract.errors import PoolcastError, quote
from poolcast.contract.learned import (
    Calibration,
    FittedOn,
    SeriesFactors,
    StepFactors,
    Validation,
    Weight,
    damaged,
)
from poolcast.contract.levels import evenly_spaced
from poolcast.contract.options import WHOLE, Amount, Name, Options, whole
from poolcast.contract.orders import DemandUnits, Policy
from poolcast.contract.saving import saving
from poolcast.contract.tables import FrequencyName
from poolcast.contract.tuning import Tuning
from poolcast.contract.wording import as_plain

FORMAT_VERSION = 2
_RENUMBERED = re.compile(r"starts at (-?\d{1,10}), which is taken as step 1$")


class RecipeOptions(Screening, Pooling):
    """How members are screened and combined."""


class Recipe(Options):
    """Options, weights, calibration and correlation, as `poolcast fit` writes them."""

    format_version: Annotated[Literal[1, 2], WHOLE]
    """The version of this format. Version 1 is migrated when it is read."""

    name: Name | None = None
    """What answers call it. A recipe that is read from a file goes by the file's name."""

    options: RecipeOptions
    """The options that it was fitted with."""

    weights: dict[Name, Amount] | None = None
    """By member. Null is equal."""

    level_weights: dict[Name, list[Weight]] | None = None
    """For the weighted mean: each member's weight at each level, lowest first."""

    mean_share: Annotated[float, Field(ge=0, le=1)] = 0
    """The answer is this share of the members' weighted mean, and the rest of the method's."""

    by_step: StepFactors | None = None
    """Null if the weights are the same at every step."""

    by_series: SeriesFactors | None = None
    """Null if they are the same for every series."""

    newcomer_weight: Weight | None = None
    """For a member that `weights` does not name. If it is null, such a member is `unweighted`."""

    calibration: Calibration | None = None
    """Null if there is none."""

    whole_units: bool = False
    """Whether combined quantiles below p90 are rounded to whole units."""

    correlation: Annotated[float, Field(ge=0, le=1)] | None = None
    """Between steps. Null if the history could not tell."""

    demand_units: DemandUnits = "auto"
    """What orders take demand to come in, unless they say."""

    terms: Policy | None = None
    """The order terms that it was fitted with, which orders then take by default."""

    tuning: Tuning | None = None
    """Null if orders were not tuned."""

    frequency: FrequencyName | None = None
    """The length of the periods that it was fitted on."""

    first_step: Annotated[int, Field(ge=-(10**9), le=1), WHOLE] | None = None
    """The number of its first step: 0 for a hub's horizons. Default: 1."""

    fitted_on: FittedOn | None = None
    """The history that was used."""

    validation: Validation | None = None
    """How it did on origins that were held out."""

    summary: list[str] = Field(default_factory=list)
    """What was learned and what was left alone, in plain words."""

    notes: list[str] = Field(default_factory=list)
    """What was skipped or assumed in fitting."""

    def __hash__(self) -> int:
        return id(self)

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.format_version == 1 and (self.frequency or self.first_step is not None):
            raise damaged("version 1 has no frequency or first_step")
        levels = sorted(self.options.levels)
        if self.calibration:
            inside = [p for p in self.calibration.levels if levels[0] <= p <= levels[-1]]
            if inside != levels:
                raise damaged("the calibration is for other levels")
        if self.level_weights is not None and (
            (self.options.method != "quantile_mean" and not self.mean_share)
            or set(self.level_weights) != set(self.weights or ())
            or any(len(row) != len(levels) for row in self.level_weights.values())
        ):
            raise damaged("level_weights do not match the rest")
        return self

    @property
    def looks_up(self) -> list[str]:
        """The keys that it tells forecasts apart by, besides the series."""
        keys = [self.calibration.by] if self.calibration and self.calibration.by else []
        return [*keys, "step"] if self.by_step else keys

    @property
    def is_tied_to_options(self) -> bool:
        """Whether it holds more than options, and so is void beside others."""
        learned = (self.calibration, self.level_weights, self.by_step, self.by_series)
        return any(learned) or bool(self.mean_share or self.newcomer_weight)

    @property
    def starts_at(self) -> int:
        return 1 if self.first_step is None else self.first_step

    def migrated(self) -> "Recipe":
        """The same recipe in the current format."""
        if self.format_version == FORMAT_VERSION:
            return self
        changes: dict[str, Any] = {"format_version": FORMAT_VERSION, "demand_units": "continuous"}
        if self.options.method is None and evenly_spaced(sorted(self.options.levels)):
            changes["options"] = self.options.model_copy(update={"method": "linear_pool"})
        if self.fitted_on:
            changes["fitted_on"] = self.fitted_on.model_copy(update={"in_utc": True})
        # Version 1 renumbered steps that began under 1, and said so only in a note.
        if match := next(filter(None, map(_RENUMBERED.search, self.notes)), None):
            first = changes["first_step"] = min(max(int(match[1]), -(10**9) + 1), 1)
            if self.calibration:
                offset = {"step_offset": 1 - first}
                changes["calibration"] = self.calibration.model_copy(update=offset)
        return self.model_copy(update=changes)

    @classmethod
    def of(cls, stored: Any) -> "Recipe":
        """Validate a recipe's JSON, once parsed."""
        version = whole(stored.get("format_version")) if isinstance(stored, Mapping) else None
        if type(version) is not int:
            raise PoolcastError.of(
                Code.INVALID_RECIPE, "recipe", "it has no format_version", "Give what fit wrote"
            )
        if version > FORMAT_VERSION:
            found = (
                f"its format_version is {version}, and this release reads up to {FORMAT_VERSION}"
            )
            raise PoolcastError.of(Code.NEWER_RECIPE, "recipe", found, "Upgrade poolcast")
        try:
            return cls.parse(stored).migrated()
        except PoolcastError as error:
            fault = error.faults[0].spelled(as_plain)  # they are its fields, not a caller's options
            where = f"recipe {fault.where}"
            raise PoolcastError.of(Code.INVALID_RECIPE, where, fault.found, fault.fix) from None

    @classmethod
    def from_json(cls, text: bytes, name: str) -> "Recipe":
        try:
            stored = json.loads(text)
        except (ValueError, RecursionError):
            is_table = re.match(rb"PAR1|ARROW1|PK|[^{\n]*[,;\t]", text[:1000])
            found = "it seems to be a table, and is not JSON" if is_table else "it is not JSON"
            where, fix = f"recipe {quote(name)}", "Give here the recipe that fit wrote"
            raise PoolcastError.of(Code.INVALID_RECIPE, where, found, fix) from None
        return cls.of(stored).model_copy(update={"name": name})

    @classmethod
    def load(cls, path: str | Path) -> "Recipe":
        try:
            return _remembered(Path(path).read_bytes(), Path(path).stem)
        except OSError as error:
            found = str(error.strerror).lower()
            raise PoolcastError.of(
                Code.UNKNOWN_RECIPE, quote(path, 200), found, "Check the path"
            ) from None

    def stored(self) -> dict[str, Any]:
        """As JSON holds it. Of the options and the terms, only those that were set."""
        return self.model_dump() | self.model_dump(include={"options", "terms"}, exclude_unset=True)

    def to_json(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self.stored()), indent=1) + b"\n"

    def save(self, path: str | Path) -> None:
        with saving(path) as sink:
            sink.write(self.to_json())


@lru_cache(maxsize=4)
def _remembered(text: bytes, name: str) -> Recipe:
    """With a row for each of 100,000 series, checking a recipe takes far longer than reading it."""
    return Recipe.from_json(text, name)


class Learned(Options):
    recipe: Name | Recipe | None = None
    """What `poolcast fit` learned: inline, or by name from the service's recipe folder; on the
    command line, a file."""
