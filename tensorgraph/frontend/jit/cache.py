"""Finding the right compiled trace for each call, and tracing when there is none."""

from __future__ import annotations

import warnings
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from ...errors import Location, calls_for_user, user_location
from .. import tree
from ..eager.tape import Tape
from ..settings import settings
from ..tensor.parameter import values_of_parameters
from ..tensor.tensor import Tensor
from ..tracing.guard import CACHE_ATTRIBUTE
from ..tracing.hooks import tracing_lock
from ..tracing.journal import Journal
from ..tracing.observer import Observer
from ..tracing.opening import Varying
from ..tracing.tracer import Arguments, RecordError, take_apart
from ..tracked import attributes_of, is_tracked
from .compiled import CompiledTrace, SideExit, compile_trace
from .fast_call import STALE, FastCall, decline
from .history import Family, History, Records, outline_key
from .retraces import Retraces, why_pinned

_MAX_SIGNATURES = 256
_MAX_TRACES_PER_SIGNATURE = 16
_MAX_TRACES_PER_FAMILY = 64
_MOST_BRANCHING_TRACES = 8  # With sizes. Each call tries them in turn, so beyond this a tree for each shape is better.
_EXIT_WEIGHT = 4  # A function falls behind unless this many calls find their trace for each side exit.
_MOST_EXITS = 100

DYNAMIC = "jit with sizes"  # The step in a recipe that `jit(dynamic=True)` adds.

Item = TypeVar("Item")


