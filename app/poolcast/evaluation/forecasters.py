"""Everyone who is compared: the members as screened, the methods, and a recipe."""

from collections.abc import Sequence
from typing import Any, Literal, get_args

import numpy as np

from poolcast.combining.engine import combine_forecasts
from poolcast.combining.methods import pool
from poolcast.combining.plan import Plan
from poolcast.combining.result import CALIBRATIONS, Combined
from poolcast.combining.screening import Block, screen
from poolcast.combining.tally import Tally
from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError
from poolcast.contract.evaluation import Participation
from poolcast.contract.levels import evenly_spaced
from poolcast.contract.options import NEED_EVEN_LEVELS, Method
from poolcast.contract.recipe import Recipe
from poolcast.contract.resolving import COMBINE, ORDER, Accepted, resolve
from poolcast.contract.runtime import Runtime
from poolcast.contract.wording import Option, Words
from poolcast.data import status
from poolcast.data.forecasts import Forecasts
from poolcast.evaluation.history import History
from poolcast.evaluation.scores import pinball, ratio
from poolcast.numerics.blocks import lanes_for, map_blocks
from poolcast.numerics.kernel import Floats

BESIDE_A_RECIPE = ("crossing", "on_invalid", "min_members", "expected_members")


Role = Literal["member", "method", "recipe", "baseline"]


def methods_for(levels: Sequence[float]) -> list[Method]:
    """Those that take these levels, the default first."""
    even = evenly_spaced(levels)
    return [each for each in get_args(Method) if even or each not in NEED_EVEN_LEVELS]


def screened_members(forecasts: Forecasts, plan: Plan, runtime: Runtime) -> Floats:
    """``(member, level, forecast)`` after repair and clipping, NaN where a member is left out."""
    roster, sent = plan.admitted_roster(forecasts, runtime), len(forecasts.names)

    def work(part: slice) -> Floats:
        return _blanked(_screened(forecasts, part, plan))[:sent]

    lanes = lanes_for(len(roster.names) * len(plan.grid.levels))
    return map_blocks(work, len(forecasts), lanes, runtime)


def _screened(forecasts: Forecasts, part: slice, plan: Plan) -> Block:
    roster = plan.roster(forecasts.names)
    return screen(forecasts.values[part], forecasts.status[part], roster, plan)[0]


def _blanked(block: Block) -> Floats:
    """The block's own values, with NaN for those who take no part."""
    member, lane = np.nonzero(block.weights == 0)
    block.values[member, :, lane] = np.nan
    return block.values


