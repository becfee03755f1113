"""The stages that pad rows of different lengths, so that they can be stacked."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..operators.arguments import at_least, flag, of_type, positive
from . import _checks as check
from ._batching import Batch, BatchInfo, stacked
from ._blocks import Block, Blocks, only_row, single_rows
from .datasets import Dataset, Epoch, Names
from .transforms.transforms import PadEnd

PadInfo = Mapping[str, tuple[Sequence[int | None] | None, Any]]


def _checked(pad_info: Any, columns: list[str], caller: str) -> PadInfo:
    """Return a shape and a value for each column that is to be padded."""
    check.positions(list(of_type(pad_info, "pad_info", dict)), columns, caller)
    for name, entry in pad_info.items():
        if not isinstance(entry, tuple | list) or len(entry) != 2:
            raise TypeError(f"{caller}: pad_info[{name!r}] must be (shape, value), not {entry!r}")
        if entry[0] is not None:
            PadEnd(entry[0])
    return {name: pad_info.get(name, (None, None)) for name in columns}


def _padded(pieces: Block, name: str, shape: Any, value: Any, open_extent: int | None = None) -> np.ndarray:
    """Pad and stack a column. An extent that `shape` leaves open is `open_extent`, or else the longest."""
    ranks = {piece.ndim - 1 for piece in pieces} | (set() if shape is None else {len(shape)})
    if len(ranks) > 1:
        raise RuntimeError(f"cannot pad column {name!r}: its rows and pad_info have the ranks {sorted(ranks)}")
    if not ranks.pop():
        return stacked(pieces, name)
    extents = list(map(max, zip(*(piece.shape[1:] for piece in pieces), strict=True)))
    for axis, given in enumerate(shape or ()):
        extents[axis] = given if given is not None else open_extent or extents[axis]
    pad = PadEnd(extents, value)
    return stacked([pad._padded(piece) for piece in pieces], name)


class PaddedBatch(Batch):
    """Stacks of padded rows."""

    def __init__(self, source: Dataset, batch_size: Any, drop_remainder: bool, workers: Any, pad_info: Any) -> None:
        super().__init__(source, batch_size, drop_remainder, None, None, None, workers)
        self._pads = {} if pad_info is None else _checked(pad_info, self._columns, "padded_batch")

    def _stacked(self, group: tuple[list[Any], BatchInfo]) -> Block:
        if not self._pads:
            return super()._stacked(group)
        return [_padded(pieces, name, *self._pads[name]) for pieces, name in zip(group[0], self._columns, strict=True)]


class Buckets(Dataset):
    """Stacks of padded rows that are near in length."""

    def __init__(
        self,
        source: Dataset,
        names: Names,
        boundaries: Sequence[int],
        sizes: Sequence[int],
        length_of: Callable[..., int] | None,
        pad_info: Any,
        pads_to_boundary: bool,
        drop_remainder: bool,
    ) -> None:
        super().__init__(source._columns, source)
        caller = "bucket_batch_by_length"
        self._positions = check.positions(check.column_names(names, "column_names"), self._columns, caller)
        self._boundaries = [positive(each, "each of bucket_boundaries") for each in boundaries]
        self._sizes = [positive(each, "each of bucket_batch_sizes") for each in sizes]
        if not boundaries or any(low >= high for low, high in itertools.pairwise(boundaries)):
            raise ValueError(f"{caller}: bucket_boundaries must be one or more rising lengths, but is {boundaries}")
        if len(sizes) != len(boundaries) + 1:
            raise ValueError(f"{caller}: {len(boundaries) + 1} buckets need as many batch sizes, but got {len(sizes)}")
        if length_of is None and len(self._positions) > 1:
            raise ValueError(f"{caller}: several column_names need an element_length_function")
        self._length_of = length_of or (lambda value: len(value) if value.ndim else 0)
        self._pads = _checked({} if pad_info is None else pad_info, self._columns, caller)
        self._pads_to_boundary = flag(pads_to_boundary, "pad_to_bucket_boundary")
        self._drop_remainder = flag(drop_remainder, "drop_remainder")

    def get_batch_size(self) -> int:
        """Return -1, since each bucket has its own."""
        return -1

    def _batch(self, rows: list[Block], bucket: int) -> Block:
        extent = None
        if self._pads_to_boundary and any(None in (shape or ()) for shape, _ in self._pads.values()):
            if bucket == len(self._boundaries):
                raise RuntimeError(
                    f"bucket_batch_by_length: with pad_to_bucket_boundary, lengths must be below {self._boundaries[-1]}"
                )
            extent = self._boundaries[bucket] - 1
        columns = zip(zip(*rows, strict=True), self._columns, strict=True)
        return [_padded(pieces, name, *self._pads[name], extent) for pieces, name in columns]

    def _blocks(self, epoch: Epoch) -> Blocks:
        waiting: list[list[Block]] = [[] for _ in self._sizes]
        for row in single_rows(self._inputs[0]._blocks(epoch)):
            length = self._length_of(*only_row([row[at] for at in self._positions]))
            bucket = bisect.bisect(self._boundaries, at_least(np.asarray(length).item(), "a row's length", 0))
            waiting[bucket].append(row)
            if len(waiting[bucket]) == self._sizes[bucket]:
                yield self._batch(waiting[bucket], bucket)
                waiting[bucket] = []
        if not self._drop_remainder:
            yield from (self._batch(rows, bucket) for bucket, rows in enumerate(waiting) if rows)
