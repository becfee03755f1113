"""The random generators that a user's function may draw from, and that belong to the whole program.

Which row gets which of their numbers would depend on the number of workers and on what the training loop draws
meanwhile. So a pipeline watches whether a function moves them, and if so seeds them for each row.
"""

import contextlib
import pickle
import random
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..operators.random.generator import Stream, shared_stream
from . import config


class Shared(NamedTuple):
    """How to read, write and seed one generator."""

    state: Callable[[], Any]
    restore: Callable[[Any], None]
    seed: Callable[[int], None]


_PYTHONS = (
    Shared(random.getstate, random.setstate, random.seed),
    Shared(np.random.get_state, np.random.set_state, np.random.seed),
)
_OPERATORS = Shared(
    lambda: shared_stream().position(),
    lambda position: shared_stream().move_to(position),
    lambda seed: shared_stream().restart((seed,)),
)
_TORCH = Shared(
    lambda: sys.modules["torch"].get_rng_state().numpy(),
    lambda state: sys.modules["torch"].set_rng_state(sys.modules["torch"].from_numpy(state)),
    lambda seed: sys.modules["torch"].default_generator.manual_seed(seed),
)
_claims = 0


def of_libraries() -> tuple[Shared, ...]:
    """Return the generators of Python and NumPy, and that of torch if the program has imported it."""
    return (*_PYTHONS, _TORCH) if hasattr(sys.modules.get("torch"), "get_rng_state") else _PYTHONS


def states() -> dict[Shared, object]:
    """Return where each generator stands, in a form that can be compared."""
    return {**{generator: pickle.dumps(generator.state()) for generator in of_libraries()}, _OPERATORS: Stream.draws}


def claim() -> None:
    """Record that a stage must stay in the calling thread, as one that goes on seeding the generators must."""
    global _claims
    _claims += 1


def claims() -> int:
    """Return how many claims there have been."""
    return _claims


def mark() -> object:
    """Return a value that changes with each draw and each claim."""
    return states(), _claims, config._seeding().random.bit_generator.state


@contextlib.contextmanager
def seeded(generators: Sequence[Shared], seed: int) -> Iterator[None]:
    """Seed generators for a while, and then put them back where they stood."""
    before = [generator.state() for generator in generators]
    try:
        for generator in generators:
            generator.seed(seed)
        yield
    finally:
        for generator, state in zip(generators, before, strict=True):
            generator.restore(state)
