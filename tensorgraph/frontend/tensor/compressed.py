"""What a tensor holds in place of an array if it is a compressed matrix."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...compiler.ir import primitives as p
from ...compiler.ir.compressed import Layout, expanded
from ...compiler.ir.graph import Graph, Scope, graph_of
from ...compiler.program.computation import Computation
from ...kernels.backend import Array, Backend, on_host
from ..settings import settings


class Compressed:
    """Stands for a matrix. Operators and traces read its parts, and whoever else asks gets a new array each time.

    The parts are tensors, so that compiled calls can take them as inputs. Nothing writes into their arrays.
    """

    __slots__ = ("dtype", "layout", "parts", "shape", "size")
    base: Any = None

    def __init__(self, layout: Layout, parts: Sequence[Any]) -> None:
        self.layout, self.parts = layout, tuple(parts)
        self.shape, self.dtype, self.size = layout.shape, layout.dtype, layout.rows * layout.columns
        for part in parts:
            part._is_part = True

    def __reduce__(self) -> tuple[Any, ...]:
        return Compressed, (self.layout, self.parts)

    def placed(self) -> list[Array]:
        """Return the parts' arrays on the current device, where they then stay."""
        for part in self.parts:
            part._value = settings.backend.place(part._value)
        return [part._value for part in self.parts]

    def computed(self) -> Array:
        """Return the elements in new memory."""
        return _expansion(self.layout, settings.backend.plain).runner()(self.placed())[0]

    def copy(self) -> Any:
        """Return the elements in new memory, as an array's method does."""
        return self.computed()

    def to_host(self) -> np.ndarray:
        """Return the elements in the host's memory."""
        return on_host(self.computed())


@functools.lru_cache(maxsize=256)
def _expansion(layout: Layout, backend: Backend) -> Computation:
    def graph_for(_: object) -> Graph:
        parts = [p.input_(shape=shape, dtype=dtype) for shape, dtype in layout.part_types]
        Scope().add(matrix := expanded(layout, parts))
        return graph_of(parts, [matrix])

    return Computation(graph_for, backend)
