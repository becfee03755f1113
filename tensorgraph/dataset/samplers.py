"""Samplers, which choose the rows of a source and their order."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from ..kernels.language.dtypes import is_integral
from ..operators.arguments import at_least, between, flag, positive

__all__ = [
    "DistributedSampler",
    "RandomSampler",
    "Sampler",
    "SequentialSampler",
    "SubsetRandomSampler",
    "SubsetSampler",
    "WeightedRandomSampler",
]


def _as_indices(values: Iterable[Any], caller: str) -> np.ndarray:
    indices = np.array(list(values))
    if indices.ndim != 1 or (indices.size and not is_integral(indices.dtype)):
        raise TypeError(f"{caller}: indices must be a flat sequence of ints")
    return indices.astype(np.int64)


class Sampler:
    """The base of samplers. A subclass yields indices from `__iter__`, and may read `self.dataset_size` there."""

    # Defaults, for subclasses that do not call `__init__`.
    num_samples: int | None = None
    dataset_size = 0
    child_sampler: Sampler | None = None

    def __init__(self, num_samples: int | None = None) -> None:
        self.num_samples = None if num_samples is None else at_least(num_samples, "num_samples", 0) or None

    def __iter__(self) -> Iterator[int]:
        raise NotImplementedError(f"{type(self).__name__} gives indices only to a dataset, or must define __iter__")

    def add_child(self, sampler: Sampler) -> None:
        """Choose among the rows that another sampler has chosen."""
        self.child_sampler = sampler

    def get_child(self) -> Sampler | None:
        """Return the sampler that chooses first, if any."""
        return self.child_sampler

    def get_num_samples(self) -> int | None:
        """Return the most rows that an epoch has, or None for no limit."""
        return self.num_samples

    def _choose(self, size: int, random: np.random.Generator) -> np.ndarray:
        self.dataset_size = size
        return _as_indices(islice(self, self.num_samples or None), type(self).__name__)

    def _indices(self, size: int, random: np.random.Generator) -> np.ndarray:
        """Return an epoch's indices into a source of `size` rows."""
        among = None if self.child_sampler is None else self.child_sampler._indices(size, random)
        size = size if among is None else len(among)
        indices = self._choose(size, random)[: self.num_samples or None]
        if (outside := indices[(indices < 0) | (indices >= size)]).size:
            raise RuntimeError(f"{type(self).__name__}: index {outside[0]} is outside a dataset of {size} rows")
        return indices if among is None else among[indices]

    def _is_sharded(self) -> bool:
        return self.child_sampler is not None and self.child_sampler._is_sharded()

    def _is_shuffled_shard(self) -> bool:
        return self.child_sampler is not None and self.child_sampler._is_shuffled_shard()


class _IterableSampler(Sampler):
    def __init__(self, indices: Iterable[int], num_samples: int | None) -> None:
        super().__init__(num_samples)
        self._source = list(indices) if type(indices).__module__ == "builtins" else indices  # It may be a generator.

    def __iter__(self) -> Iterator[int]:
        return iter(self._source)


class SequentialSampler(Sampler):
    """Take the rows in order, from `start_index` on."""

    def __init__(self, start_index: int | None = None, num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        self.start_index = 0 if start_index is None else at_least(start_index, "start_index", 0)

    def _choose(self, size: int, random: np.random.Generator) -> np.ndarray:
        if self.start_index >= max(size, 1):
            raise RuntimeError(f"SequentialSampler: start_index {self.start_index} is outside {size} rows")
        return np.arange(self.start_index, size)


class RandomSampler(Sampler):
    """Take the rows in a random order, or draw them with replacement."""

    def __init__(self, replacement: bool = False, num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        self.replacement = flag(replacement, "replacement")

    def _choose(self, size: int, random: np.random.Generator) -> np.ndarray:
        return random.integers(size, size=size) if self.replacement else random.permutation(size)


class DistributedSampler(Sampler):
    """Take every `num_shards`-th row of an order that all shards share. It wraps around to make them equally long."""

    def __init__(
        self, num_shards: int, shard_id: int, shuffle: bool = True, num_samples: int | None = None, offset: int = -1
    ) -> None:
        super().__init__(num_samples)
        self.num_shards = positive(num_shards, "num_shards")
        self.shard_id = between(shard_id, "shard_id", 0, num_shards - 1)
        self.shuffle = flag(shuffle, "shuffle")
        if offset != -1:
            raise ValueError("DistributedSampler: offset is not supported; leave it at -1")

    def _choose(self, size: int, random: np.random.Generator) -> np.ndarray:
        order = random.permutation(size) if self.shuffle else np.arange(size)
        return np.resize(order, size + -size % self.num_shards)[self.shard_id :: self.num_shards]

    def _is_sharded(self) -> bool:
        return True

    def _is_shuffled_shard(self) -> bool:
        return self.shuffle


class SubsetSampler(Sampler):
    """Take the given rows in the given order."""

    def __init__(self, indices: Iterable[int], num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        self.indices = _as_indices([indices] if isinstance(indices, int) else indices, type(self).__name__)

    def _choose(self, size: int, random: np.random.Generator) -> np.ndarray:
        return self.indices


class SubsetRandomSampler(SubsetSampler):
    """Take the given rows in a random order."""

    def _choose(self, size: int, random: np.random.Generator) -> np.ndarray:
        return random.permutation(self.indices)


class WeightedRandomSampler(Sampler):
    """Draw rows with chances in proportion to their weights."""

    def __init__(self, weights: Sequence[float], num_samples: int | None = None, replacement: bool = True) -> None:
        super().__init__(num_samples)
        self.weights = np.array(weights, np.float64).ravel()
        self.replacement = flag(replacement, "replacement")
        if not (np.isfinite(self.weights).all() and (self.weights >= 0).all() and self.weights.any()):
            raise ValueError("WeightedRandomSampler: weights must be finite, not negative and not all zero")

    def _choose(self, size: int, random: np.random.Generator) -> np.ndarray:
        if len(self.weights) > size:
            raise RuntimeError(f"WeightedRandomSampler: there are {len(self.weights)} weights for {size} rows")
        count = min(self.num_samples or size, size if self.replacement else int(np.count_nonzero(self.weights)))
        return random.choice(len(self.weights), count, self.replacement, self.weights / self.weights.sum())


def select_sampler(num_samples: Any, shuffle: Any, sampler: Any, num_shards: Any, shard_id: Any) -> Sampler:
    """Return the sampler that a source's options describe."""
    if shuffle is not None:
        flag(shuffle, "shuffle")
    if sampler is not None:
        if shuffle is not None or num_shards is not None or shard_id is not None:
            raise RuntimeError("a sampler decides the order, so it cannot go with shuffle, num_shards or shard_id")
        if isinstance(sampler, Sampler):
            if num_samples is not None:
                raise ValueError("give num_samples to the sampler, not beside it")
            return sampler
        if not isinstance(sampler, Iterable):
            raise TypeError(f"sampler must be a Sampler or an iterable of indices, not {sampler!r}")
        return _IterableSampler(sampler, num_samples)
    if (num_shards is None) != (shard_id is None):
        raise RuntimeError("num_shards and shard_id must be given together")
    if num_shards is not None:
        return DistributedSampler(num_shards, shard_id, shuffle is not False, num_samples)
    return SequentialSampler(0, num_samples) if shuffle is False else RandomSampler(False, num_samples)
