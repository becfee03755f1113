"""The decorators for an operator: one unit of work in eager mode, and strong zeros in its gradient."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from ..errors import wrapper
from ..frontend.eager.operators import operator as operator
from ..frontend.tensor.recording import state

Function = TypeVar("Function", bound=Callable[..., Any])


def strong_zeros(function: Function) -> Function:
    """Make an operator's gradient 0 wherever its result's is 0, though one of its steps has an infinite slope there.

    Without this, an element that the loss leaves out would get 0 * inf, which is NaN.
    """

    @wrapper
    @functools.wraps(function)
    def run(*args: Any, **kwargs: Any) -> Any:
        if state.recording is None or state.has_strong_zeros:
            return function(*args, **kwargs)
        try:
            state.has_strong_zeros = True
            return function(*args, **kwargs)
        finally:
            state.has_strong_zeros = False

    return cast(Function, run)
