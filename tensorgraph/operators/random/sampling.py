"""Random sampling. Calls with one seed continue one sequence; None and 0 choose the one that all others share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from ...dtype import _to_numpy, float32, int64
from ...errors import operator_error
from ...frontend.tensor.promotion import (
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    Operand,
    as_float,
    as_tensor,
    convert,
    in_dtype,
    promote,
    widened,
)
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.language.dtypes import is_floating, kind_of
from ..arguments import extent, flag, positive, sizes, spread_out
from ..host import require
from ..index.indexing import take
from ..nn.dropouts import probability
from . import distributions
from .distributions import dtype_of_kind, shape_with
from .generator import Stream, checked_seed, private_stream, shared_stream

Sizes: TypeAlias = "int | Sequence[int] | Tensor"


def rand(*size: Any, dtype: Any = None, seed: int | None = None) -> Tensor:
    """Draw uniformly from [0, 1)."""
    return shared_stream(seed).uniform(sizes(spread_out(size), "size"), dtype_of_kind(dtype, FLOAT32, "f"))


def randn(*size: Any, dtype: Any = None, seed: int | None = None) -> Tensor:
    """Draw standard normals."""
    return shared_stream(seed).normal(sizes(spread_out(size), "size"), dtype_of_kind(dtype, FLOAT32, "f"))


def randint(low: int, high: int, size: Sizes, seed: int | None = None, *, dtype: Any = None) -> Tensor:
    """Draw integers from low up to, but without, high."""
    bounds = extent(low, "low"), extent(high, "high")
    return distributions.between(shared_stream(seed), size, *bounds, dtype_of_kind(dtype, INT64, "iu"))


def rand_like(input: Operand, seed: int | None = None, *, dtype: Any = None) -> Tensor:
    """Draw uniformly from [0, 1), in the input's shape and by default its dtype."""
    x = as_tensor(input)
    return rand(x.shape, dtype=x.dtype if dtype is None else dtype, seed=seed)


def randn_like(input: Operand, seed: int | None = None, *, dtype: Any = None) -> Tensor:
    """Draw standard normals, in the input's shape and by default its dtype."""
    x = as_tensor(input)
    return randn(x.shape, dtype=x.dtype if dtype is None else dtype, seed=seed)


def randint_like(input: Operand, low: int, high: int, seed: int | None = None, *, dtype: Any = None) -> Tensor:
    """Draw integers from low up to, but without, high, in the input's shape and by default its dtype."""
    x = as_tensor(input)
    return randint(low, high, x.shape, seed, dtype=x.dtype if dtype is None else dtype)


def standard_normal(shape: Sizes, seed: int | None = None) -> Tensor:
    """Draw standard normals."""
    return shared_stream(seed).normal(sizes(shape))


def standard_laplace(shape: Sizes, seed: int | None = None) -> Tensor:
    """Draw from the Laplace distribution of mean 0 and scale 1."""
    return distributions.laplace(shared_stream(seed), sizes(shape))


def normal(shape: Sizes, mean: Operand, stddev: Operand, seed: int | None = None) -> Tensor:
    """Draw normals. The parameters broadcast against the shape, and get gradients."""
    center, scale = map(widened, promote(mean, stddev, floating=True))
    return center + scale * shared_stream(seed).normal(shape_with(shape, center, scale), dtype_of(center))


def laplace(shape: Sizes, mean: Operand, lambda_param: Operand, seed: int | None = None) -> Tensor:
    """Draw from the Laplace distribution of scale `lambda_param`."""
    center, scale = map(widened, promote(mean, lambda_param, floating=True))
    draws = distributions.laplace(shared_stream(seed), shape_with(shape, center, scale), dtype_of(center))
    return center + scale * draws


def uniform(shape: Sizes, minval: Operand, maxval: Operand, seed: int | None = None, dtype: Any = float32) -> Tensor:
    """Draw floats or integers uniformly from minval up to maxval."""
    if kind_of(wanted := _to_numpy(dtype)) == "b":
        raise operator_error(TypeError, "dtype must be floating or an integer, not bool")
    if not is_floating(wanted):
        return distributions.between(shared_stream(seed), shape, minval, maxval, wanted)
    low, high = in_dtype(minval, wanted), in_dtype(maxval, wanted)
    return low + (high - low) * shared_stream(seed).uniform(shape_with(shape, low, high), wanted)


