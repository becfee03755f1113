"""Probability distributions. A continuous one's draws pass gradients to its parameters."""

import math
from typing import Any

from ... import ops
from ...dtype import _to_numpy, float32, int32
from ...frontend.tensor.tensor import Tensor
from ._base import Distribution
from .bijector import TransformedDistribution

# fmt: off
__all__ = [
    "Bernoulli", "Categorical", "Cauchy", "Distribution", "Exponential", "Gumbel", "Laplace", "Logistic", "Normal",
    "TransformedDistribution", "Uniform",
]
# fmt: on

_EULER = 0.5772156649015329
_LEAST_SHARE = 2.0**-23


class _Family(Distribution):
    """One of MindSpore's own distributions."""

    def __init__(self, seed: int | None, dtype: Any, name: str, **parameters: Any) -> None:
        super().__init__(seed, dtype, name, {"param_dict": parameters})
        for key, value in parameters.items():
            self._add_parameter(value, key)

    def _get_dist_type(self) -> str:
        return next(kind.__name__ for kind in type(self).__mro__ if kind.__module__ == __name__)

    def _uniform(self, shape: tuple[int, ...]) -> Tensor:
        """Draw from (0, 1)."""
        return self._stream.uniform(shape, _to_numpy(self.parameter_type), is_open=True)


def _default(name: str) -> property:
    return property(lambda self: self._defaults[name], doc=f"The `{name}` that the constructor was given.")


class _Scaled(_Family):
    """The distribution of location + scale * z. A subclass describes z."""

    _z_mean: float | None = 0.0
    _z_sd: float | None
    _z_entropy: float
    _z_log_prob: Any
    _z_cdf: Any
    _z_quantile: Any

    def __init__(self, seed: int | None, dtype: Any, name: str, **parameters: Any) -> None:
        super().__init__(seed, dtype, name, **parameters)
        if (scale := self._defaults[self.parameter_names[1]]) is not None:
            self._require(scale > 0, f"{self.parameter_names[1]} must be positive")

    def _draw(self, shape: tuple[int, ...]) -> Tensor:
        return self._z_quantile(self._uniform(shape))

    def _sample(self, shape: tuple[int, ...] = (), *args: Any, **kwargs: Any) -> Tensor:
        location, scale = self._check_param_type(*args, **kwargs)
        return location + scale * self._draw(self.checktuple(shape, "shape") + scale.shape)

    def _log_prob(self, value: Any, *args: Any, **kwargs: Any) -> Tensor:
        location, scale = self._check_param_type(*args, **kwargs)
        return self._z_log_prob((self._real(value) - location) / scale) - scale.log()

    def _cdf(self, value: Any, *args: Any, **kwargs: Any) -> Tensor:
        location, scale = self._check_param_type(*args, **kwargs)
        return self._z_cdf((self._real(value) - location) / scale)

    def _mean(self, *args: Any, **kwargs: Any) -> Tensor:
        if self._z_mean is None:
            raise ValueError(f"{self.cls_name} has no mean")
        location, scale = self._check_param_type(*args, **kwargs)
        return location + scale * self._z_mean if self._z_mean else location

    def _mode(self, *args: Any, **kwargs: Any) -> Tensor:
        return self._check_param_type(*args, **kwargs)[0]

    def _sd(self, *args: Any, **kwargs: Any) -> Tensor:
        if self._z_sd is None:
            raise ValueError(f"{self.cls_name} has no variance")
        return self._check_param_type(*args, **kwargs)[1] * self._z_sd

    def _entropy(self, *args: Any, **kwargs: Any) -> Tensor:
        return self._check_param_type(*args, **kwargs)[1].log() + self._z_entropy


class Normal(_Scaled):
    """The normal distribution."""

    _z_sd, _z_entropy = 1.0, math.log(2 * math.pi * math.e) / 2
    _z_log_prob = staticmethod(lambda z: -(z * z + math.log(2 * math.pi)) / 2)
    _z_cdf = staticmethod(lambda z: ops.erfc(-z / math.sqrt(2)) / 2)

    def __init__(
        self, mean: Any = None, sd: Any = None, seed: int | None = None, dtype: Any = float32, name: str = "Normal"
    ) -> None:
        super().__init__(seed, dtype, name, mean=mean, sd=sd)

    def _draw(self, shape: tuple[int, ...]) -> Tensor:
        return self._stream.normal(shape, _to_numpy(self.parameter_type))

    def _kl_loss(self, dist: str, *args: Any, **kwargs: Any) -> Tensor:
        (mean, sd), (other_mean, other_sd) = self._both(dist, args, kwargs)
        log_ratio = sd.log() - other_sd.log()
        return (((mean - other_mean) / other_sd).square() + ops.expm1(2 * log_ratio)) / 2 - log_ratio