class JitCache:
    """The compiled traces of one Cell or function and of its transforms. It lives on that object, and dies with it."""

    # Without a `__dict__`, a trace that watches all attributes within its reach does not watch the cache's own.
    __slots__ = (
        "_eager_recipes",
        "_families",
        "_fast_calls_by_key",
        "_growths",
        "_has_given_up",
        "_history",
        "_records",
        "_trace_count",
        "_traces",
        "_uncompiled",
        "fast_call",
        "fast_calls",
        "owner",
        "retraces",
    )

    def __init__(self, owner: object = None) -> None:
        self.owner = owner
        # Both tables, and their lists, are in the order of last use.
        self._traces: OrderedDict[Hashable, list[CompiledTrace]] = OrderedDict()  # For arguments of fixed shapes.
        self._families: OrderedDict[Hashable, Family] = OrderedDict()
        self._history, self._records = History(), Records()
        self._trace_count = 0
        # Those of the compiled traces that ran last: for the owner itself, and by recipe for its transforms.
        self.fast_call: FastCall = decline
        self.fast_calls: dict[Hashable, FastCall] = {}
        self._fast_calls_by_key: dict[Hashable, FastCall] = {}  # For calls that take turns between a few shapes.
        self._uncompiled: set[Hashable] = set()
        self._eager_recipes: set[Hashable] = set()
        self._growths = 0  # How many traces in a row have made a list or dict of their arguments longer.
        self._has_given_up = False
        self.retraces = Retraces()

    def __reduce__(self) -> tuple[Any, ...]:
        return JitCache, ()  # A copy of the owner starts without traces.

    def call(
        self, function: Callable[..., Any], recipe: Hashable, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        """Call a function through its compiled trace. `recipe` tells it from the owner's other functions."""
        backend, trace_count = settings.backend, self._trace_count
        key: tuple[Hashable, ...] = backend, recipe
        is_plain = not kwargs
        for argument in args:  # The commonest call passes only tensors.
            if is_plain := is_plain and type(argument) is Tensor:
                key += argument._value.shape, argument._value.dtype
        if is_plain and (result := (fast_call := self._fast_calls_by_key.get(key, decline))(args)) is not STALE:
            self._prefer(recipe, fast_call)
            return result
        arguments = (
            Arguments(key, args, None, args, (), args) if is_plain else take_apart(args, kwargs, self._records.types)
        )
        key = key if is_plain else (backend, recipe, arguments.key)
        family = None
        result = self._run_any(_used(self._traces, key) or [], recipe, arguments, is_plain and key)
        if result is STALE:
            arguments = take_apart(args, kwargs, self._records.types) if is_plain else arguments
            if family := _used(self._families, (backend, recipe, outline_key(arguments))):
                fitting = [compiled for compiled in family.traces if compiled.takes(arguments)]
                result = self._run_any(fitting, recipe, arguments, is_plain and key, family.traces)
        if result is not STALE and type(result) is not SideExit:
            return result
        if key in self._uncompiled or recipe in self._eager_recipes or (family and family.is_eager):
            return _run_uncompiled(function, args, kwargs)

        side_exit = result if type(result) is SideExit else None
        result = self._trace_and_run(function, recipe, key, (args, kwargs), side_exit, trace_count)
        return self.call(function, recipe, args, kwargs) if result is STALE else result

    def _trace_and_run(
        self,
        function: Callable[..., Any],
        recipe: Hashable,
        key: Hashable,
        call: tuple[tuple[Any, ...], dict[str, Any]],
        side_exit: SideExit | None,
        trace_count: int,
    ) -> Any:
        """Return the result of a call that none of `trace_count` traces has fitted; or `STALE`, to look again."""
        arguments = take_apart(*call, self._records.types)
        with tracing_lock:
            # Another thread may have traced while this one waited. Or the arguments must be taken apart anew.
            if not side_exit and (self._trace_count != trace_count or self._records.note(arguments)):
                return STALE
            family = self._family_of(recipe, arguments)
            try:
                compiled, observer = self._compile(function, recipe, key, family, arguments, side_exit)
            except RecordError as error:
                self._records.refuse(error.args)
                return STALE
        if not (bound := compiled.entry.bind(arguments, is_just_traced=True)):
            what = "this function writes to a view, list or dict that it also gets in another way"
            self._give_up(family, what, user_location())
            return _run_uncompiled(function, *call)
        lengths = [len(tree.contents_of(container)) for container in arguments.containers]
        result = compiled.run_as_traced(bound, observer)
        has_grown = [len(tree.contents_of(container)) for container in arguments.containers] > lengths
        self._growths = self._growths + 1 if has_grown else 0
        if self._growths > _MAX_TRACES_PER_SIGNATURE:
            self._eager_recipes.add(recipe)
            what = "a list or dict in the arguments of this call keeps growing, and each length needs a trace"
            self._give_up(None, what, None)
        self._review(key, family, compiled, observer)
        return result

    def _run_any(
        self,
        traces: list[CompiledTrace],
        recipe: Hashable,
        arguments: Arguments,
        plain_key: Hashable,
        home: list[CompiledTrace] | None = None,
    ) -> Any:
        """Run the first of some traces that fits a call, and move it to the front of its `home`.

        A call that passes only tensors has a `plain_key`.
        """
        is_plain = bool(plain_key)
        home = traces if home is None else home
        for compiled in tuple(traces):
            if not is_plain or (result := compiled.fast_call(tuple(arguments.tensors))) is STALE:
                if (result := compiled.run(arguments, is_plain)) is STALE:
                    continue
                if type(result) is SideExit:
                    return result
            compiled.family.wasted_traces = self._growths = 0
            if home and home[0] is not compiled:
                home[:] = [compiled, *(other for other in home if other is not compiled)]
            if is_plain and compiled.fast_call is not decline:
                if len(self._fast_calls_by_key) >= _MAX_SIGNATURES:
                    self._fast_calls_by_key.clear()
                self._fast_calls_by_key[plain_key] = compiled.fast_call
                self._prefer(recipe, compiled.fast_call)
            return result
        return STALE

    def _prefer(self, recipe: Hashable, fast_call: FastCall) -> None:
        if recipe is None:
            self.fast_call = fast_call
        else:
            self.fast_calls[recipe] = fast_call

    def _family_of(self, recipe: Hashable, arguments: Arguments) -> Family:
        family = self._families.setdefault((settings.backend, recipe, outline_key(arguments)), Family(arguments))
        if len(self._families) > _MAX_SIGNATURES:
            self._families.popitem(last=False)
        return family

    def varying(
        self, function: Callable[..., Any], recipe: Hashable, arguments: Arguments, is_a_call: bool = True
    ) -> Varying:
        """Return what a trace would leave open. Only the numbers of what `is_a_call` count for later ones."""
        declared: dict[int, frozenset[int]] = {}
        if is_dynamic(recipe):
            shapes = ((id(x), x.ndim) for x in arguments.given if isinstance(x, Tensor | np.ndarray))
            declared = {identity: frozenset(range(rank)) for identity, rank in shapes}
        elif declared_axes := getattr(type(self.owner), "_declared_axes", None):
            declared = declared_axes(self.owner, *tree.unflatten(arguments.structure, arguments.given))
        family = self._families.get((settings.backend, recipe, outline_key(arguments))) or Family(arguments)
        if is_a_call:
            return self._history.varying(function, arguments, family, self._records, declared)
        return self._history.copy().varying(function, arguments, family.copy(), self._records.copy(), declared)

    def _compile(
        self,
        function: Callable[..., Any],
        recipe: Hashable,
        key: Hashable,
        family: Family,
        arguments: Arguments,
        side_exit: SideExit | None,
    ) -> tuple[CompiledTrace, Observer]:
        traces, journal = self._traces.get(key, []), side_exit.history.journal if side_exit else Journal()
        if side_exit:  # The floats that were inputs stay so, or the new trace would not continue the old.
            varying = side_exit.root.varying
            side_exit.root.exit_score += _EXIT_WEIGHT
        else:
            self.retraces.note(function, arguments, traces[0].guard if traces else None, family.pinned)
            varying = self.varying(function, recipe, arguments)
        compiled, failure = None, ""
        if (varying.arguments or varying.places) and not (side_exit or settings.backend.probe):
            try:
                compiled = compile_trace(function, arguments, observer := Observer(None, journal), varying)
            except RecordError:
                raise
            except Exception as error:  # Without sizes, either all goes well or the error shows plain numbers.
                failure = f"With sizes it fails: {error}"
        if compiled is None:
            observer = Observer(side_exit and side_exit.history, journal)
            try:
                compiled = compile_trace(
                    function, arguments, observer, varying._replace(arguments=None, places=()), side_exit
                )
            except Exception as error:
                if isinstance(error, RecordError):
                    raise
                if arguments.records:  # A copy may be what has failed, as a key of a dict does.
                    raise RecordError(*arguments.records) from None
                observer.conclude(error)  # It raises instead if a failed check came first.
                raise
        if (twins := compiled.entry.twins_among(arguments)) and not compiled.entry.bind(arguments, is_just_traced=True):
            varying, observer = Varying(varying.floats, shared=twins, records=varying.records), Observer(None, journal)
            compiled = compile_trace(function, arguments, observer, varying)
        traced = compiled.entry.traced
        compiled.family, family.last_guard = family, traced.guard
        family.branching_traces += bool(observer.decisions and (traced.found.sizes or traced.guard.is_open))
        if family.branching_traces > _MOST_BRANCHING_TRACES and family.takes_sizes:
            failure = "Python branches on tensors in many ways, so each shape gets its own traces"
            family.traces.clear()
        family.takes_sizes &= not failure
        family.pinned = failure or why_pinned(traced) or ("" if family.takes_sizes else family.pinned)
        if compiled.is_root and compiled.is_reusable:
            self._keep(key, family, compiled)
        return compiled, observer

    def _keep(self, key: Hashable, family: Family, compiled: CompiledTrace) -> None:
        self._trace_count += 1
        if compiled.has_open_arguments:
            family.traces[:] = [compiled, *family.traces][:_MAX_TRACES_PER_FAMILY]
        else:
            self._traces[key] = [compiled, *self._traces.get(key, ())][:_MAX_TRACES_PER_SIGNATURE]
        if len(self._traces) > _MAX_SIGNATURES:
            self._traces.popitem(last=False)
            self.fast_calls.clear()
            self._fast_calls_by_key.clear()

    def _review(self, key: Hashable, family: Family, compiled: CompiledTrace, observer: Observer) -> None:
        """After a traced call, give up on a function whose calls are unlikely ever to find their trace."""
        traced = compiled.entry.traced
        outdated = [place for place in traced.changed if not place.matches()]
        outdated.sort(key=lambda place: place.name.startswith("__"))  # A name of the user's makes the better message.
        family.wasted_traces = family.wasted_traces + 1 if outdated or not compiled.is_reusable else 0
        # An obstacle may be part of setting something up, if the call has changed what led there.
        if traced.obstacle and (not outdated or family.wasted_traces > 1):
            what, location = traced.obstacle
            self._give_up(family, f"{what} here, which a compiled call cannot repeat", location)
        elif outdated and family.wasted_traces > _MAX_TRACES_PER_SIGNATURE:
            what = f"{outdated[0].name!r} is changed here on every call, in a way that needs a new trace"
            self._give_up(family, ". ".join(filter(None, [what, family.pinned])), traced.guard.mention_of(outdated[0]))
        elif compiled.exit_score > _EXIT_WEIGHT * _MOST_EXITS and key not in self._uncompiled:
            self._uncompiled.add(key)
            self._traces.pop(key, None)
            decisions = observer.history.decisions if observer.history else []
            what = "Python uses a tensor's value or count from here that keeps being new, and each costs a trace"
            advice = " To compile it, use ops.select or ops.WhileLoop."
            self._give_up(None, what, decisions[-1].node.location if decisions else None, advice)

    def _give_up(self, family: Family | None, reason: str, location: Location | None, advice: str = "") -> None:
        if family:
            family.is_eager = True
        if not self._has_given_up:
            self._has_given_up = True
            message = f"{reason}. The function now runs operator by operator.{advice}"
            warnings.warn_explicit(message, UserWarning, *(location or user_location() or Location("", 0)))


def _used(table: OrderedDict[Hashable, Item], key: Hashable) -> Item | None:
    """Look a key up, and make it the last used."""
    try:
        table.move_to_end(key)
        return table[key]
    except KeyError:
        return None


def is_dynamic(recipe: Any) -> bool:
    """Tell whether `jit(dynamic=True)` is one of the steps that have made a function."""
    return type(recipe) is tuple and (recipe[-1] is DYNAMIC or is_dynamic(recipe[0]))


@calls_for_user
def _run_uncompiled(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Run a function eagerly, the Cells in it too. As when it is compiled, a call that raises writes to no tensor."""
    converted = tree.Copy((args, kwargs), lambda leaf: Tensor(leaf) if isinstance(leaf, np.ndarray) else leaf)
    (args, kwargs), tape = converted.value, Tape()
    try:
        with tape:
            result = values_of_parameters(function(*args, **kwargs))
    except BaseException:
        tape.undo_writes()
        raise
    converted.write_back()
    return result


def cache_of(owner: object) -> JitCache:
    """Return the compiled traces that are kept on an object; or a new cache, if it takes no attributes."""
    attributes = attributes_of(owner) if is_tracked(owner) else getattr(owner, "__dict__", None)
    if type(attributes) is not dict:
        return JitCache(owner)
    cache = attributes.get(CACHE_ATTRIBUTE) or attributes.setdefault(CACHE_ATTRIBUTE, JitCache(owner))  # Threads share.
    if cache.owner is not owner:  # Copying an object or wrapping a function copies its attributes.
        cache = attributes[CACHE_ATTRIBUTE] = JitCache(owner)
    return cache
