"""Dividing a dataset into parts that never overlap."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..operators.arguments import positive, within
from ._blocks import Blocks, made_from, shuffled
from ._stages import is_endless
from .datasets import Dataset, Epoch

_BUFFER_ROWS = 10_000


def _counts(sizes: Any, total: int) -> list[int]:
    if not isinstance(sizes, list | tuple):
        raise TypeError(f"split: sizes must be a list, not {sizes!r}")
    if all(isinstance(size, float) for size in sizes):
        if not math.isclose(sum(within(size, "each fraction", 0, 1) for size in sizes), 1, abs_tol=1e-5):
            raise ValueError(f"split: the fractions {sizes} do not add up to 1")
        counts = [round(size * total) for size in sizes]
        if (spare := total - sum(counts)) != 0:  # Rounding's error goes to the first part that can bear it.
            counts[next((at for at, count in enumerate(counts) if count + spare > 0), 0)] += spare
    elif any(isinstance(size, float) for size in sizes):
        raise ValueError(f"split: sizes must be all counts or all fractions, but is {sizes}")
    else:
        counts = [positive(size, "each size") for size in sizes]
    if sum(counts) != total or min(counts) < 1:
        raise RuntimeError(f"split: cannot divide {total} rows into parts of {counts}")
    return counts


class Part(Dataset):
    """The rows at some positions of a dataset whose order is held fixed."""

    def __init__(self, whole: Dataset, positions: np.ndarray, order: Epoch, randomize: bool) -> None:
        super().__init__(whole._columns)  # It is not an input, so that the parts count their epochs separately.
        self._whole, self._positions, self._order, self._randomize = whole, positions, order, randomize
        self._depth = whole._depth + 1

    def get_batch_size(self) -> int:
        """Return the batch size of the dataset that was split."""
        return self._whole.get_batch_size()

    def num_classes(self) -> int | None:
        """Return the number of classes of the dataset that was split."""
        return self._whole.num_classes()

    def get_class_indexing(self) -> dict[str, int]:
        """Return the labels of the dataset that was split."""
        return self._whole.get_class_indexing()

    def _size(self) -> int:
        return len(self._positions)

    def _blocks(self, epoch: Epoch) -> Blocks:
        epoch = replace(epoch, order=self._order)
        if (blocks := self._whole._blocks_at(epoch, self._positions)) is not None:
            return blocks
        blocks = self._sifted(epoch)
        return shuffled(blocks, _BUFFER_ROWS, self._random(self._order)) if self._randomize else blocks

    def _sifted(self, epoch: Epoch) -> Blocks:
        is_member = np.bincount(self._positions) > 0
        for block in self._whole._blocks(epoch):
            kept, is_member = np.flatnonzero(is_member[: len(block[0])]), is_member[len(block[0]) :]
            if kept.size:
                yield made_from(block, [column[kept] for column in block])
            if not is_member.size:
                return


def split(whole: Dataset, sizes: Any, randomize: bool) -> tuple[Dataset, ...]:
    """Return the parts."""
    if is_endless(whole):
        raise RuntimeError("split: cannot divide an endless repeat")
    counts, order = _counts(sizes, len(whole)), Epoch(whole._probe().seed, ())
    positions = (
        whole._random(replace(order, number=(0, 0))).permutation(len(whole)) if randomize else np.arange(len(whole))
    )
    return tuple(Part(whole, part, order, randomize) for part in np.split(positions, np.cumsum(counts)[:-1]))
