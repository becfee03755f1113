"""Telling from reference counts that a plan may overwrite a tensor's memory."""

from collections.abc import Iterable, Sequence
from sys import getrefcount
from typing import Any

import numpy as np

from ..dispatch import Holder
from ..kernels.backend import is_own_memory


def _references(arrays: list[Any], number: int) -> tuple[int, int]:
    return getrefcount(arrays[number]), getrefcount(arrays[number].base)


# What `_references` gives for an array that one list alone holds, and whose base that array alone holds.
_LIST_ALONE, _VIEW_ALONE = _references([np.empty(2)[1:]], 0)
UNSHARED = _LIST_ALONE + 1  # For an array that its tensor holds as well.


def is_spare(holder: Holder, arrays: list[Any], number: int) -> bool:
    """Tell whether a tensor's memory can be reached only through the tensor and this call's inputs."""
    direct, through_base = _references(arrays, number)
    if direct != UNSHARED or holder._value is not arrays[number] or holder._is_shared:
        return False
    base = arrays[number].base
    return base is None or (through_base == _VIEW_ALONE and is_own_memory(base))


def spare_among(donors: Iterable[int], holders: Sequence[Holder], arrays: list[Any]) -> set[int]:
    """Return the numbers of the donors that are spare."""
    return {number for number in donors if is_spare(holders[number], arrays, number)}
