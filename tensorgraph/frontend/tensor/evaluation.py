"""Running primitives at once: as kernels, or in NumPy if they are small and on the CPU (internal)."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from ...compiler.ir import interpreter
from ...compiler.ir import primitives as p
from ...compiler.ir.graph import Graph
from ...compiler.ir.interpreter import WITHOUT_WARNINGS
from ...compiler.ir.node import Kind, Node, Primitive
from ...compiler.ir.results import TAPE, passed_through
from ...compiler.ir.types import BOOL
from ...compiler.program.build import action_for
from ...compiler.program.computation import Computation, elements_of, policy
from ...compiler.program.in_numpy import numpy_function
from ...kernels.backend import Backend
from ..settings import settings
from .transposed import computed

_MOST_RUNNERS = 8192
_MOST_FUSED_NODES = 20_000
_RESULT = Kind.RESULT  # Looking up an enum's member is slow.

Runner = Callable[..., Any]


def known(value: Any) -> Node:
    """Return a leaf whose value is at hand: an array, or a tape, whose type nothing will ask for."""
    shape, dtype = ((TAPE,), BOOL) if type(value) is list else (value.shape, value.dtype)
    node = Node(p.input_, (), {"shape": shape, "dtype": dtype}, shape, dtype)
    node.value = computed(value)
    return node


def evaluate(roots: Sequence[Node], keeps: bool = False) -> list[Any]:
    """Compute nodes one at a time, from those whose value is known. If it `keeps` them, all on the way get theirs."""
    backend = settings.backend
    if backend.probe and (results := backend.probe.evaluate(roots, backend, keeps)):
        return results
    return _interpret(backend, interpreter.still_to_compute(roots), roots, keeps)


def _interpret(backend: Backend, order: Sequence[Node], roots: Sequence[Node], keeps: bool = False) -> list[Any]:
    def run_node(node: Node, operands: list[Any]) -> Any:
        return run_on(backend, node.primitive, operands, node.params)

    return interpreter.evaluate(order, roots, run_node, keeps)


def evaluate_together(roots: Sequence[Node]) -> list[Any]:
    """Compute nodes as `evaluate` does, but in fused kernels if some are large and none needs Python."""
    backend = settings.backend
    if backend.probe:
        return evaluate(roots)
    order = interpreter.still_to_compute(roots)
    is_large = any(
        node.size >= policy.kernel_elements for node in (*order, *(x for node in order for x in node.operands))
    )
    if not (is_large and 1 < len(order) <= _MOST_FUSED_NODES):
        return _interpret(backend, order, roots)
    # The graph is a copy on inputs. It leaves out what only gradients see, or no two would have the same structure.
    inputs: dict[Node, Node] = {}
    copies: dict[Node, Node] = {}

    def copy_of(node: Node) -> Node:
        if node.value is not None and node not in inputs:
            inputs[node] = p.input_(shape=node.shape, dtype=node.dtype)
        return inputs.get(node) or copies[node]

    for node in order:
        maker = node.operands[0] if node.primitive.kind is Kind.RESULT else node
        if maker.primitive.implement and maker.value is None:  # Kernels compute it, and its operands with it.
            copies[node] = node.copy_on(tuple(map(copy_of, node.operands)))
        elif passed := passed_through(node):
            if passed.value is None and passed not in copies:
                return _interpret(backend, order, roots)
            copies[node] = copy_of(passed)
        elif node.primitive is p.input_ or node.primitive.kind in (Kind.CALL, Kind.LOOP, Kind.RESULT):
            return _interpret(backend, order, roots)
        elif node.primitive.kind is not Kind.COMPOSITE:
            copies[node] = node.copy_on(tuple(map(copy_of, node.operands)))
    wanted = [root for root in dict.fromkeys(roots) if root.value is None]
    outputs = list(map(copy_of, wanted))
    nodes = [node for node in dict.fromkeys(copies.values()) if node.primitive is not p.input_]
    run = _shared_computation(Graph(list(inputs.values()), nodes, outputs), backend).runner()
    found = dict(zip(wanted, run([backend.place(node.value) for node in inputs]), strict=True))
    return [found.get(root, root.value) for root in roots]


@functools.lru_cache(maxsize=256)
def _shared_computation(graph: Graph, backend: Backend) -> Computation:
    return Computation(lambda _: graph, backend)


def _choose(backend: Backend, primitive: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Runner:
    """Check the operands, and return the function that runs a primitive on any of their types."""
    if probe := backend.probe:
        plain = _choose(backend.plain, primitive, operands, params)

        def watched(*operands: Any) -> Any:
            probe.saw(primitive, operands, params, result := plain(*operands))
            return result

        return watched
    shape, _ = primitive.infer(*operands, **params)
    # A constant number is no computation: on a GPU it travels with the launch that uses it.
    is_free = primitive.keeps_layout or (primitive is p.constant and not shape)
    if is_free or (
        backend.is_host and not (operands and elements_of(primitive, operands, shape) >= policy.kernel_elements)
    ):
        return numpy_function(primitive, params, shape)
    inputs = [p.input_(shape=operand.shape, dtype=operand.dtype) for operand in operands]
    node = primitive(*inputs, **params)
    runner = _shared_computation(Graph(inputs, [node], [node]), backend).runner()
    return lambda *operands: runner.run(operands)[0]


runners: dict[tuple[Any, ...], Runner] = {}  # By back end, primitive, parameters, and each operand's shape and dtype.


def _run_several(backend: Backend, primitive: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> list[Any]:
    if not primitive.decompose:
        return action_for(primitive, params, backend).run(operands)
    inputs = list(map(known, operands))
    primitive.infer(*inputs, **params)
    results = (primitive.implement or primitive.decompose)(*inputs, **params)
    return _interpret(backend, interpreter.still_to_compute(results), results)


def run(primitive: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Any:
    """Check the operands, and return the primitive's result on the current device."""
    result = run_on(backend := settings.backend, primitive, operands, params)
    if backend.probe and primitive.has_several_results:
        backend.probe.saw(primitive, operands, params, result)
    return result


def run_on(backend: Backend, primitive: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Any:
    """Check the operands, and return the primitive's result."""
    if primitive.has_several_results:
        return _run_several(backend, primitive, operands, params)
    if primitive.kind is _RESULT:
        return primitive.evaluate(*operands, **params)
    key: tuple[Any, ...] = backend, primitive, *params.items()
    operands = list(map(backend.place, operands))
    for operand in operands:
        key += operand.shape, operand.dtype
    if (runner := runners.get(key)) is None:
        if len(runners) >= _MOST_RUNNERS:
            runners.clear()
        runner = runners[key] = _choose(backend, primitive, operands, params)
    return WITHOUT_WARNINGS.copy().run(runner, *operands)
