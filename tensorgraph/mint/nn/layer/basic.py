"""Linear layers, embeddings and dropout."""

from typing import Any

from ....common.initializer import Normal
from ....errors import operator_error
from ....frontend.tensor.parameter import Parameter
from ....frontend.tensor.tensor import Tensor
from ....nn import Identity
from ....operators.arguments import between, flag, positive
from ....operators.nn.dropouts import probability
from .. import functional
from ._layer import Layer, new_parameter, uniform_for

__all__ = ["Dropout", "Dropout2d", "Embedding", "Identity", "Linear"]


class Linear(Layer):
    """x @ weight.T + bias. Weight and bias start uniform in ±1 / sqrt(in_features)."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        weight_init: Any = None,
        bias_init: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.in_features = positive(in_features, "in_features")
        self.out_features = positive(out_features, "out_features")
        self.has_bias = flag(bias, "bias")
        shape = self.out_features, self.in_features
        self.weight = new_parameter(uniform_for(shape) if weight_init is None else weight_init, shape, dtype)
        self.bias = None
        if bias:
            self.bias = new_parameter(uniform_for(shape) if bias_init is None else bias_init, shape[:1], dtype)

    def construct(self, input: Tensor) -> Tensor:
        """Transform the last axis."""
        return functional.linear(input, self.weight, self.bias)


class Embedding(Layer):
    """A table of vectors, which start as standard normals. Row `padding_idx` starts as zeros, and gets no gradient."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        if flag(sparse, "sparse"):
            raise operator_error(ValueError, "does not support sparse=True; its gradient is always dense")
        self.num_embeddings = positive(num_embeddings, "num_embeddings")
        self.embedding_dim = positive(embedding_dim, "embedding_dim")
        if padding_idx is not None:
            between(padding_idx, "padding_idx", -num_embeddings, num_embeddings - 1)
        self.padding_idx, self.max_norm, self.norm_type = padding_idx, max_norm, norm_type
        self.scale_grad_by_freq = flag(scale_grad_by_freq, "scale_grad_by_freq")
        shape = self.num_embeddings, self.embedding_dim
        if _weight is None:
            self.weight = new_parameter(Normal(1.0), shape, dtype, not _freeze)
            if padding_idx is not None:
                self.weight[padding_idx] = 0
        elif _weight.shape == shape:
            self.weight = Parameter(_weight, requires_grad=not _freeze)
        else:
            raise operator_error(ValueError, f"_weight must have shape {shape}, not {_weight.shape}")

    def construct(self, input: Tensor) -> Tensor:
        """Return the vector of each index."""
        return functional.embedding(
            input, self.weight, self.padding_idx, self.max_norm, self.norm_type, self.scale_grad_by_freq
        )


class Dropout(Layer):
    """In training, zeroes each element with probability p, and scales the others by 1 / (1 - p)."""

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__()
        self.p, self.inplace = probability(p, "p"), flag(inplace, "inplace")

    def construct(self, input: Tensor) -> Tensor:
        """Return what is left."""
        return functional.dropout(input, self.p, True, self.inplace) if self.training and self.p else input


class Dropout2d(Layer):
    """In training, zeroes each channel with probability p, and scales the others by 1 / (1 - p)."""

    def __init__(self, p: float = 0.5) -> None:
        super().__init__()
        self.p = probability(p, "p")

    def construct(self, input: Tensor) -> Tensor:
        """Return what is left."""
        return functional.dropout2d(input, self.p, self.training)
