"""Compiling the kernels, or loading them from the cache, before a request has to wait for that."""

import contextlib
from typing import get_args

import msgspec

from poolcast.combining.tally import Tally
from poolcast.contract.errors import PoolcastError
from poolcast.contract.media import JSON
from poolcast.contract.options import Method
from poolcast.contract.runtime import Runtime
from poolcast.service.examples import TWO_CAMPS
from poolcast.service.operation import Call, Operation
from poolcast.service.routes import OPERATIONS


def warm_up() -> None:
    for method in get_args(Method):
        for weights in (None, {"A": 4, "B": 3, "C": 2, "D": 1}):
            _send(OPERATIONS[0], TWO_CAMPS | {"method": method, "weights": weights}, JSON)
    for operation in OPERATIONS:
        for example in operation.examples.values():
            with contextlib.suppress(*([PoolcastError] if example.status != 200 else [])):
                _send(operation, example.value, example.media_type)


def _send(operation: Operation, value: object, media_type: str) -> None:
    body = value.encode() if isinstance(value, str) else msgspec.json.encode(value)
    operation.handle(Call(body, media_type, next(iter(operation.gives)), {}, Runtime(), Tally()))
