"""What kernel source can call on a real GPU, as LLVM instructions. Each name is one instruction, or nearly.

The emulator gives the same names their meanings in NumPy.
"""

import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from ...language.dtypes import is_floating
from .operations import BOOL, FLOAT32

GLOBAL_MEMORY, SHARED_MEMORY = 1, 3
INT32, UINT16 = np.dtype(np.int32), np.dtype(np.uint16)
_I1, _I16, _I32, _I64, _F32 = (*map(ir.IntType, (1, 16, 32, 64)), ir.FloatType())
_BUTTERFLY = 3  # NVVM's number for the shuffle that pairs lanes by exclusive or.
_COPY_AT_ONCE = ".reg .b32 x; mov.b32 x, 0; @!skips ld.global.b32 x, [$1]; st.shared.b32 [$0], x;"


class Value(NamedTuple):
    """A number in a register; or a pointer, with the dtype of its elements."""

    llvm: Any
    dtype: np.dtype


def llvm_type(dtype: np.dtype) -> Any:
    """Return the type of a dtype's values."""
    if is_floating(dtype):
        return _F32 if dtype == FLOAT32 else ir.DoubleType()
    return _I1 if dtype == BOOL else ir.IntType(8 * dtype.itemsize)


def common_dtype(*values: Value) -> np.dtype:
    """Return the dtype that some values share. Source converts nothing in silence."""
    if len({value.dtype for value in values}) > 1:
        raise TypeError(f"the operands have several types: {[str(value.dtype) for value in values]}")
    return values[0].dtype


def _number(literal: Value) -> int:
    return int(literal.llvm.constant)