class Laplace(_Scaled):
    """Laplace's distribution. As in MindSpore, its scale goes by the name `sd`."""

    _z_sd, _z_entropy = math.sqrt(2), 1 + math.log(2)
    _z_log_prob = staticmethod(lambda z: -z.abs() - math.log(2))
    _z_cdf = staticmethod(lambda z: ops.where(z < 0, (-z.abs()).exp() / 2, 1 - (-z.abs()).exp() / 2))
    _z_quantile = staticmethod(lambda u: ops.where(u < 0.5, (2 * u).log(), -(2 - 2 * u).log()))

    def __init__(
        self, mean: Any = None, sd: Any = None, seed: int | None = None, dtype: Any = float32, name: str = "Laplace"
    ) -> None:
        super().__init__(seed, dtype, name, mean=mean, sd=sd)


class Logistic(_Scaled):
    """The distribution whose `cdf` is the sigmoid."""

    loc, scale = _default("loc"), _default("scale")
    _z_sd, _z_entropy = math.pi / math.sqrt(3), 2.0
    _z_log_prob = staticmethod(lambda z: ops.logsigmoid(z) + ops.logsigmoid(-z))
    _z_cdf = staticmethod(ops.sigmoid)
    _z_quantile = staticmethod(lambda u: u.log() - (-u).log1p())

    def __init__(
        self, loc: Any = None, scale: Any = None, seed: int | None = None, dtype: Any = float32, name: str = "Logistic"
    ) -> None:
        super().__init__(seed, dtype, name, loc=loc, scale=scale)


class Cauchy(_Scaled):
    """Cauchy's distribution, which has no mean."""

    loc, scale = _default("loc"), _default("scale")
    _z_mean, _z_sd, _z_entropy = None, None, math.log(4 * math.pi)
    _z_log_prob = staticmethod(lambda z: -(z * z).log1p() - math.log(math.pi))
    _z_cdf = staticmethod(lambda z: z.atan() / math.pi + 0.5)
    _z_quantile = staticmethod(lambda u: ((u - 0.5) * math.pi).tan())

    def __init__(
        self, loc: Any = None, scale: Any = None, seed: int | None = None, dtype: Any = float32, name: str = "Cauchy"
    ) -> None:
        super().__init__(seed, dtype, name, loc=loc, scale=scale)

    def _kl_loss(self, dist: str, *args: Any, **kwargs: Any) -> Tensor:
        (loc, scale), (other_loc, other_scale) = self._both(dist, args, kwargs)
        return (((scale + other_scale).square() + (loc - other_loc).square()) / (4 * scale * other_scale)).log()


class Gumbel(_Scaled):
    """Gumbel's distribution of a maximum."""

    loc, scale = _default("loc"), _default("scale")
    _z_mean, _z_sd, _z_entropy = _EULER, math.pi / math.sqrt(6), 1 + _EULER
    _z_log_prob = staticmethod(lambda z: -z - (-z).exp())
    _z_cdf = staticmethod(lambda z: (-(-z).exp()).exp())
    _z_quantile = staticmethod(lambda u: -(-u.log()).log())

    def __init__(self, loc: Any, scale: Any, seed: int | None = 0, dtype: Any = float32, name: str = "Gumbel") -> None:
        super().__init__(seed, dtype, name, loc=loc, scale=scale)

    def _kl_loss(self, dist: str, *args: Any, **kwargs: Any) -> Tensor:
        (loc, scale), (other_loc, other_scale) = self._both(dist, args, kwargs)
        ratio, shift = scale / other_scale, (loc - other_loc) / other_scale
        return _EULER * (ratio - 1) - ratio.log() + shift + ops.expm1(ops.lgamma(1 + ratio) - shift)


