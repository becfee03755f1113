"""Activations, normalization and losses."""

from ...functions.activations import (
    elu,
    gelu,
    hardsigmoid,
    hardswish,
    leaky_relu,
    logsigmoid,
    mish,
    relu,
    relu6,
    selu,
    sigmoid,
    silu,
    softplus,
    softsign,
)
from ...functions.linear import bias_add
from ...functions.normalization import layer_norm, log_softmax, softmax
