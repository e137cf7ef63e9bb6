"""The one way that loops are compiled."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pickle import UnpicklingError
from typing import Any, cast

import numba
import numpy as np
from numba import njit
from numba.core.errors import TypingError
from numpy.typing import NDArray

from poolcast.numerics.cache import forget, kernel_folder

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Codes = NDArray[np.uint8]
Flags = NDArray[np.bool_]


# ``fastmath`` stays off: it assumes NaN away.
_SETTINGS: Any = {"nogil": True, "error_model": "numpy"}
_INLINE: Any = {"error_model": "numpy", "forceinline": True, "_nrt": False}
_CHOOSING_A_FOLDER = threading.Lock()


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A serial loop that frees the GIL. It is compiled when it is first called, and then cached."""
    compiled: Any = None

    @wraps(function)
    def run(*arguments: Any) -> Any:
        nonlocal compiled
        compiled = compiled or _cached(function)
        try:
            return compiled(*arguments)
        except (TypingError, MemoryError):
            raise
        except Exception:  # a kernel raises nothing itself, so its cache is damaged or full
            forget(function.__name__)
        with suppress(OSError, EOFError, UnpicklingError):
            compiled = _cached(function)
            return compiled(*arguments)
        compiled = njit(**_SETTINGS)(function)
        return compiled(*arguments)

    return cast(Function, run)


def _cached(function: Callable[..., Any]) -> Any:
    with _CHOOSING_A_FOLDER:
        if not (folder := kernel_folder()):
            return njit(**_SETTINGS)(function)
        # The setting is the whole program's, but numba reads it only as a function is declared.
        settings: Any = numba.config
        theirs, settings.CACHE_DIR = settings.CACHE_DIR, str(folder)
        try:
            return njit(cache=True, **_SETTINGS)(function)
        finally:
            settings.CACHE_DIR = theirs


def part[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a larger piece of kernels, which only they call."""
    return cast(Function, njit(**_SETTINGS)(function))


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper of kernels. It allocates nothing, so it need not count references."""
    return cast(Function, njit(**_INLINE)(function))


def fused[Function: Callable[..., Any]](function: Function) -> Function:
    """Likewise, and let a product and a sum be one instruction, with one rounding."""
    return cast(Function, njit(fastmath={"contract"}, **_INLINE)(function))


@inline
def pick(condition: bool, chosen: float, otherwise: float) -> float:
    """Choose without branching. Adding 0 keeps LLVM from turning "keep the old value" into a
    masked store, which is several times slower than a blend on AMD processors."""
    return (chosen if condition else otherwise) + 0.0


@inline
def lesser(a: float, b: float) -> float:
    return pick(a < b, a, b)


@inline
def greater(a: float, b: float) -> float:
    return pick(a > b, a, b)


@fused
def polynomial(coefficients: tuple[float, ...], x: float) -> float:
    """Highest power first."""
    value = coefficients[0]
    for i in range(1, len(coefficients)):
        value = value * x + coefficients[i]
    return value
