"""Compiling functions, and finding the right plan for each call."""

from __future__ import annotations

import functools
import inspect
import os
import threading
import types
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar, overload

import numpy as np

from .. import tree
from .._tensor import Tensor
from ..compiler.executable import executable
from ..dispatch import settle, state, wrap
from ..ir.node import Graph
from ..kernels.backend import Array, Backend
from ..scalars import TracedFloat
from ..settings import settings
from .tracing import Output, Traced, take_apart, trace
from .watch import CACHE_ATTRIBUTE

_MAX_SIGNATURES = 256
_MAX_PLANS_PER_SIGNATURE = 16
_STALE = object()

Function = TypeVar("Function", bound=Callable[..., Any])

# While a Cell is traced its attributes hold tensors without values, which no other trace may meet.
_tracing_lock = threading.RLock()


def _renew_lock() -> None:
    global _tracing_lock
    _tracing_lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


class _Compiled:
    """One trace of a function, as machine code."""

    def __init__(self, traced: Traced, backend: Backend) -> None:
        self._execute = executable(traced.graph, backend)
        self._is_host = backend.is_host
        self._traced = traced._replace(graph=Graph((), ()), literals=list(map(backend.place, traced.literals)))
        self.guard = traced.guard
        self._is_one_tensor = (
            traced.result_structure == (tuple, None, (None,)) and type(traced.result_leaves[0]) is Output
        )
        self.floats = traced.scalars.arguments

    def run(self, tensors: Sequence[Tensor], floats: Sequence[float], is_fresh: bool = False) -> Any:
        """Run the plan and return the function's result, or `_STALE` if the plan does not fit this call."""
        traced = self._traced
        replacements = {} if is_fresh or not self.guard else self.guard.check()
        numbers = traced.scalars.replay(floats) if floats else []
        if replacements is None or numbers is None:
            return _STALE
        captured = [replacements.get(id(old), old) for old in traced.captured] if replacements else traced.captured
        holders = (*tensors, *captured)
        arrays: list[Array] = []
        for holder in holders:
            value = holder._value
            arrays.append(value if type(value) is np.ndarray and self._is_host else settle(holder))
        arrays += traced.literals
        if floats:
            with np.errstate(over="ignore"):
                arrays += [np.array(numbers[number], dtype) for number, dtype in traced.float_inputs]
        outputs = self._execute(arrays)
        for target, output in traced.writes:
            holders[target]._value = outputs[output]
        if self._is_one_tensor:
            return wrap(outputs[0])
        leaves = [
            wrap(outputs[leaf.number]) if type(leaf) is Output else numbers[leaf.number] if self._owns(leaf) else leaf
            for leaf in traced.result_leaves
        ]
        result, *values = tree.unflatten(traced.result_structure, leaves)
        for (owner, name), value in zip(traced.attributes, values, strict=True):
            vars(owner)[name] = value
        return result

    def _owns(self, leaf: Any) -> bool:
        return type(leaf) is TracedFloat and leaf.tape is self._traced.scalars


class PlanCache:
    """The plans of one Cell or function and of its transforms. It lives on that object, and dies with it."""

    __slots__ = ("_plans", "owner")

    def __init__(self, owner: object = None) -> None:
        self.owner = owner
        self._plans: dict[Hashable, list[_Compiled]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return PlanCache, ()  # A copy of the owner starts without plans.

    def call(
        self, function: Callable[..., Any], recipe: Hashable, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        """Call a function through its plan. `recipe` tells it from the owner's other functions."""
        tensors: Sequence[Tensor] = args
        floats: Sequence[float] = ()
        backend = settings.backend
        key: tuple[Hashable, ...] = backend, recipe
        is_plain = not kwargs
        for argument in args:  # A short cut for the commonest call, which passes only tensors.
            if is_plain := is_plain and type(argument) is Tensor:
                key += argument._value.shape, argument._value.dtype
        if not is_plain:
            general, _, _, tensors, floats = take_apart(args, kwargs)
            key = backend, recipe, general
        for plan in self._plans.get(key, ()):
            if (result := plan.run(tensors, floats)) is not _STALE:
                return result
        with _tracing_lock:
            plans = self._plans.get(key, [])
            varying = {n for plan in plans for n, value in enumerate(floats) if repr(plan.floats[n]) != repr(value)}
            plan = _Compiled(trace(function, take_apart(args, kwargs), varying), backend)
            if plan.guard:
                self._plans[key] = [plan, *plans][:_MAX_PLANS_PER_SIGNATURE]
            if len(self._plans) > _MAX_SIGNATURES:
                del self._plans[next(iter(self._plans))]
        return plan.run(tensors, floats, is_fresh=True)


def cache_of(owner: object) -> PlanCache:
    """Return the plans that are kept on an object; or a new cache, if it takes no attributes."""
    attributes = getattr(owner, "__dict__", None)
    if type(attributes) is not dict:
        return PlanCache(owner)
    cache = attributes.get(CACHE_ATTRIBUTE)
    if cache is None or cache.owner is not owner:  # Copying an object or wrapping a function copies its attributes.
        cache = attributes[CACHE_ATTRIBUTE] = PlanCache(owner)
    return cache


class Transformed:
    """A function made from another. Its plans stay with the innermost, so making it again costs no trace."""

    is_jitted = False

    def __init__(self, function: Callable[..., Any], step: Hashable) -> None:
        if not callable(function):
            raise TypeError(f"expected a Cell or a function, not {type(function).__name__}")
        self.__wrapped__ = function
        self._cache: PlanCache
        self._recipe: Hashable
        if isinstance(function, Transformed):
            self._cache, self._recipe = function._cache, (function._recipe, step)
            self.is_jitted |= function.is_jitted
        elif isinstance(function, types.MethodType):
            self._cache, self._recipe = cache_of(function.__self__), (function.__func__, step)
        else:
            self._cache, self._recipe = cache_of(function), (step,)

    def run(self, /, *args: Any, **kwargs: Any) -> Any:
        """Do the function's work in Python."""
        return self.__wrapped__(*args, **kwargs)

    def call_compiled(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Do the function's work through a plan."""
        return self._cache.call(self.run, self._recipe, args, kwargs)


class _Jitted(Transformed):
    is_jitted = True

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, "jit")
        functools.update_wrapper(self, function, updated=())

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if state.recording:
            return self.__wrapped__(*args, **kwargs)
        return self.call_compiled(args, kwargs)

    def __get__(self, instance: object, kind: type | None = None) -> _Jitted:
        if instance is None or not inspect.isfunction(self.__wrapped__):
            return self
        return _Jitted(types.MethodType(self.__wrapped__, instance))


# MindSpore's arguments that choose how to compile, and so cannot change an answer.
_INERT_OPTIONS = {
    "backend",
    "capture_mode",
    "compile_once",
    "dynamic",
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
    """Compile a function, a method or a Cell, whatever the mode. Use it as `@jit` or as `@jit(...)`."""
    fn = options.pop("function", fn)
    for name, value in options.items():
        if name not in _INERT_OPTIONS and (name, value) != ("input_signature", None):
            raise TypeError(f"jit does not support the option {name!r}")
    return _Jitted if fn is None else _Jitted(fn)
