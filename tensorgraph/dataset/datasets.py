"""Dataset, the base of every stage of a pipeline."""

from __future__ import annotations

import functools
import secrets
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..operators.arguments import at_least, flag
from . import _checks as check
from . import config
from ._blocks import Block, Blocks, window
from ._prefetching import prefetched
from ._workers import Crew, Job
from .iterators import DictIterator, TupleIterator

Names = str | Sequence[str]


@dataclass(frozen=True)
class Epoch:
    """One pass over a pipeline. Every random choice in it is a function of these fields."""

    seed: int | None
    number: tuple[int, ...]  # The pass, and then the round of each `repeat` on the way to the stage.
    is_probe: bool = False  # It only measures, and must not use up a source.
    order: Epoch | None = None  # The epoch whose order a `split` further down has fixed.
    crew: Crew | None = None  # Without one, the calling thread does all the work.
    branch: tuple[int, ...] = ()  # Which input of each `zip` and `concat` leads to the stage.


class Dataset:
    """A sequence of rows with named columns. Its methods return new datasets, which compute rows on demand."""

    _is_stream = False  # A source that has to be read to its end to be measured.

    def __init__(self, columns: list[str], *inputs: Dataset) -> None:
        self._columns, self._inputs = columns, inputs
        self._depth: int = 1 + max((each._depth for each in inputs), default=0)
        self._entropy = secrets.randbits(64)
        self._passes: tuple[object, int] = (None, 0)  # A seeding, and the epochs begun since.
        self._own_passes: tuple[object, int] = (None, 0)
        self._rows_to_skip = 0
        self._known_size: int | None = None

    def _blocks(self, epoch: Epoch) -> Blocks:
        raise NotImplementedError

    def _blocks_at(self, epoch: Epoch, positions: np.ndarray) -> Blocks | None:
        """Return only some rows, if that is possible without reading the others."""
        return None

    def _size(self) -> int:
        if stages.is_endless(self):
            raise RuntimeError("cannot count these rows, because they follow an endless repeat")
        return sum(len(block[0]) for block in self._blocks(self._probe()))

    def _probe(self) -> Epoch:
        return Epoch(config._seeding().seed, (0,), is_probe=True)

    def _name(self, epoch: Epoch, unseeded: int | None = None) -> tuple[int, ...]:
        """Return what names this stage's random numbers in an epoch."""
        seed = (unseeded or self._entropy) if epoch.seed is None else epoch.seed
        return seed, self._depth, len(epoch.number), *epoch.number

    def _random(self, epoch: Epoch, unseeded: int | None = None) -> np.random.Generator:
        return np.random.default_rng(self._name(epoch, unseeded))

    def _results(self, job: Job, items: Iterable[Any], epoch: Epoch, part: int = 2) -> Blocks:
        """Let workers do a job on each item. The jobs of one stage differ in `part`, and so in their random numbers."""
        # Built-in transforms draw alike in each branch, which keeps zipped images and masks in step, as in MindSpore.
        name = (*self._name(epoch), part, *(() if job.is_built_in else epoch.branch))
        return job.results(items, name, epoch.seed is not None, epoch.crew)

    def _first_block(self) -> Block:
        return next(self._blocks(self._probe()), [])

    def _pipeline(self) -> list[Dataset]:
        found = [self]
        for stage in found:
            found += stage._inputs
        return found

    def _next_epoch(self) -> Blocks:
        # Every stage keeps the count, so that `for row in data.batch(8)` in a loop also shuffles anew. A dataset
        # that is iterated again goes by its own, so that another over the same source does not move it on.
        seeding, pipeline = config._seeding(), self._pipeline()
        counts = {stage: stage._passes[1] if stage._passes[0] is seeding else 0 for stage in pipeline}
        number = self._own_passes[1] if self._own_passes[0] is seeding else max(counts.values())
        self._own_passes = (seeding, number + 1)
        for stage, count in counts.items():
            stage._passes = (seeding, max(count, number + 1))
        crew = Crew()
        epoch = Epoch(seeding.seed, (number,), crew=crew)
        skipped, self._rows_to_skip = self._rows_to_skip, 0
        return prefetched(lambda: window(self._blocks(epoch), skipped, None) if skipped else self._blocks(epoch), crew)

    def set_init_step(self, init_step: int) -> None:
        """Make the next epoch go on where a run with the same seed stood after so many rows, over all its epochs."""
        number, self._rows_to_skip = divmod(at_least(init_step, "init_step", 0), max(len(self), 1))
        for stage in self._pipeline():
            stage._passes = self._own_passes = (config._seeding(), number)

    def reset(self) -> None:
        """Prepare for the next epoch. As in MindSpore there is nothing to do, since iterators hold the position."""

    def create_tuple_iterator(
        self, columns: Names | None = None, num_epochs: int = -1, output_numpy: bool = False, do_copy: bool = False
    ) -> TupleIterator:
        """Return an iterator over lists of Tensors or arrays, which can be run through `num_epochs` times."""
        return TupleIterator(self, num_epochs, output_numpy, columns)

    def create_dict_iterator(
        self, num_epochs: int = -1, output_numpy: bool = False, do_copy: bool = False
    ) -> DictIterator:
        """Return an iterator over dicts of Tensors or arrays, which can be run through `num_epochs` times."""
        return DictIterator(self, num_epochs, output_numpy)

    def __iter__(self) -> TupleIterator:
        return self.create_tuple_iterator(num_epochs=1)

    def __len__(self) -> int:
        return self.get_dataset_size()

    def __bool__(self) -> bool:
        return True  # Otherwise `if dataset:` would count the rows.

    def __add__(self, other: Dataset | Sequence[Dataset]) -> Dataset:
        return self.concat(other)

    def get_dataset_size(self) -> int:
        """Return the number of rows in an epoch; after `batch`, the number of batches."""
        if self._known_size is None:
            self._known_size = self._size()
        return self._known_size

    @functools.cached_property  # Unlike a property, it lets a subclass assign its own.
    def dataset_size(self) -> int:
        """What `get_dataset_size` returns."""
        return self.get_dataset_size()

    def get_batch_size(self) -> int:
        """Return the size of the last `batch`: 1 without one, and -1 if a function gives it."""
        return self._inputs[0].get_batch_size() if self._inputs else 1

    def get_repeat_count(self) -> int:
        """Return the count of the last `repeat`: 1 without one, and -1 if it is endless."""
        return self._inputs[0].get_repeat_count() if self._inputs else 1

    def num_classes(self) -> int | None:
        """Return the number of classes, if the source is a folder of them."""
        return self._inputs[0].num_classes() if self._inputs else None

    def get_class_indexing(self) -> dict[str, int]:
        """Return each class's label by its name, if the source is a folder of them."""
        return self._inputs[0].get_class_indexing() if self._inputs else {}

    def get_col_names(self) -> list[str]:
        """Return the names of the columns."""
        return list(self._columns)

    def output_shapes(self) -> list[list[int]]:
        """Return the shape of each column in the first row; [0] for a dict."""
        return [[0] if column.dtype.hasobject else list(column.shape[1:]) for column in self._first_block()]

    def output_types(self) -> list[np.dtype]:
        """Return the NumPy dtype of each column in the first row."""
        return [column.dtype for column in self._first_block()]

    def map(
        self,
        operations: Any,
        input_columns: Names | None = None,
        output_columns: Names | None = None,
        num_parallel_workers: int | None = None,
        *,
        column_order: Names | None = None,
        **options: Any,
    ) -> Dataset:
        """Apply operations in turn to some columns of each row, by default to the first."""
        check.only_speed_options(options, "map")
        if isinstance(num_parallel_workers, list):  # MindSpore 1.7 has column_order in this place.
            column_order, num_parallel_workers = num_parallel_workers, None
        processes = options.get("python_multiprocessing")
        mapped = stages.Map(self, operations, input_columns, output_columns, num_parallel_workers, processes)
        return mapped if column_order is None else mapped.project(column_order)

    def batch(
        self,
        batch_size: int | Callable[[batching.BatchInfo], int],
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        per_batch_map: Callable[..., Any] | None = None,
        input_columns: Names | None = None,
        output_columns: Names | None = None,
        column_order: Names | None = None,
        **options: Any,
    ) -> Dataset:
        """Stack rows. `per_batch_map` first gets a list of values for each input column, and a BatchInfo."""
        check.only_speed_options(options, "batch")
        workers = num_parallel_workers, options.get("python_multiprocessing")
        batched = batching.Batch(
            self, batch_size, drop_remainder, per_batch_map, input_columns, output_columns, *workers
        )
        return batched if column_order is None else batched.project(column_order)

    def padded_batch(
        self,
        batch_size: int | Callable[[batching.BatchInfo], int],
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        pad_info: padding.PadInfo | None = None,
    ) -> Dataset:
        """Pad rows at the end of each axis, and stack them.

        `pad_info` gives a column's (shape, value). None for the shape or for an extent means the longest in the batch.
        An empty dict pads every column with zeros, and None pads nothing.
        """
        return padding.PaddedBatch(self, batch_size, drop_remainder, num_parallel_workers, pad_info)

    def bucket_batch_by_length(
        self,
        column_names: Names,
        bucket_boundaries: Sequence[int],
        bucket_batch_sizes: Sequence[int],
        element_length_function: Callable[..., int] | None = None,
        pad_info: padding.PadInfo | None = None,
        pad_to_bucket_boundary: bool = False,
        drop_remainder: bool = False,
    ) -> Dataset:
        """Batch rows of similar length, padded as in `padded_batch`. Bucket n takes those below boundary n."""
        buckets = bucket_boundaries, bucket_batch_sizes, element_length_function
        return padding.Buckets(self, column_names, *buckets, pad_info, pad_to_bucket_boundary, drop_remainder)

    def shuffle(self, buffer_size: int) -> Dataset:
        """Draw the rows at random from a buffer of the next `buffer_size`, in a new order each epoch."""
        return stages.Shuffle(self, at_least(buffer_size, "buffer_size", 2))

    def repeat(self, count: int | None = None) -> Dataset:
        """Run through the rows `count` times, by default without end."""
        return stages.Repeat(self, check.limit(count, "count"))

    def take(self, count: int = -1) -> Dataset:
        """Keep the first `count` rows, by default all."""
        return stages.Window(self, 0, check.limit(count, "count"))

    def skip(self, count: int) -> Dataset:
        """Drop the first `count` rows."""
        return stages.Window(self, at_least(count, "count", 0), None)

    def filter(
        self, predicate: Callable[..., Any], input_columns: Names | None = None, num_parallel_workers: int | None = None
    ) -> Dataset:
        """Keep the rows for which the predicate holds. It gets the input columns, by default all."""
        return stages.Filter(self, predicate, input_columns, num_parallel_workers)

    def project(self, columns: Names) -> Dataset:
        """Keep the named columns, in the given order."""
        names = check.column_names(columns, "columns")
        return stages.Select(self, check.positions(names, self._columns, "project"), names)

    def rename(self, input_columns: Names, output_columns: Names) -> Dataset:
        """Give columns new names."""
        old = check.column_names(input_columns, "input_columns")
        new = check.column_names(output_columns, "output_columns")
        if len(old) != len(new):
            raise ValueError(f"rename: got {len(new)} new names for {len(old)} columns")
        names = stages.Replacement(self._columns, old, new, "rename").columns
        return stages.Select(self, range(len(names)), names)

    def zip(self, datasets: Dataset | Sequence[Dataset]) -> Dataset:
        """Put the columns of datasets side by side, up to the end of the shortest."""
        return stages.Zip([self, *_several(datasets, "zip")])

    def concat(self, datasets: Dataset | Sequence[Dataset]) -> Dataset:
        """Append the rows of datasets that have the same columns."""
        return stages.Concat([self, *_several(datasets, "concat")])

    def split(self, sizes: Sequence[int] | Sequence[float], randomize: bool = True) -> tuple[Dataset, ...]:
        """Divide the rows, by counts or fractions, into parts that stay the same in every epoch."""
        return splitting.split(self, sizes, flag(randomize, "randomize"))

    def apply(self, apply_func: Callable[[Dataset], Dataset]) -> Dataset:
        """Return what a function from datasets to datasets makes of this one."""
        result = apply_func(self)
        if not isinstance(result, Dataset):
            raise TypeError(f"apply: the function must return a dataset, not {result!r}")
        return result


def _several(datasets: Any, caller: str) -> list[Dataset]:
    found = list(datasets) if isinstance(datasets, list | tuple) else [datasets]
    if not all(isinstance(each, Dataset) for each in found):
        raise TypeError(f"{caller}: expected datasets, not {datasets!r}")
    return found


def zip(datasets: Sequence[Dataset]) -> Dataset:
    """Put the columns of datasets side by side, up to the end of the shortest."""
    found = _several(datasets, "zip")
    if len(found) < 2:
        raise ValueError(f"zip: needs at least two datasets, but got {len(found)}")
    return stages.Zip(found)


from . import _batching as batching  # noqa: E402  These subclass Dataset.
from . import _padding as padding  # noqa: E402
from . import _splitting as splitting  # noqa: E402
from . import _stages as stages  # noqa: E402
