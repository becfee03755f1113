"""The global seed."""

import numpy as np

from ..frontend.tracked import Tracked
from ..operators.random.generator import reseed
from .generator import get_rng_state, manual_seed, set_rng_state

__all__ = ["get_rng_state", "get_seed", "manual_seed", "set_rng_state", "set_seed"]


class _Seed(Tracked):
    """What `set_seed` was last given. A compiled call that has asked for it notices a new one."""

    def __init__(self) -> None:
        self.value: int | None = None


_seed = _Seed()


def _checked(seed: int) -> int:
    if isinstance(seed, bool) or not isinstance(seed, int | np.integer):
        raise TypeError(f"set_seed: seed must be an int, not {seed!r}")
    if seed < 0:
        raise ValueError(f"set_seed: seed must not be negative, but is {seed}")
    return int(seed)


def set_seed(seed: int) -> None:
    """Seed the random operators (in compiled plans too), the datasets, the initializers and `np.random`."""
    _seed.value = _checked(seed)
    np.random.seed(_seed.value % 2**32)
    reseed(_seed.value)


def get_seed() -> int | None:
    """Return the last seed that `set_seed` was given, or None."""
    return _seed.value
