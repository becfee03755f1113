"""The global seed."""

import numpy as np

from ..functions.generator import global_seed, reseed

__all__ = ["get_seed", "manual_seed", "set_seed"]


def _checked(seed: int, caller: str) -> int:
    if isinstance(seed, bool) or not isinstance(seed, int | np.integer):
        raise TypeError(f"{caller}: seed must be an int, not {seed!r}")
    if seed < 0:
        raise ValueError(f"{caller}: seed must not be negative, but is {seed}")
    return int(seed)


def set_seed(seed: int) -> None:
    """Seed the random operators, also in plans that are compiled already, the initializers and `np.random`."""
    np.random.seed(_checked(seed, "set_seed") % 2**32)
    reseed(int(seed))


def manual_seed(seed: int) -> None:
    """Seed the random operators, and leave `np.random` alone."""
    reseed(_checked(seed, "manual_seed"))


def get_seed() -> int | None:
    """Return the last seed that `set_seed` was given, or None."""
    return global_seed()
