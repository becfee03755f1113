"""The running values of reductions over a task's inner loops."""

import math

import numpy as np
from llvmlite import ir

from ...language.dtypes import compute_dtype, is_floating
from ...language.kernel import Instruction, Kernel, identity_of
from ...language.partials import total_dtype
from .access import Access
from .conversions import cast
from .operations import COMBINERS
from .schedule import Schedule
from .vector import BOOL, FLOAT64, Vector


class Accumulator:
    """One running value per lane. The lanes are combined at the end if their axis is one of those reduced."""

    def __init__(self, builder: ir.IRBuilder, reduction: Instruction, schedule: Schedule, dtype: np.dtype) -> None:
        self.dtype = reduction.dtype
        self.combine = COMBINERS[reduction.operation]
        self.result_lanes = 1 if schedule.vector in reduction.reduced else schedule.lanes
        self.identity = Vector.constant(builder, identity_of(reduction.operation, dtype), dtype, schedule.lanes)
        self.running = Access.holding(self.identity)

    def add(self, term: Vector, mask: Vector | None) -> None:
        """Take in a term for each lane of the mask."""
        before = self.running.load()
        after = self.combine(before, cast(term, before.dtype))
        self.running.store(mask.select(after, before) if mask else after)

    def _folded(self) -> Vector:
        return self.running.load().fold(self.combine, self.result_lanes)

    def result(self) -> Vector:
        """Return the reduction's value."""
        return cast(self._folded(), self.dtype)


class BlockedSum(Accumulator):
    """A sum of floats, whose error does not grow with its length."""

    def __init__(self, builder: ir.IRBuilder, reduction: Instruction, schedule: Schedule, dtype: np.dtype) -> None:
        super().__init__(builder, reduction, schedule, dtype)
        self.total = Access.holding(Vector.constant(builder, 0, FLOAT64, self.result_lanes))

    def end_block(self) -> None:
        """Move the running sum into the total."""
        self.total.store(self.total.load() + cast(self._folded(), FLOAT64))
        self.running.store(self.identity)

    def result(self) -> Vector:
        """Return the total."""
        return cast(self.total.load(), self.dtype)


class FloatExtreme(Accumulator):
    """A maximum or minimum of floats. NaNs are noted on the side, which leaves one instruction per step to wait for."""

    def __init__(self, builder: ir.IRBuilder, reduction: Instruction, schedule: Schedule, dtype: np.dtype) -> None:
        super().__init__(builder, reduction, schedule, dtype)
        relation = ">" if reduction.operation == "max" else "<"
        self.combine = lambda best, term: term.compare(relation, best).select(term, best)
        self.nans = Access.holding(self.identity)

    def add(self, term: Vector, mask: Vector | None) -> None:
        """Take in a term for each lane of the mask."""
        super().add(term, mask)
        is_nan = term.compare("!=", term)
        self.nans.store((is_nan & mask if mask else is_nan).select(term, self.nans.load()))

    def result(self) -> Vector:
        """Return the extreme, or NaN if any term was."""
        nans = self.nans.load()
        is_nan = nans.compare("!=", nans)
        if self.result_lanes < is_nan.lanes:
            is_nan = Vector.of_scalar(nans.builder, is_nan.any(), BOOL)
        return is_nan.select(math.nan, self._folded())


def accumulator_for(builder: ir.IRBuilder, kernel: Kernel, number: int, schedule: Schedule) -> Accumulator:
    """Start the reduction that has this number."""
    reduction = kernel.body[number]
    if not is_floating(reduction.dtype) or reduction.operation == "prod":
        return Accumulator(builder, reduction, schedule, total_dtype(reduction))
    kind = (
        FloatExtreme
        if reduction.operation != "sum"
        else Accumulator
        if schedule.short == len(schedule.inner)
        else BlockedSum
    )
    return kind(builder, reduction, schedule, compute_dtype(kernel.body[reduction.operands[0]].dtype))
