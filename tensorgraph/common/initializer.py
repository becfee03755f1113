"""First values for Parameters. They are drawn on the host, from a seed that `np.random` gives."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..dtype import _to_numpy, float32
from ..frontend.tensor.tensor import Tensor
from ..frontend.tracked import Tracked
from ..kernels.language.dtypes import is_float_scalar, via_dtype

# fmt: off
__all__ = [
    "Constant", "Dirac", "HeNormal", "HeUniform", "Identity", "Initializer", "Normal", "One", "Orthogonal", "Sparse",
    "TruncatedNormal", "Uniform", "VarianceScaling", "XavierNormal", "XavierUniform", "Zero", "initializer",
]
# fmt: on

_STANDARD_DEVIATION_WITHIN_TWO = 0.87962566103423978  # Of a standard normal that is cut off at -2 and 2.
_LINEAR = ("linear", "conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d")


def _generator() -> np.random.Generator:
    return np.random.default_rng(np.random.randint(2**63, dtype=np.int64))


def _assignment(arr: np.ndarray, num: Any) -> np.ndarray:
    """Fill an array. Subclasses of Initializer import this and the other helpers that have MindSpore's names."""
    arr[...] = num
    return arr


def _calculate_fan_in_and_fan_out(shape: Sequence[int]) -> tuple[int, int]:
    """Return the inputs per output and the outputs per input of a weight of shape (out, in, *kernel)."""
    if len(shape) < 2:
        raise ValueError(f"initializer: fan-in and fan-out need at least 2 axes, not shape {tuple(shape)}")
    window = math.prod(shape[2:])
    return shape[1] * window, shape[0] * window


def _calculate_correct_fan(shape: Sequence[int], mode: str) -> int:
    if mode.lower() not in ("fan_in", "fan_out"):
        raise ValueError(f"initializer: mode must be 'fan_in' or 'fan_out', not {mode!r}")
    return _calculate_fan_in_and_fan_out(shape)[mode.lower() == "fan_out"]


def _calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """Return the factor that makes up for the variance which an activation takes away."""
    gains = dict.fromkeys((*_LINEAR, "sigmoid"), 1.0) | {"tanh": 5 / 3, "relu": math.sqrt(2)}
    gains["leaky_relu"] = math.sqrt(2 / (1 + (0.01 if param is None else param) ** 2))
    if nonlinearity not in gains:
        raise ValueError(f"initializer: nonlinearity must be one of {', '.join(gains)}, not {nonlinearity!r}")
    return gains[nonlinearity]


def _init_random_uniform(a: float, b: float, shape: Sequence[int]) -> np.ndarray:
    return _generator().uniform(a, b, tuple(shape)).astype(np.float32)


def _init_random_normal(mean: float, sigma: float, shape: Sequence[int]) -> np.ndarray:
    return _generator().normal(mean, sigma, tuple(shape)).astype(np.float32)


def _uniform(shape: tuple[int, ...], sigma: float) -> np.ndarray:
    return _generator().uniform(-1, 1, shape) * (math.sqrt(3) * sigma)


def _truncated_normal(shape: tuple[int, ...], low: float, high: float) -> np.ndarray:
    """Draw standard normals between two bounds, by rejection from a proposal of which a good share is kept."""
    if high < -low:
        return -_truncated_normal(shape, -high, -low)
    generator, kept = _generator(), np.empty(0)
    while (count := math.prod(shape) - kept.size) > 0:
        if low < 0 and high - low > 2:
            draws, log_ratio = generator.standard_normal(count), np.zeros(count)
        elif low >= 0 and (high - low) * (rate := (low + math.hypot(low, 2)) / 2) > 1:
            draws = low + generator.exponential(1 / rate, count)
            log_ratio = -((draws - rate) ** 2) / 2
        else:
            draws = generator.uniform(low, high, count)
            log_ratio = (max(low, 0) ** 2 - draws**2) / 2
        is_kept = (low <= draws) & (draws <= high) & (-generator.exponential(size=count) <= log_ratio)
        kept = np.concatenate([kept, draws[is_kept]])
    return kept.reshape(shape)


class Initializer(Tracked):
    """The base of the initializers. A subclass defines `_initialize(self, arr)`, which fills a NumPy array."""

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def _initialize(self, arr: np.ndarray) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define _initialize(self, arr)")

    def __call__(self, arr: np.ndarray) -> None:
        """Fill an array in place."""
        self._initialize(arr)

    def _require(self, holds: bool, message: str) -> None:
        if not holds:
            raise ValueError(f"{type(self).__name__}: {message}")


class Zero(Initializer):
    """Zeros."""

    def _initialize(self, arr: np.ndarray) -> None:
        arr[...] = 0


