"""A ``dot`` as a batch of matrix products."""

from typing import NamedTuple

import numpy as np

from ...language.kernel import Instruction, Kernel
from ...language.rewrite import BodyBuilder
from ...language.sizes import hint
from .schedule import SECTOR_BYTES
from .writer import WARP


class Contraction(NamedTuple):
    """The instructions and the axes of result[rows, columns] = left[rows, depth] @ right[depth, columns].

    The result is contiguous along its rows' last axis, if along any.
    """

    number: int
    left: int
    right: int
    rows: list[int]
    columns: list[int]
    depth: list[int]
    batch: list[int]

    def sizes(self, kernel: Kernel) -> tuple[int, int, int, int]:
        """Return the numbers of rows, columns, terms and matrices."""
        return kernel.size(self.rows), kernel.size(self.columns), kernel.size(self.depth), kernel.size(self.batch)

    def epilogue(self, kernel: Kernel, *source: Instruction) -> Kernel:
        """Return the work after the product, whose value the last of some instructions gives."""
        builder = BodyBuilder()
        value = [builder.add(step) for step in source][-1]
        builder.copy(kernel, kernel.needed_by(kernel.effects, [self.number]), {self.number: value})
        return builder.finish(kernel.extents)


def follows_memory(kernel: Kernel, operand: int, these: list[int], those: list[int]) -> bool:
    """Tell whether a warp touches fewer sectors of an operand if its threads follow these axes than those."""
    loads = [kernel.body[number] for number in kernel.needed_by([operand]) if kernel.body[number].buffer >= 0]

    def sectors(load: Instruction, axes: list[int]) -> float:
        numbers = np.arange(min(WARP, hint(kernel.size(axes))))
        points = np.unravel_index(numbers, [hint(kernel.extents[axis]) for axis in axes] or [1])
        places = sum(
            (point * hint(load.at.strides[axis]) for point, axis in zip(points, axes, strict=False)), 0 * numbers
        )
        return len(set(places * load.dtype.itemsize // SECTOR_BYTES)) / len(numbers)

    return sum(sectors(load, these) for load in loads) < sum(sectors(load, those) for load in loads)


def contraction_of(kernel: Kernel) -> Contraction:
    """Sort the axes of a kernel's one ``dot``."""
    (number,) = kernel.find("dot")
    dot, store = kernel.body[number], kernel.body[kernel.effects[0]]
    last = min(dot.kept, key=lambda axis: abs(store.at.strides[axis]), default=-1)
    right, left = sorted(dot.operands, key=lambda operand: last in kernel.spans[operand])
    rows, columns = (
        sorted(dot.kept & kernel.spans[one] - kernel.spans[other]) for one, other in ((left, right), (right, left))
    )
    return Contraction(number, left, right, rows, columns, sorted(dot.reduced), sorted(dot.kept - {*rows, *columns}))
