"""The members of JSON forecasts as arrays."""

from collections.abc import Sequence

import numpy as np

from poolcast.combining import status
from poolcast.combining.forecasts import Forecasts
from poolcast.combining.plan import Plan
from poolcast.contract.messages import Forecast, Member
from poolcast.contract.runtime import Runtime

_LONGEST_DETAIL = 500


def names_of(forecast: Forecast) -> tuple[str, ...]:
    return tuple([member.name for member in forecast.members])


def pack(
    forecasts: Sequence[Forecast], names: tuple[str, ...], plan: Plan, runtime: Runtime
) -> Forecasts:
    """Pack forecasts that all have the members ``names``, in that order."""
    levels = len(plan.grid.levels)
    runtime.check_size(len(forecasts), len(names), levels)
    runtime.check("max_name_length", max(map(len, names), default=0), "a member's name")
    read_as = np.zeros((len(forecasts), len(names)), np.uint8)
    details: dict[tuple[int, int], str] = {}
    flat: list[float | None] = []
    for forecast in forecasts:
        for member in forecast.members:
            quantiles = member.quantiles
            if quantiles is None or len(quantiles) != levels or member.error is not None:
                at = divmod(len(flat) // levels, len(names))
                read_as[at], details[at] = _fault_of(member, levels)
                quantiles = [0.0] * levels
            flat += quantiles
    values = np.array(flat, np.float64).reshape(len(forecasts), len(names), levels)
    return Forecasts(names, values, read_as, details)


def _fault_of(member: Member, levels: int) -> tuple[int, str]:
    if member.error is not None:
        return status.FAILED, member.error[:_LONGEST_DETAIL]
    if member.quantiles is None:
        return status.NOT_FINITE, "it has no quantiles, and no error to say that it failed"
    return status.WRONG_LENGTH, f"{len(member.quantiles)} values for {levels} levels"
