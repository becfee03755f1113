"""The decorators for an operator: one unit of work in eager mode, strong zeros in its gradient, and older keywords."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from ..errors import operator_error, wrapper
from ..frontend.eager.operators import operator as operator
from ..frontend.tensor.recording import state

Function = TypeVar("Function", bound=Callable[..., Any])

# The keywords of MindSpore 2.2 to 2.6 that have other names here.
_OLDER_KEYWORDS = {
    "binary_cross_entropy_with_logits": {"logits": "input", "label": "target"},
    "select": {"cond": "condition", "x": "input", "y": "other"},
    "tile": {"multiples": "dims"},
    "transpose": {"input_perm": "dims"},
    "unique_consecutive": {"return_idx": "return_inverse", "axis": "dim"},
    "vector_norm": {"keepdim": "keepdims"},
}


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


def older_keywords(function: Function) -> Function:
    """Accept a function's `_OLDER_KEYWORDS`. It goes below `operator`, where a cached call does not run it."""
    names = _OLDER_KEYWORDS[function.__name__]

    @wrapper
    @functools.wraps(function)
    def run(*args: Any, **kwargs: Any) -> Any:
        for old in kwargs.keys() & names.keys() if kwargs else ():
            if names[old] in kwargs:
                raise operator_error(TypeError, f"takes {old} or {names[old]}, not both")
            kwargs[names[old]] = kwargs.pop(old)
        return function(*args, **kwargs)

    return cast(Function, run)
