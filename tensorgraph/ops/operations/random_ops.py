"""Random sampling and dropout, as classes."""

from typing import Any

from ...dtype import _to_numpy, int32, int64
from ...errors import operator_error
from ...frontend.tensor.promotion import INT32, Operand, as_float, as_tensor, convert, in_dtype, widened
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.language.dtypes import is_integral
from ...operators.arguments import flag, integer, positive, sizes
from ...operators.host import require
from ...operators.math.logic import select
from ...operators.nn import dropouts
from ...operators.random import distributions, sampling
from ...operators.random.distributions import dtype_of_kind
from ...operators.random.generator import Stream, checked_seed, private_stream, shared_stream
from ...operators.random.sampling import Sizes
from ...operators.shape.creation import arange
from ...operators.shape.movement import broadcast_to
from .._built_in import BuiltIn


class _Seeded(BuiltIn):
    """An operator that draws. With a seed it has a sequence of its own, for which `seed2` overrules `seed`."""

    def __init__(self, seed: int = 0, seed2: int = 0) -> None:
        self.seed, self.seed2 = checked_seed(seed), checked_seed(seed2, "seed2")
        self._own_stream = private_stream(self.seed2 or self.seed) if self.seed or self.seed2 else None

    @property
    def _stream(self) -> Stream:
        return self._own_stream or shared_stream()  # Looked up late, or a deep copy would get a twin of it.


class StandardNormal(_Seeded):
    """The normal distribution of mean 0 and variance 1."""

    def __call__(self, shape: Sizes) -> Tensor:
        """Draw float32."""
        return self._stream.normal(sizes(shape))


class StandardLaplace(_Seeded):
    """The Laplace distribution of mean 0 and scale 1."""

    def __call__(self, shape: Sizes) -> Tensor:
        """Draw float32."""
        return distributions.laplace(self._stream, sizes(shape))


class UniformReal(_Seeded):
    """The uniform distribution on [0, 1)."""

    def __call__(self, shape: Sizes) -> Tensor:
        """Draw float32."""
        return self._stream.uniform(sizes(shape))


class UniformInt(_Seeded):
    """The integers from minval up to, but without, maxval."""

    def __call__(self, shape: Sizes, minval: Operand, maxval: Operand) -> Tensor:
        """Draw int32."""
        return distributions.between(self._stream, shape, minval, maxval, INT32)


class Bernoulli(_Seeded):
    """Ones with probability p, and else zeros."""

    def __init__(self, seed: int = -1, offset: int = 0) -> None:
        super().__init__(0 if seed == -1 else seed)
        self.offset = checked_seed(offset, "offset")
        if self.offset:
            self._own_stream = private_stream(self.seed, self.offset)

    def __call__(self, x: Operand, p: Operand = 0.5) -> Tensor:
        """Draw in the shape and dtype of x."""
        return sampling.coin_flips(self._stream, x, p)


class Gamma(_Seeded):
    """The gamma distribution of concentration alpha and scale beta."""

    def __call__(self, shape: Sizes, alpha: Operand, beta: Operand) -> Tensor:
        """Draw float32. The parameters broadcast against the shape."""
        return sampling.scaled_gamma(self._stream, shape, alpha, beta)


class RandomGamma(_Seeded):
    """The gamma distribution of scale 1."""

    def __call__(self, shape: Sizes, alpha: Operand) -> Tensor:
        """Draw `shape` samples for each concentration in alpha, whose axes come last."""
        x = as_float(alpha)
        return convert(distributions.gamma(self._stream, sizes(shape) + x.shape, x), dtype_of(x))


class Poisson(_Seeded):
    """The Poisson distribution."""

    def __call__(self, shape: Sizes, mean: Operand) -> Tensor:
        """Draw int32. The mean broadcasts against the shape."""
        return convert(distributions.poisson(self._stream, shape, mean), INT32)


class RandomPoisson(_Seeded):
    """The Poisson distribution, with several draws for each rate."""

    def __init__(self, seed: int = 0, seed2: int = 0, dtype: Any = int64) -> None:
        super().__init__(seed, seed2)
        self.dtype = dtype

    def __call__(self, shape: Sizes, rate: Operand) -> Tensor:
        """Draw `shape` counts for each rate, whose axes come last."""
        x = as_tensor(rate)
        return distributions.poisson(self._stream, sizes(shape) + x.shape, x).to(self.dtype)


class Multinomial(_Seeded):
    """Positions in each row, in proportion to its weights and with replacement."""

    def __init__(self, seed: int = 0, seed2: int = 0, dtype: Any = int32) -> None:
        super().__init__(seed, seed2)
        self.dtype = dtype

    def __call__(self, x: Operand, num_samples: int) -> Tensor:
        """Draw `num_samples` for each row."""
        return convert(distributions.weighted(self._stream, x, num_samples), dtype_of_kind(self.dtype, INT32, "iu"))


