"""Joining the job, and this process's place in it."""

import functools
import os
from typing import Any

from .. import context
from ..operators.distributed import mpi as ranks
from ..operators.distributed.mpi import WORLD, Ranks, world
from ._cores import share_cores
from ._failures import end_job_on_failure

__all__ = ["GlobalComm", "get_group_size", "get_local_rank", "get_local_rank_size", "get_rank", "init", "release"]

_BACKENDS = ("mpi", "mccl", "nccl", "hccl")  # MindSpore's names all stand for MPI here.
_SIZE_VARIABLES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE")  # MPICH's launcher sets the first, Open MPI's the second.


class GlobalComm:
    """The name of the group of all ranks, and whether this process has joined it."""

    BACKEND = "mccl"
    WORLD_COMM_GROUP = WORLD
    INITED = False


def _load_mpi() -> Any:
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:  # mpi4py raises the second if it finds no MPI library.
        raise RuntimeError(
            "communication.init needs mpi4py and an MPI library: install tensorgraph with its extra `mpi`, "
            f"and `pip install mpich` if the system has no MPI ({error})"
        ) from error
    if not MPI.Is_initialized():  # The user has told mpi4py not to start by itself.
        MPI.Init_thread()
    return MPI


@functools.cache
def _join() -> Ranks:
    mpi = _load_mpi()
    if mpi.COMM_WORLD.size > 1:
        job = Ranks(mpi)
        end_job_on_failure(job, mpi)
        share_cores(job.on_host)
        return job
    for name in _SIZE_VARIABLES:
        if os.environ.get(name, "1") != "1":  # Each process would train alone, and think that it is rank 0.
            raise RuntimeError(
                f"the launcher has started {os.environ[name]} ranks ({name}), but MPI sees one; "
                f"use the mpiexec of the library that mpi4py loads, which is {mpi.get_vendor()[0]}"
            )
    return Ranks(mpi)


def init(backend_name: str | None = None) -> None:
    """Join the processes that `mpiexec` has started. Without it, this process is a group of one."""
    if backend_name is not None and backend_name not in _BACKENDS:
        raise ValueError(f"init: backend_name must be None or one of {_BACKENDS}, not {backend_name!r}")
    ranks.joined, GlobalComm.INITED = _join(), True
    context._check_claims()


def release() -> None:
    """Leave the group, until the next `init`. A program need not call this."""
    ranks.joined, GlobalComm.INITED = None, False


def get_rank(group: str = WORLD) -> int:
    """Return this process's number, from 0."""
    return world(group).rank


def get_group_size(group: str = WORLD) -> int:
    """Return the number of processes."""
    return world(group).size


def get_local_rank(group: str = WORLD) -> int:
    """Return this process's number among those on its host."""
    return world(group).on_host.rank


def get_local_rank_size(group: str = WORLD) -> int:
    """Return the number of processes on this host."""
    return world(group).on_host.size
