"""The running values of reductions: within a thread, and then across its team."""

from collections.abc import Sequence

import numpy as np

from ...language.kernel import COMBINING_OPERATIONS, Instruction, identity_of
from ...language.partials import total_dtype
from . import operations
from .body import variable_names
from .schedule import Schedule
from .writer import WARP, Writer


class Accumulator:
    """A reduction's variables in one thread: one for each element of a pack, or one that takes them all."""

    def __init__(self, writer: Writer, stem: str, reduction: Instruction, width: int) -> None:
        self.writer, self.reduction = writer, reduction
        self.dtype = total_dtype(reduction, np.float32)
        self.identity = operations.literal(identity_of(reduction.operation, self.dtype), self.dtype)
        self.variables = variable_names(stem, width)
        self.reset()

    def reset(self) -> None:
        """Start again from nothing."""
        for variable in self.variables:
            self.writer.let(variable, self.identity)

    def _combined(self, first: str, second: str) -> str:
        operation = COMBINING_OPERATIONS[self.reduction.operation]
        return operations.expression(operation, self.dtype, self.dtype, (first, second))

    def add(self, terms: Sequence[str], conditions: Sequence[str] = ()) -> None:
        """Take in a pack's terms, if all the conditions hold. Each term has the accumulator's type already."""
        count = max(len(terms), len(self.variables))
        with self.writer.block(f"if {' and '.join(conditions)}" if conditions else None):
            for element in range(count):
                variable = self.variables[element % len(self.variables)]
                self.writer.let(variable, self._combined(variable, terms[element % len(terms)]))

    def share(self, schedule: Schedule) -> list[str]:
        """Combine the team's values, always in the same order, and give every member the result."""
        writer, team, spacing = self.writer, schedule.team, schedule.spacing
        carrier = operations.carrier_of(self.dtype)
        other = f"other_{operations.type_name(self.dtype)}"

        def take(variable: str, carried: str) -> None:
            writer.let(other, operations.cast(carried, carrier, self.dtype))
            writer.let(variable, self._combined(variable, other))

        for variable in self.variables if team > 1 else ():
            sent = operations.cast(variable, self.dtype, carrier)
            for distance in (1, 2, 4, 8, 16):
                if spacing <= distance < spacing * team:
                    take(variable, f"cuda.shfl_xor_sync(WHOLE_WARP, {sent}, {distance})")
            if spacing * team > WARP:
                name = operations.type_name(carrier)
                shared = writer.shared(f"shared_{name}", schedule.threads, name)
                first = writer.declare("peer", f"i32(thread & {WARP - 1 if spacing > 1 else schedule.threads - team})")
                writer.let(f"{shared}[thread]", sent)
                writer.line("cuda.syncthreads()")
                writer.let(variable, operations.cast(f"{shared}[{first}]", carrier, self.dtype))
                for offset in range(WARP, spacing * team, WARP):
                    take(variable, f"{shared}[{first} + {offset}]")
                writer.line("cuda.syncthreads()")
        for variable in self.variables if self.dtype != self.reduction.dtype else ():
            writer.let(variable, operations.cast(variable, self.dtype, self.reduction.dtype))
        return self.variables
