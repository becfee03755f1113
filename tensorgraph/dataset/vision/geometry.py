"""Transforms that cut, turn and slant an image, or blank out a part."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...operators.arguments import flag, of_type, positive, real, within
from .._blocks import as_array, is_picture
from .._transform import ValueTransform
from ._per_image import PerImage, around, colour, interval
from ._pillow import by_plane, filter_for, pillow
from .decoding import Decode
from .transforms import Integers, Resize, _crop_size, _integers, _Spatial
from .utils import Inter

# fmt: off
__all__ = [
    "Affine", "Crop", "CutOut", "HorizontalFlip", "RandomAffine", "RandomCropDecodeResize", "RandomErasing",
    "RandomResizedCrop", "RandomRotation", "Rotate", "VerticalFlip",
]
# fmt: on

Numbers = float | Sequence[float]


class HorizontalFlip(_Spatial):
    """Swap left and right."""

    def _moved(self, images: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return np.flip(images, -2)


class VerticalFlip(_Spatial):
    """Swap top and bottom."""

    def _moved(self, images: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return np.flip(images, -3)


class Crop(_Spatial):
    """Cut out the part whose corner is at (top, left)."""

    def __init__(self, coordinates: Sequence[int], size: Integers) -> None:
        self.coordinates = _integers(of_type(coordinates, "coordinates", tuple, list), "coordinates", (2, 2), 0)
        self.size = _crop_size(size)

    def _moved(self, images: np.ndarray, random: np.random.Generator) -> np.ndarray:
        (top, left), (height, width) = self.coordinates, self.size
        part = images[..., top : top + height, left : left + width, :]
        if part.shape[-3:-1] != self.size:
            raise RuntimeError(f"Crop: cannot cut {self.size} at {self.coordinates} from {images.shape[-3:-1]}")
        return part


class RandomResizedCrop(ValueTransform):
    """Cut out a random part, and resize it. `scale` bounds its share of the area, and `ratio` its width over height.

    If `max_attempts` draws do not fit, it takes the largest part in the middle that `ratio` allows.
    """

    def __init__(
        self,
        size: Integers,
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3.0 / 4.0, 4.0 / 3.0),
        interpolation: Inter = Inter.BILINEAR,
        max_attempts: int = 10,
    ) -> None:
        self.size, self.max_attempts = _crop_size(size), positive(max_attempts, "max_attempts")
        self.scale, self.ratio = interval(scale, "scale", 0), interval(ratio, "ratio", 0, ends="()")
        self._resize = Resize(self.size, interpolation)

    def _box(self, height: int, width: int, random: np.random.Generator) -> tuple[int, int, int, int]:
        """Return the part's top, left, height and width."""
        for _ in range(self.max_attempts):
            area = height * width * random.uniform(*self.scale)
            ratio = self.ratio[0] * (self.ratio[1] / self.ratio[0]) ** random.random()
            rows, columns = round(math.sqrt(area / ratio)), round(math.sqrt(area * ratio))
            if 0 < rows <= height and 0 < columns <= width:
                return int(random.integers(height - rows + 1)), int(random.integers(width - columns + 1)), rows, columns
        rows = min(height, max(round(width / self.ratio[0]), 1))
        columns = min(width, max(round(height * self.ratio[1]), 1))
        return (height - rows) // 2, (width - columns) // 2, rows, columns

    def _on_value(self, value: Any, random: np.random.Generator) -> Any:
        shape = value.size[::-1] if is_picture(value) else np.shape(value)
        if len(shape) not in (2, 3) or not all(shape):
            raise RuntimeError(f"{type(self).__name__}: expected an image of shape (H, W) or (H, W, C), not {shape}")
        top, left, rows, columns = self._box(shape[0], shape[1], random)
        if is_picture(value):
            return self._resize._on_value(value.crop((left, top, left + columns, top + rows)), random)
        return self._resize._on_value(np.asarray(value)[top : top + rows, left : left + columns], random)


