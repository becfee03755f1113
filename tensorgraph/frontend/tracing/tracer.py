"""Running a function on tensors without values, to find its graph and what each call must do around it."""

import weakref
from collections.abc import Callable, Container, Hashable, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from ...compiler.ir import primitives as p
from ...compiler.ir.graph import Graph, in_program_order
from ...compiler.ir.node import Node
from ...errors import calls_for_user
from ...kernels.backend import Array
from ...kernels.counters import counters
from ...kernels.interrupts import Hold
from ...kernels.language.symbols import Symbols
from .. import tree
from ..tensor.parameter import is_plain_tensor
from ..tensor.recording import unknown_value_error
from ..tensor.scalars import ScalarTape, TracedFloat
from ..tensor.tensor import Tensor, wrap
from .bytecode import compares_identity, reads_of
from .changes import Changes, Obstacle
from .guard import Guard, Place, ids_of_keys
from .hooks import Hooks, tracing_lock
from .observer import Observer
from .opening import Opening, Varying
from .pattern import Found, OpenLeaf, is_float, key_of
from .stores import Outcome, Output, Store, is_record, update_attributes
from .trace import Trace
from .watcher import Watcher

_NOTHING_VARIES = Varying()


class Arguments(NamedTuple):
    """The arguments of one call, taken apart. Calls with equal `key` can share a compiled trace."""

    key: Hashable
    leaves: Sequence[Any]
    structure: tree.Structure
    tensors: Sequence[Tensor]
    floats: Sequence[float]
    given: Sequence[Any]  # The leaves as they came, with arrays as arrays; and then the containers around them.

    @property
    def containers(self) -> Sequence[Any]:
        """The lists, dicts and records."""
        return self.given[len(self.leaves) :]

    @property
    def records(self) -> list[Any]:
        """The objects that count by their fields."""
        return [each for each in self.containers if not isinstance(each, list | dict)]


def check_visible(result: Any) -> None:
    """Refuse a result that holds tensors where `tree.flatten` cannot find them."""
    for leaf in tree.flatten(result)[0]:
        if isinstance(leaf, Tensor):
            continue
        attributes = {} if callable(leaf) else getattr(leaf, "__dict__", {})
        slots = [getattr(leaf, name, None) for name in getattr(leaf, "__dataclass_fields__", ())]
        items = list(leaf.values()) if isinstance(leaf, dict) else []
        if any(map(is_plain_tensor, tree.flatten([*attributes.values(), *slots, *items])[0])):
            raise TypeError(f"return tensors in tuples, lists or dicts, not in a {type(leaf).__name__}")


def _parts_of(
    args: tuple[Any, ...], kwargs: dict[str, Any], records: Container[type]
) -> tuple[list[Any], tree.Structure, list[Any]]:
    """Return the leaves of some arguments, their structure, and the lists, dicts and records among them."""
    containers: list[Any] = []

    def opens(item: Any) -> bool:
        if not tree.is_container(item) and (type(item) not in records or any(item is x for x in containers)):
            return False
        if not isinstance(item, tuple) and item is not kwargs:
            containers.append(item)
        return True

    return *tree.flatten((args, kwargs), opens), containers


def take_apart(args: tuple[Any, ...], kwargs: dict[str, Any], records: Container[type] = ()) -> Arguments:
    """Sort a call's arguments into tensors, floats, and the rest, on which a compiled trace is specialized.

    An object of one of the types in `records` counts by its fields, and any other by its identity.
    """
    given, structure, containers = _parts_of(args, kwargs, records)
    leaves: list[Any] = [Tensor(leaf) if isinstance(leaf, np.ndarray) else leaf for leaf in given]
    key: tuple[Any, ...] = structure, *[type(leaf) if is_float(leaf) else key_of(leaf) for leaf in leaves]
    tensors, floats = list(filter(is_plain_tensor, leaves)), list(filter(is_float, leaves))
    return Arguments(key, leaves, structure, tensors, floats, given + containers)


