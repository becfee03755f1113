"""Compiling functions, and finding the right compiled trace for each call."""

from __future__ import annotations

import contextlib
import functools
import inspect
import pkgutil
import types
import warnings
from collections.abc import Callable, Container, Hashable, Sequence
from typing import Any, TypeVar, overload

from ...errors import Location, calls_for_user, user_location
from .. import tree
from ..settings import settings
from ..tensor.parameter import values_of_parameters
from ..tensor.recording import state
from ..tensor.tensor import Tensor
from ..tracing.guard import CACHE_ATTRIBUTE
from ..tracing.hooks import tracing_lock
from ..tracing.journal import Journal
from ..tracing.observer import Observer
from ..tracing.tape import Tape
from ..tracing.tracer import Arguments, take_apart, trace
from ..tracked import Tracked, attributes_of, is_tracked
from .compiled import BranchingTrace, CompiledTrace, SideExit, StraightTrace
from .fast_call import STALE, FastCall, decline
from .retraces import Retraces

_MAX_SIGNATURES = 256
_MAX_TRACES_PER_SIGNATURE = 16
_EXIT_WEIGHT = 4  # A function falls behind unless this many calls find their trace for each side exit.
_MOST_EXITS = 100

Function = TypeVar("Function", bound=Callable[..., Any])


class JitCache:
    """The compiled traces of one Cell or function and of its transforms. It lives on that object, and dies with it."""

    __slots__ = ("_traces", "_uncompiled", "fast_call", "fast_calls", "owner", "retraces")

    def __init__(self, owner: object = None) -> None:
        self.owner = owner
        self._traces: dict[Hashable, list[CompiledTrace]] = {}
        # Those of the compiled traces that ran last: for the owner itself, and by recipe for its transforms.
        self.fast_call: FastCall = decline
        self.fast_calls: dict[Hashable, FastCall] = {}
        self._uncompiled: set[Hashable] = set()
        self.retraces = Retraces()

    def __reduce__(self) -> tuple[Any, ...]:
        return JitCache, ()  # A copy of the owner starts without traces.

    def call(
        self, function: Callable[..., Any], recipe: Hashable, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        """Call a function through its compiled trace. `recipe` tells it from the owner's other functions."""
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
        side_exit = None
        for compiled in (traces := self._traces.get(key, ())):
            if not is_plain or (result := compiled.fast_call(args)) is STALE:
                if (result := compiled.run(tensors, floats)) is STALE:
                    continue
                if type(result) is SideExit:
                    side_exit = result
                    break
                if is_plain:
                    compiled.note_plain_call(args)
            if recipe is None:
                self.fast_call = compiled.fast_call
            else:
                self.fast_calls[recipe] = compiled.fast_call
            return result
        if key in self._uncompiled:
            return _run_uncompiled(function, take_apart(args, kwargs))
        observer = Observer(side_exit.history, side_exit.history.journal) if side_exit else Observer(None, Journal())
        with tracing_lock:
            if not (is_overtaken := not side_exit and self._traces.get(key, ()) is not traces):
                compiled = self._compile(function, key, take_apart(args, kwargs), observer, side_exit)
        if is_overtaken:  # Another thread has traced while this one waited.
            return self.call(function, recipe, args, kwargs)
        result = compiled.run_as_traced(tensors, floats, observer)
        if is_plain and compiled.guard:
            compiled.note_plain_call(args)
        if compiled.exit_score > _EXIT_WEIGHT * _MOST_EXITS and key not in self._uncompiled:
            self._give_up(key, observer)
        return result

    def _compile(
        self,
        function: Callable[..., Any],
        key: Hashable,
        arguments: Arguments,
        observer: Observer,
        side_exit: SideExit | None,
    ) -> CompiledTrace:
        traces = self._traces.get(key, [])
        if side_exit:  # The floats that were inputs stay so, or the new trace would not continue the old.
            varying: Container[int] = side_exit.root.varying_floats
            side_exit.root.exit_score += _EXIT_WEIGHT
        else:
            self.retraces.note(function, arguments, traces[0].guard if traces else None)
            floats = list(enumerate(arguments.floats))
            varying = {n for compiled in traces for n, value in floats if repr(compiled.floats[n]) != repr(value)}
        try:
            traced = trace(function, arguments, observer, varying)
        except Exception as error:
            observer.conclude(error)  # It raises instead if a failed check came first.
            raise
        compiled: CompiledTrace
        if observer.decisions:
            compiled = BranchingTrace(traced, observer, settings.backend, side_exit)
        else:
            compiled = StraightTrace(traced, settings.backend)
        if compiled.is_root and compiled.guard:
            self._traces[key] = [compiled, *traces][:_MAX_TRACES_PER_SIGNATURE]
        if len(self._traces) > _MAX_SIGNATURES:
            del self._traces[next(iter(self._traces))]
            self.fast_calls.clear()
        return compiled

    def _give_up(self, key: Hashable, observer: Observer) -> None:
        is_first = not self._uncompiled
        self._uncompiled.add(key)
        self._traces.pop(key, None)
        if is_first:
            decisions = observer.history.decisions if observer.history else []
            location = (decisions[-1].node.location if decisions else None) or user_location() or Location("", 0)
            message = (
                "Python uses a tensor's value or count from here that keeps being new, and each costs a trace. "
                "The function now runs operator by operator. To compile it, use ops.select or ops.WhileLoop."
            )
            warnings.warn_explicit(message, UserWarning, *location)


@calls_for_user
def _run_uncompiled(function: Callable[..., Any], arguments: Arguments) -> Any:
    """Run a function eagerly, the Cells in it too. As with a compiled trace, a call that raises writes nothing."""
    args, kwargs = tree.unflatten(arguments.structure, arguments.leaves)
    tape = Tape()
    try:
        with tape:
            return values_of_parameters(function(*args, **kwargs))
    except BaseException:
        tape.undo_writes()
        raise


def cache_of(owner: object) -> JitCache:
    """Return the compiled traces that are kept on an object; or a new cache, if it takes no attributes."""
    attributes = attributes_of(owner) if is_tracked(owner) else getattr(owner, "__dict__", None)
    if type(attributes) is not dict:
        return JitCache(owner)
    cache = attributes.get(CACHE_ATTRIBUTE)
    if cache is None or cache.owner is not owner:  # Copying an object or wrapping a function copies its attributes.
        cache = attributes[CACHE_ATTRIBUTE] = JitCache(owner)
    return cache


class CompiledByMode(Tracked):
    """An object that graph mode calls through its compiled traces."""

    # An empty default, so that a call can look for its fast call without first asking whether the object has a cache.
    _tensorgraph_plans = JitCache()

    def _run_in_python(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        raise NotImplementedError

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
