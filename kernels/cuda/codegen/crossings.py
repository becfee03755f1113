"""The accesses that cross a kernel's vector axis, because their memory lies side by side along another one.

Threads that follow the vector axis would use one element of each sector that such an access touches.
"""

import math
from collections.abc import Iterable
from typing import TypeAlias

from ...language.kernel import REDUCTIONS, Index, Instruction, Kernel
from ...language.rewrite import BodyBuilder, ExtraBuffers, coalesce, contiguous_index, prune, without_idle_axes
from ...language.sizes import hint

NEAR = 2  # The longest stride that counts as side by side, as that of a complex number's parts does.
_FEW_ELEMENTS = 1 << 14  # That stay in the cache while a larger kernel reads them again and again.

Order: TypeAlias = tuple[int, ...]  # All axes, from the one that varies fastest in memory to the slowest.


def order_of(at: Index) -> Order:
    """Return the order in which an index walks memory."""
    strides = [abs(hint(stride)) or math.inf for stride in at.strides]
    return tuple(sorted(range(len(strides)), key=strides.__getitem__))


def crossings_of(kernel: Kernel, vector: int) -> dict[int, Order]:
    """Return the large accesses that cross the vector axis, each with its order."""
    least, found = min(_FEW_ELEMENTS, kernel.points(range(len(kernel.extents))) // 8), {}
    for number, (step, span) in enumerate(zip(kernel.body, kernel.spans, strict=True)):
        if step.buffer >= 0 and kernel.points(span) > least:
            order, strides = order_of(step.at), [abs(hint(stride)) for stride in step.at.strides]
            is_gathered = len(step.operands) > 1 and vector in kernel.spans[step.operands[1]]
            if (strides[vector] > NEAR or is_gathered) and order[0] != vector and 0 < strides[order[0]] <= NEAR:
                found[number] = order
    return found


def tile_for(kernel: Kernel, orders: Iterable[Order], vector: int, width: int, points: int) -> tuple[int, ...]:
    """Return the extents of a box of so many points, in powers of two, that has long runs of memory in every order."""
    tile, orders = [width if axis == vector else 1 for axis in range(len(kernel.extents))], list(orders)

    def run_of(order: Order) -> tuple[float, int]:
        """Return the points of the box that lie side by side, and the axis that would add more."""
        run = 1
        for axis in order:
            extent = hint(kernel.extents[axis])
            if tile[axis] < kernel.extents[axis]:
                # A run that starts within a sector wastes some of it, so it is worth less.
                return run * tile[axis] * (0.75 if run * extent % 8 else 1), axis
            run *= extent
        return math.inf, vector

    while math.prod(tile) < points:
        tile[min(map(run_of, orders), key=lambda pair: pair[0])[1]] *= 2
    return tuple(tile)


def can_copy(kernel: Kernel, number: int) -> bool:
    """Tell whether an access visits each element once, and knows its places before any reduction has run."""
    step = kernel.body[number]
    reach = 1 + sum(abs(hint(x)) * (hint(n) - 1) for x, n in zip(step.at.strides, kernel.extents, strict=True))
    is_late = step.operation == "load" and number in kernel.depending_on(kernel.find(*REDUCTIONS))
    return kernel.points(range(len(kernel.extents))) <= reach and not is_late


def with_copy(kernel: Kernel, number: int, vector: int, buffers: ExtraBuffers) -> list[Kernel]:
    """Let an access use a new buffer that follows the vector axis, which a kernel of its own fills or empties."""
    step, axes = kernel.body[number], sorted(kernel.spans[number], key=lambda axis: (axis == vector, axis))
    buffer = buffers.add(kernel.size(axes) * step.dtype.itemsize)
    load = Instruction("load", step.dtype, (), buffer, contiguous_index(kernel, axes))
    builder, body = BodyBuilder(), list(kernel.body)
    if step.operation == "load":
        value = builder.copy(kernel, kernel.needed_by([number]), {})[number]
        builder.add(load._replace(operation="store", operands=(value,)))
        body[number] = load
    else:
        builder.add(step._replace(operands=(builder.add(load),)))
        body[number] = step._replace(buffer=buffer, at=load.at)
    copy = coalesce(without_idle_axes(builder.finish(kernel.extents)))
    rest = prune(Kernel(kernel.extents, tuple(body), kernel.row_axes))
    return [copy, rest] if step.operation == "load" else [rest, copy]
