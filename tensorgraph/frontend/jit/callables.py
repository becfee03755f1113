"""What is called through compiled traces: Cells in graph mode, transformed functions, and the results of `jit`."""

from __future__ import annotations

import contextlib
import functools
import inspect
import pkgutil
import types
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, overload

from ...errors import calls_for_user
from ..settings import settings
from ..tensor.recording import state
from ..tracked import Tracked, tracking
from .cache import DYNAMIC, JitCache, cache_of
from .fast_call import STALE, decline

Function = TypeVar("Function", bound=Callable[..., Any])


class CompiledByMode(Tracked):
    """An object that graph mode calls through its compiled traces."""

    # An empty default, so that a call can look for its fast call without first asking whether the object has a cache.
    _tensorgraph_plans = JitCache()

    def _run_in_python(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        raise NotImplementedError

    def __delattr__(self, name: str) -> None:
        if listener := tracking.listener:
            listener.before_read(self, name)  # It is an error if the attribute is absent.
            listener.before_write(self, name)
        super().__delattr__(name)

    def _declared_axes(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[int, frozenset[int]]:
        """Return, by the ids of some arguments, the axes that the user has said will vary."""
        return {}

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Run `construct` in the current mode."""
        if not settings.is_graph_mode or state.recording is not None:
            return self._run_in_python(args, kwargs)
        cache = self._tensorgraph_plans
        if cache.owner is self and not kwargs and (result := cache.fast_call(args)) is not STALE:
            return result
        return cache_of(self).call(self, None, args, kwargs)


class Transformed:
    """A function made from another. Its compiled traces stay with the innermost, so making it again costs no trace."""

    is_jitted = False

    def __init__(self, function: Callable[..., Any], step: Hashable) -> None:
        if not callable(function):
            raise TypeError(f"expected a Cell or a function, not {type(function).__name__}")
        self.__wrapped__ = function
        self._cache: JitCache
        self._recipe: Hashable
        if isinstance(function, Transformed):
            self._cache, self._recipe = function._cache, (function._recipe, step)
            self.is_jitted |= function.is_jitted
        elif isinstance(function, types.MethodType):
            self._cache, self._recipe = cache_of(function.__self__), (function.__func__, step)
        else:
            self._cache, self._recipe = cache_of(function), (step,)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Call the function: through a compiled trace in graph mode, or if the innermost function is jitted."""
        if state.recording is None and (self.is_jitted or settings.is_graph_mode):
            if not kwargs and (result := self._cache.fast_calls.get(self._recipe, decline)(args)) is not STALE:
                return result
            return self._cache.call(self.run, self._recipe, args, kwargs)
        return self.run(*args, **kwargs)

    @calls_for_user
    def run(self, /, *args: Any, **kwargs: Any) -> Any:
        """Do the function's work in Python."""
        return self.__wrapped__(*args, **kwargs)


class _Jitted(Transformed):
    is_jitted = True

    def __init__(self, function: Callable[..., Any], is_dynamic: bool = False) -> None:
        super().__init__(function, DYNAMIC if is_dynamic else "jit")
        self._is_dynamic = is_dynamic
        functools.update_wrapper(self, function, updated=())

    def __reduce__(self) -> str | tuple[Any, ...]:
        with contextlib.suppress(AttributeError, ImportError, ValueError):
            if pkgutil.resolve_name(f"{self.__module__}:{(name := vars(self).get('__qualname__', ''))}") is self:
                return name  # The decorator has taken the function's name, so pickle would not find the function.
        return _Jitted, (self.__wrapped__, self._is_dynamic)

    def __get__(self, instance: object, kind: type | None = None) -> _Jitted:
        if instance is None or not inspect.isfunction(self.__wrapped__):
            return self
        return _Jitted(types.MethodType(self.__wrapped__, instance), self._is_dynamic)


# MindSpore's arguments that choose how to compile, and so cannot change an answer.
_INERT_OPTIONS = {
    "backend",
    "capture_mode",
    "compile_once",
    "fullgraph",
    "hash_args",
    "jit_config",
    "jit_level",
    "mode",
}


@overload
def jit(fn: Function, **options: Any) -> Function: ...
@overload
def jit(fn: None = None, **options: Any) -> Callable[[Function], Function]: ...
def jit(fn: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile a function, a method or a Cell, whatever the mode. Use it as `@jit` or as `@jit(...)`.

    With `dynamic=True` even the first trace leaves the extents of the arguments open.
    """
    fn, is_dynamic = options.pop("function", fn), bool(options.pop("dynamic", False))
    for name, value in options.items():
        if name not in _INERT_OPTIONS and (name, value) != ("input_signature", None):
            raise TypeError(f"jit does not support the option {name!r}")
    return functools.partial(_Jitted, is_dynamic=is_dynamic) if fn is None else _Jitted(fn, is_dynamic)
