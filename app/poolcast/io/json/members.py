"""The members of JSON forecasts as arrays."""

import struct
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, starmap
from typing import Any

import numpy as np

from poolcast.combining.plan import Plan
from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote
from poolcast.contract.messages import Forecast, Member
from poolcast.contract.orders import POLICY_FIELDS, Item, Policy
from poolcast.contract.resolving import policy_for
from poolcast.contract.runtime import Runtime
from poolcast.data import status
from poolcast.data.forecasts import Forecasts
from poolcast.data.index import UNINDEXED, Groups, Index
from poolcast.distributions.forms import UnusableError, from_normals, from_samples

_LONGEST_DETAIL = 500

Shape = tuple[tuple[str, ...], int | None]
"""The members' names, and the most steps that any has, if they have steps."""


def shape_of(forecast: Forecast, runtime: Runtime) -> Shape:
    """Forecasts of one shape can be packed together."""
    if isinstance(forecast.id, str):
        runtime.check("max_name_length", len(forecast.id), "id")
    names, plain = [], True
    for member in forecast.members:
        names.append(member.name)
        if member.steps is not None or member.samples is not None or member.normal is not None:
            plain = False
    return tuple(names), None if plain else _steps(forecast.members, runtime)


def _steps(members: Sequence[Member], runtime: Runtime) -> int | None:
    lengths = [len(member.steps) for member in members if member.steps is not None]
    for i, member in enumerate(members):
        forms = 3 - (member.quantiles, member.samples, member.normal).count(None)
        if forms > (0 if lengths else 1):
            found = "it has no steps, or not only steps" if lengths else "it has several forms"
            fix = "Give every member steps, or each one of quantiles, samples and normal"
            raise PoolcastError.of(Code.INVALID_REQUEST, in_request(i, member.name), found, fix)
    if not lengths:
        return None
    runtime.check("max_steps", max(lengths), "steps")
    return max(*lengths, 1)


def policy_of(forecast: Forecast, defaults: Policy) -> Policy:
    """Only an item of a batch has terms of its own."""
    if not isinstance(forecast, Item):
        return defaults
    return policy_for({name: getattr(forecast, name) for name in POLICY_FIELDS}, defaults)


def policies_of(forecasts: Sequence[Forecast], defaults: Policy) -> list[Policy | PoolcastError]:
    policies: list[Policy | PoolcastError] = []
    for forecast in forecasts:
        try:
            policies.append(policy_of(forecast, defaults))
        except PoolcastError as error:
            policies.append(error)
    return policies


def check_names(names: Sequence[str], runtime: Runtime) -> None:
    runtime.check("max_members", len(names), "members")
    runtime.check("max_name_length", max(map(len, names), default=0), "a member's name")


def in_request(member: int, name: str) -> str:
    return f"members[{member}] ({quote(name)})"


def pack(forecasts: Sequence[Forecast], shape: Shape, plan: Plan, runtime: Runtime) -> Forecasts:
    """Pack forecasts of one shape. With steps, each step becomes a forecast, the step fastest."""
    names, steps = shape
    count, levels = len(forecasts) * (steps or 1), len(plan.grid.levels)
    runtime.check_size(count, len(names), levels)
    check_names(names, runtime)
    if steps:
        members = [member for each in forecasts for member in each.members * steps]
        rows = [_row(m, i // len(names) % steps) for i, m in enumerate(members)]
    else:
        members = list(chain.from_iterable([each.members for each in forecasts]))
        rows = [member.quantiles if member.error is None else None for member in members]

    index, read_as = _index(forecasts, steps, plan), np.zeros((count, len(names)), np.uint8)
    memory, odd = _packed_rows(rows, levels)
    values = np.frombuffer(memory).reshape(count, len(names), levels)
    packed = Forecasts(names, values, read_as, index)
    for i in odd:
        _read_slowly(members[i], rows[i], divmod(i, len(names)), packed, plan)
    return packed


def _packed_rows(rows: Sequence[Any], levels: int) -> tuple[bytearray, list[int]]:
    """The rows as doubles, and those left at 0: absent, with a null, or of another length."""
    layout, written, odd = struct.Struct(f"{levels}d"), list[bytes](), []
    remaining = iter(rows)
    while len(written) < len(rows):
        try:
            written.extend(starmap(layout.pack, remaining))
        except (struct.error, TypeError):  # what came before it is kept
            odd.append(len(written))
            written.append(bytes(layout.size))
    return bytearray().join(written), odd


def _index(forecasts: Sequence[Forecast], steps: int | None, plan: Plan) -> Index:
    index = Index.of_items(len(forecasts), steps) if steps else UNINDEXED
    if not plan.options.recipe:
        return index
    forecast_of = np.arange(len(forecasts)).repeat(steps or 1)
    group = Groups.listed(each.group for each in forecasts).take(forecast_of)
    series = Groups.listed(each.series for each in forecasts).take(forecast_of)
    return replace(index, group=group, series=series)


def _row(member: Member, step: int) -> list[float | None] | None:
    steps = member.steps
    return steps[step] if member.error is None and steps and step < len(steps) else None


def _read_slowly(
    member: Member,
    row: list[float | None] | None,
    at: tuple[int, int],
    packed: Forecasts,
    plan: Plan,
) -> None:
    def mark(code: int, found: str) -> None:
        packed.status[at], packed.details[at] = code, found

    levels, normal = len(plan.grid.levels), member.normal
    try:
        if member.error is not None:
            mark(status.FAILED, member.error[:_LONGEST_DETAIL])
        elif member.samples is not None:
            packed.values[at][plan.input_order] = from_samples(member.samples, plan.grid)
        elif normal is not None:
            quantiles = from_normals(normal.mean, normal.sd, normal.weights, plan.grid)
            packed.values[at][plan.input_order] = quantiles
        elif row is None and member.steps is not None and None not in member.steps:
            mark(status.TOO_FEW_STEPS, f"it has only {len(member.steps)} steps")
        elif row is None:
            mark(status.NOT_FINITE, "it has no quantiles, and no error to say that it failed")
        elif len(row) != levels:
            mark(status.WRONG_LENGTH, f"{len(row)} values for {levels} levels")
        else:
            packed.values[at] = np.array(row, np.float64)
    except UnusableError as fault:
        mark(status.NOT_FINITE, str(fault))
