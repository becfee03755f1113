"""Datasets that read from Python objects and from arrays."""

from __future__ import annotations

import copy
import itertools
import logging
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ..dtype import _to_numpy
from ..kernels.language.dtypes import kind_of
from . import _checks as check
from . import config
from ._blocks import Block, Blocks, block_of
from .datasets import Dataset, Epoch, Names
from .samplers import Sampler, select_sampler

# Long enough to hide Python's overhead, and short enough to stay in the cache.
_BLOCK_ROWS, _BLOCK_BYTES = 256, 1 << 18


class _Sampled(Dataset):
    """A source whose rows can be read in any order."""

    def __init__(self, columns: list[str], sampler: Sampler) -> None:
        super().__init__(columns)
        self.sampler = sampler

    def _length(self) -> int:
        raise NotImplementedError

    def _read(self, indices: np.ndarray) -> Blocks:
        raise NotImplementedError

    def _indices(self, epoch: Epoch) -> np.ndarray:
        # Shards live in different processes, so without a seed they still need a common one.
        random = self._random(epoch.order or epoch, config._DEFAULT_SEED if self.sampler._is_sharded() else None)
        return self.sampler._indices(self._length(), random)

    def _size(self) -> int:
        return len(self._indices(self._probe()))

    def _blocks(self, epoch: Epoch) -> Blocks:
        return self._read(self._indices(epoch))

    def _blocks_at(self, epoch: Epoch, positions: np.ndarray) -> Blocks | None:
        return self._read(self._indices(epoch)[positions])