class RandomCropDecodeResize(RandomResizedCrop):
    """`Decode`, and then `RandomResizedCrop`."""

    def _on_value(self, value: Any, random: np.random.Generator) -> Any:
        return super()._on_value(Decode()._on_value(value, random), random)


def _for_warping(resample: Inter) -> Inter:
    if of_type(resample, "resample", Inter) in (Inter.ANTIALIAS, Inter.AREA):
        raise ValueError(f"resample must be Inter.NEAREST, BILINEAR or BICUBIC, not {resample.name}")
    return resample


class RandomRotation(PerImage):
    """Turn anticlockwise by an angle within `degrees`, about the middle or `center` (x, y). `expand` makes room."""

    def __init__(
        self,
        degrees: Numbers,
        resample: Inter = Inter.NEAREST,
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill_value: Integers = 0,
    ) -> None:
        self.degrees, self.resample = around(0, degrees, "degrees"), _for_warping(resample)
        self.expand, self.fill_value = flag(expand, "expand"), colour(fill_value)
        if center is not None and len(of_type(center, "center", tuple, list)) != 2:
            raise ValueError(f"center must be (x, y), not {center!r}")
        # Pillow counts from the corner of the first pixel, and MindSpore from its middle.
        self._center = None if center is None else tuple(real(place, "center") + 0.5 for place in center)

    def _changed(self, image: np.ndarray, random: np.random.Generator) -> np.ndarray:
        center = None if self.expand else self._center  # The whole image shows, so the centre does not matter.
        settings = random.uniform(*self.degrees), filter_for(self.resample), self.expand, center
        return by_plane(lambda picture, fill: picture.rotate(*settings, fillcolor=fill), image, self.fill_value)


class Rotate(RandomRotation):
    """Turn anticlockwise by an angle, as `RandomRotation` does."""

    def __init__(
        self,
        degrees: float,
        resample: Inter = Inter.NEAREST,
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill_value: Integers = 0,
    ) -> None:
        super().__init__((degrees, degrees), resample, expand, center, fill_value)


def _for_both_axes(value: Sequence[float], name: str, limit: float) -> list[tuple[float, float]]:
    if not isinstance(value, list | tuple) or len(value) not in (2, 4):
        raise TypeError(f"{name} must be two or four numbers, not {value!r}")
    return [interval(pair, name, -limit, limit) for pair in (value[:2], value[2:] or (0, 0))]


class RandomAffine(PerImage):
    """Slant, turn clockwise and scale about the middle, and then shift, each by a random amount.

    `translate` (in shares of the extent) and `shear` (in degrees) hold a range for x, and perhaps one for y.
    """

    def __init__(
        self,
        degrees: Numbers,
        translate: Sequence[float] | None = None,
        scale: Sequence[float] | None = None,
        shear: Any = None,
        resample: Inter = Inter.NEAREST,
        fill_value: Integers = 0,
    ) -> None:
        self.degrees = around(0, degrees, "degrees")
        self.translate = _for_both_axes((0, 0) if translate is None else translate, "translate", 1)
        self.scale = interval((1, 1) if scale is None else scale, "scale", 0, ends="()")
        slants = shear if isinstance(shear, list | tuple) else around(0, shear or 0, "shear")
        self.shear = _for_both_axes(slants, "shear", 180)
        self.resample, self.fill_value = _for_warping(resample), colour(fill_value)

    def _changed(self, image: np.ndarray, random: np.random.Generator) -> np.ndarray:
        size = np.array(image.shape[1::-1])
        angle = math.radians(random.uniform(*self.degrees))
        slant_x, slant_y = (math.tan(math.radians(random.uniform(*bounds))) for bounds in self.shear)
        shift = size * [random.uniform(*bounds) for bounds in self.translate]
        turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
        forward = random.uniform(*self.scale) * turn @ [[1, 0], [-slant_y, 1]] @ [[1, -slant_x], [0, 1]]
        backward = np.linalg.inv(forward)  # Pillow asks where each new pixel comes from.
        matrix = np.column_stack([backward, size / 2 - backward @ (size / 2 + shift)])
        settings = image.shape[1::-1], pillow().Transform.AFFINE, matrix.ravel().tolist(), filter_for(self.resample)
        return by_plane(lambda picture, fill: picture.transform(*settings, fillcolor=fill), image, self.fill_value)


