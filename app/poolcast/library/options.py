"""From a Python caller's options to a plan."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from poolcast.combining.plan import Plan
from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError
from poolcast.contract.resolving import Accepted, Resolved, resolve
from poolcast.contract.wording import Option


def plan_for(accepted: Accepted, options: dict[str, Any], names: Sequence[str]) -> Plan:
    resolved = resolve(accepted, _with_named_weights(options, names))
    return Plan(resolved) if resolved.recipe else _remembered_plan(resolved)


@lru_cache(maxsize=32)
def _remembered_plan(options: Resolved) -> Plan:
    """For one forecast, making the plan takes longer than following it."""
    return Plan(options)


def _with_named_weights(options: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """Where the members come in an order, their weights may be a list in that order."""
    weights = options.get("weights")
    if weights is None or hasattr(weights, "items"):
        return options
    if np.shape(weights) != (len(names),):
        found, fix = f"not one for each of {len(names)} members", "Give a list, or {name: weight}"
        raise PoolcastError.of(Code.INVALID_OPTION, Option("weights"), found, fix)
    return options | {"weights": dict(zip(names, np.asarray(weights).tolist(), strict=True))}
