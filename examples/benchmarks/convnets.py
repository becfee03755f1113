"""The convolutional networks as lists of layers, from which each library builds its own.

A weight's name is its layer's place in the lists, as in "4.body.0.weight".
"""

from typing import NamedTuple

RELU, RELU6 = "relu", "relu6"


class Convolution(NamedTuple):
    inputs: int
    outputs: int
    size: int
    stride: int = 1
    groups: int = 1


class Upsampling(NamedTuple):
    """A transposed convolution that doubles an image's sides."""

    inputs: int
    outputs: int


class BatchNorm(NamedTuple):
    channels: int


class MaxPool(NamedTuple):
    size: int
    stride: int
    padding: int


class Residual(NamedTuple):
    """The sum of two lists' results."""

    body: list
    shortcut: list


class Skip(NamedTuple):
    """The input's channels, followed by those of the body's result."""

    body: list


class Head(NamedTuple):
    """A dense layer on the mean of each channel."""

    inputs: int
    classes: int


def normalized(inputs, outputs, size, stride=1, groups=1):
    return [Convolution(inputs, outputs, size, stride, groups), BatchNorm(outputs)]


def residual_block(body, inputs, outputs, stride):
    return [Residual(body, normalized(inputs, outputs, 1, stride) if inputs != outputs else []), RELU]


def resnet20():
    layers, inputs = [*normalized(3, 16, 3), RELU], 16
    for outputs in [16] * 3 + [32] * 3 + [64] * 3:
        stride = outputs // inputs
        body = [*normalized(inputs, outputs, 3, stride), RELU, *normalized(outputs, outputs, 3)]
        layers += residual_block(body, inputs, outputs, stride)
        inputs = outputs
    return [*layers, Head(inputs, 10)]


def resnet50():
    layers, inputs = [*normalized(3, 64, 7, 2), RELU, MaxPool(3, 2, 1)], 64
    for width, blocks, first_stride in [(64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)]:
        for stride in [first_stride] + [1] * (blocks - 1):
            body = [*normalized(inputs, width, 1), RELU, *normalized(width, width, 3, stride), RELU]
            layers += residual_block(body + normalized(width, 4 * width, 1), inputs, 4 * width, stride)
            inputs = 4 * width
    return [*layers, Head(inputs, 1000)]


def mobilenet_v2(classes):
    layers, inputs = [*normalized(3, 32, 3, 2), RELU6], 32
    stages = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)]
    for expansion, outputs, blocks, first_stride in stages:
        for stride in [first_stride] + [1] * (blocks - 1):
            width = expansion * inputs
            body = [*normalized(inputs, width, 1), RELU6] if expansion > 1 else []
            body += [*normalized(width, width, 3, stride, groups=width), RELU6, *normalized(width, outputs, 1)]
            layers += [Residual(body, [])] if inputs == outputs else body
            inputs = outputs
    return [*layers, *normalized(inputs, 1280, 1), RELU6, Head(1280, classes)]


def unet():
    def two_convolutions(inputs, outputs):
        return [*normalized(inputs, outputs, 3), RELU, *normalized(outputs, outputs, 3), RELU]

    layers = two_convolutions(64, 128)
    for inputs, width in [(32, 64), (16, 32), (3, 16)]:  # From the bottom of the U outwards.
        lower = Skip([MaxPool(2, 2, 0), *layers, Upsampling(2 * width, width)])
        layers = [*two_convolutions(inputs, width), lower, *two_convolutions(2 * width, width)]
    return [*layers, Convolution(16, 2, 1)]


CONVNETS = {
    "resnet50": resnet50(),
    "mobilenet_v2": mobilenet_v2(1000),
    "unet": unet(),
    "step_resnet20": resnet20(),
    "step_mobilenet_v2": mobilenet_v2(10),
}


def shapes_of(layers, prefix=""):
    """Return the shapes of the layers' weights."""
    shapes = {}
    for number, layer in enumerate(layers):
        name = f"{prefix}{number}"
        match layer:
            case Convolution(inputs, outputs, size, _, groups):
                shapes[f"{name}.weight"] = outputs, inputs // groups, size, size
            case Upsampling(inputs, outputs):
                shapes[f"{name}.weight"] = inputs, outputs, 2, 2
            case BatchNorm(channels):
                shapes |= {f"{name}.{kind}": (channels,) for kind in ("weight", "bias", "running_mean", "running_var")}
            case Residual(body, shortcut):
                shapes |= shapes_of(body, f"{name}.body.") | shapes_of(shortcut, f"{name}.shortcut.")
            case Skip(body):
                shapes |= shapes_of(body, f"{name}.body.")
            case Head(inputs, classes):
                shapes |= {f"{name}.dense.weight": (classes, inputs), f"{name}.dense.bias": (classes,)}
    return shapes
