"""The workloads in PyTorch, on its fused built-in kernels. Where there are several forms, the fastest counts."""

from types import SimpleNamespace

import networks_in_torch
import streams_in_torch
import torch
from contenders import CORES
from convnets import CONVNETS
from sweep import function_of
from tiny_operators import WEIGHT
from torch.nn import functional
from workloads import DEVICE, EPSILON, SCALE

torch.set_grad_enabled(False)
torch.set_num_threads(CORES)
torch.backends.cudnn.allow_tf32 = False
VERSION = torch.__version__


def from_numpy(array):
    return torch.tensor(array, device="cuda" if DEVICE == "GPU" else "cpu")


def to_numpy(tensor):
    return tensor.cpu().numpy()


def wait(result):
    if DEVICE == "GPU":
        torch.cuda.synchronize()


def compiled(function):
    return function


def layer_norm_gradient(x, gamma, beta, dy):
    _, mean, scale = torch.native_layer_norm(x, gamma.shape, gamma, beta, EPSILON)
    return torch.ops.aten.native_layer_norm_backward(dy, x, gamma.shape, mean, scale, gamma, beta, [True] * 3)


def by_coordinate(x, y, weights):
    rows = y.T.contiguous()
    return (torch.exp(-0.5 * sum((x[:, k, None] - rows[k]) ** 2 for k in range(3))) * weights).sum(1)


FORMS = {
    "tiny_multiply": [lambda x, y: x * y],
    "chain_l2_loss": [lambda x, y: (((x * y - x) / (y * y + 1)) ** 2).sum() / 2],
    "bias_gelu": [lambda x, bias: functional.gelu(x + bias, approximate="tanh")],
    "masked_softmax": [lambda scores, mask: torch.softmax(torch.where(mask, scores * SCALE, -1e9), -1)],
    "residual_layer_norm": [
        lambda x, residual, gamma, beta: functional.layer_norm(x + residual, gamma.shape, gamma, beta, EPSILON)
    ],
    "layer_norm_gradient": [layer_norm_gradient],
    "gaussian_sum": [
        lambda x, y, w: (torch.exp(-0.5 * ((x[:, None] - y[None]) ** 2).sum(-1)) * w).sum(1),
        by_coordinate,
        lambda x, y, w: torch.exp(x @ y.T - 0.5 * (x * x).sum(1)[:, None] - 0.5 * (y * y).sum(1)) @ w,
    ],
    "matmul": [torch.matmul],
    "conv_relu": [lambda x, filters: functional.conv2d(x, filters, padding=1).relu_()],
}


def layouts_of(name):
    has_images = name in (*CONVNETS, "step_lenet", "resnet18")
    return [torch.contiguous_format, torch.channels_last] if has_images else [torch.contiguous_format]


def networks(name, weights):
    for layout in layouts_of(name):
        yield networks_in_torch.build(name, weights(), compiled, layout)


def stream(name, weights, compiled=compiled):
    return streams_in_torch.build(name, {key: from_numpy(array) for key, array in weights.items()}, compiled)


def tiny_operator(name, with_gradient):
    dense = torch.nn.Linear(*WEIGHT.shape[::-1]).requires_grad_(False)
    dense.weight.data, dense.bias.data = from_numpy(WEIGHT), from_numpy(WEIGHT[:, 0] ** 0)
    functions = {"add": lambda x: x + x, "gelu": functional.gelu, "softmax": lambda x: x.softmax(-1), "Dense": dense}
    function = functions.get(name, lambda x: x[1])

    def gradient(x):
        return torch.autograd.grad(function(x.requires_grad_()).square().sum(), x)[0]

    torch.set_grad_enabled(with_gradient)
    return gradient if with_gradient else function


def batch_norm_gradient(x, gamma, beta, dy):
    _, mean, scale = torch.native_batch_norm(x, gamma, beta, None, None, True, 0.1, EPSILON)
    return torch.ops.aten.native_batch_norm_backward(dy, x, gamma, None, None, mean, scale, True, EPSILON, [True] * 3)


def embedding_gradient(table, indices, dy):
    return torch.ops.aten.embedding_dense_backward(dy, indices, len(table), -1, False)


OPERATORS = SimpleNamespace(
    softmax=lambda x: torch.softmax(x, -1),
    layer_norm=lambda x, gamma, beta: functional.layer_norm(x, gamma.shape, gamma, beta, EPSILON),
    batch_norm=lambda x, gamma, beta: functional.batch_norm(x, None, None, gamma, beta, True, eps=EPSILON),
    batch_norm_gradient=batch_norm_gradient,
    gather=lambda table, indices: functional.embedding(indices, table),
    embedding_gradient=embedding_gradient,
    dense=functional.linear,
    conv_relu=FORMS["conv_relu"][0],
)


def sweep_form(case):
    return function_of(case, OPERATORS)
