"""Composed operators as fused kernels in eager mode, which spares large tensors a pass for each part."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from .. import eager, tree
from ..dispatch import Holder, settle, state, wrap
from ..recording import recorded
from ..rewrites.batching import Batcher, hand_on
from ..rewrites.subtrace import Subtrace
from ..settings import settings

Function = TypeVar("Function", bound=Callable[..., Any])


@functools.cache
def _jitted(function: Callable[..., Any]) -> Callable[..., Any]:
    from ..transforms.jit import cache_of, jit  # It needs Tensor, which needs the operators.

    cache_of(function).retraces.mute()  # Each shape costs a trace, which the user cannot help.
    return jit(function)


def _value_of(argument: Any) -> Any:
    """Return a Parameter as a plain tensor, so that no plan is tied to it."""
    return wrap(settle(argument)) if isinstance(argument, Holder) else argument


def fused(function: Function, has_state: bool = False) -> Function:
    """Make an operator whose first operand is large trace itself, and run as a whole.

    Its gradient computes the parts again, so they should be cheap beside a pass over memory.
    """

    def operator(*args: Any, **kwargs: Any) -> Any:
        is_large = args and isinstance(args[0], Holder) and args[0]._value.size >= eager.KERNEL_ELEMENTS
        if not is_large or settings.backend.probe or (state.recording and state.recording.is_trace):
            return function(*args, **kwargs)
        if not (state.recording or has_state):
            return _jitted(function)(*map(_value_of, args), **{name: _value_of(x) for name, x in kwargs.items()})
        with recorded() as outer:
            with (inner := Subtrace(outer, "")).active():
                leaves, structure = tree.flatten(function(*args, **kwargs))
                nodes = [inner.read(leaf) for leaf in leaves if isinstance(leaf, Holder)]
            wanted = [
                *nodes,
                *map(inner.read, inner.written.values()),
                *(x for call in inner.effects for x in call.operands),
            ]
            for node, array in zip(wanted, eager.evaluate_together(wanted), strict=True):
                node.value = array
            hand_on(inner, Batcher(0, inner.start))
            tensors = iter(outer.tensors_for(nodes))
        return tree.unflatten(structure, (next(tensors) if isinstance(leaf, Holder) else leaf for leaf in leaves))

    operator.__code__ = operator.__code__.replace(co_name=function.__name__)  # Errors read the name off the stack.
    return cast(Function, functools.wraps(function)(operator))


def fused_with_state(function: Function) -> Function:
    """Like `fused`, for an operator that writes to an operand or draws random numbers."""
    return fused(function, has_state=True)