class One(Initializer):
    """Ones."""

    def _initialize(self, arr: np.ndarray) -> None:
        arr[...] = 1


class Constant(Initializer):
    """One number everywhere, or an array that broadcasts to the shape."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def _initialize(self, arr: np.ndarray) -> None:
        arr[...] = self.value


class Uniform(Initializer):
    """Uniform draws between -scale and scale."""

    def __init__(self, scale: float = 0.07) -> None:
        self.scale = scale

    def _initialize(self, arr: np.ndarray) -> None:
        arr[...] = _generator().uniform(-1, 1, arr.shape) * self.scale


class Normal(Initializer):
    """Normal draws. The standard deviation comes first."""

    def __init__(self, sigma: float = 0.01, mean: float = 0.0) -> None:
        self.sigma, self.mean = sigma, mean

    def _initialize(self, arr: np.ndarray) -> None:
        arr[...] = _generator().normal(self.mean, self.sigma, arr.shape)


class TruncatedNormal(Initializer):
    """Normal draws that lie between a and b, which are values and not multiples of sigma."""

    def __init__(self, sigma: float = 0.01, mean: float = 0.0, a: float = -2.0, b: float = 2.0) -> None:
        self._require(sigma > 0 and a < b, f"needs sigma > 0 and a < b, not sigma={sigma}, a={a} and b={b}")
        self._require(math.isfinite(sigma + mean), f"sigma and mean must be finite, not {sigma} and {mean}")
        self.sigma, self.mean, self.a, self.b = sigma, mean, a, b

    def _initialize(self, arr: np.ndarray) -> None:
        low, high = ((bound - self.mean) / self.sigma for bound in (self.a, self.b))
        arr[...] = self.mean + self.sigma * _truncated_normal(arr.shape, low, high)


class _Xavier(Initializer):
    def __init__(self, gain: float = 1) -> None:
        self.gain = gain

    def _sigma(self, shape: tuple[int, ...]) -> float:
        return self.gain * math.sqrt(2 / sum(_calculate_fan_in_and_fan_out(shape)))


class XavierUniform(_Xavier):
    """Uniform draws with variance 2 gain**2 / (fan_in + fan_out)."""

    def _initialize(self, arr: np.ndarray) -> None:
        arr[...] = _uniform(arr.shape, self._sigma(arr.shape))


class XavierNormal(_Xavier):
    """Normal draws with variance 2 gain**2 / (fan_in + fan_out)."""

    def _initialize(self, arr: np.ndarray) -> None:
        arr[...] = _generator().normal(0, self._sigma(arr.shape), arr.shape)


class _He(Initializer):
    def __init__(self, negative_slope: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu") -> None:
        self.negative_slope, self.mode, self.nonlinearity = negative_slope, mode, nonlinearity

    def _sigma(self, shape: tuple[int, ...]) -> float:
        gain = _calculate_gain(self.nonlinearity, self.negative_slope)
        return gain / math.sqrt(_calculate_correct_fan(shape, self.mode))


class HeUniform(_He):
    """Uniform draws with variance gain**2 / fan, where the nonlinearity decides the gain."""

    def _initialize(self, arr: np.ndarray) -> None:
        arr[...] = _uniform(arr.shape, self._sigma(arr.shape))


class HeNormal(_He):
    """Normal draws with variance gain**2 / fan, where the nonlinearity decides the gain."""

    def _initialize(self, arr: np.ndarray) -> None:
        arr[...] = _generator().normal(0, self._sigma(arr.shape), arr.shape)


class VarianceScaling(Initializer):
    """Draws with variance scale / fan."""

    def __init__(self, scale: float = 1.0, mode: str = "fan_in", distribution: str = "truncated_normal") -> None:
        modes, distributions = ("fan_in", "fan_out", "fan_avg"), ("uniform", "truncated_normal", "untruncated_normal")
        self._require(scale > 0, f"scale must be positive, not {scale}")
        self._require(mode in modes, f"mode must be one of {modes}, not {mode!r}")
        self._require(distribution in distributions, f"distribution must be in {distributions}, not {distribution!r}")
        self.scale, self.mode, self.distribution = scale, mode, distribution

    def _initialize(self, arr: np.ndarray) -> None:
        fan_in, fan_out = _calculate_fan_in_and_fan_out(arr.shape)
        fan = {"fan_in": fan_in, "fan_out": fan_out, "fan_avg": (fan_in + fan_out) / 2}[self.mode]
        sigma = math.sqrt(self.scale / fan)
        if self.distribution == "truncated_normal":
            arr[...] = _truncated_normal(arr.shape, -2, 2) * (sigma / _STANDARD_DEVIATION_WITHIN_TWO)
        elif self.distribution == "uniform":
            arr[...] = _uniform(arr.shape, sigma)
        else:
            arr[...] = _generator().normal(0, sigma, arr.shape)


class Orthogonal(Initializer):
    """A matrix with orthonormal rows or columns, times gain. The axes after the first count as one."""

    def __init__(self, gain: float = 1.0) -> None:
        self.gain = gain

    def _initialize(self, arr: np.ndarray) -> None:
        self._require(arr.ndim >= 2, f"needs at least 2 axes, not shape {arr.shape}")
        rows, columns = len(arr), arr.size // len(arr)
        q, r = np.linalg.qr(_generator().standard_normal((max(rows, columns), min(rows, columns))))
        q *= np.sign(np.diag(r))  # Without this, LAPACK's choice of signs would bias the draw.
        arr[...] = self.gain * (q.T if rows < columns else q).reshape(arr.shape)


class Identity(Initializer):
    """A matrix with ones on its diagonal."""

    def _initialize(self, arr: np.ndarray) -> None:
        self._require(arr.ndim == 2, f"needs 2 axes, not shape {arr.shape}")
        arr[...] = np.eye(*arr.shape)


class Dirac(Initializer):
    """The weight of a convolution that passes its channels through."""

    def __init__(self, groups: int = 1) -> None:
        self.groups = groups

    def _initialize(self, arr: np.ndarray) -> None:
        self._require(3 <= arr.ndim <= 5, f"needs 3, 4 or 5 axes, not shape {arr.shape}")
        self._require(len(arr) % self.groups == 0, f"{self.groups} groups do not divide {len(arr)} channels")
        arr[...] = 0
        center = (extent // 2 for extent in arr.shape[2:])
        arr[..., *center] = np.tile(np.eye(len(arr) // self.groups, arr.shape[1]), (self.groups, 1))


class Sparse(Initializer):
    """A matrix of normal draws, in each column of which a share of the elements is 0."""

    def __init__(self, sparsity: float, sigma: float = 0.01) -> None:
        self._require(0 <= sparsity <= 1, f"sparsity must lie in [0, 1], not at {sparsity}")
        self.sparsity, self.sigma = sparsity, sigma

    def _initialize(self, arr: np.ndarray) -> None:
        self._require(arr.ndim == 2, f"needs 2 axes, not shape {arr.shape}")
        generator = _generator()
        draws = generator.normal(0, self.sigma, arr.shape)
        draws[: math.ceil(self.sparsity * len(arr))] = 0
        arr[...] = generator.permuted(draws, axis=0)


_BY_NAME: dict[str, type[Initializer]] = {"zeros": Zero, "ones": One} | {
    name.lower(): globals()[name] for name in set(__all__) - {"Constant", "Initializer", "Sparse", "initializer"}
}
_INITIALIZER_ALIAS = _BY_NAME  # MindSpore's name.


def _register(*aliases: str) -> Callable[[type[Initializer]], type[Initializer]]:
    """Return a decorator that makes a program's own Initializer known by its name, and by some others."""

    def register(kind: type[Initializer]) -> type[Initializer]:
        _BY_NAME.update(dict.fromkeys((name.lower().replace("_", "") for name in (kind.__name__, *aliases)), kind))
        return kind

    return register


