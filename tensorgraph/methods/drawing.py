"""The methods that draw random numbers."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..errors import operator_error
from ..frontend.tensor.promotion import INT64, Operand, convert, widened
from ..frontend.tensor.tensor import Tensor, dtype_of
from ..kernels.language.dtypes import compute_dtype, float_limits, is_floating, is_integral
from ..operators.arguments import above_zero, not_negative, real
from ..operators.math import elementary
from ..operators.random import distributions, sampling
from ..operators.random import generator as streams
from .in_place import replaced


def _floating_dtype(x: Tensor) -> np.dtype:
    if not is_floating(dtype_of(x)):
        raise operator_error(TypeError, f"needs a floating dtype, not {dtype_of(x)}")
    return dtype_of(x)


def _number(value: Any, name: str) -> Any:
    """Return an argument that must be a number, or a tensor that holds one."""
    number = value.item() if isinstance(value, Tensor) else value
    number = int(number) if isinstance(number, bool) else number
    real(number, name)
    return number


def _normals(x: Tensor, mean: float, std: float, generator: Any) -> Tensor:
    draws = streams.stream_of(generator).normal(x.shape, compute_dtype(_floating_dtype(x)))
    return draws * not_negative(std, "std") + real(mean, "mean")


class DrawingMethods:
    """A part of Tensor. The draws take the tensor's shape and dtype, and those with an underscore replace its value."""

    __slots__ = ()

    def bernoulli(self: Any, *, generator: Any = None) -> Tensor:
        """Draw ones with this tensor's elements as their probabilities, and else zeros."""
        return sampling.coin_flips(streams.stream_of(generator), self, self)

    def bernoulli_(self: Any, p: Operand = 0.5, *, generator: Any = None) -> Tensor:
        """Fill with ones at probability p, and else with zeros."""
        return replaced(self, sampling.coin_flips(streams.stream_of(generator), self, p))

    def uniform(self: Any, from_: Any = 0.0, to: Any = 1.0, generator: Any = None) -> Tensor:
        """Draw uniformly from `from_` up to `to`."""
        low, high = _number(from_, "from_"), _number(to, "to")
        if low > high:
            raise operator_error(ValueError, f"from_ is {low}, which is above to, {high}")
        fractions = widened(streams.stream_of(generator).uniform(self.shape, _floating_dtype(self)))
        return convert(fractions * (high - low) + low, dtype_of(self))

    def uniform_(self: Any, from_: Any = 0, to: Any = 1, *, generator: Any = None) -> Tensor:
        """Fill uniformly from `from_` up to `to`."""
        return replaced(self, self.uniform(from_, to, generator))

    def normal_(self: Any, mean: float = 0, std: float = 1, *, generator: Any = None) -> Tensor:
        """Fill with normals."""
        return replaced(self, _normals(self, mean, std, generator))

    def log_normal(self: Any, mean: float = 1.0, std: float = 2.0) -> Tensor:
        """Draw numbers whose logarithms are normal, with this mean and standard deviation."""
        return convert(elementary.exp(_normals(self, mean, std, None)), dtype_of(self))

    def exponential_(self: Any, lambd: float = 1, *, generator: Any = None) -> Tensor:
        """Fill from the exponential distribution of rate `lambd`."""
        draws = streams.stream_of(generator).exponential(self.shape, compute_dtype(_floating_dtype(self)))
        return replaced(self, draws / above_zero(lambd, "lambd"))

    def cauchy(self: Any, median: float = 0.0, sigma: float = 1.0) -> Tensor:
        """Draw from the Cauchy distribution."""
        fractions = streams.stream_of(None).uniform(self.shape, compute_dtype(_floating_dtype(self)), is_open=True)
        draws = elementary.tan((fractions - 0.5) * math.pi) * above_zero(sigma, "sigma") + real(median, "median")
        return convert(draws, dtype_of(self))

    def random_(self: Any, from_: Any = 0, to: Any = None, *, generator: Any = None) -> Tensor:
        """Fill with whole numbers from `from_` up to `to`, by default as far as the dtype holds them all."""
        dtype = dtype_of(self)
        if to is not None:
            high = int(_number(to, "to"))
        elif is_floating(dtype):
            high = 2 ** (float_limits(dtype).nmant + 1) + 1
        else:
            high = np.iinfo(dtype).max + 1 if is_integral(dtype) else 2
        low, whole = int(_number(from_, "from_")), dtype if is_integral(dtype) else INT64
        return replaced(
            self, convert(distributions.between(streams.stream_of(generator), self.shape, low, high, whole), dtype)
        )
