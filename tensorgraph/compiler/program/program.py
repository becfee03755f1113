"""A compiled graph, and the one runner of its launches, host calls, loops and branches."""

from __future__ import annotations

import operator
from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol, TypeAlias

from ...kernels.backend import Array, copy_of
from ...kernels.interrupts import Hold

Variable: TypeAlias = Hashable  # Names an array while a program runs. It is mostly the node that the array holds.


@dataclass(slots=True)
class Donation:
    """The numbers of the inputs that a call may overwrite, and the hold on Ctrl-C to start before it does."""

    inputs: Container[int]
    hold: Hold


class Action(Protocol):
    """What a step of a program does."""

    def run(self, inputs: Sequence[Any], donation: Donation | None = None) -> list[Any]:
        """Return the outputs."""


@dataclass(eq=False, slots=True)
class Kernels:
    """A run of launches, which the back end does without returning to Python."""

    launch: Callable[[Sequence[Any], Sequence[Any]], Any]  # Gets inputs and outputs; tells whether a check has failed.
    allocators: list[Callable[[], Array]]
    donors: Mapping[int, int]  # By an output's number, that of the input over which it can be stored.
    largest: Callable[[], str]  # Describes the largest value, for an error.
    # If the kernels do a graph's checks, their last output is the verdict, and this compiles the graph with its checks
    # as host calls. Those raise the error.
    with_host_checks: Callable[[], Program] | None = None
    updated: Container[int] = ()  # The outputs of which the kernels write only a part. Each starts as its donor.
    launcher: Any = None  # The back end's, unless a probe stands in for it.

    def run(self, inputs: Sequence[Any], donation: Donation | None = None) -> list[Any]:
        """Allocate the outputs, and launch the kernels."""
        if self.updated or (donation and self.donors):
            if donation:
                donation.hold.start()
            donors, donated, outputs = self.donors, donation.inputs if donation else (), []
            for number, allocate in enumerate(self.allocators):
                if donors.get(number) in donated:
                    outputs.append(inputs[donors[number]])
                else:
                    outputs.append(copy_of(inputs[donors[number]]) if number in self.updated else allocate())
        else:
            outputs = list(map(operator.call, self.allocators))
        try:
            has_failed = self.launch(inputs, outputs)
        except MemoryError as error:
            raise MemoryError(f"no room for intermediates as large as {self.largest()}: {error}") from None
        if self.with_host_checks:
            return self.with_host_checks().run(inputs) if has_failed else outputs[:-1]
        return outputs


class HostCall(NamedTuple):
    """A Python function of arrays, which returns a list of them."""

    function: Callable[..., list[Any]]

    def run(self, inputs: Sequence[Any], donation: Donation | None = None) -> list[Any]:
        """Call it."""
        return self.function(*inputs)


class Unbound(NamedTuple):
    """An action that depends on sizes. From the values of their variables, `bind` makes one that can run."""

    bind: Callable[[Sequence[int]], Action]

    def run(self, inputs: Sequence[Any], donation: Donation | None = None) -> list[Any]:
        """Refuse to run."""
        raise RuntimeError("a program with sizes runs only once it is bound to them")


@dataclass(eq=False, slots=True)
class Step:
    """An action, with the variables that it reads and writes, and those that nothing reads after it."""

    action: Action
    reads: Sequence[Variable]
    writes: Sequence[Variable]
    releases: set[Variable] = field(default_factory=set)


@dataclass(eq=False, slots=True)
class Branch:
    """The end of a program at which a value decides how to go on.

    Only the outcomes that have occurred are known. `following` is the program for the first, and `others` has what the
    caller has since added for each other one.
    """

    condition: Variable
    outcome: bytes
    following: Program
    others: dict[bytes, list[Any]] = field(default_factory=dict)


# From a program that has reached its branch, and the condition's value, to the next program; or None to give up.
Choose: TypeAlias = Callable[["Program", Array], "Program | None"]


class Program:
    """Steps that run in order, and then either outputs or a branch."""

    __slots__ = ("__weakref__", "branch", "inputs", "kernels", "outputs", "steps")

    def __init__(
        self,
        inputs: Sequence[Variable],
        steps: Sequence[Step],
        outputs: Sequence[Variable],
        branch: Branch | None = None,
    ) -> None:
        self.inputs, self.steps, self.outputs, self.branch = inputs, steps, outputs, branch
        # Most programs are one run of kernels from their inputs to their outputs, which needs no variables.
        self.kernels: Kernels | None = None
        if len(steps) == 1 and (steps[0].reads, steps[0].writes) == (inputs, outputs):
            self.kernels = steps[0].action if isinstance(steps[0].action, Kernels) else None

    def bind(self, variables: Sequence[int]) -> Program:
        """Return the program for these values of the sizes' variables."""
        chain = [self]
        while chain[-1].branch:
            chain.append(chain[-1].branch.following)
        bound = self
        for program in reversed(chain):
            steps = [
                Step(step.action.bind(variables), step.reads, step.writes, step.releases)
                if isinstance(step.action, Unbound | Program)
                else step
                for step in program.steps
            ]
            branch = program.branch and replace(program.branch, following=bound)
            bound = Program(program.inputs, steps, program.outputs, branch)
        return bound

    def function_at(self, variables: Sequence[int]) -> Callable[..., list[Any]]:
        """Return what does `bind(variables).run`, with as little around it as can be."""
        if len(self.steps) == 1 and ((step := self.steps[0]).reads, step.writes) == (self.inputs, self.outputs):
            return (step.action.bind(variables) if isinstance(step.action, Unbound | Program) else step.action).run
        return (self.bind(variables) if variables else self).run

    def run(self, inputs: Sequence[Any], donation: Donation | None = None) -> list[Any]:
        """Return new arrays for the outputs, given inputs that are on the back end's device.

        Donated inputs may be overwritten instead, once nothing can fail.
        """
        if self.kernels:
            return self.kernels.run(inputs, donation)
        outputs = self.execute(dict(zip(self.inputs, inputs, strict=True)), donation)
        assert outputs is not None
        return outputs

    def execute(
        self, values: dict[Variable, Any], donation: Donation | None = None, choose: Choose | None = None
    ) -> list[Any] | None:
        """Run on the variables in `values`, through any branches. Return the outputs, or None if `choose` gives up."""
        program: Program | None = self
        while program:
            for step in program.steps:
                results = step.action.run([values[variable] for variable in step.reads], donation)
                values.update(zip(step.writes, results, strict=True))
                del results  # Or a result that nothing reads would live through the next step.
                for variable in step.releases:
                    values.pop(variable, None)
            if program.branch is None:
                return [values[variable] for variable in program.outputs]
            assert choose
            program = choose(program, values[program.branch.condition])
        return None
