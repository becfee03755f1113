"""Augmentation by a table of choices."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...operators.arguments import at_least, between
from .._transform import Compose, Operation
from ..transforms.choices import RandomApply, RandomChoice
from ._per_image import colour
from ._pillow import filter_for, pillow
from .colors import _adjusted, _Recoloring
from .geometry import _for_warping
from .transforms import Integers
from .utils import Inter

__all__ = ["RandAugment", "RandomSelectSubpolicy", "TrivialAugmentWide"]

_QUALITIES = ("Brightness", "Color", "Contrast", "Sharpness")
_WARPS = ("ShearX", "ShearY", "TranslateX", "TranslateY")
_CHANGES = ("Identity", *_WARPS, "Rotate", *_QUALITIES, "Posterize", "Solarize", "AutoContrast", "Equalize")


class RandomSelectSubpolicy(RandomChoice):
    """Choose one list of pairs (operation, probability), and apply each of its operations with that probability."""

    def __init__(self, policy: Sequence[Sequence[tuple[Operation, float]]]) -> None:
        for part in policy:
            if not isinstance(part, list | tuple) or not all(isinstance(x, tuple | list) and len(x) == 2 for x in part):
                raise TypeError(f"RandomSelectSubpolicy: expected a list of (operation, probability), not {part!r}")
        super().__init__([Compose([RandomApply([operation], prob) for operation, prob in part]) for part in policy])


class RandAugment(_Recoloring):
    """Apply `num_ops` random changes out of 14, each at `magnitude` on a scale from 0 to `num_magnitude_bins` - 1.

    It is the policy of Cubuk et al. (2019).
    """

    # The strongest of each change: a slope, degrees, a share of a quality, and the bits that are dropped.
    _shear, _turn, _enhancement, _bits = 0.3, 30, 0.9, 4

    def __init__(
        self,
        num_ops: int = 2,
        magnitude: int = 9,
        num_magnitude_bins: int = 31,
        interpolation: Inter = Inter.NEAREST,
        fill_value: Integers = 0,
    ) -> None:
        self.num_ops = at_least(num_ops, "num_ops", 0)
        self.num_magnitude_bins = at_least(num_magnitude_bins, "num_magnitude_bins", 2)
        self.magnitude = between(magnitude, "magnitude", 0, num_magnitude_bins - 1)
        self.interpolation, self.fill_value = _for_warping(interpolation), colour(fill_value)

    def _magnitude(self, random: np.random.Generator) -> int:
        return self.magnitude

    def _shift(self, extent: int) -> float:
        return extent * 150 / 331

    def _change(self, picture: Any, change: str, strength: float, sign: int) -> Any:
        """Apply one change, at a strength from 0 to 1."""
        amount, images = sign * strength, pillow("ImageOps")
        fill = (self.fill_value * 3)[: len(picture.getbands())]
        if change in _QUALITIES:
            return _adjusted(picture, change, 1 + amount * self._enhancement)
        if change in _WARPS:
            slope, (right, down) = amount * self._shear, (math.trunc(amount * self._shift(n)) for n in picture.size)
            matrices = (1, slope, 0, 0, 1, 0), (1, 0, 0, slope, 1, 0), (1, 0, right, 0, 1, 0), (1, 0, 0, 0, 1, down)
            settings = pillow().Transform.AFFINE, matrices[_WARPS.index(change)], filter_for(self.interpolation)
            return picture.transform(picture.size, *settings, fillcolor=fill)
        match change:
            case "Rotate":
                return picture.rotate(amount * self._turn, filter_for(self.interpolation), fillcolor=fill)
            case "Posterize":
                return images.posterize(picture, 8 - round(strength * self._bits))
            case "Solarize":
                return images.solarize(picture, 255 * (1 - strength))
            case "AutoContrast":
                return images.autocontrast(picture)
            case "Equalize":
                return images.equalize(picture)
        return picture

    def _recolored(self, picture: Any, random: np.random.Generator) -> Any:
        for _ in range(self.num_ops):
            change, sign = _CHANGES[random.integers(len(_CHANGES))], 2 * int(random.integers(2)) - 1
            picture = self._change(picture, change, self._magnitude(random) / (self.num_magnitude_bins - 1), sign)
        return picture


class TrivialAugmentWide(RandAugment):
    """Apply one of RandAugment's changes, at a random magnitude on a wider scale (Müller and Hutter, 2021)."""

    _shear, _turn, _enhancement, _bits = 0.99, 135, 0.99, 6

    def __init__(
        self, num_magnitude_bins: int = 31, interpolation: Inter = Inter.NEAREST, fill_value: Integers = 0
    ) -> None:
        super().__init__(1, 0, num_magnitude_bins, interpolation, fill_value)

    def _magnitude(self, random: np.random.Generator) -> int:
        return int(random.integers(self.num_magnitude_bins))

    def _shift(self, extent: int) -> float:
        return 32
