"""The functions behind the layers of `mint.nn`."""

# isort: skip_file
from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ...frontend.tensor.promotion import Operand, as_tensor
from ...frontend.tensor.tensor import Tensor
from ...operators.composition import operator
from ...operators.index.gathering import embedding
from ...operators.math.elementary import tanh
from ...operators.nn import batch_normalization, patches, resizing
from ...operators.nn.activations import gelu, hardshrink, hardsigmoid, hardswish, prelu, sigmoid, softplus, softshrink
from ...operators.nn.adaptive_pooling import adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d
from ...operators.nn.adaptive_pooling import adaptive_max_pool2d
from ...operators.nn.classification_losses import cross_entropy
from ...operators.nn.convolution import conv_transpose2d
from ...operators.nn.dense import dense as linear
from ...operators.nn.dropouts import dropout2d
from ...operators.nn.grid_sampling import grid_sample
from ...operators.nn.normalization import group_norm, layer_norm
from ...operators.nn.patches import pixel_shuffle
from ...operators.nn.regression_losses import l1_loss, mse_loss, soft_margin_loss
from ...operators.shape import creation, paddings
from .._arrays import flatten
from ._activations import dropout, elu, elu_, glu, hardtanh, hardtanh_, leaky_relu, log_softmax, logsigmoid, mish
from ._activations import normalize, relu, relu6, relu_, selu, silu, softmax, threshold, threshold_
from ._losses import binary_cross_entropy, binary_cross_entropy_with_logits, kl_div, nll_loss, smooth_l1_loss
from ._windows import adaptive_max_pool1d, avg_pool1d, avg_pool2d, avg_pool3d, conv1d, conv2d, conv3d, max_pool2d
from ._windows import max_unpool2d

# fmt: off
__all__ = [
    "adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d", "adaptive_max_pool1d", "adaptive_max_pool2d",
    "avg_pool1d", "avg_pool2d", "avg_pool3d", "batch_norm", "binary_cross_entropy", "binary_cross_entropy_with_logits",
    "conv1d", "conv2d", "conv3d", "conv_transpose2d", "cross_entropy", "dropout", "dropout2d", "elu", "elu_",
    "embedding", "flatten", "fold", "gelu", "glu", "grid_sample", "group_norm", "hardshrink", "hardsigmoid",
    "hardswish", "hardtanh", "hardtanh_", "interpolate", "kl_div", "l1_loss", "layer_norm", "leaky_relu", "linear",
    "log_softmax", "logsigmoid", "max_pool2d", "max_unpool2d", "mish", "mse_loss", "nll_loss", "normalize", "one_hot",
    "pad", "pixel_shuffle", "prelu", "relu", "relu6", "relu_", "selu", "sigmoid", "silu", "smooth_l1_loss",
    "soft_margin_loss", "softmax", "softplus", "softshrink", "tanh", "threshold", "threshold_", "unfold", "upsample",
]
# fmt: on


def batch_norm(
    input: Operand,
    running_mean: Operand | None,
    running_var: Operand | None,
    weight: Operand | None = None,
    bias: Operand | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalize each channel by the running statistics, or in training by the batch's, which then update them."""
    return batch_normalization.batch_norm(input, running_mean, running_var, weight, bias, training, momentum, eps)


def pad(input: Operand, pad: Sequence[int], mode: str = "constant", value: float | None = None) -> Tensor:
    """Add a border. `pad` is (before, after) for the last axis, then for the one before it, and so on."""
    return paddings.pad(input, pad, mode, value)


def one_hot(tensor: Operand, num_classes: int = -1) -> Tensor:
    """Add a last axis of int64 with a 1 at each index. By default it just holds the largest."""
    labels = creation.integer_tensor(tensor, "tensor")
    return creation.one_hot(labels, int(labels.amax()) + 1 if num_classes == -1 else num_classes)


def _snapped(factor: float, extent: int) -> float:
    """Return the factor by which nearest pixels are picked. A result as long or twice as long repeats them evenly."""
    for whole in 1, 2:
        if whole < factor and math.floor(extent * factor) == extent * whole:
            return whole
    return factor


@operator
def interpolate(
    input: Operand,
    size: int | Sequence[int] | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
) -> Tensor:
    """Resize the axes after N and C, to a size or by a factor. A recomputed factor is the ratio of the whole sizes."""
    x = as_tensor(input)
    if mode == "nearest" and scale_factor is not None:
        space = x.shape[2:]
        factors = scale_factor if isinstance(scale_factor, Sequence) else [scale_factor] * len(space)
        if len(factors) == len(space) and any(factor % 1 for factor in factors):
            scale_factor = tuple(map(_snapped, factors, space))
    return resizing.interpolated(x, size, scale_factor, mode, align_corners, recompute_scale_factor, is_mint=True)


def upsample(
    input: Operand, size: Any = None, scale_factor: Any = None, mode: str = "nearest", align_corners: bool | None = None
) -> Tensor:
    """Do as `interpolate`."""
    return interpolate(input, size, scale_factor, mode, align_corners)


def unfold(input: Operand, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1) -> Tensor:
    """Return the sliding windows of ([N,] C, H, W), as ([N,] C * places in a window, windows)."""
    x = as_tensor(input)
    windows = patches.unfold(x[None] if x.ndim == 3 else x, kernel_size, dilation, padding, stride)
    return windows[0] if x.ndim == 3 else windows


def fold(
    input: Operand, output_size: Any, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1
) -> Tensor:
    """Add up sliding windows, given as `unfold` returns them, into images."""
    x = as_tensor(input)
    images = patches.fold(x[None] if x.ndim == 2 else x, output_size, kernel_size, dilation, padding, stride)
    return images[0] if x.ndim == 2 else images
