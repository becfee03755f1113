"""The workloads as a MindSpore user would write them."""

from types import SimpleNamespace

import networks_in_tensorgraph
import streams_in_tensorgraph
from sweep import function_of
from workloads import DEVICE, EPSILON, SCALE

import tensorgraph as tg
from tensorgraph import nn, ops

VERSION = tg.__version__
from_numpy = tg.Tensor
to_numpy = tg.Tensor.asnumpy


def wait(result):
    tg.runtime.synchronize()


def compiled(function):
    tg.set_context(mode=tg.GRAPH_MODE, device_target=DEVICE)

    class Network(nn.Cell):
        construct = staticmethod(function)

    return Network()


def layer_norm(x, gamma, beta):
    return ops.layer_norm(x, gamma.shape, gamma, beta, EPSILON)


def gaussian_sum(x, y, weights):
    return (ops.exp(-0.5 * ((x[:, None] - y[None]) ** 2).sum(-1)) * weights).sum(1)


FORMS = {
    "tiny_multiply": [lambda x, y: x * y],
    "chain_l2_loss": [lambda x, y: ops.L2Loss()((x * y - x) / (y * y + 1))],
    "bias_gelu": [lambda x, bias: ops.gelu(x + bias, approximate="tanh")],
    "masked_softmax": [lambda scores, mask: ops.softmax(ops.where(mask, scores * SCALE, -1e9))],
    "residual_layer_norm": [lambda x, residual, gamma, beta: layer_norm(x + residual, gamma, beta)],
    "layer_norm_gradient": [ops.GradOperation(get_all=True, sens_param=True)(layer_norm)],
    "gaussian_sum": [gaussian_sum],
    "matmul": [ops.matmul],
    "conv_relu": [lambda x, filters: ops.relu(ops.conv2d(x, filters, pad_mode="same"))],
}


def networks(name, weights):
    yield networks_in_tensorgraph.build(name, {key: x.asnumpy() for key, x in weights().items()})


def stream(name, weights):
    tg.set_context(mode=tg.GRAPH_MODE, device_target=DEVICE)
    return streams_in_tensorgraph.build(name, weights)


def trace_count():
    return tg.stats()["traces"]


def batch_norm(x, gamma, beta):
    return ops.batch_norm(x, ops.zeros_like(gamma), ops.ones_like(gamma), gamma, beta, training=True, eps=EPSILON)


def gather(table, indices):
    return ops.gather(table, indices, 0)


OPERATORS = SimpleNamespace(
    softmax=ops.softmax,
    layer_norm=layer_norm,
    batch_norm=batch_norm,
    batch_norm_gradient=ops.GradOperation(get_all=True, sens_param=True)(batch_norm),
    gather=gather,
    embedding_gradient=ops.GradOperation(sens_param=True)(gather),
    dense=ops.dense,
    conv_relu=FORMS["conv_relu"][0],
)


def sweep_form(case):
    return compiled(function_of(case, OPERATORS))
