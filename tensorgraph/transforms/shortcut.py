"""The repeated call of a plan, written out as one Python function without loops.

Checking the guard, gathering the inputs and committing the writes take far longer than small kernels do. A shortcut
does the same for a call that passes only tensors and finds everything as it was. Any other call it declines.
"""

from collections.abc import Callable, Sequence
from sys import getrefcount
from typing import Any

import numpy as np

from .._tensor import Tensor
from ..compiler.executable import Executable, Kernels, Spare
from ..dispatch import settle
from ..kernels.interrupts import Hold
from ..settings import settings
from .spare import UNSHARED, is_spare, spare_among
from .tracing import Traced

STALE = object()  # The result of a plan that does not fit a call.

Shortcut = Callable[[tuple[Any, ...]], Any]

_SOURCE = """
def shortcut(arguments):
    try:
        [{arguments}] = arguments
        if not (settings.backend is backend and {tests}):
            return STALE
    except (KeyError, ValueError):  # A place is gone, or there are more or fewer arguments.
        return STALE
    inputs = [{inputs}]
    {block}:
        {run}
        {writes}
        {result}
    return result
"""


def decline(arguments: tuple[Any, ...]) -> Any:
    """Stand in for a shortcut that has not been written."""
    return STALE


def write_shortcut(
    traced: Traced, arguments: Sequence[Tensor], execute: Executable, result_of: Callable[[list[Any]], Any] | None
) -> Shortcut:
    """Return the shortcut for arguments like these. Without `result_of`, the result is the first output."""
    scope = {"STALE": STALE, "Tensor": Tensor, "ndarray": np.ndarray, "settings": settings, "backend": settings.backend}
    names: dict[int, str] = {}

    def name(value: Any) -> str:
        scope[chosen := names.setdefault(id(value), f"known_{len(names)}")] = value
        return chosen

    passed = [f"argument_{number}" for number in range(len(arguments))]
    holders, is_host = [*passed, *map(name, traced.captured)], settings.backend.is_host
    tests = [
        f"type({x}) is Tensor and ({x}_value := {x}._value).shape == {like.shape}"
        f" and {x}_value.dtype is {name(like._value.dtype)}"
        for x, like in zip(passed, arguments, strict=True)
    ]
    # A variable for a captured tensor's array would be one more reference to it.
    inputs = [f"{x}_value" if x in passed else f"{x}._value" for x in holders]
    if is_host:
        tests += [f"type({x}) is ndarray" for x in inputs]
    else:
        inputs = [f"{name(settle)}({x})" for x in holders]
    is_writing = traced.writes or traced.attributes
    if isinstance(execute, Kernels):
        outputs = [f"{name(allocate)}()" for allocate in execute.allocators]
        for output, donor in execute.reusable.items():
            owned = f"{name(getrefcount)}(inputs[{donor}]) == {UNSHARED} and inputs[{donor}].base is None"
            is_free = f"{owned} or {name(is_spare)}({holders[donor]}, inputs, {donor})"
            outputs[output] = f"inputs[{donor}] if {is_free} else {outputs[output]}"
        # If a check stops the kernels, they have changed nothing, and the long way raises its error.
        run = f"if {name(execute.run)}(inputs, outputs := [{', '.join(outputs)}]): return STALE"
        block = f"with {name(Hold)}()" if is_writing else "if True"
    else:
        donors, tensors = [target for target, _ in traced.writes], [*[None] * len(passed), *traced.captured]
        spare = f"{name(Spare)}({name(spare_among)}({donors}, {name(tensors)}, inputs), hold)"
        run = f"outputs = {name(execute)}(inputs" + (f", {spare}); hold.start()" if is_writing else ")")
        block = f"with {name(Hold)}(False) as hold" if is_writing else "if True"
    first_output = f"result = {name(object.__new__)}(Tensor); result._value = outputs[0]"
    assert traced.guard
    source = _SOURCE.format(
        arguments=", ".join(passed),
        tests=" and ".join([*tests, *traced.guard.tests(name)]),
        inputs=", ".join([*inputs, *map(name, traced.literals)]),
        block=block,
        run=run,
        writes="; ".join(f"{holders[target]}._value = outputs[{output}]" for target, output in traced.writes),
        result=f"result = {name(result_of)}(outputs)" if result_of else first_output,
    )
    exec(compile(source, __file__, "exec"), scope)
    shortcut: Any = scope.pop("shortcut")  # Or the two would keep each other, and the Parameters, alive.
    return shortcut
