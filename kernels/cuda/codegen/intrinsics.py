"""What kernel source can name on a real GPU. Each intrinsic is one instruction, or nearly.

`emulator.builtins` gives the same names their meanings in NumPy.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir

# numba-cuda 0.30 still calls this, which NumPy 2.5 removed.
if not hasattr(np, "row_stack"):
    vars(np)["row_stack"] = np.vstack

from numba import cuda, types
from numba.cuda import libdevice
from numba.cuda.extending import intrinsic

_GLOBAL_MEMORY = 1
_I16, _I32, _F32 = ir.IntType(16), ir.IntType(32), ir.FloatType()


def _typed(signature: Any, emit: Callable[..., Any]) -> tuple[Any, Callable[..., Any]]:
    return signature, lambda context, builder, _, values: emit(builder, *values)


def _ptx(builder: Any, result: Any, text: str, constraints: str, *operands: Any) -> Any:
    kind = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.asm(kind, text, constraints, operands, side_effect=False)


def _arithmetic(name: str) -> Any:
    @intrinsic
    def operation(_: Any, x: Any, y: Any) -> Any:
        def emit(builder: Any, first: Any, second: Any) -> Any:
            if x.name.startswith(("int", "uint")):
                return getattr(builder, name)(first, second)
            # With an explicit rounding mode, PTX forbids contraction into a fused multiply-add.
            constraints = "=f,f,f" if x.bitwidth == 32 else "=d,d,d"
            return _ptx(builder, first.type, f"{name}.rn.f{x.bitwidth} $0, $1, $2;", constraints, first, second)

        return _typed(x(x, y), emit) if x == y else None

    return operation


@intrinsic
def divide(_: Any, x: Any, y: Any) -> Any:
    """Divide integers of one type, rounding toward zero."""
    return _typed(x(x, y), ir.IRBuilder.sdiv if x.signed else ir.IRBuilder.udiv) if x == y else None


@intrinsic
def select(_: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """Choose between two values of one type, without a branch."""
    return _typed(if_true(types.boolean, if_true, if_false), ir.IRBuilder.select) if if_true == if_false else None


@intrinsic
def float_bits(_: Any, x: Any) -> Any:
    """Read a float32's bits as an int32."""
    return _typed(types.int32(types.float32), lambda builder, value: builder.bitcast(value, _I32))


@intrinsic
def half_to_float(_: Any, bits: Any) -> Any:
    """Return the float32 that equals the float16 with these bits."""
    return _typed(types.float32(types.uint16), lambda builder, x: _ptx(builder, _F32, "cvt.f32.f16 $0, $1;", "=f,h", x))


@intrinsic
def float_to_half(_: Any, x: Any) -> Any:
    """Round a float32 or a float64 to float16, and return the bits."""
    text, constraints = f"cvt.rn.f16.f{x.bitwidth} $0, $1;", "=h,f" if x.bitwidth == 32 else "=h,d"
    return _typed(types.uint16(x), lambda builder, value: _ptx(builder, _I16, text, constraints, value))


@intrinsic
def bfloat_to_float(_: Any, bits: Any) -> Any:
    """Return the float32 that equals the bfloat16 with these bits, which are its upper half."""

    def emit(builder: Any, value: Any) -> Any:
        return builder.bitcast(builder.shl(builder.zext(value, _I32), _I32(16)), _F32)

    return _typed(types.float32(types.uint16), emit)


@intrinsic
def float_to_bfloat(_: Any, x: Any) -> Any:
    """Round a float32 to bfloat16, and return the bits. Cards before sm_80 have no instruction for this."""

    def emit(builder: Any, value: Any) -> Any:
        bits = builder.bitcast(value, _I32)
        is_odd = builder.and_(builder.lshr(bits, _I32(16)), _I32(1))
        nearest = builder.lshr(builder.add(bits, builder.add(is_odd, _I32(0x7FFF))), _I32(16))
        return builder.select(builder.fcmp_unordered("uno", value, value), _I16(0x7FC0), builder.trunc(nearest, _I16))

    return _typed(types.uint16(types.float32), emit)