class Traced(NamedTuple):
    """A function's graph, and how to feed it and use its outputs.

    The graph's inputs are the tensor arguments, then `captured`, `literals` and `float_inputs`. Its nodes include those
    whose values Python has used.
    """

    graph: Graph
    guard: Guard
    is_reusable: bool  # Or else the trace holds for one call only.
    obstacle: Obstacle | None  # Then it is not reusable.
    changed: list[Place]  # The places that it both depends on and changes.
    symbols: Symbols
    open_arguments: dict[int, OpenLeaf]  # By the leaves' numbers.
    fixed_arguments: list[tuple[int, Hashable]]  # The rest of the arguments' key, by its places.
    shared: dict[int, Tensor]  # The arguments that it has captured, by the leaves' numbers.
    sees_identity: bool  # Whether it may have asked if two tensors are the same object.
    found: Found  # For the call that was traced.
    scalars: ScalarTape
    varying: Varying
    argument_count: int
    captured: list[Tensor]
    literals: list[Array]
    float_inputs: list[tuple[int, np.dtype]]
    writes: list[tuple[int, int]]  # The number of an argument or captured tensor, and of the output it gets.
    trained: set[int]  # The ids of the weights whose gradients it takes.
    outcome: Outcome
    kept_alive: Any  # What the call's key knows by id.


class RecordError(Exception):
    """A trace may depend on the identity of objects that it has taken for records. Its arguments are those."""


def reaches(guard: Guard, records: Sequence[Any]) -> bool:
    """Tell whether the state that a guard checks may hold one of some objects, be it weakly."""
    return not guard.held_ids.isdisjoint(map(id, records)) or any(map(weakref.getweakrefcount, records))


def _check_records(of_arguments: Sequence[Any], changes: Changes) -> None:
    """Raise if a trace can tell some records from others with the same fields. It has had copies of the arguments'."""
    guard = changes.guard
    of_places = [each for each in guard.containers.values() if not isinstance(each, tree.CONTAINERS)]
    if not (of_arguments or of_places):
        return
    if any((reads := reads_of(code, code.co_filename)) and "id" in reads.globals for code in changes.codes):
        raise RecordError(*of_arguments, *of_places)
    if reaches(guard, of_arguments):
        raise RecordError(*of_arguments)
    if named := [each for each in of_places if id(each) in guard.key_ids or weakref.getweakrefcount(each)]:
        raise RecordError(*named)


def _copies_in(args: Any, kwargs: Any, leaves: Sequence[Any], records: Container[type]) -> list[Any]:
    """Return the containers of arguments that were just built around some leaves."""
    if any(type(leaf) in records for leaf in leaves):  # `take_apart` has met this one twice.
        raise RecordError(*(leaf for leaf in leaves if type(leaf) in records))
    return _parts_of(args, kwargs, records)[2]


def _stand_ins(arguments: Arguments, varying: Varying, opening: Opening, scalars: ScalarTape) -> list[Any]:
    """Return what the traced function gets for each leaf of its arguments."""
    stand_ins, floats, variation = [], iter(range(len(arguments.floats))), varying.arguments
    for number, leaf in enumerate(arguments.leaves):
        name, axes = (varying.names[number], variation.axes[number]) if variation else ("", frozenset[int]())
        if is_plain_tensor(leaf):
            leaf = opening.for_tensor(leaf, name, axes, variation and variation.first[number])
        elif is_float(leaf):
            is_input = (place := next(floats)) in varying.floats
            leaf = TracedFloat(scalars, place, leaf) if is_input else scalars.require(place, leaf)
        elif axes:
            leaf = opening.for_int(leaf, name)
        stand_ins.append(leaf)
    return stand_ins


