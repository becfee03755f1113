"""Datasets that read from Python objects and from arrays."""

from __future__ import annotations

import copy
import itertools
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from typing import Any

import numpy as np

from ..dtype import _to_numpy
from ..frontend.tensor.tensor import Tensor
from ..kernels.language.dtypes import kind_of
from . import _checks as check
from . import config
from ._batching import as_lists, collated, stacked
from ._blocks import Block, Blocks, block_of
from ._workers import Job
from .datasets import Dataset, Epoch, Names
from .samplers import Sampler, select_sampler

# Long enough to hide Python's overhead, and short enough to stay in the cache.
_BLOCK_ROWS, _BLOCK_BYTES = 256, 1 << 18
_PLAIN = (tuple, list, np.ndarray, Tensor, str, bytes, dict)  # Any other iterable is read as a list.


class _Sampled(Dataset):
    """A source whose rows can be read in any order."""

    def __init__(self, columns: list[str], sampler: Sampler) -> None:
        super().__init__(columns)
        self.sampler = sampler

    def _length(self) -> int:
        raise NotImplementedError

    def _read(self, indices: np.ndarray, epoch: Epoch) -> Blocks:
        raise NotImplementedError

    def _indices(self, epoch: Epoch) -> np.ndarray:
        # Shards live in different processes, so without a seed they still need a common one.
        random = self._random(epoch.order or epoch, config._DEFAULT_SEED if self.sampler._is_sharded() else None)
        return self.sampler._indices(self._length(), random)

    def _size(self) -> int:
        return len(self._indices(self._probe()))

    def _blocks(self, epoch: Epoch) -> Blocks:
        return self._read(self._indices(epoch), epoch)

    def _blocks_at(self, epoch: Epoch, positions: np.ndarray) -> Blocks | None:
        return self._read(self._indices(epoch)[positions], epoch)


class _InMemory(_Sampled):
    """A source that is one array per column."""

    def __init__(self, arrays: Sequence[np.ndarray], columns: list[str], sampler: Sampler) -> None:
        super().__init__(columns, sampler)
        self._arrays = arrays

    def _length(self) -> int:
        return len(self._arrays[0])

    def _row_bytes(self) -> int:
        return sum(array[:1].nbytes for array in self._arrays)

    def _read(self, indices: np.ndarray, epoch: Epoch) -> Blocks:
        step = max(1, min(_BLOCK_ROWS, _BLOCK_BYTES // max(self._row_bytes(), 1)))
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
    `batch_sampler` yields lists of indices, whose rows are stacked, or go to `collate_fn` as a list for each column.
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
        batch_sampler: Iterable[Iterable[int]] | None = None,
        collate_fn: Callable[..., Any] | None = None,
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
        if collate_fn is not None and (batch_sampler is None or not callable(collate_fn)):
            raise TypeError("GeneratorDataset: collate_fn must be a function, and needs a batch_sampler")
        if batch_sampler is not None:
            if self._is_stream or any(each is not None for each in (num_samples, shuffle, sampler, num_shards)):
                raise ValueError(
                    "GeneratorDataset: a batch_sampler needs a source with __getitem__ and __len__, and cannot go with "
                    "num_samples, shuffle, sampler or num_shards"
                )
            if isinstance(batch_sampler, Iterator) and type(batch_sampler).__module__ in ("builtins", "itertools"):
                batch_sampler = list(batch_sampler)  # It could be read only once.
        self._batch_sampler, self._collate = batch_sampler, collate_fn
        work = self._row_at if batch_sampler is None else self._batch_at
        self._job = Job(work, False, num_parallel_workers, python_multiprocessing)

    def get_batch_size(self) -> int:
        """Return 1 or, with a `batch_sampler`, its `batch_size` if it has one and otherwise -1."""
        return 1 if self._batch_sampler is None else getattr(self._batch_sampler, "batch_size", -1)

    def _block(self, row: Any) -> Block:
        if not isinstance(row, _PLAIN) and isinstance(row, Iterable):
            is_value = len(self._columns) == 1 and (isinstance(row, Sequence) or hasattr(row, "__array__"))
            row = row if is_value else list(row)
        # A list is the row if it can be, and otherwise the value of the only column.
        is_row = isinstance(row, tuple) or (isinstance(row, list) and (len(self._columns) > 1 or len(row) == 1))
        block = block_of(row if is_row else (row,), self._columns, "GeneratorDataset")
        if self._types is not None and (found := [column.dtype for column in block]) != self._types:
            raise RuntimeError(f"GeneratorDataset: column_types is {self._types}, but a row has {found}")
        return block

    def _length(self) -> int:
        return len(self.source)

    def _row_at(self, index: int) -> Block:
        try:
            return self._block(self.source[index])
        except Exception as error:
            error.add_note(f"GeneratorDataset was reading row {index} of its source.")
            raise

    def _batch_at(self, indices: list[int]) -> Block:
        if not indices:
            raise RuntimeError("GeneratorDataset: the batch_sampler gave an empty batch")
        columns = list(zip(*map(self._row_at, indices), strict=True))
        if self._collate is None:
            return list(map(stacked, columns, self._columns))
        if len(block := collated(self._collate(*as_lists(columns)), "collate_fn")) != len(self._columns):
            raise RuntimeError(f"collate_fn: got {len(block)} values for the columns {self._columns}")
        return block

    def _read(self, indices: np.ndarray, epoch: Epoch) -> Blocks:
        return self._results(self._job, indices.tolist(), epoch)

    def _size(self) -> int:
        if (batches := self._batch_sampler) is not None:
            return len(batches) if isinstance(batches, Sized) else sum(1 for _ in batches)
        if self._is_stream and not hasattr(type(self.source), "__len__"):
            return Dataset._size(self)
        return len(range(self._length())[: self.sampler.num_samples]) if self._is_stream else super()._size()

    def _blocks(self, epoch: Epoch) -> Blocks:
        if self._batch_sampler is not None:
            return self._results(self._job, map(list, self._batch_sampler), epoch)
        if not self._is_stream:
            return super()._blocks(epoch)
        if epoch.crew is not None:
            epoch.crew.is_slow = True
            # An iterator has one position, so rows that a thread read ahead would be missing from the next pass.
            epoch.crew.holds += isinstance(self.source, Iterator)
        return itertools.islice(self._stream(epoch), self.sampler.num_samples)

    def _blocks_at(self, epoch: Epoch, positions: np.ndarray) -> Blocks | None:
        is_indexed = not self._is_stream and self._batch_sampler is None
        return super()._blocks_at(epoch, positions) if is_indexed else None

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
