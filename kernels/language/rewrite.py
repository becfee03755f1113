"""Building kernel descriptions, and reshaping their axes without changing what they compute."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from .dtypes import compute_dtype, is_narrow_float
from .kernel import COMBINING_OPERATIONS, Index, Instruction, Kernel


class BodyBuilder:
    """Collects instructions, keeping one of each."""

    def __init__(self) -> None:
        self._numbers: dict[Instruction, int] = {}

    def add(self, instruction: Instruction) -> int:
        """Return the number of this instruction, appending it if it is new."""
        return self._numbers.setdefault(instruction, len(self._numbers))

    def copy(self, kernel: Kernel, numbers: Iterable[int], moved: dict[int, int]) -> dict[int, int]:
        """Add some of a kernel's instructions. `moved` maps its numbers to the new ones, and is returned."""
        for number in numbers:
            step = kernel.body[number]
            moved[number] = self.add(step._replace(operands=tuple(moved[operand] for operand in step.operands)))
        return moved

    def finish(self, extents: Sequence[int], row_axes: Iterable[int] = ()) -> Kernel:
        """Return the kernel, without the instructions that no store needs."""
        return prune(Kernel(tuple(extents), tuple(self._numbers), frozenset(row_axes)))


class ExtraBuffers:
    """The buffers that a back end needs between the stages of one kernel, numbered after the kernel's own."""

    def __init__(self, first: int) -> None:
        self._first = first
        self.sizes: list[int] = []

    def add(self, size: int) -> int:
        """Return the number of a new buffer of `size` bytes."""
        self.sizes.append(size)
        return self._first + len(self.sizes) - 1


def prune(kernel: Kernel) -> Kernel:
    """Drop what no store needs, and give each use of a constant an instruction of its own.

    Constants become run-time arguments, so two that happen to be equal must not change a kernel's form.
    """
    body: list[Instruction] = []
    moved: dict[int, int] = {}
    for number in kernel.needed_by(kernel.effects):
        step = kernel.body[number]
        if step.operation == "constant":
            continue
        operands = []
        for operand in step.operands:
            if kernel.body[operand].operation == "constant":
                moved[operand] = len(body)
                body.append(kernel.body[operand])
            operands.append(moved[operand])
        moved[number] = len(body)
        body.append(step._replace(operands=tuple(operands)))
    return Kernel(kernel.extents, tuple(body), kernel.row_axes)


def with_axes(kernel: Kernel, axes: Sequence[int]) -> Kernel:
    """Return a kernel that has only these axes, in this order."""

    def renumber(old: frozenset[int]) -> frozenset[int]:
        return frozenset(place for place, axis in enumerate(axes) if axis in old)

    body = tuple(
        step._replace(
            at=Index(step.at.offset, tuple(step.at.strides[axis] for axis in axes) if step.at.strides else ()),
            reduced=renumber(step.reduced),
            kept=renumber(step.kept),
        )
        for step in kernel.body
    )
    return Kernel(tuple(kernel.extents[axis] for axis in axes), body, renumber(kernel.row_axes))


def _without_axis(kernel: Kernel, axis: int, extents: Sequence[int]) -> Kernel:
    return with_axes(replace(kernel, extents=tuple(extents)), [other for other in range(len(extents)) if other != axis])


