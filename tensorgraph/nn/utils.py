"""Help with building networks."""

import contextlib

__all__ = ["no_init_parameters"]


def no_init_parameters() -> contextlib.AbstractContextManager[None]:
    """Mark a block whose Parameters will be loaded. MindSpore puts off their initializers; here those run at once."""
    return contextlib.nullcontext()
