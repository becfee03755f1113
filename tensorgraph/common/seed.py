"""The global seed."""

import numpy as np

from ..functions.generator import global_seed, reseed

__all__ = ["get_seed", "set_seed"]


def set_seed(seed: int) -> None:
    """Seed the random operators, also in plans that are compiled already, the initializers and `np.random`."""
    if isinstance(seed, bool) or not isinstance(seed, int | np.integer):
        raise TypeError(f"set_seed: seed must be an int, not {seed!r}")
    if seed < 0:
        raise ValueError(f"set_seed: seed must not be negative, but is {seed}")
    np.random.seed(int(seed) % 2**32)
    reseed(int(seed))


def get_seed() -> int | None:
    """Return the last seed that `set_seed` was given, or None."""
    return global_seed()
