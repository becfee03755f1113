"""Reductions that cross tasks: each task leaves a partial result, and a second stage combines them in order."""

import math
from collections.abc import Sequence

import numpy as np

from .dtypes import compute_dtype, is_floating
from .kernel import Index, Instruction, Kernel
from .rewrite import BodyBuilder, ExtraBuffers


def total_dtype(reduction: Instruction, narrowest_float: type = np.float64) -> np.dtype:
    """Return the dtype of a reduction's running total."""
    accumulates = is_floating(reduction.dtype) and reduction.operation in ("sum", "prod")
    return np.promote_types(compute_dtype(reduction.dtype), narrowest_float) if accumulates else reduction.dtype


def _extents(kernel: Kernel, number: int, tile_counts: Sequence[int]) -> list[int]:
    """Return the extents of a reduction's partial results: all of a kept axis, and one per tile of any other."""
    kept = kernel.body[number].kept
    return [extent if axis in kept else tile_counts[axis] for axis, extent in enumerate(kernel.extents)]


def cell_count(kernel: Kernel, number: int, tile_counts: Sequence[int]) -> int:
    """Return how many partial results a reduction leaves."""
    return math.prod(_extents(kernel, number, tile_counts))


def split(
    kernel: Kernel,
    finals: list[int],
    inner: frozenset[int],
    vector: int,
    tile_counts: Sequence[int],
    buffers: ExtraBuffers,
    narrowest_float: type = np.float64,
) -> tuple[Kernel, list[Kernel]]:
    """Return the kernel that leaves partial results, and those that finish."""
    everything = frozenset(range(len(kernel.extents)))
    cells: dict[int, Instruction] = {}
    for number in finals:
        step, extents = kernel.body[number], _extents(kernel, number, tile_counts)
        strides, size = [0] * len(extents), 1
        for axis in sorted(everything, key=lambda axis: (axis in step.kept, axis == vector, axis), reverse=True):
            strides[axis], size = size, size * extents[axis]
        dtype = total_dtype(step, narrowest_float)
        cells[number] = Instruction("load", dtype, (), buffers.add(size * dtype.itemsize), Index(0, tuple(strides)))

    late = kernel.depending_on(finals)
    builder = BodyBuilder()
    moved = builder.copy(kernel, [number for number in range(len(kernel.body)) if number not in late], {})
    for number, cell in cells.items():
        step = kernel.body[number]._replace(dtype=cell.dtype, operands=(moved[kernel.body[number].operands[0]],))
        if inner <= step.reduced:  # The part along the inner loops stays in registers.
            in_registers = builder.add(step._replace(reduced=inner, kept=everything - inner))
            step = step._replace(operands=(in_registers,), reduced=step.reduced - inner)
        builder.add(step._replace(buffer=cell.buffer, at=cell.at))
    first = builder.finish(kernel.extents, kernel.row_axes)

    finishers = []
    for kept in dict.fromkeys(kernel.body[number].kept for number in finals):
        alike = [number for number in finals if kernel.body[number].kept == kept]
        builder, moved = BodyBuilder(), {}
        for number in alike:
            total = kernel.body[number]._replace(operands=(builder.add(cells[number]),), reduced=everything - kept)
            moved[number] = builder.add(total)
        stores = kernel.depending_on(alike).intersection(kernel.effects)
        builder.copy(kernel, kernel.needed_by(stores, moved), moved)
        finishers.append(builder.finish(_extents(kernel, alike[0], tile_counts), everything - kept))
    return first, finishers
