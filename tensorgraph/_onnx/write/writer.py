"""From a graph to ONNX's nodes."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, ValueInfoProto, helper, numpy_helper

from ...compiler.ir import primitives as p
from ...compiler.ir.attention import attention as attend
from ...compiler.ir.chunked_attention import chunked_attention
from ...compiler.ir.graph import Graph, graph_of
from ...compiler.ir.node import Kind, Node
from ...compiler.ir.results import WHILE, is_tape
from ...compiler.ir.types import BOOL, INDEX
from ...compiler.passes.checks import is_check
from ...compiler.passes.simplify import simplify
from ...errors import Location
from ...kernels.language import symbols as s
from ...kernels.language.dtypes import is_complex
from ...kernels.language.kernel import from_bits
from ...kernels.language.sizes import Size, pinned, sizes_in, terms_of
from ...kernels.language.terms import Terms
from .operation import operation
from .primitives import as_operation, attention


def refusal(location: Location | None, cause: str) -> NotImplementedError:
    """Return the error for a line of the user's that no ONNX model can do."""
    return NotImplementedError(f"export: {f'{location.file}:{location.line}' if location else 'the network'} {cause}")


def replace(node: Node, by: Node) -> None:
    """Make a node of a finished trace stand for another."""
    by.location = by.location or node.location
    node.primitive, node.operands, node.params = p.identity, (by,), {}


def _in_operations(graph: Graph) -> tuple[Graph, list[str]]:
    """Return a graph of ONNX's operators and loops, and its checks' messages. A further output tells if each fails."""
    for node in graph.nodes:
        if node.primitive.kind is Kind.RESULT and node.operands[0].primitive is attend and not node.params["number"]:
            replace(node, attention(*node.operands[0].operands, **node.operands[0].params))
        elif node.primitive.kind is Kind.RESULT and (whole := node.operands[0]).primitive is chunked_attention:
            assert chunked_attention.decompose  # Chunks would tie the model to a range of lengths.
            replace(node, chunked_attention.decompose(*whole.operands, **whole.params)[0])
    checks, failures = [effect for effect in graph.effects if is_check(effect)], []
    for check in checks:
        fails = check.params["function"].failures(*check.operands)
        failures.append(p.reshape(p.max_(fails, axes=tuple(range(len(fails.shape)))), shape=()))
    graph = graph_of(graph.inputs, [*graph.outputs, *failures], [x for x in graph.effects if x not in checks])
    for node in graph.nodes:
        if is_complex(node.dtype):
            raise refusal(node.location, "has complex numbers, which ONNX's operators do not take")
    return simplify(simplify(graph), [as_operation]), [check.params["function"].message for check in checks]


def value_info(name: str, dtype: np.dtype, shape: Sequence[Any] | None) -> ValueInfoProto:
    """Describe an input or an output."""
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape)


