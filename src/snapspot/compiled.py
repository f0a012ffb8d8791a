"""How hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Not "nnan" or "ninf": kernels use infinity as a sentinel and must notice a degenerate fit.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}


def kernel(function: Function) -> Function:
    """Compiles `function` on first use, caches it on disk and runs it without the GIL.

    The cache notices edits to the kernel's own file only: after editing a kernel that another file's kernels call,
    delete `__pycache__`.
    """
    return cast(Function, numba.njit(cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function))
