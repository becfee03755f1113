"""Compiling functions, and finding the right plan for each call."""

from __future__ import annotations

import contextlib
import functools
import inspect
import pkgutil
import types
import warnings
from collections.abc import Callable, Container, Hashable, Sequence
from typing import Any, TypeVar, overload

from .. import tree
from .._tensor import Tensor
from ..dispatch import state
from ..errors import Location, user_location
from ..ir.calls import Journal
from ..parameter import values_of_parameters
from ..recording import Tape
from ..settings import settings
from .observer import Observer
from .paths import Miss, Path
from .retraces import Retraces
from .shortcut import STALE, Shortcut, decline
from .tracing import Arguments, take_apart, trace, tracing_lock
from .watch import CACHE_ATTRIBUTE

_MAX_SIGNATURES = 256
_MAX_PLANS_PER_SIGNATURE = 16
_MISS_WEIGHT = 4  # A function falls behind unless this many calls find their path for each that does not.
_MOST_MISSES = 100

Function = TypeVar("Function", bound=Callable[..., Any])


class PlanCache:
    """The plans of one Cell or function and of its transforms. It lives on that object, and dies with it."""

    __slots__ = ("_plans", "_uncompiled", "owner", "retraces", "shortcut", "shortcuts")

    def __init__(self, owner: object = None) -> None:
        self.owner = owner
        self._plans: dict[Hashable, list[Path]] = {}
        # Those of the plans that ran last: for the owner itself, and by recipe for its transforms.
        self.shortcut: Shortcut = decline
        self.shortcuts: dict[Hashable, Shortcut] = {}
        self._uncompiled: set[Hashable] = set()
        self.retraces = Retraces()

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
        for argument in args:  # The commonest call passes only tensors.
            if is_plain := is_plain and type(argument) is Tensor:
                key += argument._value.shape, argument._value.dtype
        if not is_plain:
            general, _, _, tensors, floats = take_apart(args, kwargs)
            key = backend, recipe, general
        miss = None
        for plan in (plans := self._plans.get(key, ())):
            if not is_plain or (result := plan.shortcut(args)) is STALE:
                if (result := plan.run(tensors, floats)) is STALE:
                    continue
                if type(result) is Miss:
                    miss = result
                    break
                if is_plain:
                    plan.note_plain_call(args)
            if recipe is None:
                self.shortcut = plan.shortcut
            else:
                self.shortcuts[recipe] = plan.shortcut
            return result
        if key in self._uncompiled:
            return _run_uncompiled(function, take_apart(args, kwargs))
        observer = Observer(miss.history, miss.history.journal) if miss else Observer(None, Journal())
        with tracing_lock:
            if not (is_overtaken := not miss and self._plans.get(key, ()) is not plans):
                plan = self._compile(function, key, take_apart(args, kwargs), observer, miss)
        if is_overtaken:  # Another thread has traced while this one waited.
            return self.call(function, recipe, args, kwargs)
        result = plan.run_as_traced(tensors, floats, observer)
        if is_plain and plan.guard:
            plan.note_plain_call(args)
        if plan.pressure > _MISS_WEIGHT * _MOST_MISSES and key not in self._uncompiled:
            self._give_up(key, observer)
        return result

    def _compile(
        self, function: Callable[..., Any], key: Hashable, arguments: Arguments, observer: Observer, miss: Miss | None
    ) -> Path:
        plans = self._plans.get(key, [])
        if miss:  # The floats that were inputs stay so, or the new trace would not continue the old.
            varying: Container[int] = miss.root.varying_floats
            miss.root.pressure += _MISS_WEIGHT
        else:
            self.retraces.note(function, arguments, plans[0].guard if plans else None)
            floats = list(enumerate(arguments.floats))
            varying = {n for plan in plans for n, value in floats if repr(plan.floats[n]) != repr(value)}
        try:
            traced = trace(function, arguments, observer, varying)
        except Exception as error:
            observer.conclude(error)  # It raises instead if a failed check came first.
            raise
        plan = Path(traced, observer, settings.backend, miss)
        if plan.is_root and plan.guard:
            self._plans[key] = [plan, *plans][:_MAX_PLANS_PER_SIGNATURE]
        if len(self._plans) > _MAX_SIGNATURES:
            del self._plans[next(iter(self._plans))]
            self.shortcuts.clear()
        return plan

    def _give_up(self, key: Hashable, observer: Observer) -> None:
        is_first = not self._uncompiled
        self._uncompiled.add(key)
        self._plans.pop(key, None)
        if is_first:
            decisions = observer.history.decisions if observer.history else []
            location = (decisions[-1].node.location if decisions else None) or user_location() or Location("", 0)
            message = (
                "Python uses a tensor's value or count from here that keeps being new, and each costs a trace. "
                "The function now runs operator by operator. To compile it, use ops.select or ops.WhileLoop."
            )
            warnings.warn_explicit(message, UserWarning, *location)


def _run_uncompiled(function: Callable[..., Any], arguments: Arguments) -> Any:
    """Run a function eagerly, the Cells in it too. As with a plan, a call that raises writes nothing."""
    args, kwargs = tree.unflatten(arguments.structure, arguments.leaves)
    tape = Tape()
    try:
        with tape.active():
            return values_of_parameters(function(*args, **kwargs))
    except BaseException:
        tape.undo_writes()
        raise


def cache_of(owner: object) -> PlanCache:
    """Return the plans that are kept on an object; or a new cache, if it takes no attributes."""
    attributes = getattr(owner, "__dict__", None)
    if type(attributes) is not dict:
        return PlanCache(owner)
    cache = attributes.get(CACHE_ATTRIBUTE)
    if cache is None or cache.owner is not owner:  # Copying an object or wrapping a function copies its attributes.
        cache = attributes[CACHE_ATTRIBUTE] = PlanCache(owner)
    return cache


class CompiledByMode:
    """An object that graph mode calls through its plans."""

    _tensorgraph_plans = PlanCache()  # Nobody's, until `cache_of` sets the attribute. Reading it saves that call.

    def _run_in_python(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        raise NotImplementedError

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Run `construct` in the current mode."""
        if not settings.is_graph_mode or state.recording is not None:
            return self._run_in_python(args, kwargs)
        cache = self._tensorgraph_plans
        if cache.owner is self and not kwargs and (result := cache.shortcut(args)) is not STALE:
            return result
        return cache_of(self).call(self, None, args, kwargs)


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

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Call the function: through a plan in graph mode, or if the innermost function is jitted."""
        if state.recording is None and (self.is_jitted or settings.is_graph_mode):
            if not kwargs and (result := self._cache.shortcuts.get(self._recipe, decline)(args)) is not STALE:
                return result
            return self._cache.call(self.run, self._recipe, args, kwargs)
        return self.run(*args, **kwargs)

    def run(self, /, *args: Any, **kwargs: Any) -> Any:
        """Do the function's work in Python."""
        return self.__wrapped__(*args, **kwargs)


class _Jitted(Transformed):
    is_jitted = True

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, "jit")
        functools.update_wrapper(self, function, updated=())

    def __reduce__(self) -> str | tuple[Any, ...]:
        with contextlib.suppress(AttributeError, ImportError, ValueError):
            if pkgutil.resolve_name(f"{self.__module__}:{(name := vars(self).get('__qualname__', ''))}") is self:
                return name  # The decorator has taken the function's name, so pickle would not find the function.
        return _Jitted, (self.__wrapped__,)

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
