"""Counting what a launch moves, without a card: a few of its blocks run on memory that only notes each access.

A block pays for a sector once while its cache can hold it, and a buffer that fits into that cache is paid for once in
all. Where data chooses an address, neighbouring elements choose different ones.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...backend import Tf32
from ...language.dtypes import is_integral
from ...language.kernel import Kernel, Routine
from ...language.rewrite import ExtraBuffers
from ..codegen.gemm import Gemm
from ..codegen.schedule import SECTOR_BYTES
from ..codegen.stages import source_of, stages_of
from ..codegen.writer import Grid
from .memory import Pointer
from .threads import Module

_CACHE_BYTES = 256 << 10  # Of one multiprocessor of an H100.
_SAMPLED_BLOCKS = 5
_DISTINCT_VALUES = 127  # That integers in memory take in turn.


class LaunchCounts(NamedTuple):
    """The bytes that a launch moves in whole sectors, and its blocks. cuBLAS chooses its own, and counts as ideal."""

    moved: int
    blocks: int | None


class _Watched(Pointer):
    """A buffer of any size, which counts the sectors that some blocks load and store."""

    def __init__(self, dtype: np.dtype, block_threads: int) -> None:
        self.dtype, self._block_threads, self.sectors = dtype, block_threads, 0
        self._cached: dict[bool, set[int]] = {False: set(), True: set()}

    def _note(self, threads: np.ndarray, indices: np.ndarray, is_store: bool) -> None:
        sectors = indices.astype(np.int64) * self.dtype.itemsize // SECTOR_BYTES
        touched = np.unique(sectors * _SAMPLED_BLOCKS + threads // self._block_threads).tolist()
        cached = self._cached[is_store]
        if len(cached) > _SAMPLED_BLOCKS * _CACHE_BYTES // SECTOR_BYTES:
            cached.clear()
        self.sectors -= len(cached)
        cached.update(touched)
        self.sectors += len(cached)

    def read(self, threads: np.ndarray, indices: np.ndarray) -> np.ndarray:
        self._note(threads, indices, False)
        is_index = is_integral(self.dtype) and self.dtype.itemsize >= 4
        return (indices % _DISTINCT_VALUES if is_index else np.ones_like(indices)).astype(self.dtype)

    def write(self, threads: np.ndarray, indices: np.ndarray, values: np.ndarray) -> None:
        self._note(threads, indices, True)

    def check_pack(self, indices: np.ndarray, width: int) -> None:
        pass


@functools.lru_cache(maxsize=1024)
def _moved(text: str, grid: Grid, buffers: int, arguments: tuple[int, ...]) -> list[int]:
    """Return the bytes that all blocks move of each buffer."""
    watched: dict[int, _Watched] = {}
    count = grid.blocks * grid.chunks
    sample = sorted({int(count * (n * 0.618 + 0.5) % count) for n in range(_SAMPLED_BLOCKS)})  # Spread with no period.
    sample = list(range(count)) if count <= _SAMPLED_BLOCKS else sample
    words = [(number % 2**64).to_bytes(8, "little") for number in (*range(buffers), *arguments)]
    Module(text).launch(lambda n, dtype: watched.setdefault(n, _Watched(dtype, grid.threads)), grid, words, sample)
    return [watched[number].sectors * SECTOR_BYTES * count // len(sample) for number in range(buffers)]


def _of_product(gemm: Gemm) -> LaunchCounts:
    shapes = (gemm.rows, gemm.depth), (gemm.depth, gemm.columns), (gemm.rows, gemm.columns)
    matrices = zip(shapes, (gemm.left, gemm.right, gemm.result), strict=True)
    elements = sum(math.prod(shape) * (gemm.batches if matrix.batch_stride else 1) for shape, matrix in matrices)
    return LaunchCounts(elements * gemm.dtype.itemsize, None)


def count_launches(kernel: Kernel | Routine, buffer_bytes: Sequence[int], tf32: Tf32) -> list[LaunchCounts]:
    """Return the counts of each launch that runs a kernel."""
    stages = stages_of(kernel, extra := ExtraBuffers(len(buffer_bytes)), tf32)
    sizes, counts = [*buffer_bytes, *extra.sizes], []
    for stage in stages:
        if isinstance(stage, Gemm):
            counts.append(_of_product(stage))
            continue
        text, arguments, buffers, grid = source_of(stage)
        moved = zip(buffers, _moved(text, grid, len(buffers), tuple(arguments)), strict=True)
        total = sum(min(x, sizes[n]) if sizes[n] <= _CACHE_BYTES else x for n, x in moved)
        counts.append(LaunchCounts(total, grid.blocks * grid.chunks))
    return counts
