"""Normalization layers. Without `affine`, gamma and beta still exist and apply, but are not trained."""

from collections.abc import Sequence
from typing import Any, ClassVar

from ... import ops
from ...common.initializer import initializer
from ...dtype import float32
from ...frontend.tensor.parameter import Parameter
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import check_rank, flag, integer, one_axis, positive, real, sizes
from ...operators.composition import operator
from ...operators.nn.batch_normalization import fraction, normalize_channels
from ...operators.nn.normalization import group_norm, normalize
from ...operators.nn.window_geometry import is_channels_last
from ..cell import Cell
from ..offered import Offered, offered

# fmt: off
__all__ = [
    "BatchNorm1d", "BatchNorm2d", "BatchNorm3d", "GroupNorm", "InstanceNorm1d", "InstanceNorm2d", "InstanceNorm3d",
    "LayerNorm",
]
# fmt: on


class _Tracking(Cell):
    """A normalization with moving statistics. Its attribute `momentum` is the weight of the new ones."""

    def __init__(
        self, num_features: int, eps: float, momentum: float, affine: bool, inits: Sequence[Any], dtype: Any
    ) -> None:
        super().__init__()
        self.num_features, self.eps = positive(num_features, "num_features"), real(eps, "eps")
        self.momentum, self.affine = momentum, flag(affine, "affine")
        gamma, beta, mean, variance = (initializer(init, num_features, dtype) for init in inits)
        self.moving_mean = Parameter(mean, name="mean", requires_grad=False)
        self.moving_variance = Parameter(variance, name="variance", requires_grad=False)
        self.gamma = Parameter(gamma, requires_grad=affine)
        self.beta = Parameter(beta, requires_grad=affine)


class _BatchNorm(_Tracking):
    _ranks: ClassVar[tuple[int, ...]] = (2, 5)
    bn_train = Offered(lambda cell: ops.BatchNorm(True, cell.eps, cell.momentum, cell.format))
    bn_infer = Offered(lambda cell: ops.BatchNorm(False, cell.eps, data_format=cell.format))
    reshape, shape = offered(ops.Reshape), offered(ops.Shape)

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.9,
        affine: bool = True,
        gamma_init: Any = "ones",
        beta_init: Any = "zeros",
        moving_mean_init: Any = "zeros",
        moving_var_init: Any = "ones",
        use_batch_statistics: bool | None = None,
        data_format: str = "NCHW",
        dtype: Any = float32,
    ) -> None:
        inits = gamma_init, beta_init, moving_mean_init, moving_var_init
        super().__init__(num_features, eps, 1.0 - fraction(momentum, "momentum"), affine, inits, dtype)
        if not isinstance(use_batch_statistics, bool | None):
            message = f"use_batch_statistics must be a bool or None, not {use_batch_statistics!r}"
            raise ValueError(f"{self.cls_name}: {message}")
        self.use_batch_statistics, self.format = use_batch_statistics, data_format
        self._channels_last = is_channels_last(data_format)

    def construct(self, x: Tensor) -> Tensor:
        """Normalize by the batch's statistics, which then update the moving ones, or else by the moving ones."""
        check_rank(x.shape, "the input", *self._ranks)
        training = self.training if self.use_batch_statistics is None else self.use_batch_statistics
        vectors = self.gamma, self.beta, self.moving_mean, self.moving_variance
        return normalize_channels(x, *vectors, training, self.momentum, self.eps, self._channels_last)[0]

    def extend_repr(self) -> str:
        """Return the settings."""
        return f"num_features={self.num_features}, eps={self.eps}, momentum={1 - self.momentum:g}"


class BatchNorm1d(_BatchNorm):
    """Normalizes each channel of (N, C) or (N, C, L). `momentum` weights the old moving statistics."""

    _ranks = (2, 3)


class BatchNorm2d(_BatchNorm):
    """Normalizes each channel of (N, C, H, W). `momentum` weights the old moving statistics."""

    _ranks = (4,)


