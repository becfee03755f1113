"""A Cell that runs a loaded ONNX model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ..frontend.tensor.parameter import Parameter, ParameterTuple
from ..frontend.tensor.promotion import as_tensor
from ..frontend.tensor.tensor import Tensor, dtype_of
from ..kernels.language.dtypes import is_floating
from .cell import Cell

if TYPE_CHECKING:
    from .._onnx.read.graph import Graph, Input

__all__ = ["GraphCell"]


class GraphCell(Cell):
    """Runs what `load` has returned. The model's floating initializers are its Parameters.

    `params_init` may give some of them other values, by name. Batch norm keeps using its stored statistics.
    """

    def __init__(self, graph: Graph, params_init: Mapping[str, Tensor] | None = None) -> None:
        from .._onnx.read import graph as records
        from .._onnx.read.running import SETTINGS

        super().__init__()
        if not isinstance(graph, records.Graph):
            raise TypeError(f"GraphCell: expected what load returns, not {type(graph).__name__}")
        steps = graph.all_steps()
        settings = {x for step in steps for n, x in enumerate(step.inputs) if n in SETTINGS[step.operator] and n}
        statistics = {x for step in steps if step.operator == "BatchNormalization" for x in step.inputs[3:]}
        weights = {
            name: Parameter(Tensor(array), name, requires_grad=name not in statistics)
            for name, array in graph.initializers.items()
            if is_floating(array.dtype) and array.ndim and name not in settings
        }
        for name, value in (params_init or {}).items():
            if name not in weights:
                raise ValueError(f"GraphCell: params_init has {name!r}, which is no weight of the model")
            weights[name].set_data(value)
        self.weights, self._names = ParameterTuple(weights.values()), tuple(weights)
        self._graph = graph._replace(initializers={x: y for x, y in graph.initializers.items() if x not in weights})

    def _input_names(self) -> list[str]:
        return [x.name for x in self._graph.inputs]

    def construct(self, *inputs: Any, **named: Any) -> Any:
        """Take the inputs in the model's order or by its names, and return its output, or a tuple of several."""
        from .._onnx.read import running, values

        expected = self._graph.inputs
        given = dict(zip((x.name for x in expected), inputs, strict=False)) | named
        if len(inputs) + len(named) != len(expected) or given.keys() != {x.name for x in expected}:
            raise TypeError(f"GraphCell: the model takes the inputs {', '.join(x.name for x in expected)}")
        weights = dict(zip(self._names, self.weights, strict=True))
        outputs = running.run(weights, self._graph, [_checked(as_tensor(given[x.name]), x) for x in expected])
        results = tuple(map(values.as_tensor, outputs))
        return results[0] if len(results) == 1 else results


def _checked(x: Tensor, expected: Input) -> Tensor:
    name, dtype, shape = expected
    if dtype_of(x) != dtype:
        raise TypeError(f"GraphCell: the input {name!r} must be {dtype}, not {dtype_of(x)}")
    if shape is not None and (
        x.ndim != len(shape) or any(y is not None and y != z for y, z in zip(shape, x.shape, strict=True))
    ):
        raise ValueError(f"GraphCell: the input {name!r} must have shape {shape}, not {x.shape}")
    return x
