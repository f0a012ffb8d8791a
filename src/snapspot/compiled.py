"""How hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from snapspot import clock
from snapspot.kernel_cache import IS_KNOWN_NUMBA, cache_on_disk
from snapspot.kernel_linking import PrivateCopies

Function = TypeVar("Function", bound=Callable[..., Any])

# Not "nnan" or "ninf": kernels use infinity as a sentinel and must notice a degenerate fit.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}
_OPTIONS = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy", "no_cfunc_wrapper": True}
_LINKING = {"pipeline_class": PrivateCopies} if IS_KNOWN_NUMBA else {}

# Numba widens arithmetic to 64 bits, and checks signed indices for wrapping around; either stops a loop from
# vectorising. These casts narrow it again. To a type checker their results are plain numbers.
float32 = cast(Callable[[Any], float], np.float32)
int32, int64, uint16, uint32, uint64 = (
    cast(Callable[[Any], int], kind) for kind in (np.int32, np.int64, np.uint16, np.uint32, np.uint64)
)
boolean = cast(Callable[[Any], bool], np.bool_)

# glibc gives each large array back to the system and faults it in again, a tenth of a search's time, until it has
# seen a larger one freed.
np.empty(24 << 20, np.uint8)


def kernel(function: Function) -> Function:
    """Compiles `function` on first use, caches it on disk and runs it without the GIL.

    The cache notices edits to the kernel's own file only: after editing a kernel that another file's kernels call,
    delete `__pycache__`. Numba compiles a kernel afresh for each constant that another passes it, so those are
    wrapped, as in `int64(1)`.
    """
    return _compiled(function, _nrt=True)


def inner(function: Function) -> Function:
    """A kernel that hot loops call. It makes and returns no array, and so is spared counting references to them."""
    return _compiled(function, _nrt=False)


def _compiled(function: Function, **options: bool) -> Function:
    dispatcher = numba.njit(**_OPTIONS, **_LINKING, **options)(function)
    if dispatcher is not function:  # as it is under NUMBA_DISABLE_JIT
        cache_on_disk(dispatcher)
        dispatcher.compile = clock.paused()(dispatcher.compile)
    return cast(Function, dispatcher)


@intrinsic  # type: ignore[untyped-decorator]
def bits_set(_: Any, word: Any) -> Any:
    """In a kernel: the processor's population count."""
    return numba.int64(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, address: Any) -> Any:
    """In a kernel: starts to load the memory at an address, without waiting for it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        function = builder.module.declare_intrinsic(
            "llvm.prefetch", [pointer], ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        )
        builder.call(function, [builder.inttoptr(arguments[0], pointer), number(0), number(3), number(1)])

    return numba.void(address), generate
