"""Measures of how alike two batches of images are, and a crop."""

from collections.abc import Sequence

import numpy as np

from ... import ops
from ...frontend.tensor.promotion import widened
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.language.dtypes import is_floating
from ...operators.arguments import above_zero, positive, real, within
from ..cell import Cell

__all__ = ["MSSSIM", "PSNR", "SSIM", "CentralCrop"]


class _Likeness(Cell):
    def __init__(self, max_val: float = 1.0) -> None:
        super().__init__()
        self.max_val = above_zero(max_val, "max_val")

    def _scaled(self, img1: Tensor, img2: Tensor) -> list[Tensor]:
        """Return the images in units of `max_val`."""
        if img1.ndim != 4 or img1.shape != img2.shape:
            raise ValueError(f"{self.cls_name}: needs one shape (N, C, H, W), not {img1.shape} and {img2.shape}")
        if img1.dtype != img2.dtype:
            raise TypeError(f"{self.cls_name}: needs one dtype, not {img1.dtype} and {img2.dtype}")
        return [(widened(x) if is_floating(dtype_of(x)) else x.float()) / self.max_val for x in (img1, img2)]


class PSNR(_Likeness):
    """The peak signal-to-noise ratio of pixels that range over `max_val`."""

    def construct(self, img1: Tensor, img2: Tensor) -> Tensor:
        """Return decibels for each pair of images."""
        x, y = self._scaled(img1, img2)
        return -10 * (x - y).square().mean((1, 2, 3)).log10()


class SSIM(_Likeness):
    """Structural similarity under a Gaussian window, of pixels that range over `max_val`."""

    def __init__(
        self, max_val: float = 1.0, filter_size: int = 11, filter_sigma: float = 1.5, k1: float = 0.01, k2: float = 0.03
    ) -> None:
        super().__init__(max_val)
        self.filter_size = positive(filter_size, "filter_size")
        self.filter_sigma = above_zero(filter_sigma, "filter_sigma")
        self.k1, self.k2 = real(k1, "k1"), real(k2, "k2")

    def _local_mean(self, x: Tensor) -> Tensor:
        offsets = np.arange(self.filter_size) - (self.filter_size - 1) // 2
        bell = np.exp(-0.5 * (offsets / self.filter_sigma) ** 2)
        window = Tensor(bell / bell.sum(), x.dtype)
        planes = ops.conv2d(x.reshape(-1, 1, *x.shape[2:]), window.reshape(1, 1, -1, 1))
        planes = ops.conv2d(planes, window.reshape(1, 1, 1, -1))
        return planes.reshape(*x.shape[:2], *planes.shape[2:])

    def _compare(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Return each channel's similarity, and the part of it that leaves brightness out."""
        if min(x.shape[2:]) < self.filter_size:
            raise ValueError(f"{self.cls_name}: filter_size {self.filter_size} exceeds an image of {x.shape[2:]}")
        mean_x, mean_y = self._local_mean(x), self._local_mean(y)
        product, squares = 2 * mean_x * mean_y, mean_x * mean_x + mean_y * mean_y
        brightness = (product + self.k1**2) / (squares + self.k1**2)
        covariance, variances = 2 * self._local_mean(x * y) - product, self._local_mean(x * x + y * y) - squares
        structure = (covariance + self.k2**2) / (variances + self.k2**2)
        return (brightness * structure).mean((2, 3)), structure.mean((2, 3))

    def construct(self, img1: Tensor, img2: Tensor) -> Tensor:
        """Return a number for each pair of images, which is 1 for equal ones."""
        return self._compare(*self._scaled(img1, img2))[0].mean(1)


class MSSSIM(SSIM):
    """Structural similarity at several scales, each half the last, with one of the `power_factors` for each."""

    def __init__(
        self,
        max_val: float = 1.0,
        power_factors: Sequence[float] = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333),
        filter_size: int = 11,
        filter_sigma: float = 1.5,
        k1: float = 0.01,
        k2: float = 0.03,
    ) -> None:
        super().__init__(max_val, filter_size, filter_sigma, k1, k2)
        self.power_factors = tuple(real(power, "power_factors") for power in power_factors)
        self.level = positive(len(power_factors), "the number of power_factors")

    def construct(self, img1: Tensor, img2: Tensor) -> Tensor:
        """Return a number for each pair of images, which is 1 for equal ones."""
        (x, y), factors = self._scaled(img1, img2), []
        for power in self.power_factors[:-1]:
            factors.append(ops.relu(self._compare(x, y)[1]) ** power)
            x, y = ops.avg_pool2d(x, 2, 2), ops.avg_pool2d(y, 2, 2)
        factors.append(ops.relu(self._compare(x, y)[0]) ** self.power_factors[-1])
        return ops.stack(factors).prod(0).mean(1)


class CentralCrop(Cell):
    """Keeps a fraction of the height and of the width."""

    def __init__(self, central_fraction: float) -> None:
        super().__init__()
        self.central_fraction = within(central_fraction, "central_fraction", 0, 1, "(]")

    def construct(self, image: Tensor) -> Tensor:
        """Crop ([N,] C, H, W)."""
        if image.ndim not in (3, 4):
            raise ValueError(f"CentralCrop: needs 3 or 4 axes, not shape {image.shape}")
        height, width = image.shape[-2:]
        top, left = (int((extent - extent * self.central_fraction) / 2) for extent in (height, width))
        return image[..., top : height - top, left : width - left]
