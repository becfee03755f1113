"""New tensors: filled, or drawn from a `Generator`."""

from __future__ import annotations

from typing import Any

from ..dtype import _to_numpy
from ..errors import operator_error
from ..frontend.tensor.promotion import BOOL, FLOAT32, INT64, Operand, as_tensor, convert, promote
from ..frontend.tensor.tensor import Tensor, dtype_of
from ..kernels.language.dtypes import compute_dtype, is_integral
from ..operators.arguments import check_device, extent, flag, not_negative, sizes, spread_out
from ..operators.host import require
from ..operators.random import distributions
from ..operators.random.distributions import dtype_of_kind
from ..operators.random.generator import stream_of
from ..operators.random.sampling import Sizes
from ..operators.shape import creation


def _own_dtype(x: Tensor, dtype: Any) -> Any:
    return x.dtype if dtype is None else dtype


def _shape(extents: tuple[Any, ...], size: Sizes | None) -> tuple[int, ...]:
    """Return a shape that was given whole, extent by extent, or as `size`."""
    if extents and size is not None:
        raise operator_error(TypeError, "takes the size by position or by keyword, not both")
    return sizes(spread_out(extents) if size is None else size, "size")


def zeros(size: Any, *, dtype: Any = None) -> Tensor:
    """Return zeros, float32 by default."""
    return creation.zeros(size, dtype)


def ones(size: Any, *, dtype: Any = None) -> Tensor:
    """Return ones, float32 by default."""
    return creation.ones(size, dtype)


def full(size: Any, fill_value: Operand, *, dtype: Any = None) -> Tensor:
    """Return a tensor that holds one value everywhere. That may come in a tensor of one element."""
    is_lone = isinstance(fill_value, Tensor) and fill_value.size == 1
    return creation.full(size, as_tensor(fill_value).reshape(()) if is_lone else fill_value, dtype=dtype)


def empty(*extents: Any, size: Sizes | None = None, dtype: Any = None, device: str | None = None) -> Tensor:
    """Return a tensor to be filled later. It holds zeros, and is float32 by default."""
    check_device(device)
    return creation.zeros(_shape(extents, size), dtype)


def empty_like(input: Operand, *, dtype: Any = None, device: str | None = None) -> Tensor:
    """Return `empty` in the input's shape and by default its dtype."""
    check_device(device)
    return creation.zeros_like(input, dtype=dtype)


def meshgrid(*tensors: Any, indexing: str | None = None) -> tuple[Tensor, ...]:
    """Spread each vector along an axis of its own. With "xy" rather than "ij", the first two axes change places."""
    vectors = tensors[0] if len(tensors) == 1 and isinstance(tensors[0], tuple | list) else tensors
    return creation.meshgrid(*vectors, indexing="ij" if indexing is None else indexing)


def rand(*extents: Any, size: Sizes | None = None, generator: Any = None, dtype: Any = None) -> Tensor:
    """Draw uniformly from [0, 1)."""
    return stream_of(generator).uniform(_shape(extents, size), dtype_of_kind(dtype, FLOAT32, "f"))


def randn(*extents: Any, size: Sizes | None = None, generator: Any = None, dtype: Any = None) -> Tensor:
    """Draw standard normals."""
    return stream_of(generator).normal(_shape(extents, size), dtype_of_kind(dtype, FLOAT32, "f"))


def rand_like(input: Operand, *, dtype: Any = None) -> Tensor:
    """Draw uniformly from [0, 1), in the input's shape and by default its dtype."""
    x = as_tensor(input)
    return rand(x.shape, dtype=_own_dtype(x, dtype))


def randn_like(input: Operand, *, dtype: Any = None) -> Tensor:
    """Draw standard normals, in the input's shape and by default its dtype."""
    x = as_tensor(input)
    return randn(x.shape, dtype=_own_dtype(x, dtype))


def randint(
    low: Any = None, high: Any = None, size: Sizes | None = None, *, generator: Any = None, dtype: Any = None
) -> Tensor:
    """Draw whole numbers from `low`, which may be left out for 0, up to `high`. They are int64 by default."""
    given = [argument for argument in (low, high, size) if argument is not None]
    if len(given) < 2:
        raise operator_error(TypeError, "takes (high, size) or (low, high, size)")
    low, high, shape = given if len(given) == 3 else (0, *given)
    wanted = INT64 if dtype is None else _to_numpy(dtype)
    bounds = extent(low, "low"), extent(high, "high")
    if wanted == BOOL and not 0 <= bounds[0] < bounds[1] <= 2:
        raise operator_error(ValueError, f"the range from {low} to {high} is empty, or does not fit bool")
    whole = wanted if is_integral(wanted) else INT64
    return convert(distributions.between(stream_of(generator), shape, *bounds, whole), wanted)


def randint_like(input: Operand, low: Any = None, high: Any = None, *, dtype: Any = None) -> Tensor:
    """Do as `randint`, in the input's shape and by default its dtype."""
    x = as_tensor(input)
    if low is None and high is None:
        raise operator_error(TypeError, "takes (input, high) or (input, low, high)")
    return randint(low, high, x.shape, dtype=_own_dtype(x, dtype))


def randperm(n: int, *, generator: Any = None, dtype: Any = None) -> Tensor:
    """Draw an order of range(n), as int64 by default."""
    count = extent(n, "n", 0)
    wanted = distributions.exact_dtype(INT64 if dtype is None else dtype, count)
    return convert(distributions.permutation(stream_of(generator), count), wanted)


def normal(mean: Operand = 0.0, std: Operand = 1.0, size: Sizes | None = None, generator: Any = None) -> Tensor:
    """Draw normals. The parameters broadcast against each other and against `size`."""
    center, scale = promote(mean, std, floating=True)
    if isinstance(std, int | float):
        not_negative(std, "std")
    else:
        require(~(scale < 0), ValueError, "std must not be negative, but holds {}", scale)
    shape, dtype = distributions.shape_with(() if size is None else size, center, scale), dtype_of(center)
    return convert(center + scale * stream_of(generator).normal(shape, compute_dtype(dtype)), dtype)


def bernoulli(input: Operand, *, generator: Any = None) -> Tensor:
    """Draw ones with the input's elements as their probabilities, and else zeros."""
    return as_tensor(input).bernoulli(generator=generator)


def multinomial(input: Operand, num_samples: int, replacement: bool = False, *, generator: Any = None) -> Tensor:
    """Draw int64 positions in each row, in proportion to its weights."""
    drawn = distributions.weighted(stream_of(generator), input, num_samples, flag(replacement, "replacement"))
    return convert(drawn, INT64)
