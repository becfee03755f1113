"""Finding the line at which graph mode and eager mode part."""

import contextlib
import itertools
import linecache
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from ..compiler.program.build import compile_graph
from ..context import GRAPH_MODE, PYNATIVE_MODE, get_context, set_context
from ..errors import Location, calls_for_user, is_ours, name_of_operator
from ..frontend import tree
from ..frontend.eager.tape import Tape
from ..frontend.jit.callables import CompiledByMode, Transformed, jit
from ..frontend.settings import settings
from ..frontend.tensor.parameter import is_plain_tensor, values_of_parameters
from ..frontend.tensor.recording import state
from ..frontend.tensor.tensor import Tensor, wrap
from ..frontend.tracing.bytecode import is_library_file
from ..frontend.tracing.stores import Output
from ..frontend.tracing.trace import Subtrace
from ..kernels.backend import on_host
from ..kernels.language.dtypes import float_limits, is_inexact, part_dtype, via_dtype
from ._rehearsal import Rehearsal

_TOLERANCES = {"float32": 1e-4, "float64": 1e-9}  # A narrow float may be off by ten of its roundings.
_LEAST_MASK = 1e4  # Larger elements may only hide others, and so widen no tolerance but their own.


@dataclass(frozen=True)
class Divergence:
    """Where the modes part, and how. `file` and `line` are None if none of the user's lines is to blame."""

    file: str | None
    line: int | None
    reason: str

    def __str__(self) -> str:
        if not (self.file and self.line):
            return f"the modes part: {self.reason}"
        source = linecache.getline(self.file, self.line).strip()
        return f"the modes part at {self.file}:{self.line}: {self.reason}" + f"\n    {source}" * bool(source)


class _Result(NamedTuple):
    """A tensor that an operator has returned to the user's code."""

    location: Location
    operator: str


