"""Cutting a dataset into epochs."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any


def size_of(dataset: Any, name: str) -> int:
    """Return the number of rows, which must be some."""
    if not hasattr(dataset, "create_tuple_iterator"):
        raise TypeError(f"Model: {name} must be a Dataset, not {type(dataset).__name__}")
    if not (size := dataset.get_dataset_size()):
        raise ValueError(f"Model: {name} is empty")
    return size


def passes(dataset: Any) -> Iterator[Iterable[Any]]:
    """Yield the dataset's rows, once for each epoch."""
    rows = dataset.create_tuple_iterator(num_epochs=-1)
    while True:
        yield rows
        if hasattr(dataset, "reset"):
            dataset.reset()


def endless(dataset: Any, complaint: str) -> Iterator[Any]:
    """Yield the rows of one epoch after another. An epoch without rows raises the complaint."""
    for rows in passes(dataset):
        row = None
        for row in rows:
            yield row
        if row is None:
            raise ValueError(complaint)


def stretches(dataset: Any, steps: int) -> Iterator[Iterable[Any]]:
    """Yield epochs of `steps` rows. Each begins where the last one ended."""
    rows = endless(dataset, "Model: train_dataset ran out of rows before sink_size steps")
    while True:
        yield itertools.islice(rows, steps)
