"""The workloads under `jax.jit`. Where there are several forms, the fastest counts."""

from types import SimpleNamespace

import jax
import jax.numpy as jnp
import networks_in_jax
import numpy as np
from sweep import function_of
from workloads import DEVICE, EPSILON, SCALE

jax.config.update("jax_default_matmul_precision", "highest")  # On a GPU the default is TF32.
VERSION = jax.__version__
to_numpy = np.asarray
compiled = jax.jit


def from_numpy(array):
    return jax.device_put(array, jax.devices(DEVICE.lower())[0])


def wait(result):
    (result[0] if isinstance(result, tuple) else result).block_until_ready()


def layer_norm(x, gamma, beta):
    centered = x - x.mean(-1, keepdims=True)
    return centered * jax.lax.rsqrt((centered * centered).mean(-1, keepdims=True) + EPSILON) * gamma + beta


def standardized(x, gamma, beta):
    return jax.nn.standardize(x, epsilon=EPSILON) * gamma + beta


def gradient_of(function):
    return lambda x, gamma, beta, dy: jax.vjp(function, x, gamma, beta)[1](dy)


FORMS = {
    "tiny_multiply": [lambda x, y: x * y],
    "chain_l2_loss": [lambda x, y: (((x * y - x) / (y * y + 1)) ** 2).sum() / 2],
    "bias_gelu": [lambda x, bias: jax.nn.gelu(x + bias, approximate=True)],
    "masked_softmax": [
        lambda scores, mask: jax.nn.softmax(jnp.where(mask, scores * SCALE, -1e9)),
        lambda scores, mask: jax.nn.softmax(scores * SCALE, where=mask),
    ],
    "residual_layer_norm": [
        lambda x, residual, gamma, beta: layer_norm(x + residual, gamma, beta),
        lambda x, residual, gamma, beta: standardized(x + residual, gamma, beta),
    ],
    "layer_norm_gradient": [gradient_of(layer_norm), gradient_of(standardized)],
    "gaussian_sum": [
        lambda x, y, w: (jnp.exp(-0.5 * ((x[:, None] - y[None]) ** 2).sum(-1)) * w).sum(1),
        lambda x, y, w: (jnp.exp(-0.5 * sum((x[:, k, None] - y[:, k]) ** 2 for k in range(3))) * w).sum(1),
        lambda x, y, w: jnp.exp(x @ y.T - 0.5 * (x * x).sum(1)[:, None] - 0.5 * (y * y).sum(1)) @ w,
    ],
    "matmul": [jnp.matmul],
    "conv_relu": [lambda x, filters: jax.nn.relu(jax.lax.conv(x, filters, (1, 1), "SAME"))],
}


def networks(name, weights):
    yield networks_in_jax.build(name, weights())


def batch_norm(x, gamma, beta):
    return jax.nn.standardize(x, (0, 2, 3), epsilon=EPSILON) * gamma[:, None, None] + beta[:, None, None]


OPERATORS = SimpleNamespace(
    softmax=jax.nn.softmax,
    layer_norm=layer_norm,
    batch_norm=batch_norm,
    batch_norm_gradient=gradient_of(batch_norm),
    gather=lambda table, indices: table[indices],
    embedding_gradient=lambda table, indices, dy: jnp.zeros_like(table).at[indices].add(dy),
    dense=lambda x, weight, bias: x @ weight.T + bias,
    conv_relu=FORMS["conv_relu"][0],
)


def sweep_form(case):
    jax.config.update("jax_enable_x64", case.dtype == "float64")  # Otherwise JAX narrows the inputs in silence.
    return compiled(function_of(case, OPERATORS))
