"""Normalizations."""

from typing import Any

from ....dtype import float32, int64
from ....errors import operator_error
from ....frontend.tensor.tensor import Tensor
from ....operators.arguments import flag, not_negative, positive, sizes
from ....operators.assignment import assign, assign_add
from ....operators.distributed import mpi
from ....operators.distributed.collectives import all_reduce
from ....operators.nn.batch_normalization import fraction, normalize_across_ranks, normalize_channels
from .. import functional
from ._layer import Layer, new_parameter

__all__ = ["BatchNorm1d", "BatchNorm2d", "BatchNorm3d", "GroupNorm", "LayerNorm", "SyncBatchNorm"]


class _BatchNorm(Layer):
    """Unlike other Cells, it starts in training mode, as MindSpore's does."""

    _ranks: tuple[int, ...]

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.training = True
        self.num_features = positive(num_features, "num_features")
        self.eps = not_negative(eps, "eps")
        self.momentum = None if momentum is None else fraction(momentum, "momentum")
        self.affine = flag(affine, "affine")
        self.track_running_stats = tracks = flag(track_running_stats, "track_running_stats")
        shape = (self.num_features,)
        self.weight = new_parameter("ones", shape, dtype) if affine else None
        self.bias = new_parameter("zeros", shape, dtype) if affine else None
        self.running_mean = new_parameter("zeros", shape, dtype, requires_grad=False) if tracks else None
        self.running_var = new_parameter("ones", shape, dtype, requires_grad=False) if tracks else None
        self.num_batches_tracked = new_parameter("zeros", (), int64, requires_grad=False) if tracks else None

    def reset_running_stats(self) -> None:
        """Forget the statistics."""
        for parameter, start in (self.running_mean, 0), (self.running_var, 1), (self.num_batches_tracked, 0):
            if parameter is not None:
                assign(parameter, parameter.fills(start))

    def reset_parameters(self) -> None:
        """Forget the statistics, the weight and the bias."""
        self.reset_running_stats()
        for parameter, start in (self.weight, 1), (self.bias, 0):
            if parameter is not None:
                assign(parameter, parameter.fills(start))

    def _next_momentum(self) -> Any:
        """Count a batch, and return its share in the statistics. Without a momentum, all batches weigh the same."""
        if not self.training or self.num_batches_tracked is None:
            return self.momentum or 0.0
        count = assign_add(self.num_batches_tracked, 1)
        return 1 / count.astype(float32) if self.momentum is None else self.momentum

    def _normalized(self, x: Tensor, uses_batch: bool, momentum: Any) -> Tensor:
        running = self.running_mean, self.running_var
        return normalize_channels(x, self.weight, self.bias, *running, uses_batch, momentum, self.eps)[0]

    def construct(self, input: Tensor) -> Tensor:
        """Normalize each channel: by the batch's statistics in training or if it keeps none, and else by its own."""
        if input.ndim not in self._ranks:
            ranks = " or ".join(map(str, self._ranks))
            raise operator_error(ValueError, f"the rank of the input must be {ranks}, but its shape is {input.shape}")
        return self._normalized(input, self.training or self.running_mean is None, self._next_momentum())


class BatchNorm1d(_BatchNorm):
    """Batch normalization of (N, C) or (N, C, L). It starts in training mode. `momentum` weights the new batch."""

    _ranks = 2, 3


class BatchNorm2d(_BatchNorm):
    """Batch normalization of (N, C, H, W). It starts in training mode. `momentum` weights the new batch."""

    _ranks = (4,)


class BatchNorm3d(_BatchNorm):
    """Batch normalization of (N, C, D, H, W). It starts in training mode. `momentum` weights the new batch."""

    _ranks = (5,)


class SyncBatchNorm(_BatchNorm):
    """Batch normalization of (N, C, ...) by the statistics of all ranks' batches. It starts in training mode."""

    _ranks = 2, 3, 4, 5

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        process_group: str | None = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, track_running_stats, dtype)
        self.process_group = None if process_group is None else mpi.check_group(process_group)

    def _normalized(self, x: Tensor, uses_batch: bool, momentum: Any) -> Tensor:
        if not self.training or mpi.joined is None or mpi.joined.size == 1:
            return super()._normalized(x, uses_batch, momentum)
        parameters = self.weight, self.bias, self.running_mean, self.running_var
        return normalize_across_ranks(x, *parameters, momentum, self.eps, lambda vector: all_reduce(vector, "sum"))


class GroupNorm(Layer):
    """Normalizes groups of channels in each example. Without `affine`, its weight and bias are frozen."""

    def __init__(
        self, num_groups: int, num_channels: int, eps: float = 1e-5, affine: bool = True, dtype: Any = None
    ) -> None:
        super().__init__()
        self.num_groups, self.num_channels = positive(num_groups, "num_groups"), positive(num_channels, "num_channels")
        if num_channels % num_groups:
            raise operator_error(ValueError, f"num_groups {num_groups} must divide num_channels {num_channels}")
        self.eps, self.affine = not_negative(eps, "eps"), flag(affine, "affine")
        self.weight = new_parameter("ones", (num_channels,), dtype, affine)
        self.bias = new_parameter("zeros", (num_channels,), dtype, affine)

    def construct(self, input: Tensor) -> Tensor:
        """Normalize (N, C, ...)."""
        return functional.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)


class LayerNorm(Layer):
    """Normalizes over the trailing axes, which have `normalized_shape`."""

    def __init__(
        self,
        normalized_shape: Any,
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.normalized_shape = shape = sizes(normalized_shape, "normalized_shape")
        if not shape:
            raise operator_error(ValueError, "normalized_shape must have at least one axis")
        self.eps, self.elementwise_affine = not_negative(eps, "eps"), flag(elementwise_affine, "elementwise_affine")
        self.weight = new_parameter("ones", shape, dtype) if elementwise_affine else None
        self.bias = new_parameter("zeros", shape, dtype) if flag(bias, "bias") and elementwise_affine else None

    def construct(self, input: Tensor) -> Tensor:
        """Normalize the input."""
        return functional.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)