class Field:
    def __init__(
        self,
        history: History,
        given: dict[str, Any],
        recipe: Recipe | None,
        runtime: Runtime,
        tally: Tally,
    ) -> None:
        self._history, self._runtime, self._tally = history, runtime, tally
        self._given = given | {"levels": history.levels}
        self.plan = self.plan_for(given.get("method"))
        self.pool = combine_forecasts(history.forecasts, self.plan, runtime)
        # A member is scored whatever weight it has in the pool.
        self._alone = Plan(self.plan.options.changed(weights=None, expected_members=None))
        # A member may be called anything, so it is the others that give way.
        taken = set(history.forecasts.names)
        self.methods = {_free(name, "method", taken): name for name in methods_for(history.levels)}
        self.recipe = recipe
        self.recipe_name = _free(
            (recipe and recipe.name) or "recipe", "recipe", taken | set(self.methods)
        )
        self.roles: dict[str, Role] = dict.fromkeys(history.forecasts.names, "member")
        self.roles |= dict.fromkeys(self.methods, "method")
        if recipe:
            self.roles[self.recipe_name] = "recipe"
        self.lanes = lanes_for(len(self.pool.report.names) * len(history.levels))
        self._plans = {name: self.plan_for(method) for name, method in self.methods.items()}
        self._by_recipe: Floats | None = None

    def member(self, i: int) -> Floats:
        """``(level, forecast)``, as screened."""
        alone = self._history.forecasts.of_member(i)
        return np.asarray(screened_members(alone, self._alone, self._runtime)[0])

    def plan_for(self, method: Method | None) -> Plan:
        return Plan(resolve(COMBINE, self._given | {"method": method}))

    def order_plan(self, method: Method, totalling: dict[str, Any]) -> Plan:
        return Plan(resolve(ORDER, self._given | totalling | {"method": method}))

    def recipe_plan(self, accepted: Accepted = COMBINE, **others: Any) -> Plan:
        assert self.recipe
        if sorted(self.recipe.options.levels) != self._history.levels:
            found, fix = (
                "it was fitted at other levels",
                Words("Choose its levels with {}", Option("levels")),
            )
            raise PoolcastError.of(Code.RECIPE_CONFLICT, Option("recipe"), found, fix)
        own = {name: self._given.get(name) for name in BESIDE_A_RECIPE} | others
        return Plan(
            resolve(accepted, own | {"recipe": self.recipe, "levels": self._history.levels})
        )

    def apply_recipe(self) -> None:
        """Call before asking for ``quantiles``. It also notes what could not be combined."""
        note_failures(self.pool, "the methods", self._tally)
        if not self.recipe:
            return
        pooled = combine_forecasts(self._history.forecasts, self.recipe_plan(), self._runtime)
        if lacking := np.count_nonzero(pooled.calibrations() == CALIBRATIONS.index("fallback")):
            self._tally.note(
                f"the recipe has no corrections of their own for {lacking:,} forecasts"
            )
        note_failures(pooled, "the recipe", self._tally)
        self._by_recipe = pooled.quantiles

    def screened(self, part: slice) -> Block:
        return _screened(self._history.forecasts, part, self.plan)

    def quantiles(self, block: Block, part: slice) -> dict[str, Floats]:
        """Everyone's ``(level, lane)`` for a ``screened`` part, NaN where one made no forecast."""
        forecasts = self._history.forecasts
        members = _blanked(_screened(forecasts, part, self._alone))
        found = dict(zip(forecasts.names, members, strict=True))
        for name, plan in self._plans.items():
            if plan.method == self.plan.method:
                found[name] = self.pool.quantiles[:, part].copy()
            else:
                found[name] = plan.stages.answer(pool(block, plan)[0], None)[0]
                found[name][:, self.pool.report.failed[part]] = np.nan
        if self._by_recipe is not None:
            found[self.recipe_name] = self._by_recipe[:, part].copy()
        return found

    def anchors(self, name: str) -> Floats:
        """One forecaster's ``(3, forecast)`` p10, p50 and p90."""

        def work(part: slice) -> Floats:
            return anchors_of(self.quantiles(self.screened(part), part)[name], self.plan)

        return map_blocks(work, len(self._history.forecasts), self.lanes, self._runtime)

    def losses_without_each(self, block: Block, actual: Floats) -> Floats:
        """``(member, lane)``: the pool's pinball loss, had that member not been there."""
        sent, plan = len(self._history.forecasts.names), self.plan
        rests = [
            block.only(others)
            for others in ~np.eye(sent, len(block.values), dtype=bool)[:, :, None]
        ]
        pools = np.stack([pool(rest, plan)[0].T for rest in rests], axis=1)
        loss = pinball(pools, actual, plan.grid.levels).loss.T
        return np.where([rest.counts > 0 for rest in rests], loss, np.nan)

    def participation(
        self, member: int, with_all: Floats, with_rest: Floats, actual: Floats
    ) -> Participation:
        """From the pool's pinball losses with and without the member."""
        history, statuses = self._history, self.pool.report.status[member]
        counts = np.bincount(statuses, minlength=status.DUPLICATE + 1)
        used = statuses[statuses < status.EXCLUDED]
        costs = {name: cost[:, member] for name, cost in history.forecasts.costs.items()}
        both = ~np.isnan(with_all + with_rest)
        size = np.abs(actual[both]).sum()
        with_it, without = (ratio(2 * each[both].sum(), size) for each in (with_all, with_rest))
        return Participation(
            used=len(used),
            excluded={
                code: int(counts[each]) for each, code in status.CODES.items() if counts[each]
            },
            repaired=int(np.count_nonzero(used & status.REPAIRED)),
            clipped=int(np.count_nonzero(used & status.CLIPPED)),
            costs={
                name: float(c[np.isfinite(c)].mean())
                for name, c in costs.items()
                if np.isfinite(c).any()
            },
            pool_mwql=with_it,
            pool_mwql_without=without,
        )


def anchors_of(quantiles: Floats, plan: Plan) -> Floats:
    anchors: Floats = plan.grid.read(quantiles[None], plan.to_anchors)[0]
    anchors[:, np.isnan(quantiles[0])] = np.nan
    return anchors


def note_failures(pooled: Combined, who: str, tally: Tally) -> None:
    if len(failed := np.flatnonzero(pooled.report.failed)):
        first = pooled.report.error(int(failed[0])).faults[0].sentence()
        tally.note(
            Words(
                "{} forecasts could not be combined by {}; for one, {}",
                f"{len(failed):,}",
                who,
                first,
            )
        )


def _free(name: str, kind: str, taken: set[str]) -> str:
    while name in taken:
        name += f" ({kind})"
    return name
