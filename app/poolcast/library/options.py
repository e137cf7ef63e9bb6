"""Options as only Python callers can give them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError
from poolcast.contract.wording import Option


def with_named_weights(options: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """Where the members come in an order, their weights may be a list in that order."""
    weights = options.get("weights")
    if weights is None or hasattr(weights, "items"):
        return options
    if np.shape(weights) != (len(names),):
        found, fix = f"not one for each of {len(names)} members", "Give a list, or {name: weight}"
        raise PoolcastError.of(Code.INVALID_OPTION, Option("weights"), found, fix)
    return options | {"weights": dict(zip(names, np.asarray(weights).tolist(), strict=True))}
