"""Running a function on tensors without values, to find its graph and what each call must do around it."""

import contextlib
import gc
import os
import threading
from collections.abc import Callable, Container, Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .. import tree
from .._tensor import Tensor
from ..dispatch import Holder, unknown_value_error, wrap
from ..ir import primitives as p
from ..ir.node import Graph, Node, in_order
from ..kernels.backend import Array
from ..kernels.counters import counters
from ..kernels.interrupts import Hold
from ..parameter import Parameter, is_plain_tensor
from ..printing import printing_traced
from ..recording import Trace
from ..scalars import ScalarTape, TracedFloat
from .observer import Observer
from .watch import Guard, Watcher, key_of

# While a Cell is traced its attributes hold tensors without values, which no other trace may meet.
tracing_lock = threading.RLock()
_paused_collection: list[bool] = []  # For each running trace, whether it has switched the garbage collector off.


def _forget_traces() -> None:
    """In a forked child, undo what another thread's trace would have."""
    tracing_lock._at_fork_reinit()  # type: ignore[attr-defined]
    while _paused_collection:
        if _paused_collection.pop():
            gc.enable()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_traces)


class Arguments(NamedTuple):
    """The arguments of one call, taken apart. Calls with equal `key` can share a plan."""

    key: Hashable
    leaves: list[Any]
    structure: tree.Structure
    tensors: list[Tensor]
    floats: list[float]


def _is_float(leaf: Any) -> bool:
    return isinstance(leaf, float | np.floating)


def check_visible(result: Any) -> None:
    """Refuse a result that holds tensors where `tree.flatten` cannot find them."""
    for leaf in tree.flatten(result)[0]:
        attributes = getattr(leaf, "__dict__", {}) if not (callable(leaf) or isinstance(leaf, Tensor)) else {}
        slots = [getattr(leaf, name, None) for name in getattr(leaf, "__dataclass_fields__", ())]
        items = list(leaf.values()) if isinstance(leaf, dict) else []
        if any(map(is_plain_tensor, tree.flatten([*attributes.values(), *slots, *items])[0])):
            raise TypeError(f"return tensors in tuples, lists or dicts, not in a {type(leaf).__name__}")


def take_apart(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
    """Sort a call's arguments into tensors, floats, and the rest, on which a plan is specialized."""
    leaves, structure = tree.flatten((args, kwargs))
    leaves = [Tensor(leaf) if isinstance(leaf, np.ndarray) else leaf for leaf in leaves]
    key: tuple[Any, ...] = structure, *[type(leaf) if _is_float(leaf) else key_of(leaf) for leaf in leaves]
    return Arguments(key, leaves, structure, list(filter(is_plain_tensor, leaves)), list(filter(_is_float, leaves)))


class Output(NamedTuple):
    """In a traced result, stands for the graph's output of this number."""

    number: int


class Traced(NamedTuple):
    """A function's graph, and how to feed it and use its outputs.

    The graph's inputs are the tensor arguments, then `captured`, `literals` and `float_inputs`.
    """

    graph: Graph
    guard: Guard | None  # None if the trace holds for one call only.
    scalars: ScalarTape
    varying_floats: Container[int]
    argument_count: int
    captured: list[Holder]
    literals: list[Array]
    float_inputs: list[tuple[int, np.dtype]]
    writes: list[tuple[int, int]]  # The number of an argument or captured tensor, and of the output it gets.
    attributes: list[tuple[object, str]]
    result_structure: tree.Structure  # Of (the result, *the values of `attributes`).
    result_leaves: list[Any]
    kept_alive: Any


@contextlib.contextmanager
def _no_collection() -> Iterator[None]:
    """Put off garbage collection, whose finalizers and callbacks would be taken for the traced function's code."""
    _paused_collection.append(gc.isenabled())
    gc.disable()
    try:
        yield
    finally:
        if _paused_collection and _paused_collection.pop():
            gc.enable()


def trace(
    function: Callable[..., Any], arguments: Arguments, observer: Observer, varying_floats: Container[int] = ()
) -> Traced:
    """Trace one call. The floats whose numbers are in `varying_floats` become inputs; the others, constants."""
    counters.traces += 1
    scalars = ScalarTape(arguments.floats)
    floats = iter(
        TracedFloat(scalars, number, value) if number in varying_floats else scalars.require(number, value)
        for number, value in enumerate(arguments.floats)
    )
    inputs = [p.input_(shape=tensor.shape, dtype=tensor._value.dtype) for tensor in arguments.tensors]
    proxies = list(map(wrap, inputs))
    unused = iter(proxies)
    leaves = [next(unused) if is_plain_tensor(x) else next(floats) if _is_float(x) else x for x in arguments.leaves]
    args, kwargs = tree.unflatten(arguments.structure, leaves)
    static = [leaf for leaf in arguments.leaves if not is_plain_tensor(leaf)]

    recording, watcher = Trace(scalars, observer.observe), Watcher(function, static)
    recording.origins.update(zip(inputs, arguments.tensors, strict=True))
    observer.follow(recording, inputs)
    with Hold(is_on=False) as hold, tracing_lock:
        try:
            with _no_collection(), printing_traced(), recording.active(), watcher.active():
                result = function(*args, **kwargs)
            hold.start()
        finally:
            assigned = recording.undo_attributes()

    outputs: list[Node] = []

    def output_for(tensor: Holder) -> Output:
        outputs.append(recording.read(tensor))
        return Output(len(outputs) - 1)

    check_visible(result)
    returned = len(tree.flatten(result)[0])
    result_leaves, structure = tree.flatten((result, *(value for _, _, value in assigned)))
    for number, leaf in enumerate(result_leaves):
        if is_plain_tensor(leaf) or (isinstance(leaf, Parameter) and number < returned):
            result_leaves[number] = output_for(leaf)
    changed = [proxy._value is not node for proxy, node in zip(proxies, inputs, strict=True)]
    changed += [id(tensor) in recording.written for tensor, _ in recording.captured]
    captured = [tensor for tensor, _ in recording.captured]
    writes = [(number, output_for(x).number) for number, x in enumerate([*proxies, *captured]) if changed[number]]

    inputs += [node for _, node in recording.captured]
    literals = _literals(
        [*outputs, *recording.effects, *observer.observed], {*inputs, *recording.float_inputs.values()}
    )
    attributes = [(owner, name) for owner, name, _ in assigned]
    for owner, name in recording.consulted:
        watcher.watch_attribute(owner, name)
    return Traced(
        Graph([*inputs, *literals, *recording.float_inputs.values()], outputs, recording.effects),
        watcher.finish(attributes),
        scalars,
        varying_floats,
        len(proxies),
        captured,
        list(literals.values()),
        list(recording.float_inputs),
        writes,
        attributes,
        structure,
        result_leaves,
        (function, static),
    )


def _literals(outputs: list[Node], inputs: set[Node]) -> dict[Node, Array]:
    """Return the inputs that the function made from arrays. Any other unknown input is another trace's."""
    literals = {}
    for node in in_order(outputs, inputs.__contains__):
        if node.primitive is p.input_:
            if node.value is None:
                raise unknown_value_error(node, node)
            literals[node] = node.value
    return literals