@intrinsic
def pointer(_: Any, address: Any, element: Any) -> Any:
    """Return an address in global memory as a pointer to elements of a type."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.get_data_type(element.dtype)
        return builder.addrspacecast(builder.inttoptr(values[0], kind.as_pointer(_GLOBAL_MEMORY)), kind.as_pointer())

    return types.CPointer(element.dtype)(types.uint64, element), emit


@intrinsic
def load_if(_: Any, condition: Any, base: Any, index: Any) -> Any:
    """Load where the condition holds, and give zero elsewhere. Numba is slow to compile many Python branches."""

    def emit(builder: Any, holds: Any, elements: Any, place: Any) -> Any:
        before = builder.block
        with builder.if_then(holds):
            loaded, inside = builder.load(builder.gep(elements, [place])), builder.block
        merged = builder.phi(loaded.type)
        merged.add_incoming(loaded.type(0), before)
        merged.add_incoming(loaded, inside)
        return merged

    return _typed(base.dtype(types.boolean, base, types.int64), emit)


def _pack_at(builder: Any, base: Any, index: Any, element: Any, width: int) -> tuple[Any, int, int]:
    """Return the address of a pack as a vector of words, its bytes, and the elements in a word.

    A vector instruction has at most four parts, so narrow elements share 32-bit words.
    """
    size = width * element.bitwidth // 8
    word = base.type.pointee if element.bitwidth >= 32 else ir.IntType(min(32, 8 * size))
    sharing = 1 if element.bitwidth >= 32 else word.width // element.bitwidth
    return (
        builder.bitcast(builder.gep(base, [index]), ir.VectorType(word, width // sharing).as_pointer()),
        size,
        sharing,
    )


def _load_pack(width: int) -> Any:
    @intrinsic
    def load(_: Any, base: Any, index: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            address, size, sharing = _pack_at(builder, values[0], values[1], base.dtype, width)
            words, elements = builder.load(address, align=size), []
            for number in range(width):
                word = builder.extract_element(words, _I32(number // sharing))
                if sharing > 1:
                    shift = word.type(number % sharing * base.dtype.bitwidth)
                    word = builder.trunc(builder.lshr(word, shift), values[0].type.pointee)
                elements.append(word)
            return context.make_tuple(builder, signature.return_type, elements)

        return types.UniTuple(base.dtype, width)(base, types.int64), emit

    return load


@intrinsic
def store_pack(_: Any, base: Any, index: Any, elements: Any) -> Any:
    """Store neighbouring elements with one instruction. The place must be a multiple of their size."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, size, sharing = _pack_at(builder, values[0], values[1], base.dtype, elements.count)
        words = address.type.pointee(ir.Undefined)
        for first in range(0, elements.count, sharing):
            word, *others = (builder.extract_value(values[2], first + place) for place in range(sharing))
            for place, other in enumerate(others, 1):
                kind = words.type.element
                shifted = builder.shl(builder.zext(other, kind), kind(place * base.dtype.bitwidth))
                word = builder.or_(builder.zext(word, kind), shifted)
            words = builder.insert_element(words, word, _I32(first // sharing))
        builder.store(words, address, align=size)
        return context.get_dummy_value()

    return (types.void(base, types.int64, elements), emit) if elements.dtype == base.dtype else None


def device_function(function: Callable[..., Any]) -> Any:
    """Make a function of one or two numbers, with an annotated result, callable from a kernel.

    `cuda.jit` would ask the driver about the card; and with `inline="always"`, which does not, compile
    time grows with the square of the number of calls.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.compile_internal(builder, function, signature, values)

    def typed(*operands: Any) -> tuple[Any, Callable[..., Any]]:
        return function.__annotations__["return"](*map(types.unliteral, operands)), emit

    return intrinsic((lambda _, x: typed(x)) if function.__code__.co_argcount == 1 else lambda _, x, y: typed(x, y))


NAMESPACE: dict[str, Any] = {
    **{f"i{bits}": getattr(types, f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"u{bits}": getattr(types, f"uint{bits}") for bits in (8, 16, 32, 64)},
    **{"f32": types.float32, "f64": types.float64, "addresses": types.CPointer(types.uint64)},
    **{name: _arithmetic(name) for name in ("add", "sub", "mul")},
    **{f"load{width}": _load_pack(width) for width in (2, 4, 8, 16)},
    **{"divide": divide, "select": select, "pointer": pointer, "store_pack": store_pack},
    **{"float_bits": float_bits, "half_to_float": half_to_float, "float_to_half": float_to_half},
    **{"bfloat_to_float": bfloat_to_float, "float_to_bfloat": float_to_bfloat},
    **{"cuda": cuda, "libdevice": libdevice, "inf": math.inf, "WHOLE_WARP": 0xFFFFFFFF},
    "device_function": device_function,
    "load_if": load_if,
    "boolean": types.boolean,
}
