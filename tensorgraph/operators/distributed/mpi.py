"""The processes of an MPI job, and their exchanges of NumPy arrays."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ...compiler.ir.node import ArrayType
from ...errors import operator_error
from ...kernels.cpu.runtime.memory import ALIGNMENT, allocator

WORLD = "mccl_world_group"
_NAMES_OF_WORLD = (WORLD, "hccl_world_group", "nccl_world_group")  # MindSpore has one for each of its libraries.
_BUCKET_BYTES = 16 << 20  # From 32 MiB on, malloc maps MPI's scratch memory anew each time, which doubles the cost.
_BUSY_SECONDS, _NAP_SECONDS = 0.02, 0.0002
_offer_core: Callable[[], None] = getattr(os, "sched_yield", lambda: None)


class Ranks:
    """All processes of the job. Each exchange of arrays must be in a block that is `agreed`."""

    def __init__(self, mpi: Any) -> None:
        self._mpi, self._process = mpi, os.getpid()
        self._all = mpi.COMM_WORLD.Dup()  # The user's own messages cannot meet ours.
        self.on_host = self._all.Split_type(mpi.COMM_TYPE_SHARED)
        self.rank: int = self._all.rank
        self.size: int = self._all.size
        self._unfinished: str | None = None

    @property
    def is_usable(self) -> bool:
        """Whether MPI still runs, and this is the process that started it."""
        return os.getpid() == self._process and not self._mpi.Is_finalized()

    @contextlib.contextmanager
    def agreed(self, intent: str, flag: bool = False) -> Iterator[bool]:
        """Wait for the others, and raise unless all mean to do the same. MPI itself would hang, or mix up the data.

        Yield whether any of them has set its flag.
        """
        if not self.is_usable:
            raise RuntimeError("collectives cannot run in a forked child of a rank, or after MPI.Finalize()")
        if self._unfinished:  # The others are in the middle of it, and would take no notice of anything new.
            raise RuntimeError(f"{self._unfinished} was interrupted, or still runs on another thread")
        self._unfinished = intent
        digest = int.from_bytes(hashlib.blake2b(intent.encode(), digest_size=7).digest())
        extremes = np.array([digest, -digest, flag])
        self._request = self._all.Iallreduce(self._mpi.IN_PLACE, extremes, self._mpi.MAX)  # It keeps the array alive.
        _wait_for(self._request)
        if extremes[0] != -extremes[1]:
            first_ranks: dict[str, int] = {}
            for rank, other in enumerate(self._all.allgather(intent)):
                first_ranks.setdefault(other, rank)
            places = "".join(f"\n  rank {rank} is at {other}" for other, rank in first_ranks.items())
            self._unfinished = None
            raise RuntimeError(f"all ranks must run the same collectives in the same order, but{places}")
        yield bool(extremes[2])
        self._unfinished = None

    def all_reduce(self, arrays: Sequence[np.ndarray], op: str) -> list[np.ndarray]:
        """Combine each array with its like on the other ranks."""
        operation = getattr(self._mpi, op.upper())
        return _in_buckets(arrays, lambda bucket: self._all.Allreduce(self._mpi.IN_PLACE, bucket, operation))

    def broadcast(self, arrays: Sequence[np.ndarray], root: int) -> list[np.ndarray]:
        """Return copies of one rank's arrays."""
        return _in_buckets(arrays, lambda bucket: self._all.Bcast(bucket.view(np.uint8), root))

    def all_gather(self, array: np.ndarray, joined: ArrayType) -> np.ndarray:
        """Return the arrays of all ranks, one after another."""
        result = allocator(*joined)()
        self._all.Allgather(array.ravel().view(np.uint8), result.reshape(-1).view(np.uint8))
        return result

    def sum_scatter(self, array: np.ndarray, part: ArrayType) -> np.ndarray:
        """Return this rank's part of the sum."""
        result = allocator(*part)()
        self._all.Reduce_scatter_block(array.ravel(), result.reshape(-1), self._mpi.SUM)
        return result

    def gather_objects(self, intent: str, value: Any) -> list[Any]:
        """Agree on an intent, and return a Python value of each rank."""
        with self.agreed(intent):
            return self._all.allgather(value)

    def meet(self, intent: str, flag: bool = False) -> bool:
        """Agree on an intent, and tell whether any rank has set its flag."""
        with self.agreed(intent, flag) as is_set:
            return is_set


def _wait_for(request: Any) -> None:
    """Wait in Python. MPI would see no Ctrl-C, and would take the core from a rank that is still compiling."""
    patience = time.monotonic() + _BUSY_SECONDS
    while not request.Test():
        if time.monotonic() < patience:
            _offer_core()
        else:
            time.sleep(_NAP_SECONDS)


def _in_buckets(arrays: Sequence[np.ndarray], exchange: Callable[[np.ndarray], None]) -> list[np.ndarray]:
    """Copy the arrays of each dtype into one, exchange that in place bucket by bucket, and return views of it."""
    results = list(arrays)
    for dtype in dict.fromkeys(array.dtype for array in arrays):
        numbers = [number for number, array in enumerate(arrays) if array.dtype == dtype]
        line = ALIGNMENT // dtype.itemsize  # Kernels read fastest from the start of a cache line.
        starts = list(itertools.accumulate((math.ceil(arrays[n].size / line) * line for n in numbers), initial=0))
        whole = allocator((starts[-1],), dtype)()
        for number, (start, end) in zip(numbers, itertools.pairwise(starts), strict=True):
            array = arrays[number]
            results[number] = whole[start : start + array.size].reshape(array.shape)
            results[number][...] = array
            whole[start + array.size : end] = 0
        for bucket in _buckets_of(whole):
            exchange(bucket)
    return results


def _buckets_of(whole: np.ndarray) -> Iterator[np.ndarray]:
    step = _BUCKET_BYTES // whole.itemsize
    return (whole[start : start + step] for start in range(0, whole.size, step))


joined: Ranks | None = None  # Set from `communication.init` until `communication.release`.


def check_group(group: Any) -> str:
    """Return an argument that must name the group of all ranks."""
    if not isinstance(group, str):
        raise operator_error(TypeError, f"group must be a str, not {group!r}")
    if group not in _NAMES_OF_WORLD:
        raise operator_error(ValueError, f"the only group is GlobalComm.WORLD_COMM_GROUP, not {group!r}")
    return group


def world(group: str = WORLD) -> Ranks:
    """Return the ranks of the job, which this process must have joined."""
    check_group(group)
    if joined is None:
        raise RuntimeError("this process is in no group of ranks; call tensorgraph.communication.init() first")
    return joined