class _Log:
    """Runs a function, and keeps each tensor that this package returns to the user's code."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self.results: list[_Result] = []
        self._tensors: list[Tensor] = []

    @calls_for_user
    def __call__(self, /, *args: Any, **kwargs: Any) -> tuple[list[Tensor], Any]:
        previous = sys.gettrace()
        sys.settrace(self._on_call)  # Tracing has the profile hook.
        try:
            returned = values_of_parameters(self._function(*args, **kwargs))
        finally:
            sys.settrace(previous)
        tensors, self._tensors = self._tensors, []
        return tensors, returned

    def _on_call(self, frame: FrameType, *_: Any) -> Any:
        caller = frame.f_back
        is_operator = is_ours(frame.f_code) and caller and not is_library_file(caller.f_code.co_filename)
        frame.f_trace_lines = False
        # In the body of a loop or of vmap, tensors have no values in either mode.
        return self._on_event if is_operator and not isinstance(state.recording, Subtrace) else None

    def _on_event(self, frame: FrameType, event: str, returned: Any) -> Any:
        if event == "return" and frame.f_back and state.recording:
            location = Location(frame.f_back.f_code.co_filename, frame.f_back.f_lineno)
            for tensor in filter(is_plain_tensor, tree.flatten(returned)[0]):
                self.results.append(_Result(location, name_of_operator(frame)))
                self._tensors.append(wrap(state.recording.read(tensor)))
        return self._on_event


def _scale_of(leaf: Any) -> float:
    if not (isinstance(leaf, np.ndarray) and is_inexact(leaf.dtype)):
        return 0.0
    sizes = abs(leaf.astype(via_dtype(leaf.dtype), copy=False))
    return float(sizes[sizes < _LEAST_MASK].max(initial=0))


def _difference(eager: Any, graph: Any, floor: float) -> str | None:
    """Say how two leaves differ, if they do. A result that cancels to 0 has the errors of one of size `floor`."""
    if not (isinstance(eager, np.ndarray) and isinstance(graph, np.ndarray)):
        is_data = isinstance(eager, int | float | str | np.ndarray | None)
        is_same = type(eager) is type(graph) and (not is_data or repr(eager) == repr(graph))
        return None if is_same else f"{eager!r} in eager mode and {graph!r} in graph mode"
    if (eager.dtype, eager.shape) != (graph.dtype, graph.shape):
        return f"{eager.dtype} {eager.shape} in eager mode and {graph.dtype} {graph.shape} in graph mode"
    if is_inexact(eager.dtype):
        tolerance = _TOLERANCES.get(part_dtype(eager.dtype).name) or 10 * float(float_limits(eager.dtype).eps)
        found, wanted = (array.astype(via_dtype(array.dtype), copy=False) for array in (graph, eager))
        differs = ~np.isclose(found, wanted, tolerance, tolerance * max(_scale_of(eager), floor), equal_nan=True)
    else:
        differs = eager != graph
    if not differs.any():
        return None
    first = tuple(np.argwhere(differs)[0].tolist())
    where = f" at {list(first)}, and {differs.sum()} of {differs.size} elements differ" if first else ""
    return f"{eager[first]!s} in eager mode and {graph[first]!s} in graph mode{where}"


def _first_difference(eager: Sequence[Any], graph: Sequence[Any], floor: float) -> str | None:
    if len(eager) != len(graph):
        return f"{len(eager)} values in eager mode and {len(graph)} in graph mode"
    return next(filter(None, (_difference(*pair, floor) for pair in zip(eager, graph, strict=True))), None)


def _arrays_in(value: Any) -> list[Any]:
    return [leaf.asnumpy() if isinstance(leaf, Tensor) else leaf for leaf in tree.flatten(value)[0]]


@contextlib.contextmanager
def _in_mode(is_graph_mode: bool) -> Iterator[None]:
    before = get_context("mode")
    try:
        set_context(mode=GRAPH_MODE if is_graph_mode else PYNATIVE_MODE)
        yield
    finally:
        set_context(mode=before)


def _first_other_step(eager: list[_Result], graph: list[_Result]) -> tuple[int, Divergence | None]:
    """Return how many results the modes have in the same order, and what then happens."""
    for count, (step, other) in enumerate(itertools.zip_longest(eager, graph)):
        if not (step and other):
            alone: _Result = step or other
            return count, Divergence(*alone.location, f"only {'eager' if step else 'graph'} mode runs {alone.operator}")
        if step != other:
            location: Location = step.location
            reason = f"eager mode goes on with {step.operator}, and graph mode with {other.operator}"
            return count, Divergence(*location, f"{reason} at {other.location}")
    return len(eager), None


def compare_modes(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Divergence | None:
    """Run a call in both modes, and return the first line at which their results part, or None if they agree.

    Parameters, the attributes that graph mode assigns, and random streams are left as they were.
    """
    if not callable(function):
        raise TypeError(f"compare_modes: expected a Cell or a function, not {type(function).__name__}")
    traced, eager = _Log(function), _Log(function)
    with _in_mode(is_graph_mode=True):
        rehearsal = Rehearsal("compare_modes", traced, args, kwargs)
        outputs = compile_graph(rehearsal.graph, settings.backend).run(rehearsal.inputs())
    leaves = [on_host(outputs[x.number]) if type(x) is Output else x for x in rehearsal.traced.outcome.leaves]
    (logged, fresh), *_ = tree.unflatten(rehearsal.traced.outcome.structure, leaves)
    args, kwargs = tree.unflatten(rehearsal.arguments.structure, rehearsal.arguments.leaves)
    with rehearsal.undone(), _in_mode(is_graph_mode=False):
        with Tape() as tape:  # Under a tape, jitted functions run eagerly too.
            returned = eager(*args, **kwargs)
        values, result, written = map(_arrays_in, (*returned, rehearsal.tensors))
        tape.undo_writes()
    # Other steps count only if they lead to other results: the trace may have filled a cache that eager mode finds.
    count, parting = _first_other_step(eager.results, traced.results)
    floor = max(map(_scale_of, _arrays_in(rehearsal.tensors)), default=0) / 10
    for step, value, other in zip(eager.results[:count], values, logged, strict=False):
        if difference := _difference(value, other, floor):
            return Divergence(*step.location, f"{step.operator} gives {difference}")
        floor = max(floor, _scale_of(value) / 10)
    if difference := _first_difference(result, _arrays_in(fresh), floor):
        return parting or Divergence(None, None, f"the result has {difference}")
    with rehearsal.undone(), _in_mode(is_graph_mode=True):
        usual = function if isinstance(function, CompiledByMode | Transformed) else jit(function)
        usual_result, usual_written = _arrays_in(usual(*args, **kwargs)), _arrays_in(rehearsal.tensors)
    if difference := _first_difference(result, usual_result, floor):
        cause = "a new trace agrees, so the plan in use depends on state whose change graph mode cannot notice"
        return Divergence(None, None, f"the result has {difference}; {cause}")
    for tensor, value, other in zip(rehearsal.tensors, written, usual_written, strict=True):
        if difference := _difference(value, other, floor):
            return parting or Divergence(
                None, None, f"afterwards, {getattr(tensor, 'name', 'a tensor')} has {difference}"
            )
    return None
