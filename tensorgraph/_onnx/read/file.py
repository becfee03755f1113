"""Reading and checking an ONNX file."""

import inspect
import os
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import external_data_helper, helper, inliner, numpy_helper

from ...kernels.language.dtypes import TABLE
from .graph import Graph, Input, Step
from .running import OPERATORS

_OPSETS = range(1, 30)  # A later one may change what an operator means.
_DTYPE_ATTRIBUTES = ("to", "dtype", "softmax_precision")


def read(path: str) -> Graph:
    """Return a file's graph, once it is known that all of its operators can run."""
    if not os.path.isfile(path):
        raise ValueError(f"load: there is no file {path!r}")
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
        # The library refuses a location that leaves the folder, by its path or through a link.
        external_data_helper.load_external_data_for_model(model, os.path.dirname(path))
        return graph_of(model)
    except NotImplementedError as error:
        raise NotImplementedError(f"load: {path!r} {error}") from None
    except (DecodeError, onnx.checker.ValidationError, ValueError, TypeError, KeyError, RuntimeError) as error:
        raise ValueError(f"load: {path!r} is damaged, or is no ONNX model: {error}") from error


def graph_of(model: onnx.ModelProto) -> Graph:
    """Return a model's graph."""
    opsets = [each.version for each in model.opset_import if each.domain in ("", "ai.onnx")]
    if not (opsets and model.graph.output):
        raise ValueError("it has no graph of ONNX's standard operators")
    if opsets[0] not in _OPSETS:
        raise NotImplementedError(f"has opset {opsets[0]}, and only {_OPSETS[0]} to {_OPSETS[-1]} are supported")
    model = inliner.inline_local_functions(model) if model.functions else model
    graph = _graph(model.graph, opsets[0], set())
    if unknown := sorted({text for step in graph.all_steps() for text in _unknown_in(step)}):
        raise NotImplementedError(f"needs what is not supported: {', '.join(unknown)}")
    return graph


def _unknown_in(step: Step) -> list[str]:
    if step.operator not in OPERATORS:
        return [step.operator]
    known = inspect.signature(OPERATORS[step.operator]).parameters
    return [f"{step.operator}'s attribute {name}" for name in step.attributes if name not in known]


def _dtype(number: int) -> np.dtype:
    if (dtype := helper.tensor_dtype_to_np_dtype(number)).name not in TABLE:
        raise NotImplementedError(f"needs the dtype {onnx.TensorProto.DataType.Name(number)}, which is not supported")
    return dtype


def _array(tensor: onnx.TensorProto) -> np.ndarray:
    _dtype(tensor.data_type)
    if external_data_helper.uses_external_data(tensor):  # The library would look for it in the working directory.
        raise ValueError(f"the external data of {tensor.name!r} lies where it is not read")
    return numpy_helper.to_array(tensor)


def _input(value: onnx.ValueInfoProto) -> Input:
    if (kind := value.type.WhichOneof("value")) not in ("tensor_type", None):
        raise NotImplementedError(f"has the input {value.name!r} of {kind}, and only tensors are supported")
    tensor = value.type.tensor_type
    shape = tuple(x.dim_value if x.dim_value > 0 else None for x in tensor.shape.dim)
    return Input(value.name, _dtype(tensor.elem_type or 1), shape if tensor.HasField("shape") else None)


def _attribute(name: str, value: Any, opset: int, known: set[str]) -> Any:
    if isinstance(value, onnx.GraphProto):
        return _graph(value, opset, set(known))
    if isinstance(value, list):
        return [_attribute(name, each, opset, known) for each in value]
    if isinstance(value, onnx.TensorProto):
        return _array(value)
    return value.decode() if isinstance(value, bytes) else _dtype(value) if name in _DTYPE_ATTRIBUTES else value


def _graph(graph: onnx.GraphProto, opset: int, known: set[str]) -> Graph:
    """`known` has the names of the values around the graph, and gains its own."""

    def check_known(names: Any) -> None:
        for name in set(names) - known - {""}:
            raise ValueError(f"it uses {name!r}, which nothing before has made")

    initializers, steps = {tensor.name: _array(tensor) for tensor in graph.initializer}, []
    inputs = [_input(value) for value in graph.input if value.name not in initializers]
    known.update(initializers, (each.name for each in inputs))
    for node in graph.node:
        check_known(node.input)
        operator = node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"
        values = {each.name: helper.get_attribute_value(each) for each in node.attribute if operator in OPERATORS}
        attributes = {name: _attribute(name, value, opset, known) for name, value in values.items()}
        steps.append(Step(operator, node.name, list(node.input), list(node.output), attributes))
        known.update(node.output)
    check_known(outputs := [value.name for value in graph.output])
    return Graph(inputs, outputs, steps, initializers, opset)
