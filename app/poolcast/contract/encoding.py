"""Python callers' members and options as JSON."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from poolcast.contract.messages import Member
from poolcast.contract.options import plain
from poolcast.contract.recipe import Recipe

Members = Sequence[Member | Mapping[str, Any]] | Mapping[str, Any] | Any
"""Members as the JSON has them, ``{name: quantiles or steps}``, or an array of those."""


def listed(members: Members) -> list[Any]:
    pairs = members.items() if isinstance(members, Mapping) else enumerate(members)
    return [
        each if isinstance(each, dict | Member) else _member(name, each) for name, each in pairs
    ]


def _member(name: object, values: Any) -> dict[str, Any]:
    values = as_builtin(values) if hasattr(values, "tolist") else values
    has_steps = isinstance(values, Sequence) and bool(values) and hasattr(values[0], "__len__")
    return {"name": str(name), "steps" if has_steps else "quantiles": values}


def as_builtin(value: Any) -> Any:
    if isinstance(value, Recipe):
        return value.stored()
    if isinstance(value, Path):
        return Recipe.load(value).stored()
    if isinstance(value, range):
        return list(value)
    if not hasattr(value, "tolist"):
        raise TypeError(f"cannot send a {type(value).__name__} as JSON")
    return value.tolist()


_ENCODER = msgspec.json.Encoder(enc_hook=as_builtin)


def encode(fields: Mapping[str, Any]) -> bytes:
    """JSON for a request or an item of a batch."""
    fields = dict(fields)
    for name, value in fields.items():
        if name == "weights":
            fields[name] = plain(name, value)
        elif _is_not_finite(value):
            # msgspec would write null, which asks for the default: unknown stock would be none.
            fields[name] = msgspec.Raw(b"NaN")
    return _ENCODER.encode(fields)


def _is_not_finite(value: Any) -> bool:
    return hasattr(value, "is_integer") and not -math.inf < value < math.inf
