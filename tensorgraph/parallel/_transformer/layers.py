"""Small layers, and checks of arguments."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, Self

from ... import nn, ops
from ..._checkparam import Validator
from ...common.initializer import initializer
from ...dtype import float16, float32
from ...frontend.tensor.parameter import Parameter
from ...frontend.tensor.tensor import Tensor

Check = Callable[[Any, str], Any]


def _args_type_validator_check(**checks: Check) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Return a decorator that calls `check(value, name)` for each named argument that a call gives."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        signature = inspect.signature(function)

        @functools.wraps(function)
        def checked(*args: Any, **kwargs: Any) -> Any:
            for name, value in signature.bind(*args, **kwargs).arguments.items():
                if name in checks:
                    checks[name](value, name)
            return function(*args, **kwargs)

        return checked

    return decorate


def _valid_type_checks(types: Sequence[type], class_name: str) -> Check:
    return lambda value, name: Validator.check_value_type(name, value, types, class_name)


def _valid_value_checks(types: Sequence[Any], class_name: str) -> Check:
    return lambda value, name: Validator.check_type_name(name, value, types, class_name)


def _check_input_dtype(input_dtype: Any, param_name: str, allow_dtypes: Sequence[Any], cls_name: str) -> None:
    Validator.check_type_name(param_name, input_dtype, allow_dtypes, cls_name)


def _check_past_none_input_none(
    use_past: bool, param_name: str, func_name: str, default_value: Any, is_tensor: bool, is_default: bool
) -> None:
    if not (is_tensor if use_past else is_default and not is_tensor):
        wanted = "a Tensor" if use_past else default_value
        raise TypeError(f"{func_name}: with use_past={use_past}, {param_name} must be {wanted}")


class _LayerInputCheck:
    @staticmethod
    def check_shape_equal(input_shape: Sequence[int], param_name: str, func_name: str, target_shape: Any) -> None:
        """Require a shape, or one from a list of them."""
        allowed = target_shape if isinstance(target_shape[0], list) else [target_shape]
        if list(input_shape) not in map(list, allowed):
            raise ValueError(f"{func_name}: the shape of {param_name} must be in {allowed}, not {input_shape}")


class _LayerNorm(nn.LayerNorm):
    """Normalizes the last axis. `is_self_defined` chooses between two ways to the same result."""

    def __init__(
        self,
        normalized_shape: Sequence[int],
        eps: float = 1e-5,
        param_init_type: Any = float32,
        is_self_defined: bool = False,
    ) -> None:
        super().__init__(normalized_shape, epsilon=eps, dtype=param_init_type)

    def shard(self, strategy: Any) -> Self:
        """Return the layer, which stays whole."""
        return self


class _Linear(nn.Cell):
    """A dense layer that computes in `compute_dtype`. Without `transpose_b`, its weight is (in, out)."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        activation: Any = None,
        transpose_b: bool = True,
        param_init_type: Any = float32,
        compute_dtype: Any = float16,
    ) -> None:
        super().__init__()
        shape = (out_channels, in_channels) if transpose_b else (in_channels, out_channels)
        self.weight = Parameter(initializer("normal", shape, param_init_type))
        self.bias = Parameter(initializer("zeros", out_channels, param_init_type))
        self.activation = activation() if callable(activation) else nn.get_activation(activation)
        self.transpose_b, self.dtype = transpose_b, compute_dtype

    def construct(self, x: Tensor) -> Tensor:
        """Transform the last axis, and return the input's dtype."""
        weight = (self.weight if self.transpose_b else self.weight.T).astype(self.dtype)
        y = ops.dense(x.astype(self.dtype), weight, self.bias.astype(self.dtype))
        return (y if self.activation is None else self.activation(y)).astype(x.dtype)
