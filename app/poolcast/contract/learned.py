"""The parts of a recipe. They are stored, so a field's meaning never changes."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError
from poolcast.contract.options import WHOLE, Amount, Integer, Levels, Name, Options

Scale = Literal["additive", "multiplicative"]
Weight = Annotated[float, Field(ge=1e-12, le=1)]
Factor = Annotated[float, Field(ge=1e-6, le=1e6)]
Step = Annotated[int, Field(ge=-(10**9), le=10**9), WHOLE]
_LARGEST_LOG = 100


def damaged(found: str) -> PoolcastError:
    return PoolcastError.of(Code.INVALID_RECIPE, "contents", found, "Fit the recipe again")


class StepFactors(Options):
    """How the weights change from the first step to the last."""

    last_step: Step
    """The furthest step that was seen. Later ones are weighed as it is."""

    factors: dict[Name, Factor]
    """By member: the factor on its weight at the last step. At the first it has the inverse, and
    between them the change is geometric."""


class SeriesFactors(Options):
    """How the weights differ from series to series."""

    keys: Annotated[list[Name], Field(min_length=1)]
    """The columns that name a series. Their values are joined by " / "."""

    members: list[Name]
    """Whose weights the factors are on."""

    factors: dict[str, list[Factor]]
    """By series, one for each of those members. Other series have none."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if any(len(row) != len(self.members) for row in self.factors.values()):
            raise damaged("the factors do not match the members")
        return self


class Corrections(Options):
    """Corrections to combined quantiles."""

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

    keeps_zero: bool = False
    """Whether a forecast that is 0 at every level stays so."""

    step_offset: Step = 0
    """Added to a step to name its group."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        rows = [each.corrections for each in (self.overall, *self.groups.values())]
        if self.levels != sorted(self.levels) or any(len(row) != len(self.levels) for row in rows):
            raise damaged("the corrections do not match rising levels")
        if self.scale == "multiplicative" and max(map(max, rows)) > _LARGEST_LOG:
            raise damaged("a correction is absurdly large")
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
    in_utc: bool = False
    """Whether these are in UTC, though they do not say so, if the history's hours have a zone."""


class Trial(Options):
    """A forecaster, and how it did on origins that it had not seen."""

    name: str
    """Its method and additions."""
    mwql: float | None
    """Null if all those actuals were 0."""
    coverage: float
    """The share of actuals at or below its p90, or its highest level if that is lower."""


class Validation(Options):
    """How this way of fitting did on origins that it had not learned from."""

    chosen: str
    """The recipe's method and additions."""
    forecasts: Integer
    """How many forecasts were held out, in time order."""
    tried: list[Trial]
    """The recipe and its rivals, best first."""
    gain: float | None = None
    """The share of the plain pool's pinball loss that was saved. Nothing was chosen by it."""
    gain_low: float | None = None
    """The lower end of its 95% interval, if there is one."""
    gain_high: float | None = None
    """The upper end."""
