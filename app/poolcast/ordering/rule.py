"""The order rule: from a stock to order up to, to a quantity that can be bought."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from poolcast.contract.levels import SMALLEST_LEVEL
from poolcast.contract.orders import STOCK, Policy
from poolcast.contract.recipe import Recipe
from poolcast.contract.tuning import Applied
from poolcast.distributions.delays import Delays
from poolcast.numerics.kernel import Flags, Floats, Ints

_NEGLIGIBLE = 0.01  # of a unit or a pack
_TOTALLING_ERROR = 1e-6  # relative
_ALL_BUT = 1 - 1e-12  # so that 3 packs of 0.1 reach a minimum of 0.3


class Terms(NamedTuple):
    """Each item's policy, as arrays."""

    service_level: Floats
    """Or the fill rate."""
    by_fill_rate: Flags
    level: Floats
    """Where demand is read: the service level, as a recipe has tuned it."""
    tuning_applied: Floats
    shortage_factor: Floats
    stock: Floats
    """On hand, less backorders."""
    arrivals: Floats
    """``(item, step)``, over the cover."""
    after_cover: Floats
    stock_is_known: Flags
    lead_time: Ints
    lead_time_sd: Floats
    lost: Flags
    whole: Flags
    continuous: Flags
    """Where neither this nor ``whole`` is set, the forecasts decide."""
    min_order: Floats
    pack_size: Floats
    max_stock: Floats
    costs: Floats
    """``(item, 2)``: of a unit short and a unit left over, or 0."""
    unit_cost: Floats
    """NaN if there is none."""

    @classmethod
    def of(cls, policies: Sequence[Policy], cover: int, recipe: Recipe | None = None) -> Self:
        # Items without terms of their own share one policy, which is worked out once.
        _, firsts, index = np.unique(list(map(id, policies)), True, True)
        distinct = [policies[first] for first in firsts.tolist()]
        arrivals, after_cover = np.zeros((len(distinct), cover)), np.zeros(len(distinct))
        for i, policy in enumerate(distinct):
            if coming := policy.coming:
                arrivals[i, : len(coming)], after_cover[i] = coming[:cover], sum(coming[cover:])
        tuning, learned_units = (recipe.tuning, recipe.demand_units) if recipe else (None, "auto")
        units = np.array([each.demand_units for each in distinct], "U16")
        units[units == "auto"] = learned_units
        tuned = [tuning.applied_to(each) if tuning else Applied() for each in distinct]
        applied, shift, factor = np.array(tuned, np.float64).reshape(-1, 3).T
        levels = np.array([each.level for each in distinct], np.float64)
        terms = cls(
            service_level=levels,
            by_fill_rate=_column(distinct, "fill_rate") > 0,
            level=shifted(levels, shift),
            tuning_applied=applied,
            shortage_factor=factor,
            stock=np.array([each.on_hand - each.backorders for each in distinct], np.float64),
            arrivals=arrivals,
            after_cover=after_cover,
            stock_is_known=np.array(
                [not STOCK.isdisjoint(each.model_fields_set) for each in distinct], bool
            ),
            lead_time_sd=_column(distinct, "lead_time_sd"),
            lead_time=np.array([each.lead_time for each in distinct], np.int64),
            lost=np.array([each.unmet == "lost" for each in distinct], bool),
            whole=units == "whole",
            continuous=units == "continuous",
            min_order=_column(distinct, "min_order"),
            pack_size=_column(distinct, "pack_size"),
            max_stock=np.nan_to_num(_column(distinct, "max_stock"), nan=np.inf),
            costs=np.nan_to_num(
                np.c_[_column(distinct, "shortage_cost"), _column(distinct, "leftover_cost")]
            ),
            unit_cost=_column(distinct, "unit_cost"),
        )
        return terms.part(index)

    def part(self, items: slice | Ints | Flags) -> Self:
        return type(self)._make(each[items] for each in self)

    @property
    def shared_lead_time(self) -> int:
        """The items of a lot have the same."""
        return int(self.lead_time.max(initial=0))

    @property
    def position(self) -> Floats:
        return np.asarray(self.stock + self.arrivals.sum(axis=1))

    def delays(self, in_turn: Flags) -> Delays | None:
        """None where the lead time is certain."""
        lead_time, cover = self.shared_lead_time, self.arrivals.shape[1]
        if not self.lead_time_sd.any():
            return None
        return Delays(self.lead_time_sd, in_turn, lead_time, cover - lead_time)

    def need(self, target: Floats) -> Floats:
        return np.maximum(target - self.position, 0)

    def wanted(self, target: Floats) -> Floats:
        """For ``(item,)`` or ``(whose, item)`` targets: a need, raised to the minimum and then to
        whole packs. A sliver buys nothing, so 118.001 is 118."""
        sliver = _NEGLIGIBLE * np.minimum(self.pack_size, 1)
        error = np.minimum(_TOTALLING_ERROR * np.abs(target), _NEGLIGIBLE * self.pack_size)
        need = target - self.position - np.maximum(sliver, error)
        packs = np.ceil(np.maximum(need, self.min_order * _ALL_BUT) / self.pack_size)
        return np.where(need > 0, self._units(packs), 0.0)

    def quantity(self, target: Floats) -> Floats:
        """What is wanted, as far as there is room for whole packs and the minimum."""
        room = self._units(np.floor((self.max_stock - self.position) / self.pack_size + 1e-9))
        return np.minimum(self.wanted(target), np.where(room >= self.min_order * _ALL_BUT, room, 0))

    def _units(self, packs: Floats) -> Floats:
        units = packs * self.pack_size
        return np.where(units == np.floor(units), units, units.round(9))


def _column(policies: Sequence[Policy], term: str) -> Floats:
    """NaN where it is not set."""
    return np.array([getattr(each, term) for each in policies], np.float64)


def shifted(levels: Floats, log_odds: Floats) -> Floats:
    odds = levels / (1 - levels) * np.exp(log_odds)
    moved = (odds / (1 + odds)).round(6).clip(SMALLEST_LEVEL, 1 - SMALLEST_LEVEL)
    return np.where(log_odds == 0, levels, moved)