class _InMemory(_Sampled):
    """A source that is one array per column."""

    def __init__(self, arrays: Sequence[np.ndarray], columns: list[str], sampler: Sampler) -> None:
        super().__init__(columns, sampler)
        self._arrays = arrays

    def _length(self) -> int:
        return len(self._arrays[0])

    def _read(self, indices: np.ndarray) -> Blocks:
        row_bytes = sum(array[:1].nbytes for array in self._arrays)
        step = max(1, min(_BLOCK_ROWS, _BLOCK_BYTES // max(row_bytes, 1)))
        for start in range(0, len(indices), step):
            yield [array[indices[start : start + step]] for array in self._arrays]


def _sliceable(data: Any, name: str) -> np.ndarray:
    try:
        array = np.asarray(data)
    except ValueError:
        raise ValueError(f"NumpySlicesDataset: the rows of {name!r} differ in shape; use a GeneratorDataset") from None
    if kind_of(array.dtype) == "O" or not array.ndim:
        raise TypeError(f"NumpySlicesDataset: {name!r} must be an array or a list, of numbers or strings")
    return array


class NumpySlicesDataset(_InMemory):
    """Slices along the first axis. A tuple or a dict has one column per item; a list or an array is one column."""

    def __init__(
        self,
        data: Any,
        column_names: Names | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int = 1,
        shuffle: bool | None = None,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
    ) -> None:
        parts = list(data.values()) if isinstance(data, dict) else data if isinstance(data, tuple) else [data]
        if column_names is None:
            column_names = list(data) if isinstance(data, dict) else [f"column_{at}" for at in range(len(parts))]
        names = check.column_names(column_names, "column_names")
        if len(names) != len(parts):
            raise ValueError(f"NumpySlicesDataset: got {len(names)} names for {len(parts)} columns")
        arrays = list(map(_sliceable, parts, names))
        if len(set(lengths := list(map(len, arrays)))) > 1 or not lengths[0]:
            raise ValueError(f"NumpySlicesDataset: the columns need one length above 0, but have {lengths}")
        super().__init__(arrays, names, select_sampler(num_samples, shuffle, sampler, num_shards, shard_id))


class GeneratorDataset(_Sampled):
    """Rows from an object that has `__getitem__` and `__len__`, from an iterable, or from a function that returns one.

    The first kind is shuffled unless `shuffle` is False. The others keep their order, and cannot be sampled or sharded.
    """

    def __init__(
        self,
        source: Any,
        column_names: Names | None = None,
        column_types: Sequence[Any] | None = None,
        schema: None = None,
        num_samples: int | None = None,
        num_parallel_workers: int = 1,
        shuffle: bool | None = None,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        python_multiprocessing: bool = True,
        max_rowsize: int | None = None,
        **options: Any,
    ) -> None:
        check.only_speed_options({"schema": schema, **options}, "GeneratorDataset")
        if column_names is None:
            raise ValueError("GeneratorDataset: column_names is required")
        names = check.column_names(column_names, "column_names")
        super().__init__(names, select_sampler(num_samples, shuffle, sampler, num_shards, shard_id))
        self.source = source
        self._is_stream = not (hasattr(type(source), "__getitem__") and hasattr(type(source), "__len__"))
        if self._is_stream and not (callable(source) or isinstance(source, Iterable) or hasattr(source, "__getitem__")):
            raise TypeError(f"GeneratorDataset: the source must be callable, iterable or indexable, not {source!r}")
        if self._is_stream and (sampler is not None or num_shards is not None):
            raise ValueError("GeneratorDataset: a sampler or num_shards needs a source with __getitem__ and __len__")
        if self._is_stream and shuffle:  # MindSpore accepts this too, so programs have it.
            logging.getLogger("tensorgraph").warning(
                "GeneratorDataset: a source without __getitem__ and __len__ keeps its order, despite shuffle=True. "
                "To shuffle its rows, call shuffle(buffer_size)."
            )
        self._types = None if column_types is None else list(map(_to_numpy, column_types))
        if self._types is not None and len(self._types) != len(names):
            raise ValueError(f"GeneratorDataset: got {len(self._types)} types for {len(names)} columns")
        is_one_shot = isinstance(source, Iterator) and type(source).__module__ in ("builtins", "itertools")
        self._unread: Iterator[Block] | None = map(self._block, source) if is_one_shot else None
        self._is_used_up = False

    def _block(self, row: Any) -> Block:
        # A list is the row if it can be, and otherwise the value of the only column.
        is_row = isinstance(row, tuple) or (isinstance(row, list) and (len(self._columns) > 1 or len(row) == 1))
        block = block_of(row if is_row else (row,), self._columns, "GeneratorDataset")
        if self._types is not None and (found := [column.dtype for column in block]) != self._types:
            raise RuntimeError(f"GeneratorDataset: column_types is {self._types}, but a row has {found}")
        return block

    def _length(self) -> int:
        return len(self.source)

    def _read(self, indices: np.ndarray) -> Blocks:
        return (self._block(self.source[index]) for index in indices.tolist())

    def _size(self) -> int:
        if self._is_stream and not hasattr(type(self.source), "__len__"):
            return Dataset._size(self)
        return len(range(self._length())[: self.sampler.num_samples]) if self._is_stream else super()._size()

    def _blocks(self, epoch: Epoch) -> Blocks:
        return (
            itertools.islice(self._stream(epoch), self.sampler.num_samples)
            if self._is_stream
            else super()._blocks(epoch)
        )

    def _blocks_at(self, epoch: Epoch, positions: np.ndarray) -> Blocks | None:
        return None if self._is_stream else super()._blocks_at(epoch, positions)

    def _stream(self, epoch: Epoch) -> Blocks:
        if self._unread is None:
            is_function = callable(self.source) and not isinstance(self.source, Iterable)
            # Starting a source that is its own iterator would rewind a pass that is under way.
            is_copied = epoch.is_probe and isinstance(self.source, Iterator)
            source: Any = copy.copy(self.source) if is_copied else self.source
            yield from map(self._block, source() if is_function else source)
        elif self._is_used_up:
            raise RuntimeError("GeneratorDataset: this iterator is used up; pass the function that makes it instead")
        elif epoch.is_probe:
            self._unread, ahead = itertools.tee(self._unread)
            yield from ([column.copy() for column in block] for block in ahead)
        else:
            yield from self._unread
            self._is_used_up = True


class PaddedDataset(GeneratorDataset):
    """Rows that are given as dicts, in their order. Concatenated to another dataset, they fill its last batch."""

    def __init__(self, padded_samples: Sequence[dict[str, Any]]) -> None:
        if not isinstance(padded_samples, list) or not all(isinstance(row, dict) for row in padded_samples):
            raise TypeError("PaddedDataset: padded_samples must be a list of dicts")
        if not padded_samples or any(row.keys() != padded_samples[0].keys() for row in padded_samples):
            raise ValueError("PaddedDataset: padded_samples must hold one row or more, all with the same columns")
        names = list(padded_samples[0])
        super().__init__([tuple(row[name] for name in names) for row in padded_samples], names, shuffle=False)
