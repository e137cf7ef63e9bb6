"""What a recipe learned and what it left alone, in plain lines."""

from collections.abc import Iterator

import numpy as np

from poolcast.contract.errors import quote
from poolcast.contract.learned import Calibration, Validation
from poolcast.contract.levels import label
from poolcast.contract.recipe import Recipe
from poolcast.contract.tuning import Tuning
from poolcast.contract.wording import listed
from poolcast.fitting.tuning import FEWEST_CYCLES, FEWEST_ORIGINS
from poolcast.ordering.rule import shifted

_MOST_MEMBERS = 8
_LEAST_MOVE = 0.005


def title_of(recipe: Recipe) -> str:
    """Its method and additions."""
    parts = [str(recipe.options.method)]
    if recipe.mean_share:
        parts.append("quantile_mean")
    if recipe.newcomer_weight:
        parts.append("weights")
    if calibration := recipe.calibration:
        parts.append(f"calibration by {calibration.by}" if calibration.by else "calibration")
    if recipe.whole_units:
        parts.append("whole units")
    return " + ".join(parts)


def explain(recipe: Recipe, why_uncalibrated: str, *, has_terms: bool) -> Iterator[str]:
    used = recipe.fitted_on
    assert used
    assert recipe.validation
    yield (
        f"Learned from {used.forecasts:,} forecasts of {used.series:,} series at "
        f"{used.origins:,} origins, up to {used.last_date}."
    )
    yield _weights(recipe)
    if recipe.calibration:
        yield _calibration(recipe.calibration, sorted(recipe.options.levels))
    else:
        yield f"The centre and the spread were left alone: {why_uncalibrated}."
    if recipe.whole_units:
        yield "Quantiles below p90 are rounded to whole units."
    if recipe.correlation is not None:
        yield f"The correlation between steps is {recipe.correlation:g}."
    if recipe.tuning:
        yield from _tuning(recipe.tuning)
    elif has_terms:
        yield (
            f"Orders were left untuned: that needs {FEWEST_CYCLES} whole cycles at "
            f"{FEWEST_ORIGINS} origins that can be held out."
        )
    yield _gain(recipe.validation)


def _tuning(tuning: Tuning) -> Iterator[str]:
    aims = {
        "the least cost": tuning.for_cost,
        "the service asked for": tuning.for_service,
        "the fill rate asked for": tuning.for_fill_rate,
    }
    for aim, tuned in aims.items():
        if tuned:
            before = np.array(tuned.levels[-1:])
            after = shifted(before, np.array([tuned.shift])).item()
            yield (
                f"For {aim} on {tuned.cycles:,} replayed cycles, orders aim at "
                f"{after:.3g} in place of {before.item():.3g}."
            )


def _weights(recipe: Recipe) -> str:
    if not (recipe.weights and recipe.newcomer_weight):
        return f"The weights were left {'as given' if recipe.weights else 'equal'}."
    heaviest = sorted(recipe.weights.items(), key=lambda each: -each[1])
    shares = listed([f"{quote(name)} {share:.2f}" for name, share in heaviest], _MOST_MEMBERS)
    ways = {"level": recipe.level_weights, "step": recipe.by_step, "series": recipe.by_series}
    varied = ", by ".join(way for way, learned in ways.items() if learned)
    return f"Weights: {shares}." + (f" They vary by {varied}." if varied else "")


def _calibration(calibration: Calibration, levels: list[float]) -> str:
    amounts = np.array(calibration.overall.corrections)
    if calibration.scale == "multiplicative":
        amounts = np.expm1(amounts)
    shown = {levels[0], 0.5, levels[-1], calibration.levels[-1]}
    moves = [
        f"{label(level)} by {amount:+.0%}"
        for level, amount in zip(calibration.levels, amounts.tolist(), strict=True)
        if level in shown and abs(amount) >= _LEAST_MOVE
    ]
    unit = "the quantile" if calibration.scale == "multiplicative" else "the p10-p90 width"
    line = f"Calibration moves {', '.join(moves)} of {unit}."
    if not moves:
        line = "Calibration leaves the centre and the spread all but alone."
    return f"{line} It varies by {quote(calibration.by)}." if calibration.by else line


def _gain(validation: Validation) -> str:
    if validation.gain is None:
        why = (
            "the plain pool made no error"
            if validation.forecasts
            else "no origin could be held out"
        )
        return f"Its gain is unknown: {why}."
    line = (
        f"On {validation.forecasts:,} later forecasts that it had not learned from, this way of "
        f"fitting changed the plain pool's loss by {-validation.gain:+.1%}"
    )
    if validation.gain_low is not None and validation.gain_high is not None:
        line += f" (95% interval {-validation.gain_high:+.1%} to {-validation.gain_low:+.1%})"
    own = next(each for each in validation.tried if each.name == validation.chosen)
    return f"{line}, and its upper quantile held {own.coverage:.0%} of the actuals."