def initializer(init: Any, shape: int | Sequence[int] | None = None, dtype: Any = float32) -> Tensor:
    """Return a tensor filled by an Initializer, its name (such as "he_normal") or a number. A Tensor is kept."""
    if shape is not None:
        shape = tuple(shape) if isinstance(shape, tuple | list) else (shape,)  # type: ignore[assignment]
    if isinstance(init, Tensor):
        if shape not in (None, init.shape):
            raise ValueError(f"initializer: the tensor has shape {init.shape}, not {shape}")
        return init
    if isinstance(init, str):
        if (kind := _BY_NAME.get(init.lower().replace("_", ""))) is None:
            raise ValueError(f"initializer: {init!r} is not among the names {', '.join(sorted(_BY_NAME))}")
        init = kind()
    elif isinstance(init, int | np.number) or is_float_scalar(init):
        init = Constant(init)
    elif not isinstance(init, Initializer):
        raise TypeError(f"initializer: init must be an Initializer, its name, a number or a Tensor, not {init!r}")
    if not isinstance(shape, tuple) or not all(isinstance(size, int | np.integer) and size >= 0 for size in shape):
        raise ValueError(f"initializer: shape must hold ints that are not negative, not {shape}")
    array = np.zeros(shape, via_dtype(_to_numpy(dtype)))
    if array.size:
        init(array)
    return Tensor(array, dtype)
