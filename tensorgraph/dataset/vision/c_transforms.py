"""MindSpore 1.7's path to the transforms."""

from . import decoding as _decoding
from .colors import *  # noqa: F403
from .geometry import *  # noqa: F403
from .mixing import *  # noqa: F403
from .policies import *  # noqa: F403
from .transforms import *  # noqa: F403


class Decode(_decoding.Decode):
    """Turn an image file's bytes into RGB of shape (H, W, 3)."""

    def __init__(self, rgb: bool = True) -> None:
        if rgb is not True:
            raise ValueError(f"Decode: rgb={rgb!r} is not supported; for BGR, let ConvertColor follow")
        super().__init__()
