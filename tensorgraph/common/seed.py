"""The global seed, and the position of the global random stream."""

import numpy as np

from ..dtype import uint8
from ..frontend.tensor.tensor import Tensor
from ..frontend.tracked import Tracked
from ..operators.random.generator import reseed, shared_stream

__all__ = ["get_rng_state", "get_seed", "manual_seed", "set_rng_state", "set_seed"]


class _Seed(Tracked):
    """What `set_seed` was last given. A compiled call that has asked for it notices a new one."""

    def __init__(self) -> None:
        self.value: int | None = None


_seed = _Seed()


def _checked(seed: int, caller: str) -> int:
    if isinstance(seed, bool) or not isinstance(seed, int | np.integer):
        raise TypeError(f"{caller}: seed must be an int, not {seed!r}")
    if seed < 0:
        raise ValueError(f"{caller}: seed must not be negative, but is {seed}")
    return int(seed)


def set_seed(seed: int) -> None:
    """Seed the random operators (in compiled plans too), the datasets, the initializers and `np.random`."""
    _seed.value = _checked(seed, "set_seed")
    np.random.seed(_seed.value % 2**32)
    reseed(_seed.value)


def manual_seed(seed: int) -> None:
    """Seed the random operators and the datasets, but neither the initializers nor `np.random`."""
    reseed(_checked(seed, "manual_seed"))


def get_seed() -> int | None:
    """Return the last seed that `set_seed` was given, or None."""
    return _seed.value


def get_rng_state() -> Tensor:
    """Return the position of the global random stream as 16 bytes, which a checkpoint can hold."""
    return Tensor(np.array(shared_stream().position(), "<u8").view(np.uint8))


def set_rng_state(state: Tensor) -> None:
    """Move the global random stream to a position from `get_rng_state`."""
    if not isinstance(state, Tensor):
        raise TypeError(f"set_rng_state: state must be a Tensor, not {type(state).__name__}")
    if (state.dtype, state.shape) != (uint8, (16,)):
        raise ValueError(f"set_rng_state: state must be 16 of UInt8, not {state.dtype} of shape {state.shape}")
    shared_stream().move_to(np.frombuffer(state.asnumpy().tobytes(), "<u8").tolist())