class Uniform(_Family):
    """The uniform distribution between two bounds."""

    low, high = _default("low"), _default("high")

    def __init__(
        self, low: Any = None, high: Any = None, seed: int | None = None, dtype: Any = float32, name: str = "Uniform"
    ) -> None:
        super().__init__(seed, dtype, name, low=low, high=high)
        if low is not None and high is not None:
            self._require(self.low < self.high, "low must be less than high")

    def _sample(self, shape: tuple[int, ...] = (), low: Any = None, high: Any = None) -> Tensor:
        low, high = self._check_param_type(low, high)
        return low + (high - low) * self._uniform(self.checktuple(shape, "shape") + low.shape)

    def _log_prob(self, value: Any, low: Any = None, high: Any = None) -> Tensor:
        x, (low, high) = self._real(value), self._check_param_type(low, high)
        return ops.where((x < low) | (x > high), -math.inf, -(high - low).log())

    def _cdf(self, value: Any, low: Any = None, high: Any = None) -> Tensor:
        low, high = self._check_param_type(low, high)
        return ((self._real(value) - low) / (high - low)).clamp(0, 1)

    def _mean(self, low: Any = None, high: Any = None) -> Tensor:
        low, high = self._check_param_type(low, high)
        return (low + high) / 2

    def _sd(self, low: Any = None, high: Any = None) -> Tensor:
        low, high = self._check_param_type(low, high)
        return (high - low) / math.sqrt(12)

    def _entropy(self, low: Any = None, high: Any = None) -> Tensor:
        low, high = self._check_param_type(low, high)
        return (high - low).log()

    def _kl_loss(self, dist: str, *args: Any, **kwargs: Any) -> Tensor:
        (low, high), (other_low, other_high) = self._both(dist, args, kwargs)
        is_covered = (other_low <= low) & (high <= other_high)
        return ops.where(is_covered, ((other_high - other_low) / (high - low)).log(), math.inf)


class Exponential(_Family):
    """The exponential distribution."""

    rate = _default("rate")

    def __init__(
        self, rate: Any = None, seed: int | None = None, dtype: Any = float32, name: str = "Exponential"
    ) -> None:
        super().__init__(seed, dtype, name, rate=rate)
        if rate is not None:
            self._require(self.rate > 0, "rate must be positive")

    def _sample(self, shape: tuple[int, ...] = (), rate: Any = None) -> Tensor:
        rate = self._check_param_type(rate)
        return -self._uniform(self.checktuple(shape, "shape") + rate.shape).log() / rate

    def _log_prob(self, value: Any, rate: Any = None) -> Tensor:
        x, rate = self._real(value), self._check_param_type(rate)
        return ops.where(x < 0, -math.inf, rate.log() - rate * x)

    def _cdf(self, value: Any, rate: Any = None) -> Tensor:
        return -ops.expm1(-self._check_param_type(rate) * self._real(value).clamp(min=0))

    def _mean(self, rate: Any = None) -> Tensor:
        return 1 / self._check_param_type(rate)

    _sd = _mean

    def _mode(self, rate: Any = None) -> Tensor:
        return ops.zeros_like(self._check_param_type(rate))

    def _entropy(self, rate: Any = None) -> Tensor:
        return 1 - self._check_param_type(rate).log()

    def _kl_loss(self, dist: str, *args: Any, **kwargs: Any) -> Tensor:
        rate, other = self._both(dist, args, kwargs)
        return other / rate - (other / rate).log() - 1


def _surprise(shares: Tensor, others: Tensor) -> Tensor:
    """Return -shares * log(others). Where a share is 0, so are the result and its gradient."""
    return -shares * ops.where(shares == 0, 1, others).log()


