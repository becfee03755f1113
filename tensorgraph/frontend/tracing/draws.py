"""Noticing that a traced function has drawn from a generator or an iterator, which no compiled call can repeat."""

import pickle
import random
import sys
from collections.abc import Iterable, Iterator
from types import BuiltinMethodType, CodeType, MethodType
from typing import Any

from ...errors import Location
from .bytecode import line_of
from .guard import Place, mention_of

# A NumPy generator without a seed gets one from here.
_ENTROPY = random.SystemRandom.getrandbits.__code__, random.SystemRandom.random.__code__
_ITERATORS = ("builtins", "itertools")  # The state of any other is in attributes, which are watched.


def _state_of(value: Any) -> Any:
    """Return the state of a generator of random numbers, or None for anything else."""
    if isinstance(value, random.Random) and not isinstance(value, random.SystemRandom):
        return value.getstate()
    numpys = sys.modules.get("numpy.random")  # It takes long to import.
    if not numpys or type(value) not in (numpys.RandomState, numpys.Generator):
        return None
    return pickle.dumps(
        value.get_state(legacy=False) if type(value) is numpys.RandomState else value.bit_generator.state
    )


class Draws:
    """The generators that a trace can reach, as they were at first."""

    def __init__(self) -> None:
        self._states: dict[int, tuple[Any, Any]] = {}
        self._shared = [random.random.__self__]  # type: ignore[attr-defined]
        self._shared += [sys.modules["numpy.random"].mtrand._rand] if "numpy.random" in sys.modules else []
        for generator in self._shared:
            self.see(generator)

    def see(self, value: Any) -> None:
        """Note an object's state, if it is a generator."""
        if id(value) not in self._states and (state := _state_of(value)) is not None:
            self._states[id(value)] = value, state

    def find(self, places: Iterable[Place], codes: list[CodeType], all_codes: Iterable[CodeType]) -> Location | None:
        """Return the line that has drawn, if one of the user's `codes` has. Another thread's draws do not count."""
        drawn = {key for key, (generator, state) in self._states.items() if _state_of(generator) != state}
        advances = any("next" in code.co_names for code in codes)
        for place in places if drawn or advances else ():
            for leaf in place.leaves:
                is_iterator = advances and issubclass(type(leaf), Iterator) and type(leaf).__module__ in _ITERATORS
                has_drawn = is_iterator or id(leaf) in drawn or id(_owner_of(leaf)) in drawn
                if has_drawn and (location := mention_of(place, codes)):
                    return location
        # NumPy seeds its shared generator when it is first imported, so the second test also notices that.
        is_shared = not drawn.isdisjoint(map(id, self._shared)) or not set(_ENTROPY).isdisjoint(all_codes)
        for code in codes if is_shared else ():
            for name in ("random", "default_rng"):
                if found := line_of(code, name):
                    return Location(code.co_filename, found[1])
        return None


def _owner_of(leaf: Any) -> Any:
    return getattr(leaf, "__self__", None) if isinstance(leaf, MethodType | BuiltinMethodType) else None
