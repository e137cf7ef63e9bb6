"""Everything that follows from the options alone, worked out once for a whole batch."""

from functools import cached_property, lru_cache, partial

import numpy as np

from poolcast.combining.calibration import Calibrator
from poolcast.combining.roster import Roster, build_roster
from poolcast.combining.stages import Stages, levels_needed
from poolcast.combining.weighing import weigher_for
from poolcast.contract.codes import Code
from poolcast.contract.combining import Pooling
from poolcast.contract.errors import PoolcastError
from poolcast.contract.levels import SMALLEST_LEVEL, evenly_spaced, label
from poolcast.contract.options import NEED_EVEN_LEVELS, Method
from poolcast.contract.recipe import Recipe
from poolcast.contract.resolving import Resolved
from poolcast.contract.runtime import Runtime
from poolcast.contract.wording import Option, Words
from poolcast.data.forecasts import Forecasts
from poolcast.distributions.curve import ANCHORS, Grid
from poolcast.numerics.kernel import Floats


class Plan:
    def __init__(self, options: Resolved) -> None:
        self.options = options
        levels = sorted(options.pooling.levels)
        self.input_order = np.argsort(options.pooling.levels)
        lower, upper = options.screening.lower_bound, options.screening.upper_bound
        self.bounded = lower is not None or upper is not None
        bounds = (-np.inf if lower is None else lower, np.inf if upper is None else upper)
        self.grid = Grid.of(levels, *bounds)
        self.method = _choose_method(options.pooling)

        self.output_levels = options.output.output_levels or options.pooling.levels
        self.labels = [label(level) for level in self.output_levels]
        beyond = self.grid.beyond(self.output_levels)
        self.extrapolated = [name for name, out in zip(self.labels, beyond, strict=True) if out]

        recipe = options.recipe
        self.recipe_name = (recipe.name or "inline") if recipe else None
        self.mean_share = recipe.mean_share if recipe else 0
        self.weigher = weigher_for(recipe) if recipe else None
        whole_units = bool(recipe and recipe.whole_units)
        needed = levels_needed(self.output_levels, whole_units=whole_units)
        calibrator = None
        if recipe and recipe.calibration:
            tails = bool(self.grid.beyond([*needed, *ANCHORS]).any())
            calibrator = _calibrator(recipe, tuple(levels), bounds, tails=tails)
            needed = calibrator.grid.levels.tolist()
        self.pooled_grid = self._grid_to_pool_at(set(needed))
        self.stages = Stages(
            self.pooled_grid, self.output_levels, calibrator, whole_units=whole_units
        )
        self.to_pooled_grid = self.grid.stencil(self.pooled_grid.levels)
        self.to_anchors = self.grid.stencil(ANCHORS)
        self.most_levels = max(len(levels), len(self.output_levels))
        self.roster = lru_cache(maxsize=8)(partial(build_roster, options=options))
        self.within = lru_cache(maxsize=8)(self._within)

    def _grid_to_pool_at(self, needed: set[float]) -> Grid:
        """Two methods are worked out at the very levels needed; the others at the members' own."""
        off_the_grid = not needed <= set(self.grid.levels.tolist())
        if self.method != "mixture" and not (self.method == "guarded_pool" and off_the_grid):
            return self.grid
        if len(needed) < 2:  # too few for a curve
            needed = needed | {0.25}
        return Grid.of(sorted(needed), self.grid.lower, self.grid.upper)

    @cached_property
    def at_anchors(self) -> "Plan":
        """This plan, answering at p10, p50 and p90."""
        return Plan(self.options.changed(output_levels=list(ANCHORS)))

    @cached_property
    def with_tails(self) -> "Plan":
        """This plan with its whole calibration, which is otherwise cut to the output's range."""
        return Plan(self.options.changed(output_levels=[SMALLEST_LEVEL]))

    def _within(self, lower: float, upper: float) -> "Plan":
        """This plan with other bounds, such as those of a total."""
        if (lower, upper) == (self.grid.lower, self.grid.upper):
            return self
        return Plan(self.options.changed(lower_bound=lower, upper_bound=upper))

    def factors(self, forecasts: Forecasts, roster: Roster) -> Floats | None:
        """``(member, forecast)`` factors on the roster's weights, if a recipe has any."""
        return self.weigher.factors(forecasts, roster.names) if self.weigher else None

    def admitted_roster(self, forecasts: Forecasts, runtime: Runtime) -> Roster:
        """The roster for a batch that is within the limits."""
        roster = self.roster(forecasts.names)
        if not roster.names:
            raise PoolcastError.of(Code.TOO_FEW_MEMBERS, "members", "there are none", "Send some")
        runtime.check_size(len(forecasts), len(roster.names), self.most_levels)
        return roster


@lru_cache(maxsize=8)  # it may have a row for each of many groups
def _calibrator(
    recipe: Recipe, levels: tuple[float, ...], bounds: tuple[float, float], *, tails: bool
) -> Calibrator:
    assert recipe.calibration
    grid = Grid.of(levels, *bounds)
    return Calibrator(recipe.calibration, grid, tails=tails, first_step=recipe.starts_at)


def _choose_method(pooling: Pooling) -> Method:
    asked, even = pooling.method, evenly_spaced(sorted(pooling.levels))
    if asked in NEED_EVEN_LEVELS and not even:
        raise PoolcastError.of(
            Code.UNEVEN_LEVELS,
            Option("method"),
            f"{asked} treats all values as one sample, which needs the k levels i/(k + 1), "
            "such as 0.1 … 0.9",
            Words("Use {}, which takes any levels", Option("method", "mixture")),
        )
    return asked or ("guarded_pool" if even else "mixture")
