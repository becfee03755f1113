"""The one cache of eager mode: from an operator's arguments to what runs it.

Calls that differ only in extents and numbers are a *family*. Its first trace is for the numbers of its first call, and
later ones leave open those that have changed.
"""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from ...compiler.ir.compressed import Layout
from ...compiler.ir.node import Shape
from ...compiler.program.computation import policy
from ...compiler.program.versions import Numbers, Recent, Versions
from ...kernels.backend import Backend
from ...kernels.language.symbols import Symbols
from ..tensor.recording import state
from ..tensor.scalars import ScalarTape
from .calls import Call, Version
from .keys import Key, Outline, Uncacheable, outline_of
from .trace import Traced, trace_operator

_MOST_FAMILIES, _MOST_SEEN = 1024, 8192  # For one operator.
_FIRST_TAPES = 8  # Shapes that change within so many gradients are taken for a stream.
_TINY_ELEMENTS, _SMALL_ELEMENTS = 1 << 10, 1 << 13
_LIGHT_MICROSECONDS = 30  # Work below this is quicker than preparing for new numbers.
_MANY_TRACES = 8
_PLAIN_CALLS = 4  # A short script uses most operators no more often than this, and should not pay for traces.


class Plain(enum.Enum):
    """A call that runs as plain Python."""

    IN_PARTS = enum.auto()  # The operators that it calls are units of their own.
    THROUGHOUT = enum.auto()  # It is too small for that to pay.


class Situation(NamedTuple):
    """What a trace depends on, besides the types of the arguments."""

    backend: Backend
    has_strong_zeros: bool = False
    followed: tuple[int, ...] = ()  # The numbers of the tensors that a gradient follows.
    orders: tuple[tuple[int, Shape], ...] = ()  # The number of each tensor that is a `Transposed`, and its order.
    layouts: tuple[tuple[int, Layout], ...] = ()  # The number of each that is a `Compressed`, and its layout.


