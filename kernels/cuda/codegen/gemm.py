"""A ``dot`` as a call of cuBLAS, with kernels before and after it for what cuBLAS cannot read or write."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...language.kernel import Index, Instruction, Kernel
from ...language.rewrite import BodyBuilder, ExtraBuffers, coalesce, contiguous_index, without_idle_axes
from .contraction import Contraction, follows_memory

_LARGEST = 2**31 - 1  # cuBLAS takes sizes as C ints.


class Matrix(NamedTuple):
    """A batch of column-major matrices in a buffer. Offsets and strides count elements."""

    buffer: int
    offset: int
    is_transposed: bool
    leading: int
    batch_stride: int


class Gemm(NamedTuple):
    """result[rows, columns] = left[rows, depth] @ right[depth, columns], for each of `batches`."""

    dtype: np.dtype
    rows: int
    columns: int
    depth: int
    batches: int
    left: Matrix
    right: Matrix
    result: Matrix
    is_convolution: bool


def _stride(kernel: Kernel, at: Index, axes: Sequence[int]) -> int | None:
    """Return the one stride with which an index walks these axes, if it has one."""
    unit = at.strides[axes[-1]] if axes else 0
    steps = contiguous_index(kernel, axes).strides
    return unit if unit >= 0 and all(at.strides[axis] == unit * steps[axis] for axis in axes) else None


def _matrix(
    kernel: Kernel, access: Instruction, batch: list[int], rows: list[int], columns: list[int]
) -> Matrix | None:
    if access.buffer < 0 or (access.operation == "load" and access.operands):
        return None
    between, down, across = (_stride(kernel, access.at, axes) for axes in (batch, rows, columns))
    for unit, leading, axes, is_transposed in ((down, across, rows, False), (across, down, columns, True)):
        if between is not None and unit == 1 and leading is not None and kernel.size(axes) <= leading <= _LARGEST:
            return Matrix(access.buffer, access.at.offset, is_transposed, leading, between)
    return None


def split(kernel: Kernel, product: Contraction, buffers: ExtraBuffers) -> list[Kernel | Gemm] | None:
    """Return the steps of a floating product, or None if it is too large for cuBLAS."""
    (number, left, right, rows, columns, depth, batch), sizes = product, product.sizes(kernel)
    dot, stores = kernel.body[number], [kernel.body[effect] for effect in kernel.effects]
    is_plain = [step.operands for step in stores] == [(number,)]
    if max(sizes) > _LARGEST:
        return None

    def temporary(operation: str, down: list[int], across: list[int]) -> tuple[Instruction, Matrix]:
        axes = [*batch, *across, *down]
        buffer = buffers.add(kernel.size(axes) * dot.dtype.itemsize)
        matrix = Matrix(buffer, 0, False, kernel.size(down), kernel.size(down + across))
        return Instruction(operation, dot.dtype, (), buffer, contiguous_index(kernel, axes)), matrix

    before: list[Kernel] = []
    factors = []
    for operand, down, across in ((left, rows, depth), (right, depth, columns)):
        if not (matrix := _matrix(kernel, kernel.body[operand], batch, down, across)):
            if follows_memory(kernel, operand, across, down):
                store, matrix = temporary("store", across, down)
                matrix = matrix._replace(is_transposed=True)
            else:
                store, matrix = temporary("store", down, across)
            builder = BodyBuilder()
            builder.add(store._replace(operands=(builder.copy(kernel, kernel.needed_by([operand]), {})[operand],)))
            before.append(coalesce(without_idle_axes(builder.finish(kernel.extents))))
        factors.append(matrix)

    after: list[Kernel] = []
    result = _matrix(kernel, stores[0], batch, rows, columns) if is_plain else None
    if not result or result.is_transposed:
        load, result = temporary("load", rows, columns)
        after.append(coalesce(without_idle_axes(product.epilogue(kernel, load))))
    gemm = Gemm(dot.dtype, *sizes, factors[0], factors[1], result, dot.is_convolution)
    return [*before, gemm, *after]
