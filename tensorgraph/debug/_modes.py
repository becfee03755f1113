"""Finding the line at which graph mode and eager mode part."""

import contextlib
import linecache
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from .. import tree
from .._tensor import Tensor
from ..compiler.executable import executable
from ..context import GRAPH_MODE, PYNATIVE_MODE, get_context, set_context
from ..dispatch import state, wrap
from ..errors import PACKAGE, Location, name_of_operator
from ..kernels.backend import on_host
from ..parameter import is_plain_tensor, values_of_parameters
from ..recording import Tape
from ..rewrites.subtrace import Subtrace
from ..settings import settings
from ..transforms.jit import CompiledByMode, Transformed, jit
from ..transforms.reads import is_library_file
from ..transforms.tracing import Output
from ._rehearsal import Rehearsal

_TOLERANCES = {2: 1e-2, 4: 1e-4, 8: 1e-9}  # By a float's bytes, and relative to a tensor's largest finite element.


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
        is_operator = (
            frame.f_code.co_filename.startswith(PACKAGE) and caller and not is_library_file(caller.f_code.co_filename)
        )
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


def _difference(eager: Any, graph: Any) -> str | None:
    """Say how two leaves differ, if they do."""
    if not (isinstance(eager, np.ndarray) and isinstance(graph, np.ndarray)):
        is_data = isinstance(eager, int | float | str | np.ndarray | None)
        is_same = type(eager) is type(graph) and (not is_data or repr(eager) == repr(graph))
        return None if is_same else f"{eager!r} in eager mode and {graph!r} in graph mode"
    if (eager.dtype, eager.shape) != (graph.dtype, graph.shape):
        return f"{eager.dtype} {eager.shape} in eager mode and {graph.dtype} {graph.shape} in graph mode"
    differs = eager != graph
    if eager.dtype.kind == "f":
        allowed = _TOLERANCES[eager.itemsize] * float(abs(eager[np.isfinite(eager)]).max(initial=0))
        differs = ~np.isclose(eager, graph, rtol=0, atol=allowed, equal_nan=True)
    if not differs.any():
        return None
    first = tuple(np.argwhere(differs)[0].tolist())
    where = f" at {list(first)}, and {differs.sum()} of {differs.size} elements differ" if first else ""
    return f"{eager[first]!s} in eager mode and {graph[first]!s} in graph mode{where}"


def _first_difference(eager: Sequence[Any], graph: Sequence[Any]) -> str | None:
    if len(eager) != len(graph):
        return f"{len(eager)} values in eager mode and {len(graph)} in graph mode"
    return next(filter(None, map(_difference, eager, graph)), None)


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


def compare_modes(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Divergence | None:
    """Run a call in both modes, and return the first line at which their results part, or None if they agree.

    Parameters, attributes that hold tensors, and random streams are left as they were.
    """
    if not callable(function):
        raise TypeError(f"compare_modes: expected a Cell or a function, not {type(function).__name__}")
    traced, eager = _Log(function), _Log(function)
    with _in_mode(is_graph_mode=True):
        rehearsal = Rehearsal("compare_modes", traced, args, kwargs)
        outputs = executable(rehearsal.graph, settings.backend)(rehearsal.inputs())
    leaves = [on_host(outputs[x.number]) if type(x) is Output else x for x in rehearsal.traced.result_leaves]
    (logged, fresh), *_ = tree.unflatten(rehearsal.traced.result_structure, leaves)
    args, kwargs = tree.unflatten(rehearsal.arguments.structure, rehearsal.arguments.leaves)
    with rehearsal.undone(), _in_mode(is_graph_mode=False):
        with (tape := Tape()).active():  # Under a tape, jitted functions run eagerly too.
            returned = eager(*args, **kwargs)
        values, result, written = map(_arrays_in, (*returned, rehearsal.holders))
        tape.undo_writes()
    for (step, value), (other, other_value) in zip(
        zip(eager.results, values, strict=True), zip(traced.results, logged, strict=True), strict=False
    ):
        if step != other:
            reason = (
                f"eager mode goes on with {step.operator}, and graph mode with {other.operator} at {other.location}"
            )
            return Divergence(*step.location, reason)
        if difference := _difference(value, other_value):
            return Divergence(*step.location, f"{step.operator} gives {difference}")
    for name, ahead, behind in (("eager", eager, traced), ("graph", traced, eager)):
        for step in ahead.results[len(behind.results) :]:
            return Divergence(*step.location, f"only {name} mode runs {step.operator}")
    if difference := _first_difference(result, _arrays_in(fresh)):
        return Divergence(None, None, f"the result has {difference}")
    with rehearsal.undone(), _in_mode(is_graph_mode=True):
        usual = function if isinstance(function, CompiledByMode | Transformed) else jit(function)
        usual_result, usual_written = _arrays_in(usual(*args, **kwargs)), _arrays_in(rehearsal.holders)
    if difference := _first_difference(result, usual_result):
        cause = "a new trace agrees, so the plan in use depends on state whose change graph mode cannot notice"
        return Divergence(None, None, f"the result has {difference}; {cause}")
    for holder, difference in zip(rehearsal.holders, map(_difference, written, usual_written), strict=True):
        if difference:
            return Divergence(None, None, f"afterwards, {getattr(holder, 'name', 'a tensor')} has {difference}")
    return None
