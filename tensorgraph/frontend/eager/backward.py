"""The backward pass over a tape's entries: one at a time, or as one plan that later steps and other sizes reuse."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ...compiler.ir import primitives as p
from ...compiler.ir.graph import Graph, Scope, graph_of
from ...compiler.ir.interpreter import WITHOUT_WARNINGS
from ...compiler.ir.node import Node
from ...compiler.program.computation import Computation, policy
from ...compiler.program.versions import Numbers
from ...compiler.transforms.reverse import gradient_dtype
from ...compiler.transforms.split import applied
from ...kernels.backend import Array
from ..settings import settings
from ..tensor import evaluation
from ..tensor.dispatch import apply
from ..tensor.promotion import constant, convert
from ..tensor.recording import settle
from ..tensor.tensor import Tensor, wrap
from .calls import Version
from .entries import Entry, Result
from .operators import operator as as_operator

Value = TypeVar("Value")

_MOST_PLANS = 64
_MOST_PLANNED_ENTRIES = 2_000  # For a plan at first sight. Planning takes about a millisecond for each.
_RUNS_BEFORE_PLAN = 16
_MOST_UNREPEATED = 6  # After so many plans that never ran again, the program's steps probably all differ.


class _Step(NamedTuple):
    """An entry without its arrays and sizes; or, without a version, an alias that passes its gradient on."""

    version: Version | None
    position: int
    addresses: tuple[int, ...]


def gradients_by_entries(
    scope: Scope, seeds: Sequence[tuple[Node, Node | None]], targets: Sequence[Sequence[Node]]
) -> list[Tensor] | None:
    """Return what `gradients` would build nodes for; or None if more than entries lie between outputs and targets.

    A seed of None stands for ones. It uses the entries up, and no gradient can be taken of its results.
    """
    backend, wanted = settings.backend, [node.position for group in targets for node in group]
    first = min(wanted, default=0)  # What came before depends on no target.
    seeds = [(output, seed) for output, seed in seeds if output.position >= first]
    if backend.probe or (found := _reached([output for output, _ in seeds], first, scope)) is None:
        return None
    steps, entries = found
    outputs, arrays = [output.position for output, _ in seeds], [_seed_array(*seed) for seed in seeds]
    key = backend, steps, tuple(outputs), tuple(wanted), *[(len(array.shape), array.dtype) for array in arrays]
    if plan := _plans.find(key, entries):
        totals = plan.run(arrays, entries)
    else:
        given = zip(outputs, arrays, strict=True)
        totals = WITHOUT_WARNINGS.copy().run(_swept, steps, given, set(wanted), _one_at_a_time(entries), _sum)
    results, owners = [], {_owner(array) for array in arrays}
    for group in targets:
        like = group[0]
        array: Any = totals.get(like.position)
        for node in group[1:]:  # A weight has a further node after each write.
            if (part := totals.get(node.position)) is not None:
                array = part if array is None else _add(wrap(array), wrap(part))._value
        if array is None:
            array = _filled(0, like.shape, like.dtype)._value
        elif array.dtype != like.dtype:
            array = convert(wrap(array), like.dtype)._value
        results.append(wrap(array.copy() if (owner := _owner(array)) in owners else array))  # None share memory.
        owners.add(owner)
    return results


def _owner(array: Array) -> int:
    return id(array if array.base is None else array.base)


def _seed_array(output: Node, seed: Node | None) -> Any:
    dtype = gradient_dtype(output)
    if seed is None:
        return _filled(1, output.shape, dtype)._value if output.shape else np.array(1, dtype)
    if seed.primitive is p.broadcast and seed.operands[0].shape == seed.shape:
        seed = seed.operands[0]
    return settle(convert(wrap(evaluation.evaluate([seed])[0] if seed.value is None else seed.value), dtype))


@as_operator
def _filled(number: int, shape: tuple[int, ...], dtype: np.dtype) -> Tensor:
    return apply(p.broadcast, constant(number, dtype), shape=shape)


@as_operator
def _add(first: Tensor, second: Tensor) -> Tensor:
    return apply(p.add, first, second)


def _sum(first: Any, second: Any) -> Any:
    if type(first) is np.ndarray is type(second) and first.size < policy.kernel_elements and settings.backend.is_host:
        return np.asarray(first + second)
    return _add(wrap(first), wrap(second))._value


def _reached(outputs: Sequence[Node], first: int, scope: Scope) -> tuple[tuple[_Step, ...], list[Entry]] | None:
    """Return the steps that the outputs' gradients pass through, last first, and the entries among them."""
    steps: dict[int, Any] = {}
    entries: list[Entry] = []
    pending: list[Any] = [node.entry if type(node) is Result else node for node in outputs]
    while pending:
        item = pending.pop()
        if item.scope is not scope and item.scope is not None:
            return None
        if (position := item.position) < first or position in steps:
            continue
        if type(item) is Entry:
            if item.saved is None:
                return None
            steps[position] = item.call.version, position, item.addresses
            entries.append(item)
            pending += item.sources
        elif item.primitive is p.identity:
            if (source := item.operands[0]).position >= first:
                steps[position] = None, position, (source.position,)
                pending.append(source.entry if type(source) is Result else source)
        elif item.primitive not in (p.stop_gradient, p.input_):
            return None
    entries.sort(key=operator.attrgetter("position"), reverse=True)
    return tuple(map(steps.__getitem__, sorted(steps, reverse=True))), entries