class Bernoulli(_Family):
    """1 with some probability, and else 0. Its functions call that `probs1`."""

    probs = _default("probs1")

    def __init__(self, probs: Any = None, seed: int | None = None, dtype: Any = int32, name: str = "Bernoulli") -> None:
        super().__init__(seed, dtype, name, probs1=probs)
        if probs is not None:
            self._require((self.probs >= 0) & (self.probs <= 1), "probs must lie between 0 and 1")

    def _sample(self, shape: tuple[int, ...] = (), probs1: Any = None) -> Tensor:
        p = self._check_param_type(probs1)
        return (self._uniform(self.checktuple(shape, "shape") + p.shape) < p).to(self.dtype)

    def _log_prob(self, value: Any, probs1: Any = None) -> Tensor:
        x, p = self._real(value), self._check_param_type(probs1)
        p = p.clamp(_LEAST_SHARE, 1 - _LEAST_SHARE)  # As in MindSpore, a saturated sigmoid leaves a loss finite.
        return x * p.log() + (1 - x) * (-p).log1p()

    def _cdf(self, value: Any, probs1: Any = None) -> Tensor:
        x, p = self._real(value), self._check_param_type(probs1)
        return ops.where(x < 0, 0, ops.where(x < 1, 1 - p, 1))

    def _mean(self, probs1: Any = None) -> Tensor:
        return self._check_param_type(probs1)

    def _mode(self, probs1: Any = None) -> Tensor:
        return (self._check_param_type(probs1) > 0.5).to(self.dtype)

    def _var(self, probs1: Any = None) -> Tensor:
        p = self._check_param_type(probs1)
        return p * (1 - p)

    def _entropy(self, probs1: Any = None) -> Tensor:
        p = self._check_param_type(probs1)
        return _surprise(p, p) + _surprise(1 - p, 1 - p)

    def _kl_loss(self, dist: str, *args: Any, **kwargs: Any) -> Tensor:
        p, q = self._both(dist, args, kwargs)
        return _surprise(p, q) + _surprise(1 - p, 1 - q) - self._entropy(p)


class Categorical(_Family):
    """One of range(n), with the probabilities along the last axis."""

    probs = _default("probs")

    def __init__(
        self, probs: Any = None, seed: int | None = None, dtype: Any = int32, name: str = "Categorical"
    ) -> None:
        super().__init__(seed, dtype, name, probs=probs)
        if probs is not None:
            if not self.probs.ndim:
                raise ValueError("Categorical: probs must have an axis of classes")
            self._require(self.probs >= 0, "probs must not be negative")
            self._require((self.probs.sum(-1) - 1).abs() < 1e-3, "probs must add up to 1")

    @property
    def batch_shape(self) -> tuple[int, ...] | None:
        """The shape of one draw, or None if `probs` has no default."""
        return None if self.probs is None else self.probs.shape[:-1]

    def _with_classes(self, probs: Any) -> tuple[Tensor, Tensor]:
        p = self._check_param_type(probs)
        return p, ops.arange(p.shape[-1]).to(p.dtype)

    def _sample(self, shape: tuple[int, ...] = (), probs: Any = None) -> Tensor:
        p = self._check_param_type(probs)
        waits = -self._uniform(self.checktuple(shape, "shape") + p.shape).log()
        return ops.argmax(p / waits, -1).to(self.dtype)  # The first of several exponential clocks to ring.

    def _log_prob(self, value: Any, probs: Any = None) -> Tensor:
        p, classes = self._with_classes(probs)
        x = self._real(value).trunc()
        picked = ops.where(x[..., None] == classes, p, 0).sum(-1)
        return ops.where((x < 0) | (x >= p.shape[-1]), math.nan, picked.log())

    def _cdf(self, value: Any, probs: Any = None) -> Tensor:
        p, classes = self._with_classes(probs)
        return ops.where(classes <= self._real(value).trunc()[..., None], p, 0).sum(-1)

    def _mean(self, probs: Any = None) -> Tensor:
        p, classes = self._with_classes(probs)
        return (p * classes).sum(-1)

    def _mode(self, probs: Any = None) -> Tensor:
        return ops.argmax(self._check_param_type(probs), -1).to(self.dtype)

    def _var(self, probs: Any = None) -> Tensor:
        p, classes = self._with_classes(probs)
        return (p * (classes - self._mean(p)[..., None]).square()).sum(-1)

    def _entropy(self, probs: Any = None) -> Tensor:
        p = self._check_param_type(probs)
        return _surprise(p, p).sum(-1)

    def _kl_loss(self, dist: str, *args: Any, **kwargs: Any) -> Tensor:
        p, q = (x / x.sum(-1, keepdims=True) for x in self._both(dist, args, kwargs))
        return (_surprise(p, q) - _surprise(p, p)).sum(-1)
