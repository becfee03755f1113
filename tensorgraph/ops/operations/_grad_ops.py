"""MindSpore's gradient operators, which programs call directly all the same.

Those that are given the forward operator's inputs differentiate that operator. Those that are given only its
output, `y`, have a formula.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from ...errors import operator_error
from ...frontend.functional.grad import Gradient, Request
from ...frontend.tensor.promotion import Operand, as_tensor, convert, promote
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import flag, integer, one_axis, sizes
from ...operators.index.gathering import gather_d
from ...operators.linalg.einsum import einsum
from ...operators.math import arithmetic, elementary, reductions
from ...operators.math.logic import select
from ...operators.math.pointwise import working_together
from ...operators.nn import activations, classification_losses, dropouts, normalization
from ...operators.nn.adaptive_pooling import adaptive_averages
from ...operators.nn.batch_normalization import per_channel
from ...operators.nn.convolution import convolve
from ...operators.nn.grid_sampling import roi_align
from ...operators.nn.pooling import averages, maxima
from ...operators.nn.unpooling import placed
from ...operators.nn.window_geometry import is_channels_last
from ...operators.shape import movement
from ...operators.shape.arranging import slice_
from ...operators.shape.creation import zeros
from .._built_in import BuiltIn, Direct
from ._from_table import L2Normalize, StridedSlice
from .conv_ops import _Conv2DBackprop, _fitted
from .image_ops import _Resize
from .loss_ops import BinaryCrossEntropy, NLLLoss, SigmoidCrossEntropyWithLogits, SmoothL1Loss
from .nn_ops import BiasAdd
from .pool_ops import _Pool


def _pull_back(function: Callable[..., Any], inputs: Sequence[Operand], dout: Any) -> tuple[Tensor, ...]:
    """Return the gradients of a function's inputs, given that of its output."""
    return Gradient(function, Request(None, is_bare=False, takes_sens=True), None).run(*map(as_tensor, inputs), dout)


def _transposed(linear: Callable[[Tensor], Tensor], shape: Any, dout: Operand) -> Tensor:
    """Return the gradient of a linear function's input, of which only the shape matters."""
    gradient = as_tensor(dout)
    return _pull_back(linear, [zeros(shape, gradient.dtype)], gradient)[0]


class _FromInput(BuiltIn):
    _forward: ClassVar[Callable[..., Tensor]]

    def __call__(self, x: Operand, dy: Operand) -> Tensor:
        """Return the gradient of the input."""
        x, dy = promote(x, dy)
        return _pull_back(type(self)._forward, [x], dy)[0]


class _FromGradientAndInput(BuiltIn):
    _forward: ClassVar[Callable[..., Tensor]]

    def __call__(self, dy: Operand, x: Operand) -> Tensor:
        """Return the gradient of the input."""
        x, dy = promote(x, dy)
        return _pull_back(type(self)._forward, [x], dy)[0]


class _FromOutput(BuiltIn):
    _formula: ClassVar[Callable[..., Tensor]]

    def __call__(self, y: Operand, dy: Operand) -> Tensor:
        """Return the gradient of the input."""
        (output, gradient), dtype = working_together(y, dy)
        return convert(type(self)._formula(output, gradient), dtype)


class ACosGrad(_FromInput):
    """The gradient of ACos, from (x, dy)."""

    _forward = staticmethod(elementary.acos)


class AsinGrad(_FromInput):
    """The gradient of Asin, from (x, dy)."""

    _forward = staticmethod(elementary.asin)


class AtanGrad(_FromInput):
    """The gradient of Atan, from (x, dy)."""

    _forward = staticmethod(elementary.atan)


class AbsGrad(_FromInput):
    """The gradient of Abs, from (x, dy)."""

    _forward = staticmethod(arithmetic.abs)


class ReLU6Grad(_FromGradientAndInput):
    """The gradient of ReLU6, from (dy, x)."""

    _forward = staticmethod(activations.relu6)


class HSigmoidGrad(_FromGradientAndInput):
    """The gradient of HSigmoid, from (dy, x)."""

    _forward = staticmethod(activations.hardsigmoid)


class HSwishGrad(_FromGradientAndInput):
    """The gradient of HSwish, from (dy, x)."""

    _forward = staticmethod(activations.hardswish)


