"""The one way that loops are compiled."""

import contextlib
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Codes = NDArray[np.uint8]
Flags = NDArray[np.bool_]

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCES = (path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
_FINGERPRINT = hashlib.sha256(b"".join(text for text in _SOURCES if b"@kernel" in text)).digest()


class _PackageCache(FunctionCache):
    """numba watches only a kernel's own file, and would run stale code from the others it calls."""

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return (*super()._index_key(sig, codegen), _FINGERPRINT)  # type: ignore[no-untyped-call]

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # The original first readies the whole compiler, half a second that loading does not need.
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)  # type: ignore[no-untyped-call]


def kernel(function: Function) -> Function:
    """Compile a serial loop that frees the GIL. ``fastmath`` stays off: it assumes NaN away."""
    compiled: Any = njit(nogil=True, error_model="numpy")(function)
    with contextlib.suppress(RuntimeError):  # nowhere writable: compile in each process instead
        compiled._cache = _PackageCache(function)  # type: ignore[no-untyped-call]
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """Compile a helper of kernels. It allocates nothing, so it need not count references."""
    settings: Any = {"error_model": "numpy", "forceinline": True, "_nrt": False}
    return cast(Function, njit(**settings)(function))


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
