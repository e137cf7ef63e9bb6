"""Tuning the level at which orders read demand, on a replay of the past.

Each origin is ordered for by the recipe of its fold, which had not learned from it, at a range of
levels. Resampling series and origins tells how surely the best level is known, and the shift is
shrunk by as much.
"""

from collections.abc import Sequence
from typing import NamedTuple, get_args

import numpy as np

from poolcast.combining.plan import Plan
from poolcast.contract.orders import Aim, Policy
from poolcast.contract.recipe import Recipe
from poolcast.contract.resolving import ORDER, resolve
from poolcast.contract.runtime import Runtime
from poolcast.contract.tuning import Tuned, Tuning
from poolcast.evaluation.cycles import SLIVER, Cycles
from poolcast.evaluation.history import History
from poolcast.fitting.validation import Fold
from poolcast.numerics.kernel import Floats, Ints
from poolcast.ordering.rule import Terms, shifted
from poolcast.ordering.simulator import simulate

FEWEST_CYCLES, FEWEST_ORIGINS = 30, 3

_SHIFTS = np.array([-3, -2, -1.3, -0.65, 0, 0.7, 1.5])  # of the log odds
_BETWEEN = np.linspace(_SHIFTS[0], _SHIFTS[-1], 91)
_WARM_UP = 6  # cycles before the first fold, which only bring the stock to its usual state
_MOST_STEPS = 60_000  # of the items that are replayed
_RESAMPLES = 200
_DRIFT = 0.6  # the variance of what is learned from one origin to the next, beyond what is seen
# The shift's mean and sd before any replay. It is below 0 because real forecasts move: stock that
# was bought for a high one stays, and serves the cycles after it.
_PRIOR_FOR_COST, _PRIOR_FOR_SERVICE = (-0.3, 0.25), (-0.25, 0.7)
_PRIOR_FOR_LOG_FACTOR = (0, 0.4)


class Tried(NamedTuple):
    """The last axis is the cycle."""

    cost: Floats
    """``(shift, cycle)``"""
    surplus: Floats
    """``(shift, cycle)``: the cycle or the units that were served, less those asked for."""
    short: Floats
    expected_short: Floats
    series: Ints
    origin: Ints


def tune(
    history: History,
    lots: Sequence[Cycles],
    folds: Sequence[Fold],
    recipe: Recipe,
    runtime: Runtime,
) -> Tuning | None:
    """None if too little can be replayed."""
    if not (folds and lots):
        return None
    replayer = _Replayer(history, folds, recipe, runtime)
    tuned = {}
    for aim in get_args(Aim):
        own = [lot.only(np.array([each.aim == aim for each in lot.policies])) for lot in lots]
        own = [lot for lot in own if len(lot.rows)]
        parts = [replayer.tried(lot) for lot in _sampled(history, own, replayer.start)]
        if not parts:
            continue
        tried = Tried(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)))
        if len(tried.origin) >= FEWEST_CYCLES and len(np.unique(tried.origin)) >= FEWEST_ORIGINS:
            policies = {id(each): each for lot in own for each in lot.policies}
            tuned[f"for_{aim}"] = _learned(tried, list(policies.values()), by_cost=aim == "cost")
    return Tuning(**tuned) if tuned else None


def _sampled(history: History, lots: list[Cycles], start: int) -> list[Cycles]:
    """From just before the first fold, and of not too many series, whatever the rows' order."""
    lots = [
        lot.only(lot.origin >= start - _WARM_UP * lot.policies[0].review_period) for lot in lots
    ]
    share = _MOST_STEPS / max(sum(lot.rows.size for lot in lots), 1)
    rank = history.series.ranks()
    kept = np.random.default_rng(0).permutation(len(rank))[rank] < max(share * len(rank), 1)
    return [lot.only(kept[lot.series]) for lot in lots if kept[lot.series].any()]


