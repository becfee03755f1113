"""The source of random bits: Philox-2x32-10 (Salmon et al., 2011).

A word is a pure function of a key and a counter, so a draw is elementwise work that fuses, and its bits do not
depend on the mode, the device or the threads. Keys and counters are tensors, which a compiled plan reads and advances.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, SupportsInt

import numpy as np

from ...compiler.ir import primitives as p
from ...compiler.ir.node import Shape
from ...compiler.program.computation import policy
from ...errors import operator_error
from ...frontend.tensor.dispatch import apply
from ...frontend.tensor.promotion import FLOAT32, FLOAT64, INT32, INT64, constant, convert
from ...frontend.tensor.tensor import Tensor, dtype_of, wrap
from ...kernels.language.dtypes import float_limits
from ..arguments import integer
from ..assignment import assign
from ..composition import operator
from ..math.elementary import cos, log, sqrt

UINT32, UINT64 = map(np.dtype, ("uint32", "uint64"))
_ROUNDS, _MULTIPLIER, _KEY_STEP = 10, 0xD256D193, 0x9E3779B9


def _shifted_down(x: Tensor, bits: int) -> Tensor:
    return apply(p.shift_right, x, constant(bits, dtype_of(x)))


def philox(key: Tensor, counters: Tensor) -> tuple[Tensor, Tensor]:
    """Return two uint32 words for each uint64 counter. The key's low half is what counts."""
    left, right, key = convert(counters, UINT32), convert(_shifted_down(counters, 32), UINT32), convert(key, UINT32)
    multiplier, half, step = constant(_MULTIPLIER, UINT64), constant(32, UINT64), constant(_KEY_STEP, UINT32)
    for _ in range(_ROUNDS):
        product = apply(p.mul, convert(left, UINT64), multiplier)
        high = convert(apply(p.shift_right, product, half), UINT32)
        left, right = apply(p.xor, apply(p.xor, high, key), right), convert(product, UINT32)
        key = apply(p.add, key, step)
    return left, right


@operator
def _run_of_words(key: Tensor, first: Tensor, count: int) -> tuple[Tensor, Tensor]:
    return philox(key, apply(p.iota, size=count, dtype=UINT64) + first)


def _fraction(word: Tensor, bits: int, dtype: np.dtype, is_open: bool) -> Tensor:
    """Turn a word's top bits into a multiple of 2**-bits below 1; an odd one, if 0 must not occur."""
    signed = INT64 if bits > 31 else INT32  # Processors convert signed integers faster.
    whole = convert(_shifted_down(word, 8 * word.itemsize - bits), signed)
    return convert(whole | 1 if is_open else whole, dtype) * 2.0**-bits


def _start(seeds: tuple[int, ...] | None) -> list[np.ndarray]:
    """Hash seeds, or the system's entropy, to a key and a first counter."""
    return list(map(np.array, np.random.SeedSequence(seeds).generate_state(2, np.uint64)))


class Stream:
    """A sequence of random words, and the position in it. Each draw takes one counter per element."""

    draws = 0  # From all streams. Unlike a position, it can be read without waiting for a card.

    def __init__(self, key: Tensor, counter: Tensor) -> None:
        self._key, self._counter = key, counter

    def restart(self, seeds: tuple[int, ...]) -> None:
        """Go to the start of the sequence that the seeds name."""
        self.move_to(_start(seeds))

    def position(self) -> list[int]:
        """Return the key and the next counter."""
        return [self._key.item(), self._counter.item()]

    def move_to(self, position: Sequence[SupportsInt]) -> None:
        """Go to a key and a counter."""
        for variable, number in zip((self._key, self._counter), position, strict=True):
            assign(variable, constant(int(number), UINT64))

    def words(self, shape: Shape) -> tuple[Tensor, Tensor]:
        """Draw two tensors of uint32."""
        Stream.draws += 1
        left, right = _run_of_words(self._key, self._counter, count := math.prod(shape))
        assign(self._counter, self._counter + count)
        return apply(p.reshape, left, shape=shape), apply(p.reshape, right, shape=shape)

    def long_words(self, shape: Shape) -> Tensor:
        """Draw uint64."""
        left, right = (convert(word, UINT64) for word in self.words(shape))
        return apply(p.shift_left, left, constant(32, UINT64)) | right

    def uniform(self, shape: Shape, dtype: np.dtype = FLOAT32, is_open: bool = False) -> Tensor:
        """Draw from [0, 1), or from (0, 1), with no more bits than the dtype holds: nothing rounds up to 1."""
        word = self.long_words(shape) if dtype == FLOAT64 else self.words(shape)[0]
        return _fraction(word, float_limits(dtype).nmant + 1, dtype, is_open)

    def exponential(self, shape: Shape, dtype: np.dtype = FLOAT32) -> Tensor:
        """Draw from the exponential distribution of mean 1, but never 0."""
        return -log(self.uniform(shape, dtype, is_open=True))

    def normal(self, shape: Shape, dtype: np.dtype = FLOAT32) -> Tensor:
        """Draw standard normals, by Box and Muller's transform."""
        if dtype == FLOAT64:
            height, turn = self.uniform(shape, dtype, is_open=True), self.uniform(shape, dtype)
        else:
            height, turn = (_fraction(word, 24, FLOAT32, is_open=True) for word in self.words(shape))
        return convert(sqrt(-2 * log(height)) * cos(2 * math.pi * turn), dtype)


_global_seed: int | None = None
_seedings = 0
_shared_streams: dict[int, Stream] = {}


def checked_seed(seed: int | None, name: str = "seed") -> int:
    """Return an operator's seed, where 0 stands for none."""
    number = 0 if seed is None else integer(seed, name)
    if number < 0:
        raise operator_error(ValueError, f"{name} must not be negative, but is {number}")
    return number


def seeds_for(start: int, seed: int = 0) -> tuple[int, ...]:
    """Return what names the stream of an operator's seed, under a generator's or the global seed `start`."""
    return seed, start, 1


def _seeds_of(seed: int) -> tuple[int, ...]:
    return (seed, 0, 0) if _global_seed is None else seeds_for(_global_seed, seed)


def shared_stream(seed: int | None = None) -> Stream:
    """Return the stream from which all functions that are given this seed draw, one after the other."""
    number = checked_seed(seed)
    if number not in _shared_streams:
        start = _start(_seeds_of(number) if number or _global_seed is not None else None)
        # Plain wrapping hides from a trace that the tensors are new, so its plan takes them as lasting state.
        _shared_streams.setdefault(number, Stream(*map(wrap, start)))
    return _shared_streams[number]


def private_stream(*seeds: int) -> Stream:
    """Return a new stream. One that a traced function makes starts afresh on each call, as in eager mode."""
    return Stream(*map(Tensor, _start(seeds)))


def stream_of(generator: Any) -> Stream:
    """Return the stream of a draw's `generator` argument. None stands for the one that all draws share."""
    stream = shared_stream() if generator is None else getattr(generator, "_stream", None)
    if not isinstance(stream, Stream):
        raise operator_error(TypeError, f"generator must be a Generator or None, not {type(generator).__name__}")
    return stream


def reseed(seed: int) -> None:
    """Restart every shared stream from a global seed."""
    global _global_seed, _seedings
    _global_seed, _seedings = seed, _seedings + 1
    policy.restart()  # The same seed should give the same bits.
    for number, stream in list(_shared_streams.items()):
        stream.restart(_seeds_of(number))


def global_seed() -> int | None:
    """Return the last seed that `reseed` was given."""
    return _global_seed


def seedings() -> int:
    """Return how often `reseed` has been called."""
    return _seedings
