"""The recipe: what was learned from history. It is stored, so a released version never changes."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

import msgspec
from pydantic import Field, model_validator

from poolcast.contract.codes import Code
from poolcast.contract.combining import Pooling, Screening
from poolcast.contract.errors import PoolcastError, quote
from poolcast.contract.options import WHOLE, Amount, Integer, Levels, Name, Options, whole
from poolcast.contract.saving import saving
from poolcast.contract.tables import FrequencyName
from poolcast.contract.wording import as_plain

FORMAT_VERSION = 2
Scale = Literal["additive", "multiplicative"]
Weight = Annotated[float, Field(ge=1e-12, le=1)]
_LARGEST_LOG = 100
_SINCE_VERSION_2 = {"frequency", "first_step"}
_RENUMBERED = re.compile(r"starts at (-?\d{1,10}), which is taken as step 1$")


def _damaged(found: str) -> PoolcastError:
    return PoolcastError.of(Code.INVALID_RECIPE, "contents", found, "Fit the recipe again")


class StepNumbering(NamedTuple):
    """How a forecast's step leads to its group of corrections."""

    first: int = 1
    """The step that a list of steps starts at."""
    offset: int = 0
    """Added to a step to name its group."""


class Corrections(Options):
    """Conformal corrections."""

    n: Integer
    """How many errors they come from."""

    corrections: list[Annotated[float, Field(ge=-1e50, le=1e50)]]
    """One for each of the calibration's levels."""