class _Replayer:
    def __init__(
        self, history: History, folds: Sequence[Fold], recipe: Recipe, runtime: Runtime
    ) -> None:
        self._forecasts, self._recipe, self._runtime = history.forecasts, recipe, runtime
        self._starts = np.array([fold.first_origin for fold in folds])
        self.start = folds[0].first_origin
        options = {"correlation": recipe.correlation}
        self._plans = [Plan(resolve(ORDER, options | {"recipe": fold.recipe})) for fold in folds]

    def tried(self, lot: Cycles) -> Tried:
        fold_of = (self._starts.searchsorted(lot.origin, side="right") - 1).clip(0)
        judged = lot.known & (lot.origin >= self.start)
        expected = np.zeros((len(_SHIFTS), len(judged)))

        def rule(items: Ints, terms: Terms) -> Floats:
            terms = terms._replace(level=shifted(terms.level, _SHIFTS.repeat(len(items))))
            copies, decided = np.tile(items, len(_SHIFTS)), np.empty((2, len(terms.level)))
            for fold in np.unique(fold_of[items]).tolist():
                own, plan = fold_of[copies] == fold, self._plans[fold]
                decided[:, own] = lot.decisions(
                    self._forecasts, copies[own], terms.part(own), plan, self._runtime
                )
            quantity, expected[:, items] = decided.reshape(2, len(_SHIFTS), -1)
            judged[items] &= ~np.isnan(quantity[0])
            return np.nan_to_num(quantity)

        terms = lot.terms(self._recipe)
        short, left = simulate(terms, lot.demand, lot.previous(), rule, len(_SHIFTS))
        costs = lot.costs()
        cost, surplus = costs[0] * short + costs[1] * left, (short <= SLIVER) - terms.service_level
        if lot.policies[0].fill_rate:
            surplus = (lot.in_cycle - short).clip(0) - terms.service_level * lot.in_cycle
        every = Tried(cost, surplus, short, expected, lot.series, lot.origin)
        return Tried._make(each[..., judged] for each in every)


def _resamples(tried: Tried) -> Floats:
    """``(resample, cycle)`` weights. Cycles err together within a series and within an origin."""
    rng, weights = np.random.default_rng(0), np.ones((_RESAMPLES, len(tried.origin)))
    for key in (tried.series, tried.origin):
        distinct, which = np.unique(key, return_inverse=True)
        weights *= rng.exponential(size=(_RESAMPLES, len(distinct)))[:, which]
    return weights


def _shrunk(estimates: Floats, tried: Tried, prior: tuple[float, float]) -> float:
    usual, sd = prior
    doubt = estimates.var() + _DRIFT / len(np.unique(tried.origin))
    return float(usual + (estimates.mean() - usual) * sd**2 / (sd**2 + doubt))


def _shift(tried: Tried, weights: Floats, *, by_cost: bool) -> float:
    if by_cost:
        return _shrunk(_least(weights @ tried.cost.T), tried, _PRIOR_FOR_COST)
    return _shrunk(_reaching(weights @ tried.surplus.T), tried, _PRIOR_FOR_SERVICE)


def _least(costs: Floats) -> Floats:
    """Where a smooth curve through each row of costs is lowest. A flat one leaves the level."""
    smooth = np.polynomial.polynomial
    curves = smooth.polyval(_BETWEEN, smooth.polyfit(_SHIFTS, costs.T, 4))
    leaning = 1e-6 * (costs.mean(axis=1, keepdims=True) + 1e-300) * _BETWEEN**2
    return np.asarray(_BETWEEN[(curves + leaning).argmin(axis=1)])


def _reaching(surpluses: Floats) -> Floats:
    """Where each row first reaches 0. Past the point where it stops changing, nothing is gained."""
    rising = np.maximum.accumulate(surpluses, axis=1)
    curves = np.array([np.interp(_BETWEEN, _SHIFTS, row) for row in rising])
    leaning = 1e-9 * np.abs(curves).max(axis=1, keepdims=True) * np.abs(_BETWEEN)
    return np.asarray(_BETWEEN[(np.abs(curves) + leaning).argmin(axis=1)])


def _shortage_factor(tried: Tried, weights: Floats, shift: float) -> float:
    nearest = np.abs(_SHIFTS - shift).argmin()
    came, expected = weights @ tried.short[nearest], weights @ tried.expected_short[nearest]
    if not (came.all() and expected.all()):
        return 1
    logs = np.log((came / expected).clip(0.01, 100))
    return float(np.exp(_shrunk(logs, tried, _PRIOR_FOR_LOG_FACTOR)))


def _learned(tried: Tried, policies: list[Policy], *, by_cost: bool) -> Tuned:
    weights = _resamples(tried)
    shift = _shift(tried, weights, by_cost=by_cost)

    def span(term: str) -> list[float]:
        values = [getattr(each, term) for each in policies]
        return [min(values), max(values)]

    return Tuned.parse(
        {
            "shift": round(shift, 3),
            "shortage_factor": round(_shortage_factor(tried, weights, shift), 3),
            "cycles": len(tried.origin),
            "unmet": sorted({each.unmet for each in policies}),
            "lead_times": span("lead_time"),
            "review_periods": span("review_period"),
            "levels": span("level"),
        }
    )
