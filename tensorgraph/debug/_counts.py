"""The bytes that a kernel must move, and what its launches on a GPU do move."""

from __future__ import annotations

import functools
import math
from typing import Any

from ..compiler.passes.plan import PlanStep
from ..kernels.backend import Tf32
from ..kernels.language.kernel import Routine

MULTIPROCESSORS = 132  # Of an H100.


def least_bytes(step: PlanStep) -> int:
    """Return the bytes of the distinct elements that a kernel reads and writes."""
    kernel = step.launch.kernel
    if isinstance(kernel, Routine):  # A scatter touches no more of its result than its updates.
        return sum(min(node.size, math.prod(kernel.shape)) * node.dtype.itemsize for node in step.nodes)
    touched = [0] * len(step.nodes)
    for number in kernel.find("load", "store"):
        access = kernel.body[number]
        touched[access.buffer] += kernel.size(kernel.spans[number]) * access.dtype.itemsize
    return sum(min(count, node.nbytes) for count, node in zip(touched, step.nodes, strict=True))


class Counts:
    """What one kernel asks of a GPU. These are counts and no speeds, and they need no card."""

    def __init__(self, step: PlanStep, tf32: Tf32) -> None:
        self._step, self._tf32 = step, tf32
        self.least_bytes = least_bytes(step)

    @functools.cached_property
    def _launches(self) -> list[Any]:
        from ..kernels.cuda.emulator.counting import count_launches

        return count_launches(self._step.launch.kernel, [node.nbytes for node in self._step.nodes], self._tf32)

    @property
    def bytes(self) -> int:
        """What its launches move, in sectors of 32 bytes."""
        return sum(launch.moved for launch in self._launches)

    @property
    def blocks(self) -> list[int | None]:
        """The blocks of each launch, with None for a call of cuBLAS."""
        return [launch.blocks for launch in self._launches]

    def __repr__(self) -> str:
        blocks = ", ".join("cuBLAS's" if count is None else f"{count:,}" for count in self.blocks)
        share = f"{self.bytes / max(self.least_bytes, 1):.2f} times the least"
        return f"moves {self.bytes:,} bytes, {share}; blocks for an H100's {MULTIPROCESSORS} multiprocessors: {blocks}"
