"""Combine quantile forecasts, and tell whether the members agree."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from poolcast.client import Client
    from poolcast.contract.errors import PoolcastError, PoolcastNote
    from poolcast.contract.recipe import Recipe
    from poolcast.library.arrays import CombinedArrays, combine
    from poolcast.library.history import evaluate, fit, score
    from poolcast.library.requests import order, plot
    from poolcast.library.tables import combine_table, order_table, write_orders

__version__ = "0.1.0"
__all__ = [
    "Client",
    "CombinedArrays",
    "PoolcastError",
    "PoolcastNote",
    "Recipe",
    "combine",
    "combine_table",
    "evaluate",
    "fit",
    "order",
    "order_table",
    "plot",
    "score",
    "write_orders",
]

# Names load on first use, so that the client and --help do not wait for numeric libraries.
_HOMES = {
    "Client": "client",
    "CombinedArrays": "library.arrays",
    "PoolcastError": "contract.errors",
    "PoolcastNote": "contract.errors",
    "combine": "library.arrays",
    "combine_table": "library.tables",
    "Recipe": "contract.recipe",
    "evaluate": "library.history",
    "fit": "library.history",
    "score": "library.history",
    "plot": "library.requests",
    "order": "library.requests",
    "order_table": "library.tables",
    "write_orders": "library.tables",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'poolcast' has no attribute {name!r}")
    return getattr(import_module(f"poolcast.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