def split_axis(kernel: Kernel, axis: int, inner_extent: int) -> Kernel:
    """Part an axis in two. The inner one becomes the kernel's last."""
    doubled = with_axes(kernel, [*range(len(kernel.extents)), axis])

    def scaled(values: Sequence[int], change: Callable[[int], int]) -> tuple[int, ...]:
        return tuple(change(value) if place == axis else value for place, value in enumerate(values))

    body = [
        step._replace(at=Index(step.at.offset, scaled(step.at.strides, lambda stride: stride * inner_extent)))
        for step in doubled.body
    ]
    extents = scaled(kernel.extents, lambda extent: extent // inner_extent)
    return Kernel((*extents, inner_extent), tuple(body), doubled.row_axes)


def coalesce(kernel: Kernel, tiles: list[int] | None = None) -> Kernel:
    """Merge each pair of neighbouring axes that every instruction walks as one, and their `tiles` if that is whole."""
    for inner in reversed(range(1, len(kernel.extents))):
        outer, extents = inner - 1, list(kernel.extents)
        if (not tiles or tiles[inner] == extents[inner]) and all(
            (not step.at.strides or step.at.strides[outer] == step.at.strides[inner] * extents[inner])
            and (outer in step.reduced, outer in step.kept) == (inner in step.reduced, inner in step.kept)
            for step in kernel.body
        ):
            extents[inner] *= extents[outer]
            kernel = _without_axis(kernel, outer, extents)
            if tiles:
                tiles[outer : inner + 1] = [tiles[outer] * tiles[inner]]
    return kernel


def without_idle_axes(kernel: Kernel) -> Kernel:
    """Remove the axes along which nothing varies, and those of extent 1 that no reduction depends on."""
    for axis in reversed(range(len(kernel.extents))):
        is_used = any(axis in span | step.reduced for step, span in zip(kernel.body, kernel.spans, strict=True))
        is_needed = any(step.reduced == {axis} for step in kernel.body)
        if len(kernel.extents) > 1 and (not is_used or (kernel.extents[axis] == 1 and not is_needed)):
            kernel = _without_axis(kernel, axis, kernel.extents)
    return kernel


def contiguous_index(kernel: Kernel, axes: Sequence[int]) -> Index:
    """Return the index that lays out the points of these axes in C order."""
    strides = {axis: kernel.size(axes[place + 1 :]) for place, axis in enumerate(axes)}
    return Index(0, tuple(strides.get(axis, 0) for axis in range(len(kernel.extents))))


def unroll(kernel: Kernel, axis: int) -> Kernel:
    """Remove an axis by repeating, for each of its positions, the instructions that span it."""
    builder = BodyBuilder()
    positions = range(kernel.extents[axis])
    copies: list[list[int]] = []
    for step in kernel.body:
        operands = [tuple(copies[operand][position] for operand in step.operands) for position in positions]
        if axis in step.reduced:
            combined, dtype = _combine(builder, step, [value for (value,) in operands])
            if step.reduced != {axis}:
                combined = builder.add(step._replace(operands=(combined,)))
            elif dtype != step.dtype:
                combined = builder.add(Instruction("cast", step.dtype, (combined,)))
            copies.append([combined] * len(positions))
            continue
        offset, strides = step.at
        places = [Index(offset + position * strides[axis] if strides else 0, strides) for position in positions]
        copies.append([builder.add(step._replace(operands=operands[at], at=places[at])) for at in positions])
    return _without_axis(builder.finish(kernel.extents, kernel.row_axes), axis, kernel.extents)


def _widened(builder: BodyBuilder, value: int, dtype: np.dtype) -> tuple[int, np.dtype]:
    """Convert a value to the dtype in which reductions to `dtype` work."""
    if not is_narrow_float(dtype):
        return value, dtype
    return builder.add(Instruction("cast", compute_dtype(dtype), (value,))), compute_dtype(dtype)


def _combine(builder: BodyBuilder, reduction: Instruction, values: list[int]) -> tuple[int, np.dtype]:
    total, dtype = _widened(builder, values[0], reduction.dtype)
    for value in values[1:]:
        operands = (total, _widened(builder, value, reduction.dtype)[0])
        total = builder.add(Instruction(COMBINING_OPERATIONS[reduction.operation], dtype, operands))
    return total, dtype


def expand_dot(kernel: Kernel, multiplication: str = "mul") -> Kernel:
    """Spell each ``dot`` as a sum of products."""
    builder = BodyBuilder()
    moved: list[int] = []
    for step in kernel.body:
        operands = tuple(moved[operand] for operand in step.operands)
        if step.operation == "dot":
            (left, dtype), (right, _) = (_widened(builder, operand, step.dtype) for operand in operands)
            step, operands = (
                step._replace(operation="sum"),
                (builder.add(Instruction(multiplication, dtype, (left, right))),),
            )
        moved.append(builder.add(step._replace(operands=operands)))
    return builder.finish(kernel.extents, kernel.row_axes)
