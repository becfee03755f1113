"""Running a function on tensors without values, to find its graph and what each call must do around it."""

from collections.abc import Callable, Container, Hashable
from typing import Any, NamedTuple

import numpy as np

from ...compiler.ir import primitives as p
from ...compiler.ir.graph import Graph, in_program_order
from ...compiler.ir.node import Node
from ...errors import calls_for_user
from ...kernels.backend import Array
from ...kernels.counters import counters
from ...kernels.interrupts import Hold
from .. import tree
from ..tensor.parameter import Parameter, is_plain_tensor
from ..tensor.recording import unknown_value_error
from ..tensor.scalars import ScalarTape, TracedFloat
from ..tensor.tensor import Tensor, dtype_of, wrap
from .guard import Guard, key_of
from .hooks import Hooks, tracing_lock
from .observer import Observer
from .trace import Trace
from .watcher import Watcher


class Arguments(NamedTuple):
    """The arguments of one call, taken apart. Calls with equal `key` can share a compiled trace."""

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
    """Sort a call's arguments into tensors, floats, and the rest, on which a compiled trace is specialized."""
    leaves, structure = tree.flatten((args, kwargs))
    leaves = [Tensor(leaf) if isinstance(leaf, np.ndarray) else leaf for leaf in leaves]
    key: tuple[Any, ...] = structure, *[type(leaf) if _is_float(leaf) else key_of(leaf) for leaf in leaves]
    return Arguments(key, leaves, structure, list(filter(is_plain_tensor, leaves)), list(filter(_is_float, leaves)))


class Output(NamedTuple):
    """In a traced result, stands for the graph's output of this number."""

    number: int


class Traced(NamedTuple):
    """A function's graph, and how to feed it and use its outputs.

    The graph's inputs are the tensor arguments, then `captured`, `literals` and `float_inputs`. Its nodes include those
    whose values Python has used.
    """

    graph: Graph
    guard: Guard | None  # None if the trace holds for one call only.
    scalars: ScalarTape
    varying_floats: Container[int]
    argument_count: int
    captured: list[Tensor]
    literals: list[Array]
    float_inputs: list[tuple[int, np.dtype]]
    writes: list[tuple[int, int]]  # The number of an argument or captured tensor, and of the output it gets.
    attributes: list[tuple[object, str]]
    result_structure: tree.Structure  # Of (the result, *the values of `attributes`).
    result_leaves: list[Any]
    kept_alive: Any  # What the call's key knows by id.


@calls_for_user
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
    recording = Trace(scalars, observer.observe)
    inputs = [recording.placeholder(tensor.shape, dtype_of(tensor)) for tensor in arguments.tensors]
    proxies = list(map(wrap, inputs))
    unused = iter(proxies)
    leaves = [next(unused) if is_plain_tensor(x) else next(floats) if _is_float(x) else x for x in arguments.leaves]
    args, kwargs = tree.unflatten(arguments.structure, leaves)
    static = [leaf for leaf in arguments.leaves if not is_plain_tensor(leaf)]

    watcher = Watcher(function, static)
    recording.origins.update(zip(inputs, arguments.tensors, strict=True))
    observer.follow(recording, inputs)
    with Hold(is_on=False) as hold, tracing_lock:
        try:
            with recording, Hooks(watcher):
                result = function(*args, **kwargs)
            hold.start()
        finally:
            assigned = recording.undo_attributes()

    outputs: list[Node] = []

    def output_for(tensor: Tensor) -> Output:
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
    float_inputs = list(recording.float_inputs.values())
    nodes = in_program_order([*outputs, *observer.observed], {*inputs, *float_inputs}.__contains__, recording.effects)
    literals = _literals(nodes)
    nodes = [node for node in nodes if node not in literals]
    attributes = [(owner, name) for owner, name, _ in assigned]
    return Traced(
        graph=Graph([*inputs, *literals, *float_inputs], nodes, outputs, recording.effects),
        guard=watcher.finish(attributes),
        scalars=scalars,
        varying_floats=varying_floats,
        argument_count=len(proxies),
        captured=captured,
        literals=list(literals.values()),
        float_inputs=list(recording.float_inputs),
        writes=writes,
        attributes=attributes,
        result_structure=structure,
        result_leaves=result_leaves,
        kept_alive=(function, static),
    )


def _literals(nodes: list[Node]) -> dict[Node, Array]:
    """Return the inputs that the function made from arrays. Any other unknown input is another trace's."""
    literals = {node: node.value for node in nodes if node.primitive is p.input_}
    for node, array in literals.items():
        if array is None:
            raise unknown_value_error(node, node)
    return literals