class RandomCategorical(BuiltIn):
    """Classes for each row of logits."""

    def __init__(self, dtype: Any = int64) -> None:
        if not is_integral(_to_numpy(dtype)):
            raise operator_error(TypeError, f"dtype must be an integer, not {dtype}")
        self.dtype = dtype

    def __call__(self, logits: Operand, num_sample: int, seed: int = 0) -> Tensor:
        """Draw `num_sample` for each row."""
        return sampling.random_categorical(logits, num_sample, seed, self.dtype)


class RandomChoiceWithMask(_Seeded):
    """A choice of at most `count` true elements."""

    def __init__(self, count: int = 256, seed: int = 0, seed2: int = 0) -> None:
        super().__init__(seed, seed2)
        self.count = positive(count, "count")

    def __call__(self, input_x: Operand) -> tuple[Tensor, Tensor]:
        """Return their coordinates, padded with zeros, and which of those are no padding."""
        return distributions.true_coordinates(self._stream, input_x, self.count)


class RandomShuffle(_Seeded):
    """The rows in a random order."""

    def __call__(self, x: Operand) -> Tensor:
        """Return the shuffled tensor."""
        return sampling.shuffled(self._stream, x)


class Randperm(BuiltIn):
    """An order of range(n), padded to `max_length`."""

    def __init__(self, max_length: int = 1, pad: int = -1, dtype: Any = int32) -> None:
        self.max_length, self.pad, self.dtype = positive(max_length, "max_length"), integer(pad, "pad"), dtype

    def __call__(self, n: Operand) -> Tensor:
        """Draw the order; n is a tensor of one element."""
        count = as_tensor(n).reshape(())
        if not is_integral(dtype_of(count)):
            raise operator_error(TypeError, f"n must be an integer, not {dtype_of(count)}")
        message = f"n must lie between 0 and max_length, {self.max_length}, not at {{}}"
        require((count >= 0) & (count <= self.max_length), RuntimeError, message, count)
        is_padding = arange(self.max_length) >= count
        order = distributions.permutation(shared_stream(), self.max_length, is_padding)
        return in_dtype(select(is_padding, self.pad, order), distributions.exact_dtype(self.dtype, self.max_length))


class UniformCandidateSampler(_Seeded):
    """Classes drawn uniformly from range(range_max), for a sampled softmax."""

    def __init__(
        self,
        num_true: int,
        num_sampled: int,
        unique: bool,
        range_max: int,
        seed: int = 0,
        remove_accidental_hits: bool = False,
    ) -> None:
        super().__init__(seed)
        self.num_true, self.num_sampled = positive(num_true, "num_true"), positive(num_sampled, "num_sampled")
        self.unique, self.range_max = flag(unique, "unique"), positive(range_max, "range_max")
        self.remove_accidental_hits = flag(remove_accidental_hits, "remove_accidental_hits")

    def __call__(self, true_classes: Operand) -> tuple[Tensor, Tensor, Tensor]:
        """Return the classes, and how often each true class, and each drawn one, is expected in a draw."""
        settings = self.num_true, self.num_sampled, self.unique, self.range_max, self.remove_accidental_hits
        return distributions.candidates(self._stream, true_classes, *settings)


class Dropout(_Seeded):
    """Keep each element with probability `keep_prob`, scaled by its inverse, and zero the others."""

    def __init__(self, keep_prob: float = 0.5, Seed0: int = 0, Seed1: int = 0) -> None:  # noqa: N803
        super().__init__(Seed0, Seed1)
        if dropouts.probability(keep_prob, "keep_prob") == 0:
            raise operator_error(ValueError, "keep_prob must be above 0")
        self.keep_prob = keep_prob

    def __call__(self, x: Operand) -> tuple[Tensor, Tensor]:
        """Return the result, and a mask in its dtype that is 1 where elements were kept."""
        x = as_tensor(x)
        result, is_kept = dropouts.drop(self._stream, widened(x), self.keep_prob, x.shape)
        return result.to(x.dtype), is_kept.to(x.dtype)


class _ChannelDropout(BuiltIn):
    _spatial_rank: int

    def __init__(self, keep_prob: float = 0.5) -> None:
        self.keep_prob = dropouts.probability(keep_prob, "keep_prob")

    def __call__(self, x: Operand) -> tuple[Tensor, Tensor]:
        """Return the result, and a bool mask of its shape that is true where elements were kept."""
        x = as_tensor(x)
        result, is_kept = dropouts.drop(
            shared_stream(), x, self.keep_prob, dropouts.channel_shape(x, self._spatial_rank)
        )
        return result, broadcast_to(is_kept, x.shape)


class Dropout2D(_ChannelDropout):
    """Dropout of whole channels of shape (N, C, H, W)."""

    _spatial_rank = 2


class Dropout3D(_ChannelDropout):
    """Dropout of whole channels of shape (N, C, D, H, W)."""

    _spatial_rank = 3


# fmt: off
__all__ = [
    "Bernoulli", "Dropout", "Dropout2D", "Dropout3D", "Gamma", "Multinomial", "Poisson", "RandomCategorical",
    "RandomChoiceWithMask", "RandomGamma", "RandomPoisson", "RandomShuffle", "Randperm", "StandardLaplace",
    "StandardNormal", "UniformCandidateSampler", "UniformInt", "UniformReal",
]
# fmt: on
