"""The repeated call of a compiled trace, written out as one Python function without loops.

Finding the trace, checking its guard and gathering its inputs take far longer than small kernels do. A fast call
spells those steps out for a call that passes only tensors and finds everything as it was. Any other call it declines.
"""

import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...compiler.program.program import Program
from ...kernels.backend import copy_of
from ...kernels.interrupts import Hold
from ..settings import settings
from ..tensor.recording import settle
from ..tensor.storage import store_each, unique_among
from ..tensor.tensor import Tensor, dtype_of
from ..tracing.stores import CallState
from .entry import Entry

STALE = object()  # The result of a compiled trace that does not fit a call.

FastCall = Callable[[tuple[Any, ...]], Any]

_CHECK_AND_BIND = """
def fast_call(arguments):
    try:
        [{arguments}] = arguments
        if not (settings.backend is backend and {tests}):
            return STALE
    except (KeyError, ValueError):  # A place is gone, or there are more or fewer arguments.
        return STALE
    inputs = [{inputs}]
"""
_RUN = """
    {forget}
    return run(program, tensors, inputs, state)
"""
# What `_RUN` comes to for a program that is one run of kernels, with its calls and loops spelled out. If a check stops
# the kernels, they have changed nothing, and the ordinary call raises its error.
_LAUNCH = """
    outputs = [{outputs}]
    if launch(inputs, outputs):
        return STALE
"""
_ONE_TENSOR = """
    result = new(Tensor)
    result._value = outputs[0]
    return result
"""
_ANY_RESULT = """
    return result_of(outputs, state)
"""
_WITH_WRITES = """
    with Hold():
        donated = unique_among(donors, held)
        {launch}
        store_each(targets, outputs)
        {result}
"""
_NAMESPACE = {
    "STALE": STALE,
    "Hold": Hold,
    "Tensor": Tensor,
    "ndarray": np.ndarray,
    "new": object.__new__,
    "settings": settings,
    "store_each": store_each,
    "unique_among": unique_among,
}


def decline(arguments: tuple[Any, ...]) -> Any:
    """Stand in for a fast call that has not been written."""
    return STALE


def write_fast_call(entry: Entry, program: Program, arguments: Sequence[Tensor], state: CallState) -> FastCall:
    """Return the fast call for arguments like these."""
    traced, backend = entry.traced, settings.backend
    namespace: dict[str, Any] = {**_NAMESPACE, "backend": backend, "state": state}
    names: dict[int, str] = {}

    def name(value: Any) -> str:
        namespace[chosen := names.setdefault(id(value), f"known_{len(names)}")] = value
        return chosen

    passed, captured = [f"argument_{number}" for number in range(len(arguments))], list(map(name, traced.captured))
    tests = [
        f"type({x}) is Tensor and ({x}_value := {x}._value).shape == {like.shape}"
        f" and {x}_value.dtype is {name(dtype_of(like))}"
        for x, like in zip(passed, arguments, strict=True)
    ]
    if traced.sees_identity:
        held = list(map(name, traced.guard.tensors.values()))
        tests += [f"{x} is not {y}" for number, x in enumerate(passed) for y in (*passed[:number], *held)]
    tests += traced.guard.tests(name)
    tensors: list[Any] = [*[None] * len(passed), *traced.captured]  # A fast call writes to no argument.
    if entry.derived:  # Before any variable holds a weight's array.
        tests.append(f"(derived := {name(entry.derived)}({name(tensors)}))")
    if backend.is_host:
        inputs = [f"{x}_value" for x in (*passed, *captured)]
        tests += [f"type({x}_value) is ndarray" for x in passed]
        tests += [f"type({x}_value := {x}._value) is ndarray" for x in captured]
    else:
        inputs = [f"{name(settle)}({x})" for x in (*passed, *captured)]
    inputs += [*map(name, traced.literals), *(["*derived"] if entry.derived else [])]
    source = _CHECK_AND_BIND.format(
        arguments=", ".join(passed),
        tests=" and ".join(tests),
        inputs=", ".join(inputs),
    )
    if kernels := program.kernels:
        outputs = [f"{name(allocate)}()" for allocate in kernels.allocators]
        for output, donor in kernels.donors.items():
            if output in kernels.updated:
                outputs[output] = f"{name(copy_of)}(inputs[{donor}])"
            outputs[output] = f"inputs[{donor}] if {donor} in donated else {outputs[output]}"
        launch = _LAUNCH.format(outputs=", ".join(outputs))
        result = _ONE_TENSOR if entry.returns_one_tensor else _ANY_RESULT
        if entry.has_effects:
            source += _WITH_WRITES.format(
                launch=textwrap.indent(launch, "    "), result=textwrap.indent(result, "    ")
            )
        else:
            source += launch + result
        namespace.update(
            launch=kernels.launch,
            donors=[(donor, tensors[donor]) for donor in kernels.donors.values()],
            held=2 if backend.is_host else 1,  # References to each array: in `inputs`, and on the host in a variable.
            targets=entry.targets_among(tensors),
            result_of=entry.result_of,
        )
    else:
        # A variable would be one more reference to an array, and keep it from being donated.
        source += _RUN.format(forget="; ".join(f"del {x}_value" for x in captured if backend.is_host))
        namespace.update(run=entry.run, program=program, tensors=tensors)
    exec(compile(source, __file__, "exec"), namespace)
    fast_call: Any = namespace.pop("fast_call")  # Or the two would keep each other, and the Parameters, alive.
    return fast_call
