"""A whole ONNX model, and its file."""

import hashlib
import operator
import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, external_data_helper, helper, numpy_helper

from ...compiler.ir import primitives as p
from ...compiler.ir.graph import graph_of, in_order
from ...errors import warn_once
from ...frontend.tensor.parameter import Parameter
from ...frontend.tensor.recording import array_of
from ...frontend.tensor.scalars import ScalarTape, TracedFloat
from ...kernels.backend import on_host
from ...kernels.language.sizes import Size, structurally
from .sizes import ExportedSymbols
from .tracing import Exported, traced_for_export
from .writer import Writer, refusal, value_info

_OPSET, _NEWER_OPERATORS = 21, {"Attention": 23, "RMSNormalization": 23}
_MOST_BYTES = (2 << 30) - (64 << 20)  # Of the weights in one file, since a protobuf message ends at 2 GiB.
_HUGE = 2**31 - 2
_FAILS = {">=": "Less", "!=": "Equal"}
_FLOAT_STEPS: dict[Any, str] = {
    **{operator.add: "Add", operator.sub: "Sub", operator.mul: "Mul", operator.truediv: "Div", operator.pow: "Pow"},
    **{operator.neg: "Neg", np.sqrt: "Sqrt", np.log: "Log"},
}


def _check_trace(exported: Exported, symbols: ExportedSymbols) -> None:
    traced = exported.traced
    for number, output in traced.writes:
        if number >= traced.argument_count:
            name = getattr(traced.captured[number - traced.argument_count], "name", "a tensor or a random stream")
            cause = f"changes {name}, and an ONNX model keeps no state; call set_train(False) first"
            steps = reversed(in_order([traced.graph.outputs[output]]))
            raise refusal(next((node.location for node in steps if node.location), None), cause)
    for number in symbols.fixed():
        cause = f"needs one value for {symbols.variables[number].name}; give that axis an extent"
        raise refusal(symbols.pins[number], cause)
    if traced.scalars.has_conditions:
        raise refusal(traced.scalars.pinned_at, "needs in Python a float that depends on a dynamic axis")
    if not exported.graph.outputs:
        raise ValueError("export: the network returns no tensor")
    for guard in symbols.of_user:
        message = f"this line relies on {symbols.text_of_guard(guard)}, so the exported model refuses any other shape"
        warn_once(message, guard.place)


def _float_value(writer: Writer, scalars: ScalarTape, number: Any) -> str:
    """Return a Python float that the network has computed from sizes."""
    if type(number) is Size:
        return writer.add("Cast", writer.scalar(number), to=TensorProto.DOUBLE)
    if type(number) is not TracedFloat:
        return writer.constant(np.float64(number))
    function, operands = scalars.step_of(number.number)
    if function not in _FLOAT_STEPS:
        raise refusal(None, f"applies {function.__name__} to a float that depends on a dynamic axis")
    return writer.add(_FLOAT_STEPS[function], *(_float_value(writer, scalars, x) for x in operands))


def _guards(writer: Writer) -> Iterator[str]:
    """Yield a check of each guard on the dynamic axes."""
    for guard in writer.symbols.guards.values():
        if guard.terms.get((), 0) >= _HUGE:  # It only says that a size fits into an integer.
            continue
        fails = writer.add(_FAILS.get(guard.relation, "Equal"), writer.polynomial(guard.terms), writer.ints([0]))
        fails = writer.add("Not", fails) if guard.relation == "==" else fails
        yield writer.check(writer.add("Squeeze", fails), f"the shapes must have {writer.symbols.text_of_guard(guard)}")


def _dimensions(shape: Sequence[Any], symbols: ExportedSymbols) -> list[Any]:
    texts = (symbols.text_of(extent.terms) if type(extent) is Size else extent for extent in shape)
    return [int(x) if str(x).isdigit() else re.sub(r"\.shape\[(\d+)\]", r"_\1", x) for x in texts]


@structurally
def _model_of(exported: Exported, symbols: ExportedSymbols) -> ModelProto:
    traced, graph, names = exported
    writer, used = Writer(symbols), {*graph.outputs, *(x for node in graph.nodes for x in node.operands)}
    for number, variable in enumerate(symbols.variables):
        if match := re.fullmatch(r"(.*)\.shape\[(\d+)\]", variable.name):
            writer.variables[number] = writer.add("Shape", match[1], start=int(match[2]), end=int(match[2]) + 1)
    values, weights = dict(zip(graph.inputs, names, strict=False)), dict[str, TensorProto]()
    for node, tensor in zip(graph.inputs[len(names) :], traced.captured, strict=False):
        if node in used and isinstance(tensor, Parameter):
            name = tensor.name if tensor.name not in (*weights, *names) else f"{tensor.name}#{len(weights)}"
            values[node], weights[name] = name, numpy_helper.from_array(on_host(array_of(tensor)), name)
        elif node in used:
            values[node] = writer.constant(on_host(array_of(tensor)))
    for node, (number, dtype) in zip(graph.inputs[::-1], traced.float_inputs[::-1], strict=False):
        double = _float_value(writer, traced.scalars, TracedFloat(traced.scalars, number, 0.0))
        values[node] = writer.add("Cast", double, to=helper.np_dtype_to_tensor_dtype(dtype))
    literals = [x for x in (*graph.inputs, *graph.nodes) if x.primitive is p.input_ and x in used and x not in values]
    values |= {node: writer.constant(on_host(node.value)) for node in literals}
    outputs, checks = writer.write(graph_of(list(values), graph.outputs, graph.effects), list(values.values()))
    checks += _guards(writer)
    results = ["output"] if len(outputs) == 1 else [f"output{number}" for number in range(len(outputs))]
    results = [name + "_" * (name in (*names, *weights)) for name in results]
    for value, name in zip(outputs, results, strict=True):
        writer.nodes.append(helper.make_node("Identity", [writer.after(value, checks)], [name], writer.fresh(name)))
    inputs, ends = (
        [value_info(name, x.dtype, _dimensions(x.shape, symbols)) for name, x in zip(labels, nodes, strict=False)]
        for labels, nodes in ((names, graph.inputs), (results, graph.outputs))
    )
    opset = max(_NEWER_OPERATORS.get(name, _OPSET) for name in (*writer.operators, ""))
    model = helper.make_model_gen_version(
        helper.make_graph(writer.nodes, "network", inputs, ends),
        producer_name="tensorgraph",
        opset_imports=[helper.make_opsetid("", opset)],
    )
    model.graph.initializer.extend(weights.values())
    return model


def files_of(net: Callable[..., Any], inputs: Sequence[Any], path: str) -> Iterator[tuple[str, list[bytes]]]:
    """Yield the path and the content of each file of a network's model, in the order in which to write them."""
    exported = traced_for_export(net, inputs)
    symbols = exported.traced.symbols
    assert isinstance(symbols, ExportedSymbols)
    try:
        _check_trace(exported, symbols)
        model = _model_of(exported, symbols)
    finally:
        symbols.is_open = False
    contents = [weight.raw_data for weight in model.graph.initializer]
    if sum(map(len, contents)) > _MOST_BYTES:
        # The name follows the content, so that an older model keeps its own weights until it is replaced.
        digest, offset = hashlib.blake2b(digest_size=4), 0
        for content in contents:
            digest.update(content)
        beside = f"{path}.{digest.hexdigest()}.data"
        for weight, content in zip(model.graph.initializer, contents, strict=True):
            external_data_helper.set_external_data(weight, os.path.basename(beside), offset, len(content))
            weight.ClearField("raw_data")
            offset += len(content)
        yield beside, contents
    yield path, [model.SerializeToString()]
