"""The layers of convnets.py in PyTorch."""

import convnets
import torch
from torch.nn import functional


def applied(layer, name, weights, x, is_training):
    weight = weights.get(f"{name}.weight")
    match layer:
        case convnets.Convolution():
            return functional.conv2d(x, weight, None, layer.stride, layer.size // 2, groups=layer.groups)
        case convnets.Upsampling():
            return functional.conv_transpose2d(x, weight, stride=2)
        case convnets.BatchNorm():
            statistics = weights[f"{name}.running_mean"], weights[f"{name}.running_var"]
            return functional.batch_norm(x, *statistics, weight, weights[f"{name}.bias"], is_training)
        case convnets.MaxPool():
            return functional.max_pool2d(x, layer.size, layer.stride, layer.padding)
        case convnets.Residual():
            body = forward(layer.body, weights, x, is_training, f"{name}.body.")
            return body.add_(forward(layer.shortcut, weights, x, is_training, f"{name}.shortcut."))
        case convnets.Skip():
            return torch.cat([x, forward(layer.body, weights, x, is_training, f"{name}.body.")], 1)
        case convnets.Head():
            return functional.linear(x.mean((2, 3)), weights[f"{name}.dense.weight"], weights[f"{name}.dense.bias"])
        case convnets.RELU:
            return x.relu_()
        case convnets.RELU6:
            return functional.relu6(x, inplace=True)


def forward(layers, weights, x, is_training=False, prefix=""):
    for number, layer in enumerate(layers):
        x = applied(layer, f"{prefix}{number}", weights, x, is_training)
    return x
