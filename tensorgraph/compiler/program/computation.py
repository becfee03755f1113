"""Work that eager mode does again and again: in NumPy while it is small and rare, and else as kernels.

Loading the compiler takes a second, and a new kernel a tenth of one. So large work is compiled at once, and other work
only when the program has shown that it will run for long enough.
"""

from __future__ import annotations

import enum
import math
import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any, cast

from ...kernels.backend import Backend
from ...kernels.counters import counters
from ...kernels.interrupts import WeakTable
from ..ir import primitives as p
from ..ir.graph import Graph
from ..ir.interpreter import WITHOUT_WARNINGS
from ..ir.node import Kind, Node, Primitive, Typed
from ..passes.simplify import simplify
from .build import Donors, compile_graph
from .in_numpy import in_numpy
from .program import Donation, Program
from .versions import Numbers, Recent, Versions

_MULTIPLY_ADDS_PER_ELEMENT = 8
_MANY_ELEMENTS = 1 << 15  # From here on, a kernel gains by its threads and by memory from the pool.
_CHEAP = 10  # In a primitive's `cost`.

# Rough times in NumPy, in microseconds. They are counted and not measured, so that a program repeats its choices.
_PER_NODE, _PER_ELEMENT = 2.0, 0.001
_WORTH_A_KERNEL = 30  # For the elements of one call, once the compiler is loaded.
_HOT, _HOT_CALLS = 2_000, 32  # For all calls of one computation.
_WORTH_THE_COMPILER = 250_000  # For all calls of all computations.


class Policy:
    """When work is compiled. NumPy and kernels may round differently, so this can change a result's last bits."""

    kernel_elements: float = 1 << 17  # Work on so many elements is always compiled.
    is_deterministic = False  # Whether that is the only rule, and no program takes sizes.

    def __init__(self) -> None:
        self.period = 0  # Only what has run in this period counts toward being hot.
        self.promoted = WeakTable()  # The runners that have left NumPy.
        self.restart()

    def restart(self) -> None:
        """Forget what has run, so that a program which starts again makes the same choices again."""
        self.period += 1
        self.microseconds, self._launches = 0.0, counters.launches
        for runner in self.promoted.objects():
            runner.demote()
        self.promoted.clear()

    @property
    def affords_compiler(self) -> bool:
        """Whether kernels have run already, or NumPy for so long that the compiler is worth loading."""
        return counters.launches != self._launches or self.microseconds >= _WORTH_THE_COMPILER


policy = Policy()


def elements_of(primitive: Primitive, operands: Sequence[Typed], shape: Sequence[int]) -> float:
    """Return how many elements a primitive works on."""
    if primitive.kind is Kind.LOOP:  # Its body is a program in any case.
        return math.inf
    if primitive.keeps_layout or primitive is p.constant or primitive.kind in (Kind.CALL, Kind.COMPOSITE, Kind.RESULT):
        return 0
    elements = math.prod(shape)
    if primitive.contraction:
        products = elements * math.prod(primitive.contraction.depth(*operands)) // _MULTIPLY_ADDS_PER_ELEMENT
        return max(products, *(math.prod(operand.shape) for operand in operands))
    if primitive.name.startswith("attention"):  # NumPy would store its scores.
        return math.prod(operands[0].shape[:-1]) * operands[1].shape[-2]
    if primitive.kind in (Kind.REDUCTION, Kind.ROUTINE):
        return max(elements, math.prod(operands[-1].shape))
    return elements


class _Size(enum.Enum):
    LARGE = enum.auto()  # Always runs as kernels.
    MIDDLE = enum.auto()  # Runs as kernels from its second call on, if the compiler is affordable.
    SMALL = enum.auto()  # Must also be hot.
    TRIVIAL = enum.auto()  # Is as quick in NumPy.


class Computation:
    """A graph for any values of some numbers. `graph_for` builds it, from ints or from sizes.

    `donors` are as for `compile_graph`. If the outputs `may_share` memory, one that only reshapes an input is no copy.
    """

    def __init__(
        self,
        graph_for: Callable[[Numbers], Graph],
        backend: Backend,
        start_open: bool = False,
        donors: Donors | None = None,
        may_share: bool = False,
    ) -> None:
        self.graph_for, self.backend, self.donors, self.may_share = graph_for, backend, donors, may_share
        self._programs = Versions[Program](start_open)
        self._runners: dict[Hashable, Runner] = {}
        self._recent = Recent()
        # The least numbers at which the work has had each size. From those on, no graph is built for an estimate.
        self.least: dict[_Size, Numbers] = {}
        self._period, self._calls, self._microseconds = 0, 0, 0.0

    def runner(self, numbers: tuple[int, ...] = ()) -> Runner:
        """Return what runs the graph for some numbers."""
        if (runner := self._runners.get(numbers)) is None:
            self._runners.pop(self._recent.add(numbers), None)
            runner = self._runners[numbers] = Runner(self, numbers)
        return runner

    def note(self, size: _Size, numbers: Numbers) -> None:
        """Note that the work has some size at these numbers."""
        self.least[size] = list(map(min, numbers, self.least.get(size, numbers)))

    def compile_always(self) -> None:
        """Count the work as large for all numbers."""
        self.least[_Size.LARGE] = ()

    def kernels_for(self, numbers: Numbers) -> Callable[..., list[Any]]:
        """Return the `run` of the compiled graph."""
        program, _, variables = next(self._programs.fitting(numbers), None) or self._programs.add(
            numbers,
            lambda sizes, _: compile_graph(self.graph_for(sizes), self.backend, self.donors),
            not policy.is_deterministic,
        )
        return program.function_at(variables)

    def is_hot_after(self, size: _Size | None, microseconds: float) -> bool:
        """Count a call in NumPy, and tell whether there have been enough for kernels."""
        if self._period != policy.period:
            self._period, self._calls, self._microseconds = policy.period, 0, 0.0
        self._calls += 1
        self._microseconds += microseconds
        return self._calls > _HOT_CALLS and self._microseconds > _HOT if size is _Size.SMALL else self._calls > 1


