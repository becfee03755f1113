"""Noticing that a traced function has drawn from a generator or an iterator, which no compiled call can repeat."""

import pickle
import random
import sys
from collections.abc import Iterable, Iterator
from types import BuiltinMethodType, CodeType, MethodType
from typing import Any
from weakref import ProxyTypes

from ...errors import Location, is_ours
from .bytecode import calls_without_arguments, is_library_file, is_opaque, line_of
from .guard import Place, mention_of

_ENTROPY = random.SystemRandom.getrandbits.__code__  # A NumPy generator without a seed gets one from here.
_SEEDED = ("RandomState", "Random", "SystemRandom", "default_rng")


def _state_of(value: Any) -> Any:
    """Return the state of a generator of random numbers, or None for anything else."""
    if isinstance(value, random.Random) and not isinstance(value, random.SystemRandom):
        return value.getstate()
    numpys = sys.modules.get("numpy.random")  # It takes long to import.
    if not numpys or type(value) not in (numpys.RandomState, numpys.Generator):
        return None
    return pickle.dumps(value.bit_generator.state if type(value) is numpys.Generator else value.get_state(legacy=False))


def _is_iterator(value: Any) -> bool:
    """Tell whether a value is an iterator whose position is in no attribute that can be watched. A file is not."""
    kind = type(value)
    return issubclass(kind, Iterator) and is_opaque(kind) and not (hasattr(kind, "fileno") or kind in ProxyTypes)


def _first_line(codes: Iterable[CodeType], names: Iterable[str]) -> Location | None:
    lines = (Location(code.co_filename, found[1]) for name in names for code in codes if (found := line_of(code, name)))
    return next(lines, None)


class Draws:
    """The generators that a trace can reach, as they were at first."""

    def __init__(self) -> None:
        self._states: dict[int, tuple[Any, Any]] = {}
        self._had_numpys = "numpy.random" in sys.modules
        self._shared = [random.random.__self__]  # type: ignore[attr-defined]
        self._shared += [sys.modules["numpy.random"].mtrand._rand] if self._had_numpys else []
        for generator in self._shared:
            self.see(generator)

    def see(self, value: Any) -> None:
        """Note an object's state, if it is a generator."""
        if id(value) not in self._states and (state := _state_of(value)) is not None:
            self._states[id(value)] = value, state

    def find(self, places: Iterable[Place], arguments: Iterable[Any], all_codes: list[CodeType]) -> Location | None:
        """Return the user's line that has drawn, if any has. Another thread's draws do not count."""
        codes = [code for code in all_codes if not is_library_file(code.co_filename)]
        if not codes:
            return None
        drawn = {key for key, (generator, state) in self._states.items() if _state_of(generator) != state}

        def is_source(leaf: Any) -> bool:
            owner = leaf.__self__ if isinstance(leaf, MethodType | BuiltinMethodType) else leaf
            return id(owner) in drawn or _is_iterator(owner)

        for place in places:
            if any(map(is_source, place.leaves)) and (location := mention_of(place, codes)):
                return location
        start = Location(codes[0].co_filename, codes[0].co_firstlineno)
        for source in filter(is_source, arguments):
            return _first_line(codes, ["next", *dir(source)]) or start
        for code in codes:
            for name in _SEEDED:
                is_unseeded = calls_without_arguments(code, name) or (name == "default_rng" and _ENTROPY in all_codes)
                if is_unseeded and (location := _first_line([code], [name])):
                    return location
        is_new = not self._had_numpys and "numpy.random" in sys.modules and not _first_line(codes, _SEEDED)
        if is_new or not drawn.isdisjoint(map(id, self._shared)):
            is_library = any(is_ours(code) and "random" in code.co_names for code in all_codes)  # An initializer's.
            return _first_line(codes, ["random"]) or (start if is_library and not is_new else None)
        return None