class _Family:
    """The calls of an operator that have one situation and outline."""

    def __init__(self, function: Callable[..., Any], situation: Situation, outline: Outline) -> None:
        self._function = functools.partial(_with_strong_zeros, function) if situation.has_strong_zeros else function
        self._situation = situation
        self._versions = Versions[Version]()
        self._first_floats, self._open_floats = list(map(repr, outline.floats)), set[int]()
        self._first_tape = state.tapes
        self._earlier: dict[int, Version] = {}  # The version that each key has had on a tape, by its hash.
        self._seen: set[int] = set()  # The hashes of the keys that have run as plain Python.
        self._plain_calls = self._traces = 0
        self._light_elements = _TINY_ELEMENTS  # Up to this size its calls are known to be quick.
        self._is_cacheable = True
        self._recent = Recent()

    def _is_quicker_in_python(self, key: Key, outline: Outline) -> bool:
        """Tell whether a call is too small to prepare for, unless it comes again."""
        if self._situation.layouts:  # Plain Python would expand them.
            return False
        if self._situation.followed:
            # A script that takes one small gradient should pay for no trace. Once a tape has entries, more cost least.
            tape: Any = state.recording
            tape.keeps_nodes &= outline.elements <= _SMALL_ELEMENTS and self._situation.backend.is_host
            return tape.keeps_nodes
        # An operator that needs a trace for each number, as `unstack` does, gains only where kernels are needed.
        most = policy.kernel_elements - 1 if self._traces >= _MANY_TRACES else self._light_elements
        if not self._situation.backend.is_host or outline.elements > most:
            return False
        if len(self._seen) >= _MOST_SEEN:
            self._seen.clear()
        is_new, self._plain_calls = hash(key) not in self._seen, self._plain_calls + 1
        self._seen.add(hash(key))
        return is_new or self._plain_calls <= _PLAIN_CALLS

    def add_call(self, key: Key, outline: Outline, calls: dict[Hashable, Call]) -> Call | Plain:
        """Put what runs a call into `calls`, and return it; or return how plain Python should run it."""
        if not self._is_cacheable:
            return Plain.IN_PARTS
        if self._is_quicker_in_python(key, outline):
            return Plain.THROUGHOUT
        if not (found := self._fitting(key, outline)):
            try:
                self._add_version(key, outline)
            except Exception as error:  # If the arguments are wrong, plain Python raises that at the user's line.
                self._is_cacheable = type(error) is not Uncacheable
                return Plain.IN_PARTS
            if self._situation.followed and 0 < state.tapes - self._first_tape <= _FIRST_TAPES:
                # In a stream, an old version for one operator would make a step need a backward plan of its own.
                self._earlier.clear()
                for old in self._recent.clear():
                    calls.pop(old, None)
            found = self._fitting(key, outline)
        assert found
        call = Call(*found, functools.partial(self._retraced, key))
        calls.pop(self._recent.add(key), None)
        calls[key] = call
        if 0 < call.runner.microseconds < _LIGHT_MICROSECONDS:
            self._light_elements = max(self._light_elements, outline.elements)
        if self._situation.followed:
            if len(self._earlier) >= _MOST_SEEN:
                self._earlier.clear()
            self._earlier[hash(key)] = call.version
        return call

    def _fitting(self, key: Key, outline: Outline) -> tuple[Version, Numbers, Sequence[Any]] | None:
        """Return a version that holds for a call, with the values of its variables and of its floats."""
        # A key that comes again gets the version that it had, or the plans of backward passes would not fit any more.
        earlier = self._earlier.get(hash(key))
        for version, region, variables in self._versions.fitting(outline.ints, earlier, bool(self._situation.followed)):
            scalars = version.traced.scalars
            if (floats := () if scalars.is_empty else scalars.replay(outline.floats, variables)) is not None:
                version.region = region
                return version, variables, floats
        return None

    def _add_version(self, key: Key, outline: Outline) -> None:
        backend, _, followed, orders, layouts = self._situation
        self._traces += 1
        if not policy.is_deterministic:
            self._open_floats |= {n for n, x in enumerate(outline.floats) if repr(x) != self._first_floats[n]}

        def build(ints: Numbers, symbols: Symbols) -> Version:
            scalars = ScalarTape(outline.floats)
            scalars.symbols, symbols.float_step = symbols, scalars.step
            traced = trace_operator(
                self._function, key[1:], ints, scalars, self._open_floats, followed, orders, layouts
            )
            return Version(traced, backend)

        self._versions.add(outline.ints, build, not policy.is_deterministic)

    def _retraced(self, key: Key) -> Traced:
        (_, ints, floats, _), (_, _, followed, orders, layouts) = outline_of(key[1:]), self._situation
        return trace_operator(self._function, key[1:], ints, ScalarTape(floats), (), followed, orders, layouts, False)


class OperatorCache:
    """The calls of one operator. A key has the back end or a `Situation` as a tuple, and then the arguments."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.calls: dict[Hashable, Call] = {}
        self._families: dict[Hashable, _Family] = {}
        _caches.append(self)

    def clear(self) -> None:
        """Forget all."""
        self.calls.clear()
        self._families.clear()

    def find(self, key: Key) -> Call | Plain:
        """Return what runs a call that is not in `calls`."""
        outline = outline_of(key[1:])
        if (family := self._families.get(name := (key[0], outline.family))) is None:
            if len(self._families) >= _MOST_FAMILIES:
                self.clear()
            situation = Situation(*key[0]) if type(key[0]) is tuple else Situation(key[0])
            family = self._families[name] = _Family(self.function, situation, outline)
        return family.add_call(key, outline, self.calls)


def _with_strong_zeros(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    before = state.has_strong_zeros
    try:
        state.has_strong_zeros = True
        return function(*args, **kwargs)
    finally:
        state.has_strong_zeros = before


_caches: list[OperatorCache] = []


def forget_calls() -> None:
    """Empty the caches of all operators."""
    for cache in _caches:
        cache.clear()
