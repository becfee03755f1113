"""A stage, parted into the template that determines its machine code and the arguments that do not.

Extents, tiles, addresses, constants and most strides are arguments, so a new batch size or a new
learning rate reuses the code. The code generator sees the template alone.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ..language import Index, Instruction, Kernel
from .schedule import LOCAL, SHUFFLED_STRIDES, Schedule, Stage

ANY_STRIDE = 1 << 62


class Template(NamedTuple):
    """A kernel with its numbers blanked, and its loops."""

    kernel: Kernel
    schedule: Schedule


def template_of(stage: Stage) -> Template:
    """Blank what `arguments_of` passes at run time."""
    schedule = stage.schedule

    def blank(axis: int, stride: int) -> int:
        is_special = axis == schedule.vector and schedule.lanes > 1 and stride in (1, *SHUFFLED_STRIDES)
        return stride if is_special or not stride else ANY_STRIDE

    # Accesses that differ only in their offsets share the work of an address. Each names the first of them.
    firsts: dict[object, int] = {}
    body = tuple(
        step._replace(
            at=Index(
                firsts.setdefault((step.buffer, step.at.strides), number) if step.buffer >= 0 else number,
                tuple(map(blank, range(len(step.at.strides)), step.at.strides)),
            ),
            bits=0,
        )
        for number, step in enumerate(stage.kernel.body)
    )
    return Template(Kernel((0,) * len(stage.tiles), body), schedule)


def argument_count(step: Instruction) -> int:
    """Return how many words `arguments_of` gives to an instruction."""
    return 2 + len(step.at.strides) if step.at.strides else int(step.operation == "constant")


def arguments_of(stage: Stage, buffers: Sequence[tuple[int, int]]) -> list[int]:
    """Return the extents, the tiles, and per instruction a constant's bits or an array, an offset and strides."""
    words = [*stage.kernel.extents, *stage.tiles]
    for step in stage.kernel.body:
        if step.buffer >= 0:
            array, start = (0, 0) if step.buffer == LOCAL else buffers[step.buffer]
            words += array, start + step.at.offset * step.dtype.itemsize, *step.at.strides
        elif step.operation == "index":
            words += 0, step.at.offset, *step.at.strides
        elif step.operation == "constant":
            words.append(step.bits)
    return words