class Calibration(Options):
    """How the combined quantiles are corrected."""

    scale: Scale
    """additive: q + correction × (p90 − p10 + offset). multiplicative: (q + offset) ×
    exp(correction) − offset."""

    offset: Amount
    """Lets a forecast of zero, or of zero width, be corrected."""

    levels: Annotated[Levels, Field(min_length=2, max_length=250)]
    """Rising: the members' levels, and tail levels beyond them."""

    overall: Corrections
    """For every forecast whose group has none of its own."""

    by: Name | None = None
    """step, or the key column whose values are the groups."""

    groups: dict[str, Corrections] = Field(default_factory=dict)
    """By group."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        rows = [each.corrections for each in (self.overall, *self.groups.values())]
        if self.levels != sorted(self.levels) or any(len(row) != len(self.levels) for row in rows):
            raise _damaged("the corrections do not match rising levels")
        if self.scale == "multiplicative" and max(map(max, rows)) > _LARGEST_LOG:
            raise _damaged("a correction is absurdly large")
        return self


class FittedOn(Options):
    """The history that was used."""

    forecasts: Integer
    """Forecasts that had an actual."""
    series: Integer
    """Series among them."""
    origins: Integer
    """Origins among them."""
    first_date: str
    """The earliest date whose actual was used."""
    last_date: str
    """The latest. Evaluation up to this date is refused unless asked for."""


class Trial(Options):
    """A candidate, and how it did on origins that it had not seen."""

    name: str
    """Its method and additions."""
    mwql: float | None
    """Null if all those actuals were 0."""
    coverage: float
    """The share of actuals at or below its p90, or its highest level if that is lower."""


class Validation(Options):
    """How the recipe was chosen."""

    chosen: str
    """The simplest candidate that was not clearly worse than the best."""
    forecasts: Integer
    """How many forecasts the candidates were judged on, in time order. With 0 none could be held
    out, and the scores are in sample."""
    tried: list[Trial]
    """Every candidate, best first."""


class RecipeOptions(Screening, Pooling):
    """How members are screened and combined."""


class Recipe(Options):
    """Options, weights, calibration and correlation, as `poolcast fit` writes them."""

    format_version: Annotated[Literal[1, 2], WHOLE]
    """The version of this format."""

    name: Name | None = None
    """What answers call it. A recipe that is read from a file goes by the file's name."""

    options: RecipeOptions
    """The options that it was fitted with."""

    weights: dict[Name, Amount] | None = None
    """By member. Null is equal."""

    level_weights: dict[Name, list[Weight]] | None = None
    """For quantile_mean: each member's weight at each level, lowest first."""

    calibration: Calibration | None = None
    """Null if there is none."""

    whole_units: bool = False
    """Whether combined quantiles below p90 are rounded to whole units."""

    correlation: Annotated[float, Field(ge=0, le=1)] | None = None
    """Between steps. Null if the history could not tell."""

    frequency: FrequencyName | None = None
    """The length of the periods that it was fitted on. From version 2."""

    first_step: Annotated[int, Field(ge=-(10**9), le=1), WHOLE] | None = None
    """The number of its first step: 0 for a hub's horizons. From version 2. Default: 1."""

    fitted_on: FittedOn | None = None
    """The history that was used."""

    validation: Validation | None = None
    """How it was chosen."""

    notes: list[str] = Field(default_factory=list)
    """What was skipped or assumed in fitting."""

    def __hash__(self) -> int:
        return id(self)

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.format_version == 1 and (self.frequency or self.first_step is not None):
            raise _damaged("version 1 has no frequency or first_step")
        levels = sorted(self.options.levels)
        if self.calibration:
            inside = [p for p in self.calibration.levels if levels[0] <= p <= levels[-1]]
            if inside != levels:
                raise _damaged("the calibration is for other levels")
        if self.level_weights is not None and (
            self.options.method != "quantile_mean"
            or set(self.level_weights) != set(self.weights or ())
            or any(len(row) != len(levels) for row in self.level_weights.values())
        ):
            raise _damaged("level_weights do not match the rest")
        return self

    @property
    def looks_up(self) -> list[str]:
        """The keys that it tells forecasts apart by."""
        return [self.calibration.by] if self.calibration and self.calibration.by else []

    @property
    def step_numbering(self) -> StepNumbering:
        """Version 1 renumbered steps that began under 1, and said so only in a note."""
        if self.format_version > 1:
            return StepNumbering(1 if self.first_step is None else self.first_step)
        for match in filter(None, map(_RENUMBERED.search, self.notes)):
            return StepNumbering(first=int(match[1]), offset=1 - int(match[1]))
        return StepNumbering()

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
            return cls.parse(stored)
        except PoolcastError as error:
            fault = error.faults[0].spelled(as_plain)  # they are its fields, not a caller's options
            where = f"recipe {fault.where}"
            raise PoolcastError.of(Code.INVALID_RECIPE, where, fault.found, fault.fix) from None

    @classmethod
    def from_json(cls, text: bytes, name: str) -> "Recipe":
        try:
            stored = json.loads(text)
        except (ValueError, RecursionError):
            raise PoolcastError.of(
                Code.INVALID_RECIPE, quote(name), "not JSON", "Give what fit wrote"
            ) from None
        return cls.of(stored).model_copy(update={"name": name})

    @classmethod
    def load(cls, path: str | Path) -> "Recipe":
        try:
            return cls.from_json(Path(path).read_bytes(), Path(path).stem)
        except OSError as error:
            found = str(error.strerror).lower()
            raise PoolcastError.of(
                Code.UNKNOWN_RECIPE, quote(path, 200), found, "Check the path"
            ) from None

    def stored(self) -> dict[str, Any]:
        """As JSON holds it. Of the options, only those that were set."""
        stored = self.model_dump(exclude=_SINCE_VERSION_2 if self.format_version == 1 else None)
        return stored | {"options": self.options.model_dump(exclude_unset=True)}

    def to_json(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self.stored()), indent=1) + b"\n"

    def save(self, path: str | Path) -> None:
        with saving(path) as sink:
            sink.write(self.to_json())


class Learned(Options):
    recipe: Name | Recipe | None = None
    """What `poolcast fit` learned: inline, or by name from the service's recipe folder; on the
    command line, a file."""
