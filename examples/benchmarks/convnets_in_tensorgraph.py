"""The Cells of the layers in convnets.py."""

import convnets

from tensorgraph import nn, ops


class Residual(nn.Cell):
    def __init__(self, body, shortcut):
        super().__init__()
        self.body, self.shortcut = sequence(body), sequence(shortcut)

    def construct(self, x):
        return self.body(x) + self.shortcut(x)


class Skip(nn.Cell):
    def __init__(self, body):
        super().__init__()
        self.body = sequence(body)

    def construct(self, x):
        return ops.cat([x, self.body(x)], 1)


class Head(nn.Cell):
    def __init__(self, inputs, classes):
        super().__init__()
        self.dense = nn.Dense(inputs, classes)

    def construct(self, x):
        return self.dense(x.mean((2, 3)))


def cell_of(layer):
    match layer:
        case convnets.Convolution(inputs, outputs, size, stride, groups):
            return nn.Conv2d(inputs, outputs, size, stride, "pad", size // 2, group=groups)
        case convnets.Upsampling(inputs, outputs):
            return nn.Conv2dTranspose(inputs, outputs, 2, 2)
        case convnets.BatchNorm(channels):
            return nn.BatchNorm2d(channels)
        case convnets.MaxPool(size, stride, padding):
            return nn.MaxPool2d(size, stride, "pad", padding)
        case convnets.Residual(body, shortcut):
            return Residual(body, shortcut)
        case convnets.Skip(body):
            return Skip(body)
        case convnets.Head(inputs, classes):
            return Head(inputs, classes)
        case convnets.RELU:
            return nn.ReLU()
        case convnets.RELU6:
            return nn.ReLU6()


def sequence(layers):
    return nn.SequentialCell([cell_of(layer) for layer in layers])