def _swept(
    steps: Sequence[_Step],
    seeds: Iterable[tuple[int, Value]],
    wanted: Collection[int],
    through: Callable[[Version, list[Value | None]], Sequence[Value | None]],
    add: Callable[[Value, Value], Value],
) -> dict[int, Value]:
    """Return the gradients at the wanted positions. `through` gives an entry's, from those of its results."""
    totals: dict[int, Value] = {}
    for address, seed in seeds:
        totals[address] = add(totals[address], seed) if address in totals else seed
    for version, position, addresses in steps:
        gradients: Sequence[Value | None]
        if version is None:
            gradients = [totals.get(position) if position in wanted else totals.pop(position, None)]
        elif version.seed_count == 1:
            gradients = through(version, [totals.pop(position, None)])
        else:
            gradients = through(version, [totals.pop(position + n, None) for n in range(version.seed_count)])
        for address, gradient in zip(addresses, gradients, strict=False):
            if gradient is not None:
                totals[address] = add(totals[address], gradient) if address in totals else gradient
    return {position: total for position, total in totals.items() if position in wanted}


def _one_at_a_time(entries: list[Entry]) -> Callable[[Version, list[Any]], list[Any]]:
    unused = iter(entries)

    def through(version: Version, seeds: list[Any]) -> list[Any]:
        entry = next(unused)
        saved, entry.saved = entry.saved or (), None
        given = seeds if len(seeds) == 1 and seeds[0] is not None else [seed for seed in seeds if seed is not None]
        if not given:
            return []
        if len(given) == len(seeds):
            runner, are_given = entry.call.backward
        else:
            computation, are_given = version.backward(tuple([seed is not None for seed in seeds]))
            runner = computation.runner(entry.call.sizes)
        gradients = runner.run([*given, *saved])
        if len(gradients) == len(are_given):
            return gradients
        found = iter(gradients)
        return [next(found) if is_given else None for is_given in are_given]

    return through


class _Plan:
    """A whole backward pass as one computation. Its numbers are the seeds' extents, and then each entry's sizes."""

    def __init__(self, key: tuple[Any, ...], is_large: bool) -> None:
        backend, self._steps, self._outputs, self._wanted, *self._seed_types = key
        self._computation = Computation(self._graph_for, backend)
        if is_large:
            self._computation.compile_always()
        self._found: list[int] = []  # The positions that get a gradient.

    def run(self, seeds: list[Array], entries: list[Entry]) -> dict[int, Any]:
        """Return the gradients at the wanted positions."""
        inputs, numbers = list(seeds), [extent for seed in seeds for extent in seed.shape]
        for entry in entries:
            inputs += entry.saved or ()
            numbers += entry.call.sizes
            entry.saved = None
        gradients = self._computation.runner(tuple(numbers))(inputs)
        return dict(zip(self._found, gradients, strict=True))

    def _graph_for(self, numbers: Numbers) -> Graph:
        unused, scope, graphs = iter(numbers), Scope(), dict[Hashable, Graph]()
        inputs = [p.input_(shape=_next(rank, unused), dtype=dtype) for rank, dtype in self._seed_types]

        def through(version: Version, seeds: list[Node | None]) -> list[Node | None]:
            assert version.traced.derivative
            sizes = _next(len(version.region.places), unused)
            if (name := (version, *map(id, sizes))) not in graphs:  # Equal layers share one.
                graphs[name] = version.bound(version.traced.derivative.graph, sizes)
            graph = graphs[name]
            for seed, node in zip(seeds, graph.inputs, strict=False):
                if seed and seed.shape != node.shape:  # Comparing them also tells that two sizes are the same.
                    raise AssertionError(f"a gradient of shape {seed.shape} has reached a result of shape {node.shape}")
            inputs.extend(saved := [p.input_(shape=x.shape, dtype=x.dtype) for x in graph.inputs[len(seeds) :]])
            return applied(graph, seeds, saved, scope) if any(seeds) else []

        seeds = list(zip(self._outputs, inputs, strict=True))
        totals = _swept(self._steps, seeds, set(self._wanted), through, lambda x, y: scope.append(p.add(x, y)))
        self._found = list(totals)
        return graph_of(inputs, list(totals.values()))


def _next(count: int, numbers: Iterator[int]) -> tuple[int, ...]:
    return tuple(itertools.islice(numbers, count))


class _Plans:
    """Decides which backward passes get a plan: large ones at once, and others when they have come often."""

    def __init__(self) -> None:
        self._known: dict[Hashable, list[Any]] = {}  # How often each has run, its plan, and when it ran last.
        self._clock = itertools.count()
        self._unrepeated = 0

    def find(self, key: tuple[Any, ...], entries: list[Entry]) -> _Plan | None:
        """Count a backward pass, and return its plan if it should have one."""
        if len(entries) < 2 or (policy.is_deterministic and not _is_worth_a_plan(entries)):
            return None
        known = self._known.setdefault(key, [0, None, 0])  # A key is long, so it is looked up only once.
        known[0], known[2] = known[0] + 1, next(self._clock)
        if len(self._known) > _MOST_PLANS:
            self._known.pop(min(self._known.copy().items(), key=lambda item: item[1][2])[0], None)
        if known[1] is not None or policy.is_deterministic:
            known[1], self._unrepeated = known[1] or _Plan(key, is_large=True), 0
        elif known[0] > _RUNS_BEFORE_PLAN or (self._unrepeated < _MOST_UNREPEATED and _is_worth_a_plan(entries)):
            known[1] = _Plan(key, any(entry.call.runner.is_large for entry in entries))
            self._unrepeated += 1
        return known[1]


def _is_worth_a_plan(entries: list[Entry]) -> bool:
    return len(entries) <= _MOST_PLANNED_ENTRIES and any(entry.call.runner.is_large for entry in entries)


_plans = _Plans()


def forget_plans() -> None:
    """Drop the plans of all backward passes."""
    global _plans
    _plans = _Plans()
