"""Evaluating a history: who is best, by how much, and for the decision that is really made."""

from datetime import UTC

import numpy as np

from poolcast.combining.plan import Plan
from poolcast.combining.tally import Tally
from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote, suggest
from poolcast.contract.evaluation import Evaluation, Forecaster
from poolcast.contract.recipe import Recipe
from poolcast.contract.resolving import COMBINE, Resolved, resolve
from poolcast.contract.runtime import Runtime
from poolcast.contract.wording import Option, Words
from poolcast.data.clock import Clock
from poolcast.data.past import Policies
from poolcast.evaluation.advice import advise
from poolcast.evaluation.comparison import BASELINE
from poolcast.evaluation.coverage import NOMINAL
from poolcast.evaluation.forecasters import Field
from poolcast.evaluation.history import History
from poolcast.evaluation.naive import Naive, seasonal_naive
from poolcast.evaluation.replay import replay_orders
from poolcast.evaluation.result import Evaluated
from poolcast.evaluation.scoresheet import Scored, Scoresheet
from poolcast.evaluation.stockouts import note_stockouts, with_stockouts_estimated
from poolcast.evaluation.verdict import decide
from poolcast.numerics.blocks import each_block
from poolcast.numerics.kernel import Floats

_VALUES_PER_CELL = 100  # a coverage figure in the report weighs about as much as this many values
_MOST_WARNINGS = 20


def evaluate_history(
    history: History, policies: Policies | None, options: Resolved, runtime: Runtime, tally: Tally
) -> Evaluated:
    scoring = options.scoring
    pool = Plan(resolve(COMBINE, options.combining() | {"levels": history.levels}))
    history, actual = _choose_forecasts(with_stockouts_estimated(history, pool, runtime), options)
    note_stockouts(history, tally)
    field = Field(history, options.combining(), options.recipe, runtime.quiet(), tally)
    names = list(field.roles)
    _require_among("gate", scoring.gate, names)
    _require_among("baseline", scoring.baseline, list(history.forecasts.names))

    naive = seasonal_naive(history, scoring.season_length)
    sheet = Scoresheet(history, actual, naive.scale, field.pool, scoring)
    groups = sum(len(each.names) for each in sheet.breakdowns.values())
    cells = len(names) * len(history.levels) * groups
    runtime.check("max_values", _VALUES_PER_CELL * cells, "the size of the report")
    without = _score_everyone(field, naive, sheet, actual, scoring.baseline, runtime)
    title = scoring.baseline or f"seasonal naive from the actuals, season {scoring.season_length}"
    baseline = sheet.close(BASELINE, title, "baseline")
    results = {name: sheet.close(name, name, role) for name, role in field.roles.items()}
    for name, result in results.items():
        result.relative = sheet.relative(name)
    pool_name = next(name for name, method in field.methods.items() if method == field.plan.method)
    with_all = sheet.metrics["mwql"].of[pool_name] / 2
    for i, name in enumerate(history.forecasts.names):
        results[name].participation = field.participation(i, with_all, without[i], actual)
    del without, with_all
    if unscaled := int((np.isnan(naive.scale) & ~np.isnan(actual)).sum()):
        tally.note(f"MASE leaves out {unscaled:,} forecasts with no seasonal change before them")

    metrics = sheet.metrics | sheet.consumer.metrics
    if replayed := replay_orders(history, field, policies, options, runtime.quiet(), tally):
        for name, orders in replayed.by_name.items():
            results[name].orders = orders
        metrics |= replayed.metrics
    if scoring.decide_by not in metrics:
        fix = Words(
            "Give a {} and {} that the steps cover", Option("lead_time"), Option("review_period")
        )
        raise PoolcastError.of(
            Code.TOO_FEW_STEPS, Option("decide_by"), "no order can be replayed", fix
        )
    deciding = metrics[scoring.decide_by]
    clusters = deciding.clusters(scoring.resample)
    # Unless asked for, mae only repeats nmae, and is not worth hearing again in the verdict.
    compared = {name: each for name, each in metrics.items() if name != "mae" or each is deciding}
    verdict, best = decide(compared, scoring.decide_by, clusters, scoring.gate)
    for name, rank in deciding.ranking().items():
        results[name].rank, results[name].score = rank, deciding.value(name)
        results[name].from_best = deciding.difference(name, best, clusters) if best else None
    ranked = sorted(results.values(), key=lambda each: each.rank or len(names) + 1)
    advice = None
    if best:
        given = {name: own for name, own in options.combining().items() if name != "levels"}
        advice = advise(results[best], ranked, deciding.contenders(), verdict.text, given)
        verdict.text = " ".join([advice.headline, advice.p90, advice.saving, advice.sureness])
    report = Evaluation(
        verdict=verdict,
        advice=advice,
        forecasters=ranked,
        baseline=baseline,
        counts=_counts(history, actual),
        step_shares=sheet.consumer.step_shares,
        warnings=_warnings(results.get(best or "", ranked[0])),
        notes=tally.notes(),
        formula=replayed.formula if replayed else None,
        replay=replayed.rows if replayed else [],
    )
    return Evaluated(report, history, field.anchors, tally.files)