class Writer:
    """Collects the nodes of a model's graph, or with a `root` of a loop's body. Values are known by their names."""

    def __init__(self, symbols: s.Symbols, root: Writer | None = None) -> None:
        self.symbols, self.root = symbols, root or self
        self.nodes: list[NodeProto] = []
        self.variables: dict[int, str] = {}  # The sizes' variables, each as a vector of one int.
        self.operators: set[str] = root.operators if root else set()
        self._serials: itertools.count[int] = root._serials if root else itertools.count()
        self._written: dict[Hashable, list[str]] = {}

    def fresh(self, stem: str) -> str:
        """Return a new name. No Parameter or argument has one like it."""
        return f"/{stem}_{next(self._serials)}"

    def several(self, count: int, name: str, *inputs: str, label: str = "", **attributes: Any) -> list[str]:
        """Add an operator, unless it is there already, and return its outputs."""
        if (key := (name, inputs, label, repr(attributes) if name != "Loop" else object())) not in self._written:
            outputs = self._written[key] = [self.fresh(name) for _ in range(count)]
            given = inputs[: max((n + 1 for n, each in enumerate(inputs) if each), default=0)]
            self.nodes.append(helper.make_node(name, given, outputs, f"{outputs[0]} {label}".strip(), **attributes))
            self.operators.add(name)
        return self._written[key]

    def add(self, name: str, *inputs: str, **attributes: Any) -> str:
        """Add an operator that has one output."""
        return self.several(1, name, *inputs, **attributes)[0]

    def constant(self, array: Any) -> str:
        """Return a constant. Unlike an initializer, it is no weight when the file is loaded."""
        array, written = np.asarray(array), self.root._written
        if (key := (array.dtype, array.shape, array.tobytes())) not in written:
            name = self.fresh("Constant")
            self.root.nodes.append(helper.make_node("Constant", [], [name], name, value=numpy_helper.from_array(array)))
            written[key] = [name]
        return written[key][0]

    def ints(self, numbers: Sequence[Any]) -> str:
        """Return a vector of ints and sizes."""
        if not sizes_in(numbers):
            return self.constant(np.array(numbers, INDEX))
        return self.root.add("Concat", *(self.polynomial(terms_of(number)) for number in numbers), axis=0)

    def scalar(self, number: Any) -> str:
        """Return an int or a size without axes."""
        if type(number) is not Size:
            return self.constant(np.int64(number))
        return self.root.add("Squeeze", self.polynomial(number.terms))

    def polynomial(self, terms: Terms) -> str:
        """Return the vector of one int that has a polynomial's value."""
        root, products = self.root, []
        for monomial, factor in sorted(terms.items()) or [((), 0)]:
            factors = [*map(root._variable, monomial), *[root.ints([factor])] * (factor != 1 or not monomial)]
            products.append(functools.reduce(functools.partial(root.add, "Mul"), factors))
        return functools.reduce(functools.partial(root.add, "Add"), products)

    def _variable(self, number: int) -> str:
        if number in self.variables:
            return self.variables[number]
        name, operands = self.symbols.variables[number]
        first, second = map(self.polynomial, operands)
        if name != s.QUOTIENT:
            return self.add("Min" if name == s.MINIMUM else "Max", first, second)
        return self.add("Div", self.add("Sub", first, self.add("Mod", first, second)), second)

    def check(self, fails: str, message: str) -> str:
        """Return a 0 whose computation fails if a flag is true. ONNX has no other way to raise than a bad index."""
        index = self.add("Cast", fails, to=helper.np_dtype_to_tensor_dtype(INDEX))
        return self.add("Gather", self.ints([0]), index, label=f"check: {message}")

    def after(self, value: str, checks: Sequence[str]) -> str:
        """Return a value that needs some checks, so that no runtime leaves them out."""
        if not checks:
            return value
        zero = functools.reduce(functools.partial(self.add, "Add"), checks)
        return self.add("Gather", self.add("Unsqueeze", value, self.ints([0])), zero)

    def write(self, graph: Graph, inputs: Sequence[str]) -> tuple[list[str], list[str]]:
        """Add a graph's work on some values. Return its outputs, and its checks."""
        count, (graph, messages) = len(graph.outputs), _in_operations(graph)
        names: dict[Node, Any] = dict(zip(graph.inputs, inputs, strict=True))
        for node in graph.nodes:
            names[node] = self._write(node, [names[x] for x in node.operands])
        outputs = [names[x] for x in graph.outputs]
        return outputs[:count], list(map(self.check, outputs[count:], messages))

    def _write(self, node: Node, operands: list[Any]) -> Any:
        primitive, params = node.primitive, node.params
        if primitive is operation:
            unused, (number, count) = iter(operands), params["output"]
            inputs = [next(unused) if x is ... else "" if x is None else self.ints(x) for x in params["slots"]]
            attributes = {key: _attribute(value) for key, value in params["attributes"]}
            return self.several(count, params["name"], *inputs, **attributes)[number]
        if primitive is p.constant:
            number = self.constant(from_bits(params["bits"], node.dtype))
            return self.add("Expand", number, self.ints(node.shape)) if node.shape else number
        if primitive is p.size_value:
            return self.scalar(params["number"])
        if primitive is p.identity:
            return operands[0]
        if primitive.kind is Kind.RESULT:
            return operands[0][params["number"]]
        if primitive.kind is Kind.LOOP:
            return self._loop(node, operands)
        if primitive.kind is Kind.CALL:
            raise refusal(node.location, f"calls {params.get('function', primitive)}, which runs in Python on the host")
        raise refusal(node.location, f"needs the primitive {primitive}, which ONNX lacks for shape {node.shape}")

    def _loop(self, node: Node, operands: list[str]) -> list[str]:
        body, carries, sequences, iterations = (node.params[x] for x in ("body", "carries", "sequences", "iterations"))
        if node.params["reverse"] or any(map(is_tape, node.operands)):
            raise refusal(node.location, "takes the gradient of a loop, which is not exported")
        is_while, inner, body = iterations == WHILE, Writer(self.symbols, self.root), body.copy()
        counter, goes_on, *carried = (inner.fresh(x) for x in ("iteration", "goes_on", *["carry"] * carries))
        elements = [inner.add("Gather", x, counter) for x in operands[carries : carries + sequences]]
        outputs, checks = inner.write(body, [*carried, *elements, *operands[carries + sequences :]])
        outputs = [inner.after(outputs[0] if is_while else goes_on, checks), *outputs]
        dtypes = [BOOL, *(x.dtype for x in body.outputs)]
        ends = [inner.add("Identity", x, label=str(number)) for number, x in enumerate(outputs)]
        graph: GraphProto = helper.make_graph(
            inner.nodes,
            self.fresh("body"),
            [value_info(counter, INDEX, ()), value_info(goes_on, BOOL, ()), *map(_unshaped, carried, dtypes[1:])],
            list(map(_unshaped, ends, dtypes)),
        )
        limits = ("", operands[0]) if is_while else (self.scalar(iterations), "")
        return self.several(len(body.outputs), "Loop", *limits, *operands[:carries], body=graph)


def _unshaped(name: str, dtype: np.dtype) -> ValueInfoProto:
    return value_info(name, dtype, None)


def _attribute(value: Any) -> Any:
    if isinstance(value, np.dtype):
        return helper.np_dtype_to_tensor_dtype(value)
    return list(map(pinned, value)) if isinstance(value, tuple) else pinned(value)
