"""Tracing a network for export: with dynamic axes, without values, and with ONNX's operators where it has them."""

import inspect
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from ...compiler.ir import primitives as p
from ...compiler.ir.graph import Graph, graph_of, in_order
from ...compiler.ir.node import Node
from ...errors import user_location
from ...frontend import tree
from ...frontend.tensor.parameter import is_plain_tensor
from ...frontend.tensor.recording import state
from ...frontend.tensor.tensor import Tensor, dtype_of, wrap
from ...frontend.tracing.observer import Observer
from ...frontend.tracing.opening import Varying
from ...frontend.tracing.pattern import Variation
from ...frontend.tracing.stores import is_record
from ...frontend.tracing.tracer import Traced, take_apart, trace
from ...kernels.backend import Array
from ...kernels.language.sizes import sizes_in
from .operators import REPLACEMENTS
from .sizes import ExportedSymbols
from .writer import refusal, replace

# The extents that are tried for the dynamic axes, by their numbers, until the network accepts some. Large ones pass
# through many strides, small ones fit short tables of positions, and equal ones suit inputs that differ in layout.
_EXAMPLES = ((6, 160, 224, 288, 96), (3, 5, 7, 11, 13), (224,), (4,))


class _NoValues(Observer):
    """Lets Python read only what is the same for all inputs."""

    def observe(self, node: Node) -> Array:
        if any(x in self._positions or sizes_in(x.params) for x in in_order([node])):
            cause = "needs a tensor's value in Python, and a model would be frozen to one outcome"
            raise refusal(user_location(), f"{cause}; use ops.select or a structured loop")
        return super().observe(node)


class _Replacements:
    """Notes ONNX's operator for each call of ours that has one. They take over once the trace has ended."""

    def __init__(self) -> None:
        self.nodes: dict[Node, Node] = {}
        self.needless: set[Node] = set()  # The checks that ONNX's operators do themselves.

    def __call__(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        recording = state.recording
        assert recording
        if function not in REPLACEMENTS:
            return function(*args, **kwargs)
        start, effects, result = recording.scope.mark(), len(recording.effects), function(*args, **kwargs)
        call = inspect.signature(function).bind(*args, **kwargs)
        call.apply_defaults()
        results: list[Any] = [recording.read(x) for x in tree.flatten(result)[0]]
        args, kwargs = tree.map_leaves(
            lambda x: recording.read(x) if isinstance(x, Tensor) else x, (call.args, call.kwargs)
        )
        if results[0].position > start and (found := REPLACEMENTS[function](*results, *args, **kwargs)):
            self.nodes.update(zip(results, found, strict=False))
            self.needless.update(recording.effects[effects:])
        return result


class Exported(NamedTuple):
    """A trace, its graph for ONNX, and the names of its tensor arguments."""

    traced: Traced
    graph: Graph
    names: list[str]


def _names_of(net: Callable[..., Any], inputs: Sequence[Any]) -> Iterator[str]:
    """Yield a name for each leaf of the inputs."""
    parameters = inspect.signature(getattr(net, "construct", net)).parameters.values()
    names = [x.name for x in parameters if x.kind in (x.POSITIONAL_ONLY, x.POSITIONAL_OR_KEYWORD)]
    if not names and hasattr(type(net), "_input_names"):  # A GraphCell's are those of its file.
        names = net._input_names()  # type: ignore[attr-defined]
    for number, given in enumerate(inputs):
        name, leaves = names[number] if number < len(names) else f"input{number}", tree.flatten(given)[0]
        yield from [name] if leaves and leaves[0] is given else (f"{name}_{n}" for n in range(len(leaves)))


def _holds_results(value: Any) -> bool:
    return isinstance(value, tree.CONTAINERS) or (is_record(value) and not callable(value))


def _traced(net: Callable[..., Any], inputs: Sequence[Any], example: Sequence[int]) -> Exported:
    def stand_in(leaf: Any) -> Any:
        if not isinstance(leaf, Tensor):
            return leaf
        if leaf.shape == (-2,):
            raise ValueError("export: an input needs a known number of axes; write its shape as [None, ...]")
        shape = tuple(guess if extent < 0 else extent for extent, guess in zip(leaf.shape, itertools.cycle(example)))
        return wrap(p.input_(shape=shape, dtype=dtype_of(leaf)))

    given = take_apart(tuple(inputs), {})
    arguments = take_apart(*tree.unflatten(given.structure, map(stand_in, given.leaves)))
    variation, names = Variation(arguments.leaves), list(_names_of(net, inputs))
    declared = net._declared_axes(tuple(inputs), {}) if hasattr(net, "_declared_axes") else {}
    for number, leaf in enumerate(given.leaves):
        open_axes = (axis for axis, extent in enumerate(leaf.shape if isinstance(leaf, Tensor) else ()) if extent < 0)
        variation.axes[number], variation.first[number] = (
            frozenset([*open_axes, *declared.get(id(leaf), ())]),
            (number,),
        )
    outputs: list[Any] = []

    def run(*args: Any) -> Any:
        # A trace's own outputs leave out a returned argument, and take in whatever the network stores.
        result, recording = net(*args), state.recording
        assert recording
        leaves = tree.flatten(result, _holds_results)[0]
        outputs.extend(recording.read(x) for x in leaves if isinstance(x, Tensor))
        return result

    state.around_operators = replacements = _Replacements()
    try:
        traced = trace(run, arguments, _NoValues(), Varying(arguments=variation, names=names, symbols=ExportedSymbols))
    finally:
        state.around_operators = None
    for node, replacement in replacements.nodes.items():
        replace(node, replacement)
    graph = traced.graph
    graph = graph_of(graph.inputs, outputs, [x for x in graph.effects if x not in replacements.needless])
    return Exported(
        traced, graph, [name for name, x in zip(names, arguments.leaves, strict=True) if is_plain_tensor(x)]
    )


def traced_for_export(net: Callable[..., Any], inputs: Sequence[Any]) -> Exported:
    """Trace a network. An input's axis of extent None stays dynamic."""
    is_dynamic = any(isinstance(x, Tensor) and min(x.shape, default=0) < 0 for x in tree.flatten(inputs)[0])
    errors = []
    for example in _EXAMPLES if is_dynamic else _EXAMPLES[:1]:
        try:
            return _traced(net, inputs, example)
        except (ValueError, IndexError, AssertionError) as error:
            errors.append(error)
    if is_dynamic:
        errors[0].add_note("export has tried several extents for the dynamic axes, and the network accepts none")
    raise errors[0]