class SoftplusGrad(_FromGradientAndInput):
    """The gradient of Softplus, from (dy, x)."""

    _forward = staticmethod(activations.softplus)


class FastGeLUGrad(_FromGradientAndInput):
    """The gradient of FastGeLU, from (dy, x)."""

    _forward = staticmethod(activations.fast_gelu)


class SigmoidGrad(_FromOutput):
    """The gradient of Sigmoid, from (y, dy)."""

    _formula = staticmethod(lambda y, dy: dy * y * (1 - y))


class TanhGrad(_FromOutput):
    """The gradient of Tanh, from (y, dy)."""

    _formula = staticmethod(lambda y, dy: dy * (1 - y * y))


class SqrtGrad(_FromOutput):
    """The gradient of Sqrt, from (y, dy)."""

    _formula = staticmethod(lambda y, dy: dy / (2 * y))


class RsqrtGrad(_FromOutput):
    """The gradient of Rsqrt, from (y, dy)."""

    _formula = staticmethod(lambda y, dy: -0.5 * (y * y * y) * dy)


class ReciprocalGrad(_FromOutput):
    """The gradient of Reciprocal, from (y, dy)."""

    _formula = staticmethod(lambda y, dy: -(y * y) * dy)


class AsinhGrad(_FromOutput):
    """The gradient of Asinh, from (y, dy)."""

    _formula = staticmethod(lambda y, dy: dy / elementary.cosh(y))


class AcoshGrad(_FromOutput):
    """The gradient of Acosh, from (y, dy)."""

    _formula = staticmethod(lambda y, dy: dy / elementary.sinh(y))


class ReluGrad(BuiltIn):
    """The gradient of ReLU."""

    def __call__(self, dy: Operand, y: Operand) -> Tensor:
        """Return the gradient of the input, which may stand in for y."""
        return select(as_tensor(y) > 0, dy, 0)


class EluGrad(BuiltIn):
    """The gradient of Elu with alpha 1."""

    def __call__(self, dy: Operand, y: Operand) -> Tensor:
        """Return the gradient of the input."""
        (gradient, output), dtype = working_together(dy, y)
        return convert(select(output > 0, gradient, gradient * (output + 1)), dtype)


class GeLUGrad(BuiltIn):
    """The gradient of GeLU."""

    def __call__(self, dy: Operand, x: Operand, y: Operand) -> Tensor:
        """Return the gradient of x."""
        return _pull_back(lambda x: activations.gelu(x, "tanh"), [x], dy)[0]


class LogSoftmaxGrad(BuiltIn):
    """The gradient of LogSoftmax."""

    def __init__(self, axis: int = -1) -> None:
        self.axis = integer(axis, "axis")

    def __call__(self, y: Operand, dy: Operand) -> Tensor:
        """Return the gradient of the logits."""
        (output, gradient), dtype = working_together(y, dy)
        return convert(gradient - elementary.exp(output) * reductions.sum(gradient, self.axis, True), dtype)


class _OfChoice(BuiltIn):
    _forward: ClassVar[Callable[..., Tensor]]

    def __init__(self, grad_x: bool = True, grad_y: bool = True) -> None:
        self.grad_x, self.grad_y = flag(grad_x, "grad_x"), flag(grad_y, "grad_y")

    def __call__(self, x: Operand, y: Operand, dout: Operand) -> tuple[Tensor, Tensor]:
        """Return both gradients, which share a tie. One that was not asked for is zeros."""
        dx, dy = _pull_back(type(self)._forward, [x, y], dout)
        return dx if self.grad_x else zeros(dx.shape, dx.dtype), dy if self.grad_y else zeros(dy.shape, dy.dtype)


class MaximumGrad(_OfChoice):
    """The gradients of Maximum."""

    _forward = staticmethod(arithmetic.maximum)


class MinimumGrad(_OfChoice):
    """The gradients of Minimum."""

    _forward = staticmethod(arithmetic.minimum)


class DropoutGrad(BuiltIn):
    """The gradient of Dropout."""

    def __init__(self, keep_prob: float = 0.5) -> None:
        self.keep_prob = dropouts.probability(keep_prob, "keep_prob")

    def __call__(self, dy: Operand, mask: Operand) -> Tensor:
        """Return the gradient of the input."""
        return dropouts.rescale_kept(as_tensor(dy), as_tensor(mask) != 0, self.keep_prob)


