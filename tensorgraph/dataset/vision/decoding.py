"""Transforms between a file's bytes, arrays and Pillow's images."""

from __future__ import annotations

import io
from typing import Any

import numpy as np

from ...operators.arguments import flag, of_type
from .. import config
from .._blocks import as_array, is_picture
from .._transform import ValueTransform
from ..transforms.transforms import TypeCast
from ._pillow import _FORMATS, decoded, picture_of, pillow
from .utils import ImageReadMode

__all__ = ["Decode", "ImageReadMode", "ToNumpy", "ToPIL", "ToType", "read_file", "read_image"]


def read_file(filename: str) -> np.ndarray:
    """Return a file's bytes, as uint8."""
    return np.fromfile(of_type(filename, "filename", str), np.uint8)


def read_image(filename: str, mode: ImageReadMode = ImageReadMode.UNCHANGED) -> np.ndarray:
    """Return an image file's pixels as (H, W, 3) or, in gray, as (H, W, 1). Transparency is dropped."""
    of_type(mode, "mode", ImageReadMode)
    data = read_file(filename).tobytes()
    picture = decoded(data, repr(filename))
    is_stored_in_gray = pillow().getmodebase(pillow().open(io.BytesIO(data), formats=_FORMATS).mode) == "L"
    if mode == ImageReadMode.GRAYSCALE or (mode == ImageReadMode.UNCHANGED and is_stored_in_gray):
        return np.array(picture.convert("L"))[..., None]
    return np.array(picture)


class Decode(ValueTransform):
    """Turn an image file's bytes into RGB of shape (H, W, 3) or, with `to_pil`, into one of Pillow's images."""

    def __init__(self, to_pil: bool = False) -> None:
        self.to_pil = flag(to_pil, "to_pil")

    def _on_value(self, value: Any, random: np.random.Generator) -> Any:
        if not isinstance(value, bytes | bytearray):
            array = as_array(value, "Decode", copies=False)
            is_bytes = (array.dtype, array.ndim) == (np.uint8, 1) or (array.dtype.char, array.ndim) == ("S", 0)
            if not is_bytes:
                raise TypeError(f"Decode: expected a file's bytes, not {array.dtype} of shape {array.shape}")
            value = array.tobytes()
        picture = decoded(bytes(value), config._row.get()[1] or "an image")
        return picture if self.to_pil else np.array(picture)


class ToPIL(ValueTransform):
    """Turn an array into one of Pillow's images. With several channels, it must be uint8."""

    to_pil = True

    def _on_value(self, value: Any, random: np.random.Generator) -> Any:
        if is_picture(value):
            return value
        image = as_array(value, "ToPIL")
        is_plane = image.ndim == 2 or image.shape[2:] == (1,)
        if not (is_plane or (image.ndim == 3 and image.shape[2] <= 4 and image.dtype == np.uint8)):
            raise TypeError(f"ToPIL: expected (H, W), or uint8 with up to 4 channels, not {image.dtype} {image.shape}")
        return picture_of(image)


class ToNumpy(ValueTransform):
    """Turn one of Pillow's images into an array."""

    def _on_value(self, value: Any, random: np.random.Generator) -> np.ndarray:
        return as_array(value, "ToNumpy")


class ToType(TypeCast):
    """Convert to one of our dtypes or of NumPy's."""
