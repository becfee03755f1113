"""The user's own names for a traced function, and for its graph's inputs and outputs."""

import contextlib
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..frontend import tree
from ..frontend.functional.grad import Gradient
from ..frontend.tensor.parameter import Parameter, is_plain_tensor
from ..frontend.tracing.stores import Output
from ..frontend.tracing.tracer import Traced
from ..nn.cell import Cell
from ..nn.wrap.cell_wrapper import TrainOneStepCell


def _layers(function: Any) -> list[Any]:
    """Return a function, and then each that it wraps."""
    layers = [function]
    while (inner := getattr(layers[-1], "__wrapped__", None)) is not None and all(inner is not x for x in layers):
        layers.append(inner)
    return layers


def title_of(function: Callable[..., Any]) -> str:
    """Return what to call a Cell or function."""
    layers = _layers(function)
    name = getattr(layers[-1], "__name__", type(layers[-1]).__name__)
    return "gradient of " * sum(isinstance(layer, Gradient) for layer in layers) + str(name)


def _positional_names(function: Callable[..., Any], count: int) -> list[str]:
    layers = _layers(function)
    seeds = min(count, sum(isinstance(layer, Gradient) and layer._request.takes_sens for layer in layers))
    inner = layers[-1]
    while isinstance(inner, TrainOneStepCell):  # It hands its `*inputs` on.
        inner = inner.network
    try:
        declared = list(inspect.signature(getattr(inner, "construct", inner)).parameters.values())
    except (TypeError, ValueError):  # Not every callable has a signature.
        declared = []
    names = [x.name for x in declared if x.kind in (x.POSITIONAL_ONLY, x.POSITIONAL_OR_KEYWORD)]
    rest = next((x.name for x in declared if x.kind is x.VAR_POSITIONAL), "args")
    names += [f"{rest}[{number}]" for number in range(count)]
    return names[: count - seeds] + ["sens"] * seeds


def _variables(function: Callable[..., Any]) -> Iterator[tuple[str, Any]]:
    """Yield the names and values of a Cell's attributes, or of the variables that a function takes from outside."""
    inner = _layers(function)[-1]
    if isinstance(cell := getattr(inner, "__self__", inner), Cell):
        for path, part in cell.cells_and_names():
            yield from ((f"{path}.{name}".lstrip("."), value) for name, value in vars(part).items())
    elif inspect.isfunction(inner):
        yield from ((name, inner.__globals__.get(name)) for name in inner.__code__.co_names)
        for name, variable in zip(inner.__code__.co_freevars, inner.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # It has no value yet.
                yield name, variable.cell_contents


def input_labels(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], traced: Traced
) -> list[tuple[str, str]]:
    """Return the name, if there is one, and the role of each of the graph's inputs."""
    given = [*zip(_positional_names(function, len(args)), args, strict=True), *kwargs.items()]
    leaves = [leaf for name, value in given for leaf in tree.with_paths(name, value)]
    labels = [(path, "argument") for path, leaf in leaves if is_plain_tensor(leaf) or isinstance(leaf, np.ndarray)]
    held = {id(value): name for name, value in _variables(function)}
    for tensor in traced.captured:
        if isinstance(tensor, Parameter):
            labels.append((str(tensor.name), "Parameter"))
        else:
            labels.append((held.get(id(tensor), ""), "captured"))
    return labels + [("", "constant")] * (len(traced.graph.inputs) - len(labels))


def output_labels(traced: Traced, inputs: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Return the name and the role of each of the graph's outputs."""
    result, *assigned = tree.unflatten(traced.outcome.structure, traced.outcome.leaves)
    places = [("result", result, "returned")]
    places += [(name, value, "attribute") for name, (_, value) in zip(traced.outcome.names, assigned, strict=True)]
    labels = {output: (inputs[number][0] or f"x{number}", "updated") for number, output in traced.writes}
    for name, value, role in places:
        labels |= {leaf.number: (path, role) for path, leaf in tree.with_paths(name, value) if isinstance(leaf, Output)}
    return [labels[number] for number in range(len(traced.graph.outputs))]
