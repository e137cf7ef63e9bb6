"""From a history to a recipe, by rules fixed beforehand: nothing is picked by its score."""

from typing import Any, NamedTuple

import numpy as np

from poolcast.combining.engine import combine_forecasts
from poolcast.combining.plan import Plan
from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError
from poolcast.contract.learned import Calibration
from poolcast.contract.recipe import Recipe, RecipeOptions
from poolcast.contract.resolving import COMBINE, Resolved, resolve
from poolcast.contract.runtime import Runtime
from poolcast.distributions.curve import Grid
from poolcast.evaluation.forecasters import screened_members
from poolcast.evaluation.history import History
from poolcast.evaluation.stockouts import with_stockouts_estimated
from poolcast.fitting import steady
from poolcast.fitting.conformal import calibrate, points_needed, with_tails
from poolcast.fitting.records import Records
from poolcast.fitting.steady import Calibrated, calibrate_steadily
from poolcast.numerics.kernel import Floats

_MEAN_SHARE = 0.5  # the mean is sharp and the pool robust; their average beats either
_MANY_STOCKOUTS = 0.02  # from this share on, their estimates are worth a second round


class Lesson(NamedTuple):
    recipe: Recipe
    why_uncalibrated: str


def plan_of(recipe: Recipe, levels: list[float] | None = None) -> Plan:
    return Plan(resolve(COMBINE, {"recipe": recipe, "output_levels": levels}))


class Learner:
    def __init__(self, options: Resolved, runtime: Runtime) -> None:
        self._given, self._options, self._runtime = options.combining(), options.learning, runtime
        self.plain = Plan(resolve(COMBINE, self._given))
        """The pool that the options make without any learning."""

    def learn(self, history: History) -> Lesson:
        """Every forecast of the history has an actual, and can be combined."""
        lesson = self._once(history)
        if history.stockout.mean() < _MANY_STOCKOUTS:
            return lesson
        # The plain pool estimated the stockouts, and the recipe knows better.
        return self._once(with_stockouts_estimated(history, plan_of(lesson.recipe), self._runtime))

    def _once(self, history: History) -> Lesson:
        recipe = self._weighted(history)
        calibration, why_not = self._calibrated(history, recipe)
        whole = history.is_whole if self._options.whole_units is None else self._options.whole_units
        learned = {
            "calibration": calibration,
            "whole_units": whole,
            "demand_units": "whole" if whole else "continuous",
        }
        return Lesson(recipe.model_copy(update=learned), why_not)

    def _weighted(self, history: History) -> Recipe:
        given, weighting = dict(self._given), self._options.weighting
        method = "quantile_mean" if weighting == "per_level" else self.plain.method
        fields: dict[str, Any] = {"weights": given.pop("weights", None)}
        if weighting != "equal" and not fields["weights"] and len(history.forecasts.names) > 1:
            blended = "method" not in given and weighting != "per_level"
            by_level = weighting != "overall" and (blended or method == "quantile_mean")
            members = screened_members(history.forecasts, self.plain, self._runtime)
            fields = Records(history, members).weights(weighting, by_level=by_level)
            fields["mean_share"] = _MEAN_SHARE if blended else 0
        return Recipe(
            format_version=2,
            options=RecipeOptions.parse(given | {"method": method}),
            frequency=str(history.calendar.frequency),
            first_step=history.first_step,
            **fields,
        )

    def _calibrated(self, history: History, recipe: Recipe) -> Calibrated:
        scale, key, count = self._options.calibration, self._options.calibrate_by, len(history.sold)
        if scale == "none":
            return Calibrated(None, "no calibration was asked for")
        points = count // steady.ROWS_PER_POINT if scale == "auto" else count
        if points < points_needed(history.levels):
            needed = points_needed(history.levels) * (
                steady.ROWS_PER_POINT if scale == "auto" else 1
            )
            found = f"{count} forecasts have an actual, and these levels need {needed}"
            if scale == "auto":
                return Calibrated(None, found)
            raise PoolcastError.of(
                Code.TOO_LITTLE_HISTORY, "calibration", found, "Give more history"
            )
        if scale == "auto" and len(np.unique(history.origin)) < steady.FEWEST_ORIGINS:
            return Calibrated(None, f"steadiness takes {steady.FEWEST_ORIGINS} origins to tell")

        levels, members = with_tails(history.levels, points), self.plain.grid
        grid, tails = Grid.of(levels, members.lower, members.upper), members.beyond(levels)
        curve = self.predicted(recipe, history, levels)
        by = (key, history.groups(key)) if key else None
        if scale != "auto":
            return Calibrated(calibrate(curve, history.actual, grid, tails, scale, by))
        if by or history.step.min() == history.step.max():
            return calibrate_steadily(history, curve, grid, tails, by)
        found_by_step = calibrate_steadily(
            history, curve, grid, tails, ("step", history.groups("step"))
        )
        return found_by_step._replace(calibration=_ungrouped_if_alike(found_by_step.calibration))

    def predicted(
        self, recipe: Recipe, history: History, levels: list[float] | None = None
    ) -> Floats:
        """``(level, forecast)``, just as serving would answer."""
        return combine_forecasts(
            history.forecasts, plan_of(recipe, levels), self._runtime
        ).quantiles


def _ungrouped_if_alike(calibration: Calibration | None) -> Calibration | None:
    if calibration is None:
        return None
    overall = calibration.overall.corrections
    if any(each.corrections != overall for each in calibration.groups.values()):
        return calibration
    return calibration.model_copy(update={"by": None, "groups": {}})
