"""The recipes that fit can choose among, and how each is learned from a history."""

from collections.abc import Iterator
from functools import cached_property
from itertools import product
from typing import Any, Literal, NamedTuple

import numpy as np

from poolcast.combining.calibration import Calibrator
from poolcast.combining.engine import combine_forecasts
from poolcast.combining.plan import Plan
from poolcast.combining.stages import Stages
from poolcast.contract.options import Method
from poolcast.contract.recipe import Calibration, Recipe, RecipeOptions, Scale
from poolcast.contract.resolving import COMBINE, Resolved, resolve
from poolcast.contract.runtime import Runtime
from poolcast.data.forecasts import Forecasts
from poolcast.distributions.curve import Grid
from poolcast.evaluation.forecasters import methods_for, screened_members
from poolcast.evaluation.history import History
from poolcast.fitting.conformal import calibrate, points_needed, with_tails
from poolcast.fitting.weights import best_weights, shrunk
from poolcast.numerics.kernel import Floats

Weighting = Literal["equal", "overall", "per_level"]


class Pool(NamedTuple):
    method: Method
    weighting: Weighting


class Candidate(NamedTuple):
    pool: Pool
    scale: Scale | None
    by: str | None
    whole_units: bool

    def __str__(self) -> str:
        weights = {"overall": "weights", "per_level": "weights per level"}.get(self.pool.weighting)
        calibration = self.scale and f"{self.scale} calibration" + f" by {self.by}" * bool(self.by)
        parts = (self.pool.method, weights, calibration, self.whole_units and "whole units")
        return " + ".join(part for part in parts if part)

    def additions(self, default: Method) -> int:
        """How far it is from the plain default."""
        pool = max(
            self.pool.method != default,
            ("equal", "overall", "per_level").index(self.pool.weighting),
        )
        return pool + bool(self.scale) + bool(self.by) + self.whole_units


def candidates(history: History, resolved: Resolved, *, can_multiply: bool) -> Iterator[Candidate]:
    """Everything that the options leave open, the plainest first."""
    options, pooling = resolved.learning, resolved.pooling
    several = len(history.forecasts.names) > 1
    every = methods_for(history.levels)
    methods = [pooling.method] if pooling.method else every if several else every[:1]
    weighable: list[Method] = [pooling.method] if pooling.method else ["quantile_mean", "mixture"]
    pools = [Pool(method, "equal") for method in methods]
    if (several and pooling.weights is None) or options.weighting != "auto":
        pools += [Pool(method, "overall") for method in weighable]
        pools += [Pool(method, "per_level") for method in weighable if method == "quantile_mean"]
    pools = [pool for pool in pools if options.weighting in ("auto", pool.weighting)]

    scales: list[Scale] = ["additive", "multiplicative"]
    scales = [each for each in scales if options.calibration in (each, "auto")][
        : 2 if can_multiply else 1
    ]
    by_step = options.calibration == "auto" and len(np.unique(history.step)) > 1
    groupings = [options.calibrate_by] if options.calibrate_by else [None, "step"][: 1 + by_step]
    corrections: list[tuple[Scale | None, str | None]] = list(product(scales, groupings))
    if options.calibration in ("auto", "none") and not options.calibrate_by:
        corrections.insert(0, (None, None))

    countable = options.calibration == "auto" and bool((history.actual % 1 == 0).all())
    roundings = (
        [False, True][: 1 + countable] if options.whole_units is None else [options.whole_units]
    )
    for pool, (scale, by), whole in product(pools, corrections, roundings):
        yield Candidate(pool, scale, by, whole)


class Learner:
    """Learns the parts of a recipe from one history, each once."""

    def __init__(self, history: History, given: dict[str, Any], runtime: Runtime) -> None:
        self.history, self._given, self._runtime = history, given, runtime
        self.plan = Plan(resolve(COMBINE, given))
        self._actual = history.actual

    @cached_property
    def _members(self) -> Floats:
        return screened_members(self.history.forecasts, self.plan, self._runtime)

    @cached_property
    def _evidence(self) -> int:
        """Steps of one origin err together, so they count once."""
        origin = self.history.origin - self.history.origin.min()
        return len(np.unique(self.history.series.of_row * (origin.max() + 1) + origin))

    @cached_property
    def _overall(self) -> Floats:
        best = best_weights(self._members, self._actual, self.plan.grid.levels)
        return shrunk(best, 1 / len(best), self._evidence)

    @cached_property
    def _per_level(self) -> Floats:
        levels = self.plan.grid.levels
        best = [
            best_weights(self._members[:, [i]], self._actual, levels[[i]])
            for i in range(len(levels))
        ]
        return shrunk(np.transpose(best), self._overall[:, None], self._evidence)

    def weighted(self, pool: Pool) -> Recipe:
        """A recipe that is not calibrated yet."""
        names, given = self.history.forecasts.names, dict(self._given)
        weights, level_weights = given.pop("weights", None), None
        if pool.weighting == "overall":
            weights = dict(zip(names, self._overall.tolist(), strict=True))
        elif pool.weighting == "per_level":
            weights = dict(zip(names, self._per_level.mean(axis=1).tolist(), strict=True))
            level_weights = dict(zip(names, self._per_level.clip(1e-12, 1).tolist(), strict=True))
        options = RecipeOptions.parse(given | {"method": pool.method})
        return Recipe(
            frequency=str(self.history.calendar.frequency),
            first_step=self.history.first_step,
            format_version=2,
            options=options,
            weights=weights,
            level_weights=level_weights,
        )

    def pooled(
        self, recipe: Recipe, forecasts: Forecasts, levels: list[float] | None = None
    ) -> Floats:
        plan = Plan(resolve(COMBINE, {"recipe": recipe, "output_levels": levels}))
        return combine_forecasts(forecasts, plan, self._runtime).quantiles

    def can_calibrate(self) -> bool:
        return len(self._actual) >= points_needed(self.history.levels)

    def calibration(
        self, curve: Floats, levels: list[float], scale: Scale, by: str | None
    ) -> Calibration:
        """Fit to this history's own pooled ``curve``."""
        members = self.plan.grid
        grid = Grid.of(levels, members.lower, members.upper)
        groups = (by, self.history.groups(by)) if by else None
        return calibrate(curve, self._actual, grid, members.beyond(levels), scale, groups)

    def applied(
        self, calibration: Calibration | None, whole_units: bool, curve: Floats, later: History
    ) -> Floats:
        """What serving would make of a pooled ``curve``."""
        grid = self.plan.grid
        calibrator = Calibrator(calibration, grid, tails=False) if calibration else None
        stages = Stages(grid, self.history.levels, calibrator, whole_units=whole_units)
        return stages.answer(curve, stages.rows(later.forecasts))[0]

    def recipe(self, candidate: Candidate) -> Recipe:
        recipe, calibration = self.weighted(candidate.pool), None
        if candidate.scale:
            levels = with_tails(self.history.levels, len(self._actual))
            curve = self.pooled(recipe, self.history.forecasts, levels)
            calibration = self.calibration(curve, levels, candidate.scale, candidate.by)
        return recipe.model_copy(
            update={"calibration": calibration, "whole_units": candidate.whole_units}
        )