class Runner:
    """A computation at some numbers. Its `run` is like `Program.run`, but may give NumPy's warnings."""

    __slots__ = ("__weakref__", "_computation", "_in_numpy", "_kernels", "_numbers", "_size", "microseconds", "run")
    run: Callable[..., list[Any]]

    def __init__(self, computation: Computation, numbers: Numbers) -> None:
        self._computation, self._numbers = computation, numbers
        self._in_numpy: Any = None
        self._kernels: Any = None
        self.microseconds = math.inf  # Of a call in NumPy, once that is estimated.
        self._size: _Size | None = None
        for size, least in computation.least.items():
            if self._size is not _Size.LARGE and all(map(operator.ge, numbers, least)):
                self._size = size
        if not (self._size is _Size.LARGE or (self._size and policy.affords_compiler)):
            self._estimate()
        self.run = self._compile_and_run if self._size is _Size.LARGE else self._count_and_run
        if self._size is _Size.TRIVIAL:
            self.run = cast(Callable[..., list[Any]], self._in_numpy)

    def _estimate(self) -> None:
        """Find the size of the work, and unless it is large, how to do it in NumPy."""
        computation, numbers = self._computation, self._numbers
        graph, backend = simplify(computation.graph_for(numbers)), computation.backend
        nodes = [node for node in graph.nodes if not (node.primitive.keeps_layout or node.primitive is p.constant)]
        elements = [elements_of(node.primitive, node.operands, node.shape) for node in nodes]
        work = _PER_ELEMENT * sum(count * node.primitive.cost for count, node in zip(elements, nodes, strict=True))
        is_free = computation.may_share and all(node.primitive.keeps_layout for node in graph.nodes)
        largest = max([*elements, *(node.size for node in graph.outputs)], default=0)
        if not is_free and (largest >= policy.kernel_elements or not backend.is_host):
            self._size = _Size.LARGE
        elif policy.is_deterministic or is_free or _is_as_quick_as_a_kernel(nodes):
            self._size = _Size.TRIVIAL
        else:
            self._size = _Size.MIDDLE if work >= _WORTH_A_KERNEL or largest >= _MANY_ELEMENTS else _Size.SMALL
        if self._size in (_Size.LARGE, _Size.MIDDLE):
            computation.note(self._size, numbers)
        if self._size is not _Size.LARGE:
            self._in_numpy, self.microseconds = (
                in_numpy(graph, backend, computation.may_share),
                work + _PER_NODE * len(nodes),
            )

    def __call__(self, inputs: Sequence[Any], donation: Donation | None = None) -> list[Any]:
        """Return the outputs."""
        return WITHOUT_WARNINGS.copy().run(self.run, inputs, donation)

    @property
    def is_large(self) -> bool:
        """Whether it runs as kernels whatever has run before."""
        return self._size is _Size.LARGE

    def demote(self) -> None:
        """Run in NumPy again, until it is hot again."""
        self.run = self._count_and_run

    def _compile_and_run(self, inputs: Sequence[Any], donation: Donation | None = None) -> list[Any]:
        self._kernels = self._kernels or self._computation.kernels_for(self._numbers)
        self.run = self._kernels
        return self.run(inputs, donation)

    def _count_and_run(self, inputs: Sequence[Any], donation: Donation | None = None) -> list[Any]:
        if self._computation.is_hot_after(self._size, self.microseconds) and policy.affords_compiler:
            policy.promoted.add(self)
            if self._size is _Size.SMALL:
                self._computation.note(_Size.MIDDLE, self._numbers)
            return self._compile_and_run(inputs, donation)
        if self._in_numpy is None:
            self._estimate()
        if self._size is _Size.LARGE:
            return self._compile_and_run(inputs, donation)
        policy.microseconds += self.microseconds
        return self._in_numpy(inputs)


def _is_as_quick_as_a_kernel(nodes: Sequence[Node]) -> bool:
    """Tell whether some work is nothing but calls, or one cheap pass over little memory."""
    kinds = [node.primitive.kind for node in nodes if node.primitive.kind is not Kind.RESULT]
    if len(kinds) == 1 and kinds[0] in (Kind.ELEMENTWISE, Kind.MOVEMENT, Kind.LEAF):
        return (
            nodes[0].primitive.cost < _CHEAP
            and nodes[0].size < _MANY_ELEMENTS
            and nodes[0].primitive is not p.transpose
        )
    return all(kind is Kind.CALL for kind in kinds)
