"""Generators: random streams that a program seeds, saves and hands to the functions that draw."""

import secrets
from typing import Self

import numpy as np

from ..dtype import uint8
from ..errors import operator_error
from ..frontend.tensor.tensor import Tensor
from ..frontend.tracked import Tracked
from ..operators.arguments import between
from ..operators.random.generator import Stream, global_seed, private_stream, reseed, seeds_for, shared_stream

__all__ = ["Generator", "default_generator", "get_rng_state", "initial_seed", "manual_seed", "seed", "set_rng_state"]


def _as_bytes(words: list[int]) -> Tensor:
    return Tensor(np.array(words, "<u8").view(np.uint8))


class Generator(Tracked):
    """A random stream of its own, for the `generator` argument of a draw. It starts from the seed 0."""

    def __init__(self) -> None:
        self._seed = 0
        self._own_stream = private_stream(*seeds_for(0))

    @property
    def _stream(self) -> Stream:
        return self._own_stream

    def _restart(self, seed: int) -> None:
        self._seed = seed
        self._stream.restart(seeds_for(seed))

    def _remember(self, seed: int) -> None:
        self._seed = seed

    def manual_seed(self, seed: int) -> Self:
        """Go to the start of the sequence that a seed names, and return the generator."""
        self._restart(between(seed, "seed", 0, 2**64 - 1))
        return self

    def seed(self) -> int:
        """Take a seed from the system's entropy, and return it."""
        return self.manual_seed(secrets.randbits(63)).initial_seed()

    def initial_seed(self) -> int:
        """Return the seed from which the stream started."""
        return self._seed

    def get_state(self) -> Tensor:
        """Return the position and the seed as 24 bytes."""
        return _as_bytes([*self._stream.position(), self.initial_seed()])

    def set_state(self, state: Tensor) -> None:
        """Go back to a state from `get_state`, or to a position from `get_rng_state`."""
        if not isinstance(state, Tensor):
            raise operator_error(TypeError, f"state must be a Tensor, not {type(state).__name__}")
        if state.dtype != uint8 or state.shape not in ((16,), (24,)):
            message = f"state must be 16 of UInt8, or a Generator's 24, not {state.dtype} of shape {state.shape}"
            raise operator_error(ValueError, message)
        words = np.frombuffer(state.asnumpy().tobytes(), "<u8").tolist()
        if len(words) == 3:
            self._remember(words[2])
        self._stream.move_to(words[:2])


class _DefaultGenerator(Generator):
    """The stream of all draws that name no generator and no seed."""

    def __init__(self) -> None:
        pass

    @property
    def _stream(self) -> Stream:
        return shared_stream()

    def _restart(self, seed: int) -> None:
        reseed(seed)

    def _remember(self, seed: int) -> None:
        if seed != self.initial_seed():
            reseed(seed)

    def initial_seed(self) -> int:
        """Return the global seed, or 0 if none has been set."""
        return global_seed() or 0


default_generator: Generator = _DefaultGenerator()


def manual_seed(seed: int) -> Generator:
    """Seed the random operators and the datasets, but neither the initializers nor `np.random`."""
    return default_generator.manual_seed(seed)


def seed() -> int:
    """Call `manual_seed` with a seed from the system's entropy, and return that seed."""
    return default_generator.seed()


def initial_seed() -> int:
    """Return the seed from which the global random stream started, or 0 if none has been set."""
    return default_generator.initial_seed()


def get_rng_state() -> Tensor:
    """Return the position of the global random stream as 16 bytes, which a checkpoint can hold."""
    return _as_bytes(shared_stream().position())


def set_rng_state(state: Tensor) -> None:
    """Move the global random stream to a position from `get_rng_state`."""
    default_generator.set_state(state)