class Affine(RandomAffine):
    """Slant, turn, scale and shift by given amounts, as `RandomAffine` does. `shear` is for x, or for (x, y)."""

    def __init__(
        self,
        degrees: float,
        translate: Sequence[float],
        scale: float,
        shear: Numbers,
        resample: Inter = Inter.NEAREST,
        fill_value: Integers = 0,
    ) -> None:
        slants = shear if isinstance(shear, list | tuple) else (shear, 0)
        if len(of_type(translate, "translate", list, tuple)) != 2 or len(slants) != 2:
            raise TypeError(f"Affine: translate and shear are (x, y), not {translate!r} and {shear!r}")
        shifts, slants = ([amount for amount in pair for _ in range(2)] for pair in (translate, slants))
        super().__init__((degrees, degrees), shifts, (scale, scale), slants, resample, fill_value)


def _planes(value: Any, owner: ValueTransform, layout: str) -> np.ndarray:
    image = as_array(value, type(owner).__name__)
    if image.ndim != 3:
        raise RuntimeError(f"{type(owner).__name__}: expected an image of shape {layout}, not {image.shape}")
    return image


class RandomErasing(ValueTransform):
    """With probability `prob`, fill a random part of (C, H, W) with a value, one for each channel, or "random" noise.

    `scale` bounds its share of the area, and `ratio` its width over height. The result is a copy, also with `inplace`.
    """

    def __init__(
        self,
        prob: float = 0.5,
        scale: Sequence[float] = (0.02, 0.33),
        ratio: Sequence[float] = (0.3, 3.3),
        value: Any = 0,
        inplace: bool = False,
        max_attempts: int = 10,
    ) -> None:
        self.prob, self.inplace = within(prob, "prob", 0, 1), flag(inplace, "inplace")
        self.scale, self.ratio = interval(scale, "scale", 0), interval(ratio, "ratio", 0, ends="()")
        self.max_attempts = positive(max_attempts, "max_attempts")
        numbers = value if isinstance(value, list | tuple) else [value]
        self.value = None if value == "random" else np.array([real(number, "value") for number in numbers])

    def _on_value(self, value: Any, random: np.random.Generator) -> np.ndarray:
        image = _planes(value, self, "(C, H, W)")
        channels, height, width = image.shape
        if self.value is not None and len(self.value) not in (1, channels):
            raise RuntimeError(f"RandomErasing: got {len(self.value)} values for (C, H, W) = {image.shape}")
        for _ in range(self.max_attempts if random.random() < self.prob else 0):
            area, ratio = height * width * random.uniform(*self.scale), random.uniform(*self.ratio)
            rows, columns = round(math.sqrt(area / ratio)), round(math.sqrt(area * ratio))
            if rows < height and columns < width:
                top, left = random.integers((height - rows + 1, width - columns + 1))
                part = image[:, top : top + rows, left : left + columns]
                part[...] = random.standard_normal(part.shape) if self.value is None else self.value[:, None, None]
                break
        return image


class CutOut(ValueTransform):
    """Put zeros in `num_patches` squares of side `length` at random places, which may reach over the edge."""

    def __init__(self, length: int, num_patches: int = 1, is_hwc: bool = True) -> None:
        self.length, self.num_patches = positive(length, "length"), positive(num_patches, "num_patches")
        self.is_hwc = flag(is_hwc, "is_hwc")

    def _on_value(self, value: Any, random: np.random.Generator) -> np.ndarray:
        image = _planes(value, self, "(H, W, C)" if self.is_hwc else "(C, H, W)")
        by_pixel = image if self.is_hwc else np.moveaxis(image, 0, 2)
        for top, left in random.integers(by_pixel.shape[:2], size=(self.num_patches, 2)) - self.length // 2:
            by_pixel[max(top, 0) : top + self.length, max(left, 0) : left + self.length] = 0
        return image
