"""The source of random bits."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import numpy as np

from .. import dispatch
from .promotion import constant
from .state import assign

if TYPE_CHECKING:
    from .._tensor import Tensor

UINT64 = np.dtype(np.uint64)


def _start(seeds: tuple[int, ...] | None) -> list[int]:
    """Hash seeds, or the system's entropy, to a key and a first counter."""
    return np.random.SeedSequence(seeds).generate_state(2, np.uint64).tolist()


class Stream:
    """A sequence of random words, and the position in it."""

    def __init__(self, key: Tensor, counter: Tensor) -> None:
        self._key, self._counter = key, counter

    def restart(self, *seeds: int) -> None:
        """Go to the start of the sequence that the seeds name."""
        for variable, number in zip((self._key, self._counter), _start(seeds), strict=True):
            assign(variable, constant(number, UINT64))


@functools.cache
def global_stream() -> Stream:
    """Return the stream of the draws that have no seed of their own. It outlives a trace that first asks for it."""
    return Stream(*(dispatch.wrap(np.array(number, UINT64)) for number in _start(None)))
