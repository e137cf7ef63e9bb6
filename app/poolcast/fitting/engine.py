"""Learning a recipe to a history."""

import numpy as np

from poolcast.combining.engine import combine_forecasts
from poolcast.combining.plan import Plan
from poolcast.combining.tally import Tally
from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote_all
from poolcast.contract.history import Learning
from poolcast.contract.recipe import FittedOn, Recipe
from poolcast.contract.resolving import COMBINE, Resolved, resolve
from poolcast.contract.runtime import Runtime
from poolcast.contract.wording import Option, Words
from poolcast.data import status
from poolcast.evaluation.forecasters import note_failures
from poolcast.evaluation.history import History
from poolcast.fitting.candidates import Learner, candidates
from poolcast.fitting.conformal import can_multiply, points_needed
from poolcast.fitting.correlation import FEWEST_TOTALS, LONGEST_COVER, fit_correlation
from poolcast.fitting.selection import choose, latest


def fit_history(history: History, resolved: Resolved, runtime: Runtime, tally: Tally) -> Recipe:
    options = resolved.learning
    given = resolved.combining() | {"levels": history.levels}
    history, multipliable = _usable(history, options, Plan(resolve(COMBINE, given)), runtime, tally)
    recent = history.only(
        latest(history.origin, np.ones(len(history.origin), bool), options.window)
    )
    learner = Learner(recent, given, runtime.quiet())

    field = list(candidates(history, resolved, can_multiply=multipliable))
    if not learner.can_calibrate() and options.calibration != "none":
        needed = points_needed(history.levels)
        found = f"{len(recent.origin)} forecasts have an actual, and these levels need {needed}"
        if not (field := [each for each in field if not each.scale]):
            raise PoolcastError.of(
                Code.TOO_LITTLE_HISTORY, "calibration", found, "Give more history"
            )
        tally.note(f"not calibrated: {found}")
    chosen, validation = choose(history, learner, field, given, options.window, runtime)
    if not validation.forecasts:
        tally.note("no origin could be held out, so nothing was chosen by validation")

    recipe = learner.recipe(chosen)
    _note_thin_groups(recent, recipe, tally)
    if (
        chosen.pool.weighting != "equal"
        and "on_invalid" not in given
        and _members_come_and_go(history)
    ):
        tally.note(
            Words(
                "members come and go in this history, so the recipe has {}: "
                "a newcomer has no weight, and is left out and reported",
                Option("on_invalid", "exclude"),
            )
        )
        recipe = recipe.model_copy(
            update={"options": recipe.options.model_copy(update={"on_invalid": "exclude"})}
        )
    cover = options.cover or min(recent.horizon, LONGEST_COVER)
    correlation = fit_correlation(recent, recipe, cover, runtime.quiet()) if cover > 1 else None
    if cover > 1 and correlation is None:
        tally.note(f"no correlation was fitted: that needs {FEWEST_TOTALS} totals of {cover} steps")
    fitted_on = FittedOn(
        forecasts=len(recent.origin),
        series=len(np.unique(recent.series.of_row)),
        origins=len(np.unique(recent.origin)),
        first_date=history.calendar.clock.text(recent.moment.min()),
        last_date=history.calendar.clock.text(history.moment.max()),
    )
    learned = {"correlation": correlation, "fitted_on": fitted_on, "validation": validation}
    return recipe.model_copy(update=learned | {"notes": tally.notes()})


def _usable(
    history: History, options: Learning, plan: Plan, runtime: Runtime, tally: Tally
) -> tuple[History, bool]:
    """The forecasts that have an actual and can be combined, and whether logs can be taken."""
    in_time = np.ones(len(history.sold), bool)
    if options.until:
        in_time = history.moment <= history.calendar.clock.moment_of(options.until, Option("until"))
    known = in_time & ~np.isnan(history.actual)
    if not known.any():
        raise PoolcastError.of(
            Code.NO_ACTUALS,
            "forecasts",
            "none has a usable actual",
            Words("Check {}", Option("until")),
        )
    if stockouts := int(history.stockout[in_time].sum()):
        tally.note(f"{stockouts:,} forecasts were left out, as their actual was a stockout")
    history = history.only(known)
    pooled = combine_forecasts(history.forecasts, plan, runtime.quiet())
    sound = ~pooled.report.failed
    if not sound.any():
        raise pooled.report.error(0)
    note_failures(pooled, "any candidate, and were left out", tally)
    multipliable = can_multiply(pooled.quantiles[:, sound], history.actual[sound], plan.grid)
    if options.calibration == "multiplicative" and not multipliable:
        found, fix = (
            "actuals or forecasts are negative",
            Words("Use {}, or {}", Option("calibration", "additive"), Option("lower_bound", "0")),
        )
        raise PoolcastError.of(Code.INVALID_OPTION, Option("calibration"), found, fix)
    return history.only(sound), multipliable


def _members_come_and_go(history: History) -> bool:
    sent = history.forecasts.status != status.MISSING
    ends = (history.origin.min(), history.origin.max())
    return not all(sent[history.origin == end].any(axis=0).all() for end in ends)


def _note_thin_groups(history: History, recipe: Recipe, tally: Tally) -> None:
    if recipe.calibration and recipe.calibration.by:
        names = history.groups(recipe.calibration.by).names
        if thin := [name for name in names if name not in recipe.calibration.groups]:
            tally.note(f"too few actuals in {quote_all(thin)}: the overall corrections stand in")