@calls_for_user
def trace(
    function: Callable[..., Any], arguments: Arguments, observer: Observer, varying: Varying = _NOTHING_VARIES
) -> Traced:
    """Trace one call, and leave everything as it was. What is `varying` becomes an input; any other number, a constant.

    The trace's symbols are still open, since planning may add guards. Whoever has asked for sizes must close them.
    """
    counters.traces += 1
    scalars = ScalarTape(arguments.floats)
    recording = Trace(scalars, observer.observe)
    opening = Opening(recording, varying)
    scalars.symbols = opening.symbols
    leaves = _stand_ins(arguments, varying, opening, scalars)
    proxies = list(filter(is_plain_tensor, leaves))
    inputs = [proxy._value for proxy in proxies]
    shared = {number: leaf for number, leaf in enumerate(arguments.leaves) if id(leaf) in varying.shared}
    leaves = [shared.get(number, leaf) for number, leaf in enumerate(leaves)]
    args, kwargs = tree.unflatten(arguments.structure, leaves)
    records = set(map(type, arguments.records))
    copies = [(copy, tree.contents_of(copy)) for copy in _copies_in(args, kwargs, leaves, records)]
    static = [*(leaf for leaf in arguments.leaves if not is_plain_tensor(leaf)), *records]

    with Hold(is_on=False), tracing_lock, opening:
        opening.open_places()
        has_sizes = bool(opening.found.sizes)
        observer.follow(recording, inputs, has_sizes)
        watcher = Watcher(
            (function, static), opening.places, bool(opening.open_leaves or varying.floats), varying.records
        )
        with Changes(watcher, opening.open_leaves) as changes, recording, Hooks(watcher):
            result = function(*args, **kwargs)

    outputs: list[Node] = []

    def output_for(tensor: Tensor) -> Output:
        outputs.append(recording.read(tensor))
        return Output(len(outputs) - 1)

    _check_records(arguments.records, changes)
    given = {id(part): number for number, part in enumerate([*leaves, *(copy for copy, _ in copies)])}
    made = [leaf for leaf in tree.flatten(result)[0] if id(leaf) not in given and id(leaf) not in changes.known]
    check_visible([leaf for leaf in made if not (is_record(leaf) or isinstance(leaf, tree.CONTAINERS))])
    stores = [Store(tree.refill, copy, tree.contents_of(copy)) for copy, old in copies if not tree.holds(copy, old)]
    with_attributes = [copy for copy, _ in copies if isinstance(copy, list | dict) and getattr(copy, "__dict__", None)]
    stores += [Store(update_attributes, copy, tuple(vars(copy).items())) for copy in with_attributes]
    known = changes.known | ids_of_keys([*static, *arguments.containers])
    arrays = {id(leaf) for leaf, raw in zip(leaves, arguments.given, strict=False) if isinstance(raw, np.ndarray)}
    # An array has become a tensor on its way in, and stays one on its way out.
    result = tree.Copy(result, lambda leaf: wrap(recording.read(leaf)) if id(leaf) in arrays else leaf).value
    outcome = Outcome(result, stores + changes.stores, given, known, output_for)
    if opening.open_leaves and outcome.hides_numbers(known):
        raise NotImplementedError("it keeps a number that changes in an object that a compiled call cannot make anew")
    is_written = [proxy._value is not node for proxy, node in zip(proxies, inputs, strict=True)]
    is_written += [id(tensor) in recording.written for tensor, _ in recording.captured]
    captured = [tensor for tensor, _ in recording.captured]
    writes = [(number, output_for(x).number) for number, x in enumerate([*proxies, *captured]) if is_written[number]]

    inputs += [node for _, node in recording.captured]
    float_inputs = list(recording.float_inputs.values())
    nodes = in_program_order([*outputs, *observer.observed], {*inputs, *float_inputs}.__contains__, recording.effects)
    literals = _literals(nodes)
    nodes = [node for node in nodes if node not in literals]
    open_leaves, keys = opening.open_leaves, cast(tuple[Hashable, ...], arguments.key)
    return Traced(
        graph=Graph([*inputs, *literals, *float_inputs], nodes, outputs, recording.effects),
        guard=changes.guard,
        is_reusable=not (changes.obstacle or changes.is_disturbed or (outcome.has_strangers and changes.changed)),
        obstacle=changes.obstacle,
        changed=changes.changed,
        symbols=opening.symbols,
        open_arguments={n: open_leaves[id(leaf)] for n, leaf in enumerate(leaves) if id(leaf) in open_leaves},
        fixed_arguments=[(n, key) for n, key in enumerate(keys) if n and id(leaves[n - 1]) not in open_leaves],
        shared=shared,
        sees_identity=any(map(compares_identity, changes.codes)),
        found=opening.found,
        scalars=scalars,
        varying=varying,
        argument_count=len(proxies),
        captured=captured,
        literals=list(literals.values()),
        float_inputs=list(recording.float_inputs),
        writes=writes,
        trained=recording.trained,
        outcome=outcome,
        kept_alive=(function, static),
    )


def _literals(nodes: list[Node]) -> dict[Node, Array]:
    """Return the inputs that the function made from arrays. Any other unknown input is another trace's."""
    literals = {node: node.value for node in nodes if node.primitive is p.input_}
    for node, array in literals.items():
        if array is None:
            raise unknown_value_error(node, node)
    return literals
