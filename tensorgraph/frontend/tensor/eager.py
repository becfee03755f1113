"""Running primitives at once: as kernels, or in NumPy if they are small and on the CPU (internal)."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .compiler.executable import Executable, Form, executable
from .ir import interpreter
from .ir import primitives as p
from .ir.calls import first_operands, passed_through
from .ir.interpreter import QUIET
from .ir.node import Graph, Kind, Node, Primitive, as_written
from .kernels.backend import Array, Backend
from .settings import settings

KERNEL_ELEMENTS = 1 << 17  # Below this NumPy is done before a compiler could help.
_MULTIPLY_ADDS_PER_ELEMENT = 8
_MOST_RUNNERS = 8192
_MOST_FUSED_NODES = 20_000
_CALL, _RESULT = Kind.CALL, Kind.RESULT
_FREE = (p.reshape, p.identity, p.stop_gradient, p.again)

Runner = Callable[..., Any]


@functools.lru_cache(maxsize=256)
def executable_of(form: Form, backend: Backend) -> Executable:
    """Return a graph as machine code, which any graph of the same structure shares."""
    return executable(form.graph, backend)


def evaluate(roots: Sequence[Node], keeps: bool = False) -> list[Any]:
    """Compute nodes one at a time, from those whose value is known. If it `keeps` them, all on the way get theirs."""
    backend = settings.backend
    if backend.probe and (results := backend.probe.evaluate(roots, backend, keeps)):
        return results
    return interpreter.evaluate(
        roots, lambda node, operands: run_on(backend, node.primitive, operands, node.params), keeps
    )


def evaluate_together(roots: Sequence[Node]) -> list[Any]:
    """Compute nodes as `evaluate` does, but in fused kernels if some are large and none is a call."""
    order = as_written(roots, lambda node: node.value is not None)
    is_large = any(node.size >= KERNEL_ELEMENTS for node in (*order, *(x for node in order for x in node.operands)))
    if settings.backend.probe or not (is_large and 1 < len(order) <= _MOST_FUSED_NODES):
        return evaluate(roots)
    # A copy on inputs, without the calls that only gradients see.
    inputs: dict[Node, Node] = {}
    copies: dict[Node, Node] = {}

    def copy_of(node: Node) -> Node:
        if node.value is not None and node not in inputs:
            inputs[node] = p.input_(shape=node.shape, dtype=node.dtype)
        return inputs.get(node) or copies[node]

    for node in order:
        if (passed := passed_through(node)) and (passed.value is not None or passed in copies):
            copies[node] = copy_of(passed)
        elif node.primitive.evaluate is not first_operands:
            if node.primitive is p.input_ or node.primitive.kind in (_CALL, _RESULT):
                return evaluate(roots)
            copies[node] = Node(node.primitive, tuple(map(copy_of, node.operands)), node.params, node.shape, node.dtype)
    backend, wanted = settings.backend, [root for root in dict.fromkeys(roots) if root.value is None]
    execute = executable_of(Form(Graph(list(inputs.values()), list(map(copy_of, wanted)))), backend)
    found = dict(zip(wanted, execute([backend.place(node.value) for node in inputs]), strict=True))
    return [found.get(root, root.value) for root in roots]


def _is_small(primitive: Primitive, operands: Sequence[Array], elements: int) -> bool:
    if primitive.kind is Kind.PRODUCT:
        depth = operands[0].shape[-1] if primitive is p.matmul else math.prod(operands[1].shape[2:])
        elements = elements * depth // _MULTIPLY_ADDS_PER_ELEMENT
    elif primitive.kind is Kind.REDUCTION:
        elements = operands[0].size
    elif primitive.kind is Kind.ROUTINE:
        elements = max(elements, operands[-1].size)
    return elements < KERNEL_ELEMENTS or not operands


def _choose(backend: Backend, primitive: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Runner:
    """Check the operands, and return the function that runs a primitive on any of their types."""
    if probe := backend.probe:
        plain = _choose(backend.plain, primitive, operands, params)

        def watched(*operands: Any) -> Any:
            probe.saw(primitive, operands, params, result := plain(*operands))
            return result

        return watched
    shape, _ = primitive.infer(*operands, **params)
    if primitive in _FREE:
        return operator.methodcaller("reshape", shape)
    # A constant number is no computation: on a GPU it travels with the launch that uses it.
    if _is_small(primitive, operands, math.prod(shape)) if backend.is_host else primitive is p.constant and not shape:
        if shape and isinstance(primitive.evaluate, np.ufunc) and primitive.kind is Kind.ELEMENTWISE:
            return primitive.evaluate  # From operands in C order, it makes an array in C order.
        return lambda *operands: np.asarray(primitive.evaluate(*operands, **params), order="C")
    inputs = [p.input_(shape=operand.shape, dtype=operand.dtype) for operand in operands]
    execute = executable(Graph(inputs, [primitive(*inputs, **params)]), backend)
    return lambda *operands: execute(operands)[0]


runners: dict[tuple[Any, ...], Runner] = {}  # By back end, primitive, parameters, and each operand's shape and dtype.


def run(primitive: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Any:
    """Check the operands, and return the primitive's result on the current device."""
    result = run_on(backend := settings.backend, primitive, operands, params)
    if backend.probe and primitive.kind is _CALL:
        backend.probe.saw(primitive, operands, params, result)
    return result


def run_on(backend: Backend, primitive: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Any:
    """Check the operands, and return the primitive's result."""
    if primitive.kind is _CALL:
        return primitive.evaluate(*operands, **params, backend=backend)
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
    return QUIET.copy().run(runner, *operands)
