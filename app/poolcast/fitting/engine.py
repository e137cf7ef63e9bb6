"""Fitting a recipe to a history."""

import numpy as np

from poolcast.combining.engine import combine_forecasts
from poolcast.combining.plan import Plan
from poolcast.combining.tally import Tally
from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote_all
from poolcast.contract.history import Learning
from poolcast.contract.learned import FittedOn
from poolcast.contract.orders import STOCK, Policy
from poolcast.contract.recipe import Recipe
from poolcast.contract.resolving import Resolved
from poolcast.contract.runtime import Runtime
from poolcast.contract.wording import Option, Words
from poolcast.data.past import Policies
from poolcast.evaluation.cycles import Cycles, cycles_in
from poolcast.evaluation.forecasters import note_failures
from poolcast.evaluation.history import History
from poolcast.evaluation.stockouts import note_stockouts, with_stockouts_estimated
from poolcast.fitting.conformal import can_multiply
from poolcast.fitting.correlation import FEWEST_TOTALS, LONGEST_COVER, fit_correlation
from poolcast.fitting.explanation import explain, title_of
from poolcast.fitting.learner import Learner
from poolcast.fitting.tuning import tune
from poolcast.fitting.validation import FOLDS, Fold, latest, splits, validate
from poolcast.numerics.kernel import Flags, Floats


def fit_history(
    history: History, policies: Policies | None, resolved: Resolved, runtime: Runtime, tally: Tally
) -> Recipe:
    options, learner = resolved.learning, Learner(resolved, runtime.quiet())
    history = _until(history, options)
    whole_history = with_stockouts_estimated(history, learner.plain, runtime)
    note_stockouts(whole_history, tally)
    history, plain = _usable(whole_history, options, learner.plain, runtime, tally)

    held_out, folds = np.full(plain.shape, np.nan), []
    for done, (known, later) in enumerate(splits(history, options.window)):
        runtime.progress(done, FOLDS + 2)
        earlier = learner.learn(history.only(known)).recipe
        held_out[:, later] = learner.predicted(earlier, history.only(later))
        folds.append(Fold(earlier, int(history.origin[later].min())))

    recent = history.only(latest(history.origin, np.ones(plain.shape[1], bool), options.window))
    recipe, why_uncalibrated = learner.learn(recent)
    _note_thin_groups(recent, recipe, tally)
    lots, has_terms = [], bool(policies or resolved.policy.given())
    if has_terms:
        everyone = [resolved.policy] * len(history.series.names)
        lots = cycles_in(whole_history, policies or everyone, tally)
    cover = options.cover or _usual_cover(lots, recent)
    correlation = fit_correlation(recent, recipe, cover, runtime.quiet()) if cover > 1 else None
    if cover > 1 and correlation is None:
        tally.note(f"no correlation was fitted: that needs {FEWEST_TOTALS} totals of {cover} steps")
    recipe = recipe.model_copy(update={"correlation": correlation})
    runtime.progress(FOLDS + 1, FOLDS + 2)

    names = [title_of(recipe), f"plain {learner.plain.method}"]
    learned = {
        "terms": _lasting_terms(resolved.policy),
        "tuning": tune(whole_history, lots, folds, recipe, runtime.quiet()),
        "fitted_on": _fitted_on(recent),
        "validation": validate(history, [held_out, plain], names),
        "notes": tally.notes(),
    }
    recipe = recipe.model_copy(update=learned)
    summary = list(explain(recipe, why_uncalibrated, has_terms=has_terms))
    return recipe.model_copy(update={"summary": summary})


def _usual_cover(lots: list[Cycles], history: History) -> int:
    if covers := [lot for lot in lots if lot.cover > 1]:
        return max(covers, key=lambda lot: len(lot.rows)).cover
    return min(history.horizon, LONGEST_COVER)


def _lasting_terms(policy: Policy) -> Policy | None:
    terms = {name: value for name, value in policy.given().items() if name not in STOCK}
    return Policy.parse(terms) if terms else None


def _until(history: History, options: Learning) -> History:
    if not options.until:
        return history
    last = history.calendar.clock.moment_of(options.until, Option("until"))
    in_time = history.moment <= last
    _require_some(in_time)
    return history.only(in_time)


def _require_some(known: Flags) -> None:
    if not known.any():
        fix = Words("Check {}", Option("until"))
        raise PoolcastError.of(Code.NO_ACTUALS, "forecasts", "none has a usable actual", fix)


def _usable(
    history: History, options: Learning, plan: Plan, runtime: Runtime, tally: Tally
) -> tuple[History, Floats]:
    """The forecasts that have an actual and can be combined, and the plain pool's quantiles."""
    _require_some(known := ~np.isnan(history.actual))
    history = history.only(known)
    pooled = combine_forecasts(history.forecasts, plan, runtime.quiet())
    sound = ~pooled.report.failed
    if not sound.any():
        raise pooled.report.error(0)
    note_failures(pooled, "the pool, and were left out", tally)
    history, plain = history.only(sound), pooled.quantiles[:, sound]
    if options.calibration == "multiplicative" and not can_multiply(
        plain, history.actual, plan.grid
    ):
        found = "actuals or forecasts are negative"
        fix = Words("Use {}, or {}", Option("calibration", "additive"), Option("lower_bound", "0"))
        raise PoolcastError.of(Code.INVALID_OPTION, Option("calibration"), found, fix)
    return history, plain


def _fitted_on(history: History) -> FittedOn:
    return FittedOn(
        forecasts=len(history.origin),
        series=len(np.unique(history.series.of_row)),
        origins=len(np.unique(history.origin)),
        first_date=history.calendar.clock.text(history.moment.min()),
        last_date=history.calendar.clock.text(history.moment.max()),
    )


def _note_thin_groups(history: History, recipe: Recipe, tally: Tally) -> None:
    if recipe.calibration and recipe.calibration.by:
        names = history.groups(recipe.calibration.by).names
        if thin := [name for name in names if name not in recipe.calibration.groups]:
            tally.note(f"too few actuals in {quote_all(thin)}: the overall corrections stand in")