class BatchNorm3d(Cell):
    """Normalizes each channel of (N, C, D, H, W). Its Parameters belong to the child `bn2d`, as checkpoints expect."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.9,
        affine: bool = True,
        gamma_init: Any = "ones",
        beta_init: Any = "zeros",
        moving_mean_init: Any = "zeros",
        moving_var_init: Any = "ones",
        use_batch_statistics: bool | None = None,
        dtype: Any = float32,
        data_format: str = "NCDHW",
    ) -> None:
        super().__init__()
        if is_channels_last(data_format, 3):
            raise ValueError(f"BatchNorm3d: data_format must be 'NCDHW', not {data_format!r}")
        inits = gamma_init, beta_init, moving_mean_init, moving_var_init
        self.bn2d = BatchNorm2d(num_features, eps, momentum, affine, *inits, use_batch_statistics, dtype=dtype)

    def construct(self, x: Tensor) -> Tensor:
        """Return the normalized tensor."""
        check_rank(x.shape, "the input", 5)
        batch, channels, depth, height, width = x.shape
        return self.bn2d(x.reshape(batch, channels, depth * height, width)).reshape(x.shape)


class _InstanceNorm(_Tracking):
    _rank: ClassVar[int]

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.1,
        affine: bool = True,
        gamma_init: Any = "ones",
        beta_init: Any = "zeros",
        dtype: Any = float32,
    ) -> None:
        inits = gamma_init, beta_init, "zeros", "ones"
        super().__init__(num_features, eps, fraction(momentum, "momentum"), affine, inits, dtype)

    def construct(self, x: Tensor) -> Tensor:
        """Normalize by each example's own statistics. In training, their means update the moving ones."""
        check_rank(x.shape, "the input", self._rank)
        vectors = self.gamma, self.beta, self.moving_mean, self.moving_variance
        return normalize_channels(x, *vectors, self.training, self.momentum, self.eps, per_example=True)[0]

    def extend_repr(self) -> str:
        """Return the settings."""
        return f"num_features={self.num_features}, eps={self.eps}, momentum={self.momentum}"


class InstanceNorm1d(_InstanceNorm):
    """Normalizes each channel of each example of (N, C, L)."""

    _rank = 3


class InstanceNorm2d(_InstanceNorm):
    """Normalizes each channel of each example of (N, C, H, W)."""

    _rank = 4


class InstanceNorm3d(_InstanceNorm):
    """Normalizes each channel of each example of (N, C, D, H, W)."""

    _rank = 5


@operator
def _layer_norm(x: Tensor, norm_axis: int, parameter_axis: int, gamma: Tensor, beta: Tensor, epsilon: float) -> Tensor:
    parameter_shape = x.shape[one_axis(parameter_axis, x.shape) :]
    return normalize(x, one_axis(norm_axis, x.shape), gamma, beta, parameter_shape, epsilon)[0]


class LayerNorm(Cell):
    """Normalizes the axes from `begin_norm_axis` on; gamma and beta span those from `begin_params_axis` on."""

    layer_norm = Offered(lambda cell: ops.LayerNorm(cell.begin_norm_axis, cell.begin_params_axis, cell.epsilon))

    def __init__(
        self,
        normalized_shape: Sequence[int],
        begin_norm_axis: int = -1,
        begin_params_axis: int = -1,
        gamma_init: Any = "ones",
        beta_init: Any = "zeros",
        epsilon: float = 1e-7,
        dtype: Any = float32,
    ) -> None:
        super().__init__()
        if not isinstance(normalized_shape, tuple | list):
            raise TypeError(f"LayerNorm: normalized_shape must be a tuple or a list, not {normalized_shape!r}")
        if not normalized_shape:
            raise ValueError("LayerNorm: normalized_shape must not be empty")
        self.normalized_shape, self.epsilon = sizes(normalized_shape, "normalized_shape"), real(epsilon, "epsilon")
        self.begin_norm_axis = integer(begin_norm_axis, "begin_norm_axis")
        self.begin_params_axis = integer(begin_params_axis, "begin_params_axis")
        self.gamma = Parameter(initializer(gamma_init, self.normalized_shape, dtype))
        self.beta = Parameter(initializer(beta_init, self.normalized_shape, dtype))

    def construct(self, input_x: Tensor) -> Tensor:
        """Return the normalized tensor."""
        return _layer_norm(input_x, self.begin_norm_axis, self.begin_params_axis, self.gamma, self.beta, self.epsilon)

    def extend_repr(self) -> str:
        """Return the settings."""
        return (
            f"normalized_shape={self.normalized_shape}, begin_norm_axis={self.begin_norm_axis}, "
            f"begin_params_axis={self.begin_params_axis}"
        )


class GroupNorm(Cell):
    """Normalizes each group of channels in each example of (N, C, ...)."""

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        gamma_init: Any = "ones",
        beta_init: Any = "zeros",
        dtype: Any = float32,
    ) -> None:
        super().__init__()
        self.num_groups, self.num_channels = positive(num_groups, "num_groups"), positive(num_channels, "num_channels")
        if num_channels % num_groups:
            raise ValueError(f"GroupNorm: num_groups {num_groups} must divide num_channels {num_channels}")
        self.eps, self.affine = real(eps, "eps"), flag(affine, "affine")
        self.gamma = Parameter(initializer(gamma_init, num_channels, dtype), requires_grad=affine)
        self.beta = Parameter(initializer(beta_init, num_channels, dtype), requires_grad=affine)

    def construct(self, x: Tensor) -> Tensor:
        """Return the normalized tensor."""
        return group_norm(x, self.num_groups, self.gamma, self.beta, self.eps)

    def extend_repr(self) -> str:
        """Return the sizes."""
        return f"num_groups={self.num_groups}, num_channels={self.num_channels}"
