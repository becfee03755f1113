"""Invertible functions, which turn one distribution into another."""

from typing import Any

from ... import ops
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import of_type, one_of
from ..cell import Cell
from ._base import Distribution

__all__ = ["Bijector", "Exp", "Invert", "ScalarAffine"]


class Bijector(Cell):
    """The base of the invertible functions. A subclass defines `_forward`, `_inverse` and their `_..._log_jacobian`.

    Calling the Cell with a function's name calls that function, and calling it with a distribution transforms that.
    """

    _forward: Any
    _inverse: Any
    _forward_log_jacobian: Any
    _inverse_log_jacobian: Any

    def __init__(
        self,
        is_constant_jacobian: bool = False,
        is_injective: bool = True,
        name: str | None = None,
        dtype: Any = None,
        param: dict[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self.is_constant_jacobian, self.is_injective = is_constant_jacobian, is_injective
        self.name, self.dtype, self.parameters = name, dtype, param

    def forward(self, value: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        """Apply the function."""
        return self._forward(value, *args, **kwargs)

    def inverse(self, value: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        """Apply its inverse."""
        return self._inverse(value, *args, **kwargs)

    def forward_log_jacobian(self, value: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        """Return the logarithm of the function's absolute slope."""
        return self._forward_log_jacobian(value, *args, **kwargs)

    def inverse_log_jacobian(self, value: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        """Return the logarithm of its inverse's absolute slope."""
        return self._inverse_log_jacobian(value, *args, **kwargs)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Transform a distribution, or call a function by its name."""
        if args and isinstance(args[0], Distribution):
            return TransformedDistribution(self, *args, **kwargs)
        return super().__call__(*args, **kwargs)

    def construct(self, name: str, *args: Any, **kwargs: Any) -> Tensor:
        """Call the function of that name."""
        one_of(name, "name", "forward", "inverse", "forward_log_jacobian", "inverse_log_jacobian")
        return getattr(self, name)(*args, **kwargs)


class Exp(Bijector):
    """exp(x)."""

    def __init__(self, name: str = "Exp") -> None:
        super().__init__(name=name)

    def _forward(self, x: Tensor) -> Tensor:
        return x.exp()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def _forward_log_jacobian(self, x: Tensor) -> Tensor:
        return x

    def _inverse_log_jacobian(self, y: Tensor) -> Tensor:
        return -y.log()


class ScalarAffine(Bijector):
    """scale * x + shift."""

    def __init__(self, scale: Any = 1.0, shift: Any = 0.0, name: str = "ScalarAffine") -> None:
        super().__init__(is_constant_jacobian=True, name=name)
        self.scale, self.shift = (x if isinstance(x, Tensor) else Tensor(x, "float32") for x in (scale, shift))

    def _forward(self, x: Tensor) -> Tensor:
        return self.scale * x + self.shift

    def _inverse(self, y: Tensor) -> Tensor:
        return (y - self.shift) / self.scale

    def _forward_log_jacobian(self, x: Tensor) -> Tensor:
        return self.scale.abs().log()

    def _inverse_log_jacobian(self, y: Tensor) -> Tensor:
        return -self.scale.abs().log()


class Invert(Bijector):
    """The inverse of another."""

    def __init__(self, bijector: Bijector, name: str = "") -> None:
        of_type(bijector, "bijector", Bijector)
        super().__init__(bijector.is_constant_jacobian, bijector.is_injective, name or f"Invert{bijector.name}")
        self.bijector = bijector

    def _forward(self, x: Tensor) -> Tensor:
        return self.bijector.inverse(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self.bijector.forward(y)

    def _forward_log_jacobian(self, x: Tensor) -> Tensor:
        return self.bijector.inverse_log_jacobian(x)

    def _inverse_log_jacobian(self, y: Tensor) -> Tensor:
        return self.bijector.forward_log_jacobian(y)


class TransformedDistribution(Distribution):
    """The distribution of a bijector's results, for draws of another."""

    def __init__(
        self,
        bijector: Bijector,
        distribution: Distribution,
        seed: int | None = None,
        name: str = "transformed_distribution",
    ) -> None:
        super().__init__(seed, of_type(distribution, "distribution", Distribution).dtype, name, {})
        self.bijector, self.distribution = of_type(bijector, "bijector", Bijector), distribution
        self.parameter_names, self._defaults = distribution.parameter_names, distribution._defaults

    def _sample(self, *args: Any, **kwargs: Any) -> Tensor:
        return self.bijector.forward(self.distribution.sample(*args, **kwargs))

    def _log_prob(self, value: Any, *args: Any, **kwargs: Any) -> Tensor:
        y = self._real(value)
        inner = self.distribution.log_prob(self.bijector.inverse(y), *args, **kwargs)
        return ops.where(inner.isneginf(), inner, inner + self.bijector.inverse_log_jacobian(y))

    def _cdf(self, value: Any, *args: Any, **kwargs: Any) -> Tensor:
        x = self.bijector.inverse(self._real(value))
        below = self.distribution.cdf(x, *args, **kwargs)
        is_falling = ops.grad(self.bijector.forward)(x) < 0
        return ops.where(is_falling, 1 - below, below)

    def _mean(self, *args: Any, **kwargs: Any) -> Tensor:
        if not self.bijector.is_constant_jacobian:
            raise NotImplementedError(f"{self.cls_name} has a mean only under a linear bijector")
        return self.bijector.forward(self.distribution.mean(*args, **kwargs))
