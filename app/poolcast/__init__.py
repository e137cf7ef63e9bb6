"""Combine quantile forecasts, and tell whether the members agree."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from poolcast.api.arrays import CombinedArrays, combine
    from poolcast.contract.errors import PoolcastError

__version__ = "0.1.0"
__all__ = ["CombinedArrays", "PoolcastError", "combine"]

# Names load on first use, so that the client and --help do not wait for numeric libraries.
_HOMES = {
    "CombinedArrays": "api.arrays",
    "PoolcastError": "contract.errors",
    "combine": "api.arrays",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'poolcast' has no attribute {name!r}")
    return getattr(import_module(f"poolcast.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
