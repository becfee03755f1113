"""`jit`, under both of its names, and the hints that go with it."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

from ..context import set_context
from ..frontend.jit.callables import jit
from ..frontend.tensor.recording import state
from ._executor import _pynative_executor as _pynative_executor

__all__ = ["JitConfig", "jit", "jit_class", "lazy_inline", "ms_class", "ms_function", "mutable", "set_recursion_limit"]

Value = TypeVar("Value")


class JitConfig:
    """MindSpore's choices of how to compile. None of them changes what tensorgraph does."""

    def __init__(
        self,
        jit_level: str = "",
        exc_mode: str = "auto",
        jit_syntax_level: str = "",
        debug_level: str = "RELEASE",
        infer_boost: str = "off",
        **kwargs: Any,
    ) -> None:
        if jit_level not in ("", "O0", "O1", "O2"):
            raise ValueError(f"JitConfig: jit_level must be 'O0', 'O1' or 'O2', not {jit_level!r}")
        self.jit_config_dict = kwargs | {
            "jit_level": jit_level,
            "exc_mode": exc_mode,
            "jit_syntax_level": jit_syntax_level,
            "debug_level": debug_level,
            "infer_boost": infer_boost,
        }


class _no_grad(contextlib.ContextDecorator):  # noqa: N801
    """A block or a decorator in which results pass no gradient. A gradient that is taken inside it works as usual."""

    def _recreate_cm(self) -> "_no_grad":
        return _no_grad()  # Each call of a decorated function gets its own, so that it may recur or run in threads.

    def __enter__(self) -> None:
        self.prev_state, state.stops_gradients = not state.stops_gradients, True

    def __exit__(self, *error: object) -> None:
        state.stops_gradients = not self.prev_state


def jit_class(cls: Value) -> Value:
    """Mark a class for use in compiled code. It stays as it is, since any class can be used there."""
    if not isinstance(cls, type):
        raise TypeError(f"jit_class decorates a class, not a {type(cls).__name__}")
    return cls


def _function_forbid_reuse(func: Value) -> Value:
    """Mark a function that draws random numbers. It stays as it is, since each of its calls is traced anyway."""
    return func


def lazy_inline(fn: Callable[..., Any] | None = None, attrs: Any = None, policy: Any = None) -> Any:
    """Mark a Cell's `__init__`, as a hint for MindSpore's compiler. The method stays as it is."""
    return lazy_inline if fn is None else fn


def mutable(input_data: Value, dynamic_len: bool = False) -> Value:
    """Return the value. Any argument may change between calls, so none needs a mark."""
    if not isinstance(dynamic_len, bool):
        raise TypeError(f"mutable: dynamic_len must be a bool, not {dynamic_len!r}")
    if dynamic_len and not isinstance(input_data, tuple | list):
        raise TypeError(f"mutable: dynamic_len needs a tuple or a list, not a {type(input_data).__name__}")
    return input_data


def set_recursion_limit(recursion_limit: int = 1000) -> None:
    """Set the context's `max_call_depth`. What limits recursion while tracing is Python's own limit."""
    if type(recursion_limit) is not int:
        raise TypeError(f"set_recursion_limit: the limit must be an int, not {recursion_limit!r}")
    if recursion_limit < 1:
        raise ValueError(f"set_recursion_limit: the limit must be positive, not {recursion_limit}")
    set_context(max_call_depth=recursion_limit)


ms_function = jit
ms_class = jit_class
