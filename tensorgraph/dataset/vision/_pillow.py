"""Between arrays and Pillow's images. Pillow is imported on first use, since arrays in memory do not need it."""

from __future__ import annotations

import importlib
import io
import math
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .utils import Inter

# Only these are tried. Some of Pillow's other readers start programs.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm", ".pbm")
_MOST_BYTES = 1 << 30

_FILTERS = {
    Inter.NEAREST: "NEAREST",
    Inter.ANTIALIAS: "LANCZOS",
    Inter.LINEAR: "BILINEAR",
    Inter.CUBIC: "BICUBIC",
    Inter.AREA: "BOX",
    Inter.PILCUBIC: "BICUBIC",
}


def pillow(module: str = "Image") -> Any:
    """Return one of Pillow's modules."""
    return importlib.import_module(f"PIL.{module}")


def filter_for(mode: Inter) -> Any:
    """Return Pillow's name for a way to interpolate."""
    return pillow().Resampling[_FILTERS[mode]]


def in_rgb(picture: Any) -> Any:
    """Return a picture of any mode in 8-bit RGB, without its transparency."""
    if picture.mode.startswith("I"):  # 16 bits, which Pillow would clip and not scale.
        picture = pillow().fromarray((np.asarray(picture) >> 8).clip(0, 255).astype(np.uint8))
    elif picture.mode == "P":
        picture = picture.convert("RGBA")  # Going straight to RGB warns of some palettes.
    return picture if picture.mode == "RGB" else picture.convert("RGB")


def read(path: str) -> bytes:
    """Return the bytes of an image file."""
    with open(path, "rb") as file:
        if (size := os.fstat(file.fileno()).st_size) > _MOST_BYTES:
            raise RuntimeError(f"{path} has {size} bytes, and an image file may have at most {_MOST_BYTES}")
        return file.read()


def decoded(data: bytes, origin: str) -> Any:
    """Return the RGB picture in a file's bytes. An error names their origin."""
    module = pillow()
    try:
        picture = module.open(io.BytesIO(data), formats=_FORMATS)
        if picture.width * picture.height > (
            module.MAX_IMAGE_PIXELS or math.inf
        ):  # Pillow only warns, up to twice that.
            raise ValueError(f"{picture.width} x {picture.height} pixels are more than PIL.Image.MAX_IMAGE_PIXELS")
        if picture.mode == "F":
            raise ValueError("its pixels are floats, whose range is unknown")
        picture.load()
        return in_rgb(picture)
    except module.UnidentifiedImageError:
        reason = f"its {len(data)} bytes are in none of the formats {', '.join(_FORMATS)}"
    except (OSError, ValueError, SyntaxError, module.DecompressionBombError, module.DecompressionBombWarning) as error:
        reason = str(error)
    raise RuntimeError(f"cannot decode {origin}: {reason}")


def pixels_of(picture: Any) -> np.ndarray:
    """Return a picture's colours, and not its places in a palette or its inks."""
    return np.array(in_rgb(picture) if picture.mode in ("P", "CMYK") else picture)


def picture_of(image: np.ndarray) -> Any:
    """Return the picture of an array of shape (H, W) or (H, W, C)."""
    return pillow().fromarray(image[..., 0] if image.shape[2:] == (1,) else image)


def by_plane(change: Callable[[Any, Any], Any], image: np.ndarray, fill: Sequence[int] = (0,)) -> np.ndarray:
    """Move the pixels of (H, W, C) in any dtype. `change` gets a picture, and its colour for empty places."""
    channels = image.shape[2]
    colours = tuple(fill) if len(fill) == channels else (fill[0],) * channels
    if image.dtype == np.uint8 and channels == 3:
        return np.array(change(picture_of(image), colours))
    planes = np.moveaxis(image if image.dtype == np.uint8 else image.astype(np.float32), 2, 0)
    result = np.dstack([change(picture_of(plane), colour) for plane, colour in zip(planes, colours, strict=True)])
    if np.issubdtype(image.dtype, np.integer) and image.dtype != np.uint8:
        result = result.round().clip(np.iinfo(image.dtype).min, np.iinfo(image.dtype).max)
    return result.astype(image.dtype)
