"""A transpose that is put off, so that the next operator reads the elements where they are, as in `x @ w.T`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...compiler.ir.node import Shape
from ...kernels.backend import Array, copy_of, on_host
from ...kernels.interrupts import WeakTable
from .compressed import Compressed


class Transposed:
    """Stands for an array: `source` with its axes in some `order`. Whoever is no operator gets the array itself.

    It holds its source, so no tensor overwrites that in place. The user can, through an array that we hand out.
    """

    __slots__ = ("__weakref__", "_compute", "_peers", "dtype", "order", "shape", "size", "source", "uses")
    base = None

    def __init__(self, source: Array, order: Shape, compute: Callable[[list[Array]], list[Any]]) -> None:
        self.source, self.order, self._compute = source, order, compute  # Once it is computed, the order is empty.
        self.shape, self.dtype, self.size = tuple([source.shape[axis] for axis in order]), source.dtype, source.size
        self.uses = 0  # By operators that have read the source.
        memory = id(source if source.base is None else source.base)
        peers = pending[memory]() if memory in pending else None
        self._peers: WeakTable | None = WeakTable() if peers is None else peers
        self._peers.add(self)
        if peers is None:
            pending.add(self._peers, memory)

    def computed(self) -> Array:
        """Return the array."""
        if self.order:
            self.source, self.order = self._compute([self.source])[0], ()
            self._peers = None
        return self.source

    def to_host(self) -> np.ndarray:
        """Return the array in the host's memory."""
        return on_host(self.computed())

    def copy(self) -> Any:
        """Return the same elements in new memory."""
        return self._compute([self.source])[0] if self.order else copy_of(self.source)


pending = WeakTable()  # By the id of some memory, a table of the transposes that may still read it.


def computed(value: Any) -> Any:
    """Return the array that a `Transposed` or a `Compressed` stands for, and anything else as it is."""
    return value.computed() if type(value) is Transposed or type(value) is Compressed else value
