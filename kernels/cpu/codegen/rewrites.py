"""Changes to a kernel that suit it to vector lanes, before it is scheduled."""

from ...language.kernel import Index, Kernel
from ...language.rewrite import BodyBuilder, ExtraBuffers, contiguous_index, unroll, with_axes
from ...language.sizes import Size

_TINY_EXTENT = 4
_TINY_BODY = 1024
_MOST_GATHERS = 32
_REUSES = 32


def with_stack_unrolled(kernel: Kernel) -> Kernel:
    """Unroll the axis along which a small kernel stacks a few values, or each lane would compute all of them."""
    axis, loads = kernel.contiguous_axis(), (kernel.body[number] for number in kernel.find("load"))
    extent, guarded = (
        kernel.extents[axis],
        sum(kernel.spans[x.operands[0]] == {axis} for x in loads if len(x.operands) == 1),
    )
    if guarded <= 2 or type(extent) is Size or extent > _TINY_EXTENT or extent * len(kernel.body) > 2 * _TINY_BODY:
        return kernel
    return unroll(_with_idle_axis(kernel) if len(kernel.extents) == 1 else kernel, axis)


def _with_idle_axis(kernel: Kernel) -> Kernel:
    body = (step._replace(at=Index(step.at.offset, step.at.strides and (*step.at.strides, 0))) for step in kernel.body)
    return Kernel((*kernel.extents, 1), tuple(body), kernel.row_axes)


def with_tiny_axes_unrolled(kernel: Kernel) -> Kernel:
    """Unroll the axes whose loops would cost more than their work: the contiguous one, and a window's."""
    reduced = {axis for step in kernel.body for axis in step.reduced}
    contiguous, gathers = kernel.contiguous_axis(), False
    candidates = {contiguous} | reduced - {0}  # The first is likely a batch, which would vary the code.
    for axis in sorted(candidates, reverse=True):
        extent = kernel.extents[axis]
        is_tiny = type(extent) is not Size and extent <= _TINY_EXTENT
        # Without its contiguous axis a kernel gathers, and each gather takes LLVM as long as a dozen other steps.
        is_small = extent * len(kernel.find("load", "store")) <= _MOST_GATHERS if is_tiny and gathers else True
        if is_tiny and is_small and extent * len(kernel.body) <= _TINY_BODY and len(kernel.extents) > 1:
            kernel, gathers = unroll(kernel, axis), gathers or axis == contiguous
    return kernel


def with_small_operand_copied(kernel: Kernel, vector: int, buffers: ExtraBuffers) -> list[Kernel]:
    """If the same few elements would be gathered again and again, return a kernel that lines them up, and the rest."""
    groups: dict[tuple[int, tuple[int, ...]], list[int]] = {}
    for number in kernel.find("load"):
        load, points = kernel.body[number], kernel.points(kernel.spans[number])
        if (
            load.at.strides[vector] not in (0, 1)
            and not load.operands
            and points * _REUSES <= kernel.points(range(len(kernel.extents)))
        ):
            groups.setdefault((load.buffer, load.at.strides), []).append(number)
    if not groups:
        return []
    numbers, builder, body = next(iter(groups.values())), BodyBuilder(), list(kernel.body)
    axes = sorted(kernel.spans[numbers[0]], key=lambda axis: axis == vector)
    at, size = contiguous_index(kernel, axes), kernel.size(axes)
    buffer = buffers.add(len(numbers) * size * body[numbers[0]].dtype.itemsize)
    for place, number in enumerate(numbers):
        value, body[number] = (
            builder.add(body[number]),
            body[number]._replace(buffer=buffer, at=Index(place * size, at.strides)),
        )
        builder.add(body[number]._replace(operation="store", operands=(value,)))
    return [with_axes(builder.finish(kernel.extents), axes), Kernel(kernel.extents, tuple(body), kernel.row_axes)]