def _score_everyone(
    field: Field,
    naive: Naive,
    sheet: Scoresheet,
    actual: Floats,
    baseline: str | None,
    runtime: Runtime,
) -> Floats:
    """Fill the sheet. Returns the pool's ``(member, forecast)`` loss without each member."""

    def work(part: slice) -> tuple[dict[str, Scored], Floats]:
        block = field.screened(part)
        everyone = field.quantiles(block, part)
        everyone[BASELINE] = (
            everyone[baseline] if baseline else naive.quantiles(part, field.plan.grid)
        )
        scores = {name: sheet.score(part, quantiles) for name, quantiles in everyone.items()}
        return scores, field.losses_without_each(block, actual[part])

    field.apply_recipe()
    without = np.empty((len(field.pool.report.forecasts.names), len(actual)))
    for part, (scores, without_each) in each_block(work, len(actual), field.lanes, runtime):
        without[:, part] = without_each
        for name, scored in scores.items():
            sheet.enter(name, part, scored)
    return without


def _choose_forecasts(history: History, options: Resolved) -> tuple[History, Floats]:
    """The forecasts to look at, and the actual of each that is to be scored."""
    scoring = options.scoring
    if scoring.after:
        history = history.only(
            history.moment > history.calendar.clock.moment_of(scoring.after, Option("after"))
        )
    actual = history.actual
    if scoring.steps:
        actual[~np.isin(history.step, scoring.steps)] = np.nan
    if np.isnan(actual).all():
        found, fix = (
            "none of the chosen forecasts has an actual",
            Words("Check {} and {}", Option("after"), Option("steps")),
        )
        raise PoolcastError.of(Code.NO_ACTUALS, "forecasts", found, fix)
    recipe = options.recipe
    if recipe and recipe.fitted_on and not scoring.allow_fitted_dates:
        last = recipe.fitted_on.last_date
        scored = history.moment[~np.isnan(actual)]
        if seen := np.count_nonzero(scored <= _last_fitted(recipe, history.calendar.clock)):
            found = f"it was fitted up to {last}, and {seen:,} of these forecasts are no later"
            fix = Words(
                "Score later ones with {}, or insist with {}",
                Option("after", last),
                Option("allow_fitted_dates"),
            )
            raise PoolcastError.of(Code.FITTED_DATES, Option("recipe"), found, fix)
    return history, actual


def _last_fitted(recipe: Recipe, clock: Clock) -> int:
    assert recipe.fitted_on
    in_utc = clock._replace(zone=UTC) if recipe.fitted_on.in_utc and clock.zoned else clock
    return in_utc.moment_of(recipe.fitted_on.last_date, "recipe")


def _require_among(option: str, name: str | None, names: list[str]) -> None:
    if name is not None and name not in names:
        raise PoolcastError.of(
            Code.INVALID_OPTION, Option(option), f"there is no {quote(name)}", suggest(name, names)
        )


def _counts(history: History, actual: Floats) -> dict[str, int]:
    return {
        "forecasts": len(actual),
        "scored": int((~np.isnan(actual)).sum()),
        "no_actual": int((np.isnan(history.sold) & ~history.stockout).sum()),
        "stockout": int(history.stockout.sum()),
        "series": len(np.unique(history.series.of_row)),
        "origins": len(np.unique(history.origin)),
    }


def _warnings(leader: Forecaster) -> list[str]:
    """Where the leader is off: overall, and then in its worst groups."""
    parts = {"all": leader.calibration} if leader.calibration else {}
    parts |= {f"{by} {name}": part for by, each in leader.by.items() for name, part in each.items()}
    misses = {}
    for where, part in parts.items():
        for what in part.off:
            rate = part.interval.rate if what == "p10-p90" else 1 - part.above / part.n
            held = f"{what} holds {rate:.0%} of {part.n:,} actuals in {where}"
            misses[f"{leader.name}: {held}, not {NOMINAL[what]:.0%}"] = (
                where == "all",
                abs(rate - NOMINAL[what]),
            )
    return sorted(misses, key=misses.__getitem__, reverse=True)[:_MOST_WARNINGS]
