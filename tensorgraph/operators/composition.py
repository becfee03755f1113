"""The decorators for an operator of several steps: strong zeros in its gradient, and fusion in eager mode."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from ..errors import wrapper
from ..frontend import tree
from ..frontend.jit.cache import cache_of
from ..frontend.jit.callables import jit
from ..frontend.settings import settings
from ..frontend.tensor import eager
from ..frontend.tensor.recording import settle, state
from ..frontend.tensor.tensor import Tensor, held_by, wrap
from ..frontend.tracing.tape import recorded
from ..frontend.tracing.trace import Subtrace

Function = TypeVar("Function", bound=Callable[..., Any])


@functools.cache
def _jitted(function: Callable[..., Any]) -> Callable[..., Any]:
    cache_of(function).retraces.mute()  # Each shape costs a trace, which the user cannot help.
    return jit(function)


def _value_of(argument: Any) -> Any:
    """Return a Parameter as a plain tensor, so that no compiled trace is tied to it."""
    return wrap(settle(argument)) if isinstance(argument, Tensor) else argument


def strong_zeros(function: Function) -> Function:
    """Make an operator's gradient 0 wherever its result's is 0, though one of its steps has an infinite slope there.

    Without this, an element that the loss leaves out would get 0 * inf, which is NaN.
    """

    @wrapper
    @functools.wraps(function)
    def operator(*args: Any, **kwargs: Any) -> Any:
        if state.recording is None or state.has_strong_zeros:
            return function(*args, **kwargs)
        try:
            state.has_strong_zeros = True
            return function(*args, **kwargs)
        finally:
            state.has_strong_zeros = False

    return cast(Function, operator)


def fused(function: Function) -> Function:
    """Make an operator whose first operand is large trace itself in eager mode, and run as a whole.

    Its gradient computes the parts again, so they should be cheap beside a pass over memory.
    """
    return _fused(function, has_state=False)


def fused_with_state(function: Function) -> Function:
    """Like `fused`, for an operator that writes to an operand or draws random numbers."""
    return _fused(function, has_state=True)


def _fused(function: Function, has_state: bool) -> Function:
    @wrapper
    @functools.wraps(function)
    def operator(*args: Any, **kwargs: Any) -> Any:
        if settings.backend.probe or (state.recording and state.recording.is_trace):
            return function(*args, **kwargs)
        if not (args and isinstance(args[0], Tensor) and held_by(args[0]).size >= eager.KERNEL_ELEMENTS):
            return function(*args, **kwargs)
        if not (state.recording or has_state):
            return _jitted(function)(*map(_value_of, args), **{name: _value_of(x) for name, x in kwargs.items()})
        with recorded() as outer:
            with Subtrace(outer, "") as inner:
                leaves, structure = tree.flatten(function(*args, **kwargs))
                nodes = [inner.read(leaf) for leaf in leaves if isinstance(leaf, Tensor)]
            wanted = [
                *nodes,
                *map(inner.read, inner.written.values()),
                *(x for call in inner.effects for x in call.operands),
            ]
            for node, array in zip(wanted, eager.evaluate_together(wanted), strict=True):
                node.value = array
            inner.hand_on()
            tensors = iter(outer.tensors_for(nodes))
        return tree.unflatten(structure, (next(tensors) if isinstance(leaf, Tensor) else leaf for leaf in leaves))

    return cast(Function, operator)
