"""Running a graph, step by step, with its branches and loops."""

import functools
import inspect
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ...frontend.functional.loops import run_loop, while_loop
from ...frontend.tensor.promotion import INT64
from ...frontend.tensor.tensor import Tensor
from ...operators.shape.movement import stack
from . import layers, math, recurrent, resizing, transformers  # noqa: F401  # They fill the table.
from .graph import Graph, Step
from .shapes import folded
from .values import OPERATORS as OPERATORS
from .values import SETTINGS as SETTINGS
from .values import Value, as_tensor, number, reads

Run = Callable[[Graph, Sequence[Value]], list[Value]]


@functools.cache
def _wants(operator: str) -> frozenset[str]:
    return frozenset(inspect.signature(OPERATORS[operator]).parameters) & {"opset", "outputs", "run"}


def _results(step: Step, values: Mapping[str, Value], opset: int) -> Sequence[Value]:
    inputs = [values[name] if name else None for name in step.inputs]
    if (known := folded(step.operator, inputs, step.attributes)) is not None:
        return [known]
    inputs = [x if x is None or n in SETTINGS[step.operator] else as_tensor(x) for n, x in enumerate(inputs)]
    offered = {"opset": opset, "outputs": len(step.outputs), "run": functools.partial(run, values)}
    found = OPERATORS[step.operator](*inputs, **step.attributes, **{x: offered[x] for x in _wants(step.operator)})
    return [found] if isinstance(found, Tensor | np.ndarray) else found


def run(outside: Mapping[str, Value], graph: Graph, inputs: Sequence[Value]) -> list[Value]:
    """Return a graph's outputs. Values from `outside` take the place of initializers of the same name."""
    values = ChainMap(dict(zip((x.name for x in graph.inputs), inputs, strict=True)), outside, graph.initializers)  # type: ignore[arg-type]
    last_readers = {name: step for step in graph.all_steps() for name in step.inputs}
    has_bodies = len(graph.steps) < len(graph.all_steps())
    for step in graph.steps:
        try:
            results = _results(step, values, graph.opset)
            if len(results) < len(step.outputs):
                raise NotImplementedError(f"only {len(results)} of the operator's outputs are supported")
        except Exception as error:
            error.add_note(f"in the ONNX model's {step.operator} node {step.name or step.outputs[0]!r}")
            raise
        values.update(zip(step.outputs, results, strict=False))
        for name in () if has_bodies else step.inputs:  # In eager mode, each value holds memory.
            if last_readers[name] is step and name not in graph.outputs:
                values.maps[0].pop(name, None)
    return [values[name] for name in graph.outputs]


@reads("If", settings=[0])
def _if(condition: Value, *, then_branch: Graph, else_branch: Graph, run: Run) -> list[Value]:
    return run(then_branch if number(condition) else else_branch, [])


def _keeps_going(body: Graph) -> bool:
    """Tell whether a loop's body only hands its condition on."""
    name, makers = body.outputs[0], {step.outputs[0]: step for step in body.steps}
    while name in makers and makers[name].operator == "Identity":
        name = makers[name].inputs[0]
    return name == body.inputs[1].name


@reads("Loop", settings=[0, 1])
def _loop(count: Value, goes_on: Value, *starts: Tensor, body: Graph, run: Run) -> list[Value]:
    def turn(carry: Sequence[Tensor]) -> tuple[tuple[Tensor, ...], tuple[Tensor, ...]]:
        condition, *results = map(as_tensor, run(body, carry))
        return (carry[0] + 1, condition.reshape(()), *results[: len(starts)]), tuple(results[len(starts) :])

    def holds(carry: Sequence[Tensor]) -> Tensor:
        return carry[1] if count is None else carry[1] & (carry[0] < as_tensor(count).reshape(()))

    first = Tensor(0, INT64), Tensor(True) if goes_on is None else as_tensor(goes_on).reshape(()), *starts
    is_counted = goes_on is None or (isinstance(goes_on, np.ndarray) and number(goes_on) and _keeps_going(body))
    yields = len(body.outputs) - 1 - len(starts)
    if isinstance(count, np.ndarray) and is_counted:
        last, stacks = run_loop("Loop", lambda carry, _: turn(carry), first, None, number(count))
        return [*last[2:], *stacks]
    if not yields:
        return list(while_loop(holds, lambda carry: turn(carry)[0], first)[2:])
    rows, carry = [], first
    while holds(carry):  # The results' shapes depend on the data, so Python must see it.
        carry, row = turn(carry)
        rows.append(row)
    return [*carry[2:], *map(stack, zip(*rows, strict=True))]
