"""Sixteen float32 numbers that a kernel treats as one.

Numba vectorises long loops by itself, but not the short ones over a cell's sixteen pixels. LLVM maps these to
whatever registers the processor has. `+`, `-`, `*` and `/` work lane by lane, also with a plain number.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from snapspot.arrays import Array

WIDTH = 16
Lanes: TypeAlias = Any

_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_BYTES = ir.VectorType(ir.IntType(8), WIDTH)
_FLAGS = "contract", "reassoc", "arcp", "nsz"


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _spread(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    first = builder.insert_element(_FLOATS(None), context.cast(builder, value, kind, types.float32), ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def aligned(values: Array) -> Array:
    """A float32 copy that starts on a cache line, so that no load straddles two."""
    room = np.empty(values.size + WIDTH, np.float32)
    copy = room[-room.ctypes.data // 4 % WIDTH :][: values.size].reshape(values.shape)
    copy[...] = values
    return copy


def _address(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any = _FLOATS) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), kind.as_pointer())


def _holds(array: Any, kind: Any) -> bool:
    return bool(array.dtype == kind and array.is_c_contig)


@intrinsic  # type: ignore[untyped-decorator]
def load(_: Any, array: Any, at: Any) -> Any:
    """The lanes from the flat position `at` of a contiguous float32 or uint8 array on. Bounds are not checked."""

    def floats(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    def pixels(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.uitofp(builder.load(_address(context, builder, signature, arguments, _BYTES), align=1), _FLOATS)

    generate = floats if _holds(array, types.float32) else pixels if _holds(array, types.uint8) else None
    return generate and (_LANES(array, types.intp), generate)


@intrinsic  # type: ignore[untyped-decorator]
def store(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    """The reverse of `load`, for float32."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return (types.void(array, types.intp, _LANES), generate) if _holds(array, types.float32) else None


@intrinsic  # type: ignore[untyped-decorator]
def column(_: Any, pixels: Any, top: Any, x: Any) -> Any:
    """The lanes that run down from `pixels[top, x]`, in a contiguous uint8 picture."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        width = builder.extract_value(array.shape, 1)
        at, values = builder.add(builder.mul(arguments[1], width), arguments[2]), _BYTES(None)
        for lane in range(WIDTH):
            values = builder.insert_element(values, builder.load(builder.gep(array.data, [at])), ir.IntType(32)(lane))
            at = builder.add(at, width)
        return builder.uitofp(values, _FLOATS)

    return (_LANES(pixels, types.intp, types.intp), generate) if _holds(pixels, types.uint8) else None


@intrinsic  # type: ignore[untyped-decorator]
def pair(_: Any, pixels: Any, at: Any) -> Any:
    """The two pixels at a flat position, in one read: the first in the low byte."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, ir.IntType(16)), align=1)

    return (types.uint16(pixels, types.intp), generate) if _holds(pixels, types.uint8) else None


@intrinsic  # type: ignore[untyped-decorator]
def zeros(_: Any) -> Any:
    return _LANES(), lambda *_: _FLOATS(None)


@intrinsic  # type: ignore[untyped-decorator]
def following(_: Any, lanes: Any) -> Any:
    """Each lane takes the next one's value, and the last becomes 0."""
    order = ir.VectorType(ir.IntType(32), WIDTH)(list(range(1, WIDTH + 1)))
    return _LANES(_LANES), lambda _, builder, __, arguments: builder.shuffle_vector(arguments[0], _FLOATS(None), order)


@intrinsic  # type: ignore[untyped-decorator]
def at_least(_: Any, lanes: Any, floor: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, floors = arguments[0], _spread(context, builder, arguments[1], floor)
        return builder.select(builder.fcmp_ordered(">", values, floors), values, floors)

    return _LANES(_LANES, floor), generate


@intrinsic  # type: ignore[untyped-decorator]
def root(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{WIDTH}f32"), arguments)

    return _LANES(_LANES), generate


@intrinsic  # type: ignore[untyped-decorator]
def total(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _FLOATS])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{WIDTH}f32")
        return builder.call(function, [ir.FloatType()(-0.0), arguments[0]], fastmath=_FLAGS)

    return types.float32(_LANES), generate


def _define(instruction: str, *operators: Callable[..., Any]) -> None:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = (_spread(context, builder, *pair) for pair in zip(arguments, signature.args, strict=True))
        return getattr(builder, instruction)(*operands, flags=_FLAGS)

    for one in operators:
        type_callable(one)(lambda _: lambda first, second: _LANES if _LANES in (first, second) else None)
        for kinds in ((_LANES, _LANES), (_LANES, types.Number), (types.Number, _LANES)):
            lower_builtin(one, *kinds)(lower)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul, operator.imul)
_define("fdiv", operator.truediv)
