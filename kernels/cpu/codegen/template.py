"""A stage, parted into the template that determines its machine code and the arguments that do not.

Extents, tiles, addresses, constants and most strides are arguments, so a new batch size or a new
learning rate reuses the code. The code generator sees the template alone, whose axes are in loop order.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ...language.kernel import Index, Instruction, Kernel
from ...language.rewrite import with_axes
from .schedule import LOCAL, SHUFFLED_STRIDES, Schedule, Stage

ANY_STRIDE = 1 << 62
WORDS_PER_AXIS = 4
_MOST_LITERAL = 64


class LoopTemplate(NamedTuple):
    """A kernel with its numbers blanked, and its loops."""

    kernel: Kernel
    schedule: Schedule


def template_of(stage: Stage) -> LoopTemplate:
    """Blank what `arguments_of` passes at run time."""
    old, order = stage.schedule, stage.schedule.outer + stage.schedule.inner
    schedule = old._replace(
        outer=tuple(range(len(old.outer))),
        inner=tuple(range(len(old.outer), len(order))),
        vector=order.index(old.vector),
        ahead=old.ahead and (order.index(old.ahead[0]), old.ahead[1]),
    )

    def blank(axis: int, stride: int) -> int:
        is_special = axis == schedule.vector and schedule.lanes > 1 and stride in (1, *SHUFFLED_STRIDES)
        return stride if is_special or stride == 0 or (axis in schedule.inner and is_literal(stride)) else ANY_STRIDE

    def is_literal(number: int) -> bool:
        # A loop over short groups, as of a compressed row, would spend as long on addresses as on its work.
        return schedule.is_whole and type(number) is int and 0 < number <= _MOST_LITERAL

    # Accesses that differ only in their offsets share the work of an address. Each names the first of them,
    # and has its distance from that in `bits` if that is literal.
    firsts: dict[object, int] = {}
    body, steps = [], with_axes(stage.kernel, order).body
    for number, step in enumerate(steps):
        first = firsts.setdefault((step.buffer, step.at.strides), number) if step.buffer >= 0 else number
        distance = step.at.offset - steps[first].at.offset
        bits = step.bits if step.operation == "literal" else distance if is_literal(distance) else 0
        at = Index(first, tuple(map(blank, range(len(step.at.strides)), step.at.strides)))
        body.append(
            step._replace(at=at, bits=bits, buffer=step.buffer if step.buffer == LOCAL else min(step.buffer, 0))
        )
    return LoopTemplate(Kernel((0,) * len(order), tuple(body)), schedule)


def argument_count(step: Instruction) -> int:
    """Return how many words `arguments_of` gives to an instruction."""
    return 2 + len(step.at.strides) if step.at.strides else int(step.operation == "constant")


def arguments_of(stage: Stage, buffers: Sequence[tuple[int, int]]) -> list[int]:
    """Return a stage's run-time arguments.

    An axis has its extent, its tile, the number of tiles, and the tasks from one tile to the next. An instruction
    has a constant's bits, or else an array, an offset and strides.
    """
    words, order, counts = list[int](), stage.schedule.outer + stage.schedule.inner, stage.tile_counts
    for axis in order:
        words += stage.kernel.extents[axis], stage.tiles[axis], counts[axis], math.prod(counts[axis + 1 :])
    for step in stage.kernel.body:
        if step.at.strides:
            array, start = buffers[step.buffer] if 0 <= step.buffer != LOCAL else (0, 0)
            unit = 1 if step.operation == "index" else step.dtype.itemsize
            words += array, start + step.at.offset * unit, *(step.at.strides[axis] for axis in order)
        elif step.operation == "constant":
            words.append(step.bits)
    return words
