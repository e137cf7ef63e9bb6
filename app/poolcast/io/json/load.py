"""What answering a JSON forecast will take, judged from its shape before any of it is done."""

from functools import lru_cache
from operator import add
from typing import NamedTuple

import msgspec

from poolcast.combining.plan import Plan
from poolcast.contract.messages import Forecast
from poolcast.contract.resolving import Resolved
from poolcast.contract.runtime import Runtime
from poolcast.io.json.members import Shape, check_names, policy_of
from poolcast.ordering.effort import check_totalling, totalling

# Bytes of an answer, beside the members' names. A member that was sent is named three times.
_ANSWER, _LEVEL, _SENT_MEMBER, _ABSENT_MEMBER, _SCENARIO = 300, 24, 24, 64, 64
_ORDER = 600

# Seconds, at worst.
_PER_FORECAST, _PER_VALUE, _PER_COMPONENT_LEVEL = 1e-5, 1e-6, 1e-7
_QUICKLY_SORTED = 2_000  # values of one forecast; with more, each costs more


class Load(NamedTuple):
    forecasts: int = 0
    """Each step counts as one."""
    values: int = 0
    totalling: float = 0
    """The work of totals over steps, counted like values."""
    answer_bytes: int = 0
    seconds: float = 0
    """Rough. It tells small work from large, and nothing is refused by it."""

    def plus(self, other: "Load") -> "Load":
        return Load._make(map(add, self, other))

    def times(self, count: int) -> "Load":
        return Load._make(count * each for each in self)

    def check_array(self, text_bytes: int, runtime: Runtime) -> None:
        """For one forecast, whose every member has room for the steps of the longest."""
        runtime.check_growth(8 * self.values, text_bytes, "steps × members × levels")

    def check(self, body_bytes: int, runtime: Runtime) -> None:
        """Refuse a request that is past a limit as a whole."""
        runtime.check("max_forecasts", self.forecasts, "forecasts, each step counting as one")
        runtime.check("max_values", self.values, "forecasts × members × levels")
        check_totalling(self.totalling, runtime)
        runtime.check_growth(self.answer_bytes, body_bytes, "the answer")


def load_of(forecast: Forecast, shape: Shape, plan: Plan, runtime: Runtime) -> Load:
    """Refuses a forecast that is past a limit by itself."""
    names, steps = shape
    check_names(names, runtime)
    runtime.check_size(steps or 1, len(plan.roster(names).names), plan.most_levels)
    load = load_of_shape(shape, _cover(forecast, steps or 1, plan.options), plan)
    check_totalling(load.totalling, runtime)
    components = 0
    for member in forecast.members:
        if member.normal is not None and isinstance(member.normal.mean, list):
            components += len(member.normal.mean)
    if not components:
        return load
    solving = _PER_COMPONENT_LEVEL * components * plan.most_levels
    return load._replace(seconds=load.seconds + solving)


def _cover(forecast: Forecast, steps: int, options: Resolved) -> int:
    """How many steps will be totalled."""
    if not options.is_order:
        return steps if options.total.total else 1
    return min(policy_of(forecast, options.policy).cover, steps)


@lru_cache(maxsize=64)
def load_of_shape(shape: Shape, cover: int, plan: Plan) -> Load:
    sent, steps = shape[0], shape[1] or 1
    options, everyone = plan.options, plan.roster(sent).names
    absent = everyone[len(sent) :]

    answer = _ANSWER + _LEVEL * len(plan.labels)
    answer += 3 * _json_size(sent) + _SENT_MEMBER * len(sent)
    answer += _json_size(absent) + _ABSENT_MEMBER * len(absent)
    if options.is_order:
        scenarios = tuple(options.scenarios.named())
        answer += _ORDER + _json_size(scenarios) + _SCENARIO * len(scenarios)
    else:
        answer *= steps

    values = len(everyone) * plan.most_levels
    pooling = _PER_FORECAST + _PER_VALUE * values * max(values / _QUICKLY_SORTED, 1)
    totals = totalling(len(sent), cover, plan)
    return Load(steps, steps * values, totals.work, answer, steps * pooling + totals.seconds)


def _json_size(names: tuple[str, ...]) -> int:
    return len(msgspec.json.encode(names))
