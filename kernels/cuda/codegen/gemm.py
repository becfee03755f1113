"""A ``dot`` as a call of cuBLAS, with kernels before and after it for what cuBLAS cannot read or write."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ...language.kernel import Index, Instruction, Kernel
from ...language.rewrite import BodyBuilder, ExtraBuffers, coalesce, contiguous_index, without_idle_axes
from .contraction import Contraction, follows_memory

_LARGEST = 2**31 - 1  # cuBLAS takes sizes as C ints.
_MOST_PATCH_BYTES = 256 << 20  # That a convolution stores at a time.
_ENOUGH_ROWS = 128  # For each image to be a matrix of its own.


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
    dot, rows = kernel.body[product.number], product.rows
    if not dot.is_convolution:
        return _steps(kernel, product, lambda _, size: buffers.add(size))
    # With a matrix for each image, cuBLAS can write images as they lie, and read them so for a 1 x 1 window.
    store = kernel.body[kernel.effects[0]].at
    if not product.batch and _stride(kernel, store, rows) is None and kernel.size(rows[1:]) >= _ENOUGH_ROWS:
        product = product._replace(batch=rows[:1], rows=rows[1:])
    needs: dict[int, int] = {}
    if _steps(kernel, product, needs.setdefault) is None:
        return None
    if all(size <= _MOST_PATCH_BYTES for size in needs.values()):
        return _steps(kernel, product, lambda _, size: buffers.add(size))
    # Large copies are made and used a piece at a time, along the outer axis of the operand that has the windows.
    axis = min(max(kernel.spans[product.left], kernel.spans[product.right], key=kernel.size) & dot.kept)
    extent, pieces = kernel.extents[axis], -(-max(needs.values()) // _MOST_PATCH_BYTES)
    length, steps, places = -(-extent // pieces), list[Kernel | Gemm](), dict[int, int]()

    def buffer_for(number: int, size: int) -> int:  # The first piece is the largest, so its buffers serve all.
        return places[number] if number in places else places.setdefault(number, buffers.add(size))

    for start in range(0, extent, length):
        steps += _steps(_piece(kernel, axis, start, min(length, extent - start)), product, buffer_for) or ()
    return steps


def _piece(kernel: Kernel, axis: int, start: int, length: int) -> Kernel:
    """Return the work at some positions of an axis."""
    offsets = [step.at.offset + start * step.at.strides[axis] if step.at.strides else 0 for step in kernel.body]
    body = tuple(x._replace(at=Index(offset, x.at.strides)) for x, offset in zip(kernel.body, offsets, strict=True))
    return Kernel((*kernel.extents[:axis], length, *kernel.extents[axis + 1 :]), body, kernel.row_axes)


def _steps(kernel: Kernel, product: Contraction, buffer_for: Callable[[int, int], int]) -> list[Kernel | Gemm] | None:
    """`buffer_for` gives the buffer for a copy of an instruction's values, of so many bytes."""
    (number, left, right, rows, columns, depth, batch), sizes = product, product.sizes(kernel)
    dot, stores = kernel.body[number], [kernel.body[effect] for effect in kernel.effects]
    is_plain = [step.operands for step in stores] == [(number,)]
    if any(size > _LARGEST for size in sizes):
        return None

    def temporary(operation: str, of: int, down: list[int], across: list[int]) -> tuple[Instruction, Matrix]:
        is_shared = kernel.spans[of].isdisjoint(batch)
        axes = [*(() if is_shared else batch), *across, *down]
        buffer = buffer_for(of, kernel.size(axes) * dot.dtype.itemsize)
        matrix = Matrix(buffer, 0, False, kernel.size(down), 0 if is_shared else kernel.size(down + across))
        return Instruction(operation, dot.dtype, (), buffer, contiguous_index(kernel, axes)), matrix

    before: list[Kernel] = []
    factors = []
    for operand, down, across in ((left, rows, depth), (right, depth, columns)):
        if not (matrix := _matrix(kernel, kernel.body[operand], batch, down, across)):
            if follows_memory(kernel, operand, across, down):
                store, matrix = temporary("store", operand, across, down)
                matrix = matrix._replace(is_transposed=True)
            else:
                store, matrix = temporary("store", operand, down, across)
            builder = BodyBuilder()
            builder.add(store._replace(operands=(builder.copy(kernel, kernel.needed_by([operand]), {})[operand],)))
            before.append(coalesce(without_idle_axes(builder.finish(kernel.extents))))
        factors.append(matrix)

    after: list[Kernel] = []
    result = _matrix(kernel, stores[0], batch, rows, columns) if is_plain else None
    if not result or result.is_transposed:
        load, result = temporary("load", number, rows, columns)
        after.append(coalesce(without_idle_axes(product.epilogue(kernel, load))))
    gemm = Gemm(dot.dtype, *sizes, factors[0], factors[1], result, dot.is_convolution)
    return [*before, gemm, *after]