class Intrinsics:
    """Each public method is a function of the source. It adds its instructions to `builder`."""

    def __init__(self, builder: Any, capability: tuple[int, int]) -> None:
        self._builder, self._copies_in_background = builder, capability >= (8, 0)
        for name in ("add", "sub", "mul"):
            setattr(self, name, functools.partial(self._arithmetic, name))
        for width in (2, 4, 8, 16):
            setattr(self, f"load{width}", functools.partial(self._load_pack, width))

    def _call(self, name: str, result: Any, *operands: Any) -> Any:
        module, kind = self._builder.module, ir.FunctionType(result, [operand.type for operand in operands])
        return self._builder.call(module.globals.get(name) or ir.Function(module, kind, name), operands)

    def _ptx(self, result: Any, text: str, constraints: str, *operands: Any) -> Any:
        kind = ir.FunctionType(result, [operand.type for operand in operands])
        return self._builder.asm(kind, text, constraints, operands, side_effect=False)

    def _effect(self, text: str, constraints: str = "", *operands: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        self._builder.asm(kind, text, constraints + "~{memory}", operands, side_effect=True)

    def _arithmetic(self, name: str, x: Value, y: Value) -> Value:
        if not is_floating(dtype := common_dtype(x, y)):
            return Value(getattr(self._builder, name)(x.llvm, y.llvm), dtype)
        # With an explicit rounding mode, PTX forbids contraction into a fused multiply-add.
        text, constraints = f"{name}.rn.f{8 * dtype.itemsize} $0, $1, $2;", "=f,f,f" if dtype == FLOAT32 else "=d,d,d"
        return Value(self._ptx(x.llvm.type, text, constraints, x.llvm, y.llvm), dtype)

    def libdevice(self, name: str) -> Callable[..., Value]:
        """Return a function of libdevice, whose result has its operands' type."""
        return lambda *xs: Value(self._call(f"__nv_{name}", xs[0].llvm.type, *(x.llvm for x in xs)), common_dtype(*xs))

    def register(self, name: str) -> Value:
        """Read a special register, such as `tid.x`."""
        return Value(self._call(f"llvm.nvvm.read.ptx.sreg.{name}", _I32), INT32)

    def syncthreads(self) -> None:
        """Wait for all threads of the block."""
        self._call("llvm.nvvm.barrier0", ir.VoidType())

    def syncthreads_or(self, condition: Value) -> Value:
        """Wait for all threads of the block, and tell whether the condition holds in any."""
        found = self._call("llvm.nvvm.barrier0.or", _I32, self._builder.zext(condition.llvm, _I32))
        return Value(self._builder.icmp_unsigned("!=", found, _I32(0)), BOOL)

    def shfl_xor_sync(self, members: Value, x: Value, distance: Value) -> Value:
        """Return the value of the lane whose number differs from this one's by these bits."""
        builder, count = self._builder, x.dtype.itemsize // 4
        words = builder.bitcast(x.llvm, ir.VectorType(_I32, count))
        for place in map(_I32, range(count)):
            word, result = builder.extract_element(words, place), ir.LiteralStructType([_I32, _I1])
            operands = _I32(_number(members)), _I32(_BUTTERFLY), word, _I32(_number(distance)), _I32(31)
            word = builder.extract_value(self._call("llvm.nvvm.shfl.sync.i32", result, *operands), 0)
            words = builder.insert_element(words, word, place)
        return Value(builder.bitcast(words, x.llvm.type), x.dtype)

    def divide(self, x: Value, y: Value) -> Value:
        """Divide integers of one type, rounding toward zero."""
        divide = self._builder.sdiv if common_dtype(x, y).kind == "i" else self._builder.udiv
        return Value(divide(x.llvm, y.llvm), x.dtype)

    def select(self, condition: Value, if_true: Value, if_false: Value) -> Value:
        """Choose between two values of one type, without a branch."""
        return Value(self._builder.select(condition.llvm, if_true.llvm, if_false.llvm), common_dtype(if_true, if_false))

    def float_bits(self, x: Value) -> Value:
        """Read a float's bits as a signed integer."""
        dtype = np.dtype(f"i{x.dtype.itemsize}")
        return Value(self._builder.bitcast(x.llvm, llvm_type(dtype)), dtype)

    def half_to_float(self, bits: Value) -> Value:
        """Return the float32 that equals the float16 with these bits."""
        return Value(self._ptx(_F32, "cvt.f32.f16 $0, $1;", "=f,h", bits.llvm), FLOAT32)

    def float_to_half(self, x: Value) -> Value:
        """Round a float32 or a float64 to float16, and return the bits."""
        text = f"cvt.rn.f16.f{8 * x.dtype.itemsize} $0, $1;"
        return Value(self._ptx(_I16, text, "=h,f" if x.dtype == FLOAT32 else "=h,d", x.llvm), UINT16)

    def bfloat_to_float(self, bits: Value) -> Value:
        """Return the float32 that equals the bfloat16 with these bits, which are its upper half."""
        builder = self._builder
        return Value(builder.bitcast(builder.shl(builder.zext(bits.llvm, _I32), _I32(16)), _F32), FLOAT32)

    def float_to_bfloat(self, x: Value) -> Value:
        """Round a float32 to bfloat16, and return the bits. Cards before sm_80 have no instruction for this."""
        builder = self._builder
        bits, is_nan = builder.bitcast(x.llvm, _I32), builder.fcmp_unordered("uno", x.llvm, x.llvm)
        is_odd = builder.and_(builder.lshr(bits, _I32(16)), _I32(1))
        nearest = builder.lshr(builder.add(bits, builder.add(is_odd, _I32(0x7FFF))), _I32(16))
        return Value(builder.select(is_nan, _I16(0x7FC0), builder.trunc(nearest, _I16)), UINT16)

    def pointer(self, address: Value, dtype: np.dtype) -> Value:
        """Return an address in global memory as a pointer to elements of a type."""
        return Value(self._builder.inttoptr(address.llvm, llvm_type(dtype).as_pointer(GLOBAL_MEMORY)), dtype)

    def shared_memory(self, count: Value, dtype: np.dtype) -> Value:
        """Set aside elements in the block's shared memory, aligned for any pack, and return a pointer to them."""
        module, array = self._builder.module, ir.ArrayType(llvm_type(dtype), _number(count))
        cells = ir.GlobalVariable(module, array, module.get_unique_name("cells"), SHARED_MEMORY)
        cells.linkage, cells.align, cells.initializer = "internal", 16, array(ir.Undefined)
        return Value(self._builder.gep(cells, [_I32(0), _I32(0)]), dtype)

    def place(self, base: Value, index: Value) -> Any:
        """Return the address of an element."""
        if index.dtype.kind != "i":
            raise TypeError(f"an index is signed, not {index.dtype}")
        return self._builder.gep(base.llvm, [index.llvm])

    def load_if(self, condition: Value, base: Value, index: Value) -> Value:
        """Load where the condition holds, and give zero elsewhere."""
        builder = self._builder
        before, place = builder.block, self.place(base, index)
        with builder.if_then(condition.llvm):
            loaded, inside = builder.load(place), builder.block
        merged = builder.phi(loaded.type)
        merged.add_incoming(loaded.type(0), before)
        merged.add_incoming(loaded, inside)
        return Value(merged, base.dtype)

    def _pack_at(self, base: Value, index: Value, width: int) -> tuple[Any, int, int]:
        """Return the address of a pack as a vector of words, its bytes, and the elements in a word.

        A vector instruction has at most four parts, so narrow elements share 32-bit words.
        """
        size = width * base.dtype.itemsize
        sharing = max(1, min(4, size) // base.dtype.itemsize)
        word = ir.IntType(8 * sharing * base.dtype.itemsize) if sharing > 1 else llvm_type(base.dtype)
        kind = ir.VectorType(word, width // sharing).as_pointer(base.llvm.type.addrspace)
        return self._builder.bitcast(self.place(base, index), kind), size, sharing

    def _load_pack(self, width: int, base: Value, index: Value) -> tuple[Value, ...]:
        builder, (address, size, sharing), elements = self._builder, self._pack_at(base, index, width), []
        words = builder.load(address, align=size)
        for number in range(width):
            word = builder.extract_element(words, _I32(number // sharing))
            if sharing > 1:
                shift = word.type(number % sharing * 8 * base.dtype.itemsize)
                word = builder.trunc(builder.lshr(word, shift), llvm_type(base.dtype))
            elements.append(Value(word, base.dtype))
        return tuple(elements)

    def store_pack(self, base: Value, index: Value, elements: tuple[Value, ...]) -> None:
        """Store neighbouring elements with one instruction. The place must be a multiple of their size."""
        builder, (address, size, sharing) = self._builder, self._pack_at(base, index, len(elements))
        words, bits = address.type.pointee(ir.Undefined), 8 * common_dtype(base, *elements).itemsize
        for first in range(0, len(elements), sharing):
            (word, *others), kind = (each.llvm for each in elements[first : first + sharing]), words.type.element
            for place, other in enumerate(others, 1):
                word = builder.or_(builder.zext(word, kind), builder.shl(builder.zext(other, kind), kind(place * bits)))
            words = builder.insert_element(words, word, _I32(first // sharing))
        builder.store(words, address, align=size)

    def copy_if(self, condition: Value, cells: Value, place: Value, base: Value, index: Value) -> None:
        """Start to copy a float32 into shared memory, or zero if the condition fails. Old cards copy at once."""
        builder = self._builder
        into, out_of = builder.ptrtoint(self.place(cells, place), _I32), builder.ptrtoint(self.place(base, index), _I64)
        copy = "cp.async.ca.shared.global [$0], [$1], 4, skips;" if self._copies_in_background else _COPY_AT_ONCE
        text = f"{{ .reg .pred skips; setp.eq.u32 skips, $2, 0; {copy} }}"
        self._effect(text, "r,l,r,", into, out_of, builder.zext(condition.llvm, _I32))

    def end_copies(self) -> None:
        """Close a group of copies."""
        if self._copies_in_background:
            self._effect("cp.async.commit_group;")

    def wait_for_copies(self, unfinished: Value) -> None:
        """Wait for all of this thread's groups of copies but the last few."""
        if self._copies_in_background:
            self._effect(f"cp.async.wait_group {_number(unfinished)};")

    def zeros(self, count: Value) -> tuple[Value, ...]:
        """Return a tuple of float32 zeros."""
        return (Value(_F32(0), FLOAT32),) * _number(count)

    def add_products(self, *tiles: tuple[Value, ...]) -> tuple[Value, ...]:
        """Given totals, rows and columns, add `rows[i] * columns[j]` to `totals[j * len(rows) + i]`, rounding once."""
        totals, rows, columns = tiles
        return tuple(
            Value(self._call("llvm.fma.f32", _F32, row.llvm, column.llvm, total.llvm), FLOAT32)
            for total, (column, row) in zip(totals, itertools.product(columns, rows), strict=True)
        )
