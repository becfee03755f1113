"""CIFAR-10 and CIFAR-100, from their binary files."""

from __future__ import annotations

import math
import os
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from . import _checks as check
from .samplers import select_sampler
from .sources import _InMemory

_PLANES = (3, 32, 32)


def _read_records(path: Path, labels: dict[str, int]) -> np.ndarray:
    """Read rows of a byte for each label, and then the image."""
    width, data = len(labels) + math.prod(_PLANES), np.fromfile(path, np.uint8)
    if not data.size or data.size % width:
        raise RuntimeError(f"cannot read {path}: its {data.size} bytes are no whole number of records of {width}")
    records = data.reshape(-1, width)
    for column, (name, count) in zip(records.T, labels.items(), strict=False):
        if column.max() >= count:
            raise RuntimeError(f"cannot read {path}: it has the {name} {column.max()}, but there are {count} classes")
    return records


class _Cifar(_InMemory):
    _labels: ClassVar[dict[str, int]]  # The columns after the image, and their numbers of classes.
    _patterns: ClassVar[dict[str, str]]

    def __init__(
        self,
        dataset_dir: str | os.PathLike[str],
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: None = None,
    ) -> None:
        owner = type(self).__name__
        patterns = [self._patterns[part] for part in check.parts_of(usage, owner)]
        folder = check.folder(dataset_dir, owner)
        sampler = select_sampler(num_samples, shuffle, sampler, num_shards, shard_id)
        for below in ("", "*/"):  # The archives unpack to a folder of their own.
            if paths := sorted(path for pattern in patterns for path in folder.glob(below + pattern)):
                break
        else:
            raise RuntimeError(f"{owner}: {folder} has no {' or '.join(patterns)}; these are in the binary version")
        records = np.concatenate([_read_records(path, self._labels) for path in paths])
        images = records[:, len(self._labels) :].reshape(-1, *_PLANES).transpose(0, 2, 3, 1).copy()
        labels = records[:, : len(self._labels)].T.astype(np.uint32)
        super().__init__([images, *labels], ["image", *self._labels], sampler)


class Cifar10Dataset(_Cifar):
    """The columns "image" (uint8, 32 x 32 x 3) and "label" (uint32), for `usage` "train", "test" or "all"."""

    _labels: ClassVar = {"label": 10}
    _patterns: ClassVar = {"train": "data_batch*.bin", "test": "test_batch*.bin"}


class Cifar100Dataset(_Cifar):
    """The columns "image" (uint8, 32 x 32 x 3), "coarse_label" and "fine_label" (uint32), like `Cifar10Dataset`."""

    _labels: ClassVar = {"coarse_label": 20, "fine_label": 100}
    _patterns: ClassVar = {"train": "train*.bin", "test": "test*.bin"}
