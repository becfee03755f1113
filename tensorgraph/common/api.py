"""`jit`, under both of its names."""

from ..transforms.jit import jit

ms_function = jit

__all__ = ["jit", "ms_function"]