def coin_flips(stream: Stream, input: Operand, p: Operand) -> Tensor:
    """Draw ones with probability p and else zeros, in the input's shape and dtype."""
    x, chance = as_tensor(input), widened(as_float(p))
    if chance.size == 1:
        chance = chance.reshape(())
    if shape_with(x.shape, chance) != x.shape:
        raise operator_error(ValueError, f"p has shape {chance.shape}, which does not broadcast to {x.shape}")
    if isinstance(p, int | float):
        probability(p, "p")
    else:
        require((chance >= 0) & (chance <= 1), ValueError, "p must lie in [0, 1]")
    return convert(stream.uniform(x.shape, dtype_of(chance)) < chance, dtype_of(x))


def bernoulli(input: Operand, p: Operand = 0.5, seed: int | None = None) -> Tensor:
    """Draw ones with probability p and else zeros. The input gives only the shape and the dtype."""
    return coin_flips(shared_stream(None if seed == -1 else seed), input, p)


def gamma(shape: Sizes, alpha: Operand, beta: Operand, seed: int | None = None) -> Tensor:
    """Draw from the gamma distribution of concentration alpha and scale beta."""
    return scaled_gamma(shared_stream(seed), shape, alpha, beta)


def scaled_gamma(stream: Stream, shape: Sizes, alpha: Operand, beta: Operand) -> Tensor:
    """Draw float32 from the gamma distribution of concentration alpha and scale beta."""
    scale = in_dtype(beta, FLOAT64)
    require(scale > 0, ValueError, "beta must be positive, not {}", scale)
    return convert(distributions.gamma(stream, shape_with(shape, scale), alpha) * scale, FLOAT32)


def random_gamma(shape: Sizes, alpha: Operand, seed: int | None = None) -> Tensor:
    """Draw `shape` samples of scale 1 for each concentration in alpha, whose axes come last."""
    x = as_float(alpha)
    return convert(distributions.gamma(shared_stream(seed), sizes(shape) + x.shape, x), dtype_of(x))


def poisson(shape: Sizes, mean: Operand, seed: int | None = None) -> Tensor:
    """Draw int32 counts from the Poisson distribution."""
    return convert(distributions.poisson(shared_stream(seed), shape, mean), INT32)


def random_poisson(shape: Sizes, rate: Operand, seed: int | None = None, dtype: Any = float32) -> Tensor:
    """Draw `shape` counts for each rate, whose axes come last."""
    x = as_tensor(rate)
    return convert(distributions.poisson(shared_stream(seed), sizes(shape) + x.shape, x), _to_numpy(dtype))


def multinomial(input: Operand, num_samples: int, replacement: bool = True, seed: int | None = None) -> Tensor:
    """Draw int32 positions in each row, in proportion to its weights."""
    drawn = distributions.weighted(shared_stream(seed), input, num_samples, flag(replacement, "replacement"))
    return convert(drawn, INT32)


def random_categorical(logits: Operand, num_sample: int, seed: int = 0, dtype: Any = int64) -> Tensor:
    """Draw classes for each row of logits."""
    drawn = distributions.categorical(shared_stream(seed), logits, num_sample)
    return convert(drawn, dtype_of_kind(dtype, INT64, "iu"))


def randperm(n: int, seed: int = 0, offset: int = 0, dtype: Any = int64) -> Tensor:
    """Draw an order of range(n). A seed above 0 or an offset fixes the order, the same on every call."""
    seeds = checked_seed(0 if seed == -1 else seed), checked_seed(offset, "offset")
    (count,) = sizes(extent(n, "n"), "n")
    order = distributions.permutation(private_stream(*seeds) if any(seeds) else shared_stream(), count)
    return convert(order, distributions.exact_dtype(dtype, count))


def shuffled(stream: Stream, input: Operand) -> Tensor:
    """Return the rows in a random order."""
    x = as_tensor(input)
    return take(x, distributions.permutation(stream, len(x)), 0) if x.ndim else x.copy()


def shuffle(x: Operand, seed: int | None = None) -> Tensor:
    """Return the rows in a random order."""
    return shuffled(shared_stream(seed), x)


def choice_with_mask(input_x: Operand, count: int = 256, seed: int | None = None) -> tuple[Tensor, Tensor]:
    """Draw the coordinates of `count` true elements, padded with zeros, and tell which of them are no padding."""
    return distributions.true_coordinates(shared_stream(seed), input_x, positive(count, "count"))


def uniform_candidate_sampler(
    true_classes: Operand,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int = 0,
    remove_accidental_hits: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """Draw classes uniformly. Also return how often each true class, and each drawn one, is expected in a draw."""
    return distributions.candidates(
        shared_stream(seed), true_classes, num_true, num_sampled, unique, range_max, remove_accidental_hits
    )
