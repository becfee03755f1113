"""The global seed."""

import numpy as np

from ..functions.generator import global_stream

__all__ = ["get_seed", "set_seed"]

_seed: int | None = None


def set_seed(seed: int) -> None:
    """Seed the random operators, also in plans that are compiled already, the initializers and `np.random`."""
    global _seed
    if isinstance(seed, bool) or not isinstance(seed, int | np.integer):
        raise TypeError(f"set_seed: seed must be an int, not {seed!r}")
    if seed < 0:
        raise ValueError(f"set_seed: seed must not be negative, but is {seed}")
    _seed = int(seed)
    np.random.seed(_seed % 2**32)
    global_stream().restart(_seed)


def get_seed() -> int | None:
    """Return the last seed that `set_seed` was given, or None."""
    return _seed
