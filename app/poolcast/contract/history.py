"""The options of evaluating and fitting, which both learn from past forecasts and actuals."""

from datetime import date
from typing import Annotated, Any, Literal, Self

from msgspec import Raw, Struct
from pydantic import BeforeValidator, Field, model_validator

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError
from poolcast.contract.messages import about
from poolcast.contract.options import WHOLE, Integer, Name, Number, Options, at_odds, whole
from poolcast.contract.wording import Option, Words


def _as_text(moment: Any) -> Any:
    moment = whole(moment)
    return str(moment) if isinstance(moment, date) or type(moment) is int else moment


Positive = Annotated[int, Field(ge=1, le=1_000_000), WHOLE]
Moment = Annotated[str, BeforeValidator(_as_text, json_schema_input_type=str | int)]
Metric = Literal[
    "mwql",
    "nmae",
    "mae",
    "mase",
    "log_score",
    "consumed_nmae",
    "missed_alarms",
    "false_alarms",
    "cost",
    "units_short",
]


class PastRows(Struct, forbid_unknown_fields=True):
    """Past forecasts and actuals, as the rows of two tables."""

    forecasts: Annotated[
        list[dict[str, Any]], about("series, origin, step, date, member, p10 … p90, or any layout.")
    ]
    actuals: Annotated[
        list[dict[str, Any]],
        about("series, date, actual, and optionally stockout. Default: the forecasts' own y."),
    ] = []
    items: Annotated[
        list[dict[str, Any]], about("A row for each series with its own order terms.")
    ] = []


class RawPastRows(Struct, forbid_unknown_fields=True):
    forecasts: Raw
    actuals: Raw = Raw()
    items: Raw = Raw()


class Matching(Options):
    """How actuals are matched to forecasts."""

    series_column: list[Name] | None = None
    """The columns that name a series. Default: the keys that the actuals also have."""

    actual_column: Name | None = None
    """The actuals' values. Default: actual, observed, y, value, demand or sales."""


class Catalogue(Options):
    """Which of a table's forecasts are ordered for."""

    as_of: Moment | None = None
    """Today, for judging how old forecasts are. Default: the table's latest origin."""

    max_age: Annotated[int, Field(ge=0, le=1_000_000), WHOLE] | None = None
    """Periods by which an origin may precede as_of; an older forecast is that item's error.
    Default: one review period."""

    only_items: bool = False
    """Order only for the series in the items table, and leave the others out."""


class Scoring(Options):
    after: Moment | None = None
    """Score only dates after this one, such as a recipe's last date."""

    allow_fitted_dates: bool = False
    """Score the recipe on dates that it was fitted on, which flatters it."""

    baseline: Name | None = None
    """The member that relative scores refer to. Default: seasonal naive from the actuals."""

    season_length: Positive = 1
    """Periods in a season, for MASE and the seasonal naive baseline: 7 for daily demand."""

    group_by: list[Name] | None = None
    """Key columns to break coverage down by. Default: all with up to 100 values."""

    steps: list[Integer] | None = None
    """Score only these steps, as the table numbers them. As text, 1-10 is a range."""

    stitch: Literal["latest", "first", "mean"] | None = None
    """Which of the origins that forecast a date is consumed."""

    block: Positive = 1
    """Consume the mean over blocks of this many periods."""

    normal_range: Annotated[list[Number], Field(min_length=2, max_length=2)] | None = None
    """Low and high. A consumed value outside them is an alarm."""

    decide_by: Metric = "mwql"
    """The metric of the verdict. Lower is better in each."""

    resample: Literal["series", "origins"] | None = None
    """What intervals resample. Default: series, unless there are under 10 and more origins."""

    replay_rows: bool = False
    """Also report each replayed order of each series."""

    gate: Name | None = None
    """A forecaster that must win. If it does not, the command exits with 1."""

    @model_validator(mode="after")
    def _decidable(self) -> Self:
        if self.normal_range and self.normal_range[0] > self.normal_range[1]:
            raise PoolcastError.of(
                Code.INVALID_OPTION, Option("normal_range"), "it falls", "Give the low end first"
            )
        if self.decide_by.endswith("alarms") and not self.normal_range:
            raise at_odds("alarms need a range", Words("Give {}", Option("normal_range")))
        return self


class Learning(Options):
    weighting: Literal["auto", "equal", "overall", "per_level"] = "auto"
    """The weights to learn. auto lets them vary by level, step and series, as far as the history
    supports that."""

    calibration: Literal["auto", "none", "additive", "multiplicative"] = "auto"
    """auto corrects only errors that were steady over time. additive and multiplicative are split
    conformal corrections in full, in units of the forecast's width or on the log scale."""

    calibrate_by: Name | None = None
    """step, or a key column: each of its values gets its own corrections."""

    whole_units: bool | None = None
    """Round quantiles below p90 to whole units. Default: if the actuals are whole."""

    window: Positive | None = None
    """Learn from only this many of the latest origins, for data that drifts."""

    until: Moment | None = None
    """Use only actuals up to this date, keeping later ones for evaluation."""

    cover: Positive | None = None
    """The steps in the totals that the correlation is fitted on. Default: the orders' cover
    or, without order terms, all steps up to 28."""

    @model_validator(mode="after")
    def _compatible(self) -> Self:
        if self.calibrate_by and self.calibration == "none":
            raise at_odds(
                Words("{} is given with {}", Option("calibrate_by"), Option("calibration", "none")),
                "Leave one out",
            )
        return self


class RecipeEntry(Struct, omit_defaults=True):
    """A recipe in the service's folder."""

    name: Annotated[str, about("What to give as `recipe`.")]
    chosen: Annotated[str | None, about("Its method and additions.")] = None
    last_date: Annotated[str | None, about("The last date that it was fitted on.")] = None
    error: Annotated[str | None, about("Why it cannot be used, if it cannot.")] = None


class RecipeList(Struct):
    """The recipes in POOLCAST_RECIPE_DIR."""

    recipes: Annotated[list[RecipeEntry], about("By name.")]