class BiasAddGrad(BuiltIn):
    """The gradient of BiasAdd."""

    def __init__(self, data_format: str = "NCHW") -> None:
        self.data_format = BiasAdd(data_format).data_format

    def __call__(self, dout: Operand) -> Tensor:
        """Return the gradient of the bias."""
        gradient = as_tensor(dout)
        channels = gradient.shape[one_axis(-1 if self.data_format == "NHWC" else 1, gradient.shape)]
        return _transposed(lambda bias: BiasAdd(self.data_format)(gradient, bias), channels, gradient)


class L2NormalizeGrad(L2Normalize):
    """The gradient of L2Normalize."""

    def __call__(self, x: Operand, y: Operand, dy: Operand) -> Tensor:  # type: ignore[override]
        """Return the gradient of x."""
        return _pull_back(super().__call__, [x], dy)[0]


class _OfLayerNorm(BuiltIn):
    def __init__(self, begin_norm_axis: int = 1, begin_params_axis: int = 1) -> None:
        self.begin_norm_axis = integer(begin_norm_axis, "begin_norm_axis")
        self.begin_params_axis = integer(begin_params_axis, "begin_params_axis")

    def _gradients(self, x: Tensor, dy: Tensor, gamma: Tensor) -> tuple[Tensor, ...]:
        first, shape = one_axis(self.begin_norm_axis, x.shape), x.shape[one_axis(self.begin_params_axis, x.shape) :]

        def forward(x: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
            return normalization.normalize(x, first, gamma, beta, shape, 1e-12)[0]

        return _pull_back(forward, [x, gamma, zeros(shape, gamma.dtype)], dy)


class LayerNormGrad(_OfLayerNorm):
    """The gradients of LayerNorm with epsilon 1e-12. The variance and the mean are those of x, and are found again."""

    def __call__(self, x: Tensor, dy: Tensor, variance: Tensor, mean: Tensor, gamma: Tensor) -> tuple[Tensor, ...]:
        """Return the gradients of x, gamma and beta."""
        return self._gradients(x, dy, gamma)


class LayerNormGradGrad(_OfLayerNorm):
    """The gradients of LayerNormGrad."""

    def __call__(
        self,
        x: Tensor,
        dy: Tensor,
        variance: Tensor,
        mean: Tensor,
        gamma: Tensor,
        d_dx: Tensor,
        d_dg: Tensor,
        d_db: Tensor,
    ) -> tuple[Tensor, ...]:
        """Return the gradients of x, dy and gamma."""
        return _pull_back(self._gradients, [x, dy, gamma], (d_dx, d_dg, d_db))


class SigmoidCrossEntropyWithLogitsGrad(BuiltIn):
    """The gradient of SigmoidCrossEntropyWithLogits."""

    def __call__(self, logits: Operand, label: Operand, dout: Operand) -> Tensor:
        """Return the gradient of the logits."""
        return _pull_back(lambda x: SigmoidCrossEntropyWithLogits()(x, label), [logits], dout)[0]


class BinaryCrossEntropyGrad(BinaryCrossEntropy):
    """The gradient of BinaryCrossEntropy."""

    def __call__(self, x: Operand, y: Operand, dout: Operand, weight: Operand | None = None) -> Tensor:  # type: ignore[override]
        """Return the gradient of x."""
        return _pull_back(
            lambda x: classification_losses.binary_cross_entropy(x, y, weight, self.reduction), [x], dout
        )[0]


class SmoothL1LossGrad(SmoothL1Loss):
    """The gradient of SmoothL1Loss."""

    def __call__(self, prediction: Operand, target: Operand, dout: Operand) -> Tensor:  # type: ignore[override]
        """Return the gradient of the prediction."""
        return _pull_back(super().__call__, [prediction, target], dout)[0]


class NLLLossGrad(NLLLoss):
    """The gradient of NLLLoss."""

    def __call__(self, x: Tensor, dout: Tensor, target: Tensor, weight: Tensor, total_weight: Tensor) -> Tensor:  # type: ignore[override]
        """Return the gradient of x."""
        is_mean = self.reduction == "mean"
        loss = NLLLoss("sum" if is_mean else self.reduction, self.ignore_index)
        gradient = dout if self.reduction == "none" else (dout / total_weight if is_mean else dout).reshape(())
        return _pull_back(lambda x: loss(x, target, weight)[0], [x], gradient)[0]


class FlattenGrad(Direct):
    """The gradient of Flatten, from dy and the input's shape."""

    _function = staticmethod(movement.reshape)


class SliceGrad(BuiltIn):
    """The gradient of Slice."""

    def __call__(self, dy: Operand, x: Operand, begin: Sequence[int], size: Sequence[int]) -> Tensor:
        """Return the gradient of x."""
        return _transposed(lambda whole: slice_(whole, begin, size), as_tensor(x).shape, dy)


class StridedSliceGrad(StridedSlice):
    """The gradient of StridedSlice."""

    def __call__(  # type: ignore[override]
        self, dy: Operand, shapex: Sequence[int], begin: Sequence[int], end: Sequence[int], strides: Sequence[int]
    ) -> Tensor:
        """Return the gradient of an input of shape `shapex`."""
        forward = super().__call__
        shape = as_tensor(dy).shape  # Programs leave out axes of extent 1.
        return _transposed(lambda x: forward(x, begin, end, strides).reshape(shape), shapex, dy)


class GatherDGrad(BuiltIn):
    """The gradient of GatherD, for an input of some shape."""

    def __init__(self, dim: int = 0, shape: Sequence[int] | None = None) -> None:
        self.dim, self.shape = integer(dim, "dim"), sizes(shape)

    def __call__(self, index: Operand, dout: Operand) -> Tensor:
        """Return the gradient of the input."""
        return _transposed(lambda x: gather_d(x, self.dim, index), self.shape, dout)


class EinsumGrad(BuiltIn):
    """The gradients of Einsum."""

    def __init__(self, equation: str) -> None:
        self.equation = equation

    def __call__(self, operands: Sequence[Tensor], dout: Tensor | Sequence[Tensor]) -> tuple[Tensor, ...]:
        """Return a gradient for each operand. dout may come in a tuple."""
        gradient = dout if isinstance(dout, Tensor) else dout[0]
        return _pull_back(lambda *tensors: einsum(self.equation, *tensors), operands, gradient)


class ResizeBilinearGrad(_Resize):
    """The gradient of ResizeBilinear."""

    _method = "linear"

    def __call__(self, dy: Tensor, x: Tensor) -> Tensor:
        """Return the gradient of the images x."""
        return _pull_back(lambda images: self._resize(images, dy.shape[2:]), [x], dy)[0]


class ResizeNearestNeighborGrad(_Resize):
    """The gradient of ResizeNearestNeighbor."""

    _method = "nearest"

    def __call__(self, dy: Tensor, size: Sequence[int]) -> Tensor:
        """Return the gradient of images whose (height, width) is `size`."""
        return _transposed(lambda x: self._resize(x, dy.shape[2:]), dy.shape[:2] + sizes(size, "size"), dy)


class ROIAlignGrad(BuiltIn):
    """The gradient of ROIAlign, for features of shape `xdiff_shape`."""

    def __init__(
        self,
        xdiff_shape: Sequence[int],
        pooled_height: int,
        pooled_width: int,
        spatial_scale: float,
        sample_num: int = 2,
    ) -> None:
        self.xdiff_shape, self.pooled_height, self.pooled_width = xdiff_shape, pooled_height, pooled_width
        self.spatial_scale, self.sample_num = spatial_scale, sample_num

    def __call__(self, dy: Operand, rois: Operand) -> Tensor:
        """Return the gradient of the features."""
        bins = self.pooled_height, self.pooled_width
        return _transposed(
            lambda x: roi_align(x, rois, bins, self.spatial_scale, self.sample_num, 1), self.xdiff_shape, dy
        )


class ConcatOffset(BuiltIn):
    """Find where each of N tensors starts in their concatenation."""

    def __init__(self, N: int = 2, axis: int = 0) -> None:  # noqa: N803
        self.N, self.axis = integer(N, "N"), integer(axis, "axis")

    def __call__(self, input_x: Sequence[Operand]) -> Tensor:
        """Return an int64 row of coordinates for each tensor."""
        shapes = [as_tensor(x).shape for x in input_x]
        if not shapes:
            raise operator_error(ValueError, "needs at least one tensor")
        axis = one_axis(self.axis, shapes[0])
        if len({(len(shape), shape[:axis], shape[axis + 1 :]) for shape in shapes}) > 1:
            raise operator_error(ValueError, f"shapes {shapes} may differ only along axis {axis}")
        offsets = np.zeros((len(shapes), len(shapes[0])), np.int64)
        offsets[1:, axis] = np.cumsum([shape[axis] for shape in shapes[:-1]])
        return Tensor(offsets)


class Conv2DBackpropFilter(_Conv2DBackprop):
    """The gradient of Conv2D's weight."""

    def __call__(self, dout: Operand, x: Operand, filter_size: Any) -> Tensor:
        """Return a tensor of the shape `filter_size`."""
        shape = sizes(filter_size, "filter_size")
        frame, group = _fitted(self._frame, shape), self.group
        return _transposed(lambda w: convolve(x, w, None, frame, group), shape, dout)


class MaxPoolGrad(_Pool):
    """The gradient of MaxPool."""

    def __call__(self, x: Operand, out: Operand, dout: Operand) -> Tensor:
        """Return the gradient of the input."""
        frame = self._frame
        return _pull_back(lambda images: maxima(images, frame), [x], as_tensor(dout))[0]


class AvgPoolGrad(_Pool):
    """The gradient of AvgPool."""

    def __call__(self, x: Operand, out: Operand, dout: Operand) -> Tensor:
        """Return the gradient of the input."""
        frame = self._frame
        return _transposed(lambda images: averages(images, frame), as_tensor(x).shape, dout)


class MaxPoolGradWithArgmax(_Pool):
    """The gradient of MaxPoolWithArgmax, from the places that it returned."""

    def __call__(self, x: Operand, grad: Operand, argmax: Operand) -> Tensor:
        """Return the gradient of the input."""
        return placed(as_tensor(grad), as_tensor(argmax), as_tensor(x).shape, 1, "add")


class AdaptiveAvgPool2DGrad(BuiltIn):
    """The gradient of AdaptiveAvgPool2D, from (x, dy) as in MindSpore 1.7, or from (dy, the shape of x)."""

    def __call__(self, first: Operand, second: Any) -> Tensor:
        """Return the gradient of the input."""
        if isinstance(second, Tensor | np.ndarray) and second.ndim > 1:
            shape, gradient = as_tensor(first).shape, as_tensor(second)
        else:
            shape, gradient = sizes(second), as_tensor(first)
        return _transposed(lambda images: adaptive_averages(images, gradient.shape[-2:], 2), shape, gradient)


class BatchNormGrad(BuiltIn):
    """The gradients of BatchNorm, from the mean and the variance that it used."""

    def __init__(self, is_training: bool = False, epsilon: float = 1e-5, data_format: str = "NCHW") -> None:
        self.is_training, self.epsilon = flag(is_training, "is_training"), epsilon
        self.data_format, self._channels_last = data_format, is_channels_last(data_format)

    def __call__(
        self, dy: Operand, x: Operand, scale: Operand, mean: Operand, variance: Operand, reserve: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the gradients of the input, the scale and the bias."""
        (gradient, wide), dtype = working_together(dy, x)
        axis = wide.ndim - 1 if self._channels_last else 1
        others = tuple(other for other in range(wide.ndim) if other != axis)
        inverse = elementary.rsqrt(per_channel(variance, "the variance", wide, axis) + self.epsilon)
        normalized = (wide - per_channel(mean, "the mean", wide, axis)) * inverse
        of_scale, of_bias = (reductions.sum(terms, others, True) for terms in (gradient * normalized, gradient))
        if self.is_training:
            gradient = gradient - (of_bias + normalized * of_scale) / (wide.size // wide.shape[axis])
        of_input = gradient * (per_channel(scale, "the scale", wide, axis) * inverse)
        own = as_tensor(scale).dtype
        return convert(of_input, dtype), of_scale.reshape(-1).to(own), of_bias.reshape(-1).to(own)
