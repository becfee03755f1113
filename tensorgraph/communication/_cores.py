"""Dividing a host's cores among its ranks."""

import ctypes
import os
import sys
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

_BLAS_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_BLAS_SETTERS = (
    "scipy_openblas_set_num_threads64_",
    "scipy_openblas_set_num_threads",
    "openblas_set_num_threads64_",
    "openblas_set_num_threads",
    "MKL_Set_Num_Threads",
)


def share_of(own: set[int], of_all_ranks: Sequence[set[int]]) -> int:
    """Return the threads for a rank that may run on some cores. Each core counts in equal parts for its users."""
    users = Counter(core for cores in of_all_ranks for core in cores)
    return max(1, int(sum(Fraction(1, users[core]) for core in own)))


def _limit_kernels(count: int) -> None:
    if "numba" in sys.modules:  # It has read the variable, and refuses a change once its threads run.
        from ..kernels.cpu.runtime.launcher import limit_threads

        limit_threads(count)
    else:
        os.environ["NUMBA_NUM_THREADS"] = str(count)


def _limit_blas(count: int) -> None:
    """Limit the library behind NumPy's products, which has read its variables long ago."""
    library = ctypes.CDLL(sys.modules["numpy._core._multiarray_umath"].__file__)
    for name in _BLAS_SETTERS:
        if setter := getattr(library, name, None):  # The search covers the libraries that this one links to.
            setter(count)


def share_cores(on_host: Any) -> None:
    """Limit this rank's threads to its share, where the environment sets no number. All ranks of a host call this."""
    own = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))
    count = share_of(own, on_host.allgather(own))
    if "NUMBA_NUM_THREADS" not in os.environ:
        _limit_kernels(count)
    if os.environ.keys().isdisjoint(_BLAS_VARIABLES):
        _limit_blas(count)
