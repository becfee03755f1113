"""Convolution, pooling and normalization layers, against loops over windows in float64."""

import itertools
import math

import numpy as np
import pytest
from helpers import check, finite_differences, samples, uniform

import tensorgraph as tg
from tensorgraph import Tensor, nn, ops
from tensorgraph.ops.operations import _grad_ops as G


def correlated(x, w, stride, widths, dilation=1, groups=1):
    whole = np.pad(x.astype(np.float64), [(0, 0), (0, 0), *widths])
    spans = [(size - 1) * dilation + 1 for size in w.shape[2:]]
    counts = [(extent - span) // stride + 1 for extent, span in zip(whole.shape[2:], spans, strict=True)]
    result = np.zeros((len(x), len(w), *counts))
    for example, channel, *at in np.ndindex(result.shape):
        first = channel // (len(w) // groups) * w.shape[1]
        window = [slice(n * stride, n * stride + span, dilation) for n, span in zip(at, spans, strict=True)]
        result[example, channel, *at] = (whole[example, first : first + w.shape[1], *window] * w[channel]).sum()
    return result


def pooled(x, reduce, *bounds):
    """Reduce each box that takes one (start, end) from each axis's list."""
    boxes = [x[:, :, *(slice(*ends) for ends in box)] for box in itertools.product(*bounds)]
    values = [reduce(box.reshape(*x.shape[:2], -1), axis=-1) for box in boxes]
    return np.stack(values, -1).reshape(*x.shape[:2], *map(len, bounds))


@pytest.mark.parametrize(
    ("kind", "space", "options", "widths"),
    [
        (nn.Conv1d, (8,), {"stride": 2}, [(0, 1)]),
        (nn.Conv2d, (5, 6), {"dilation": 2, "group": 4}, [(2, 2), (2, 2)]),
        (nn.Conv2d, (4, 4), {"pad_mode": "pad", "padding": (0, 1, 2, 0), "group": 2}, [(0, 1), (2, 0)]),
        (nn.Conv3d, (3, 4, 5), {"pad_mode": "valid"}, [(0, 0)] * 3),
    ],
)
def test_convolution(kind, space, options, widths):
    layer, x = kind(4, 8, 3, has_bias=True, **options), uniform((2, 4, *space))
    weight = layer.weight.asnumpy()[:, :, 0] if kind is nn.Conv1d else layer.weight.asnumpy()
    want = correlated(x, weight, options.get("stride", 1), widths, options.get("dilation", 1), layer.group)
    check(layer(Tensor(x)), want + layer.bias.asnumpy().reshape(-1, *[1] * len(space)))
    assert 0.8 < abs(weight).max() * math.sqrt(weight[0].size) <= 1


@pytest.mark.parametrize(
    ("kind", "rank", "options", "extent", "widths"),
    [
        (nn.Conv1dTranspose, 1, {}, 6, (0, 1)),
        (nn.Conv2dTranspose, 2, {"pad_mode": "valid", "group": 2}, 7, (0, 0)),
        (nn.Conv3dTranspose, 3, {"pad_mode": "pad", "padding": 1, "output_padding": 1}, 6, (1, 1)),
    ],
)
def test_transposed_convolution_is_the_adjoint(kind, rank, options, extent, widths):
    layer = kind(4, 2, 3, 2, dtype=tg.float64, **options)
    x, probe = samples((1, 4, *[3] * rank), (1, 2, *[extent] * rank), dtype="float64")
    weight = layer.weight.asnumpy().reshape(4, -1, *[3] * rank)
    want = (correlated(probe, weight, 2, [widths] * rank, groups=layer.group) * x).sum()
    check((layer(Tensor(x)) * probe).sum(), want, "float64", scale=10)


def test_output_padding_of_the_image_layer_is_zeros():
    layer = nn.Conv2dTranspose(1, 1, 2, 2, "pad", output_padding=(0, 1), has_bias=True, weight_init=1, bias_init=2)
    check(layer(ops.ones((1, 1, 1, 1))), [[[[3, 3, 0], [3, 3, 0]]]])


def test_depthwise_operator():
    x, w = samples((1, 2, 4, 4), (3, 2, 2, 2))
    want = [correlated(x[:, [c]], w[:, [c]], 1, [(0, 0)] * 2) for c in range(2)]
    check(ops.DepthwiseConv2dNative(3, 2)(Tensor(x), Tensor(w)), np.concatenate(want, 1), scale=4)


def test_channels_last():
    x, w = samples((2, 3, 5, 4), (2, 3, 3, 3))
    last = Tensor(np.moveaxis(x, 1, 3))
    conv = nn.Conv2d(3, 2, 3, weight_init=Tensor(np.moveaxis(w, 1, 3)), data_format="NHWC")
    check(conv(last), np.moveaxis(correlated(x, w, 1, [(1, 1)] * 2), 1, 3), scale=8)
    halves = [(0, 2), (2, 4)]
    check(nn.MaxPool2d(2, 2, data_format="NHWC")(last), np.moveaxis(pooled(x, np.max, halves, halves), 1, 3))
    check(nn.BatchNorm2d(3, data_format="NHWC").set_train()(last), np.moveaxis(standardized(x, (0, 2, 3)), 1, 3))
    values, indices = ops.MaxPoolWithArgmax(2, 2, data_format="NHWC")(last)
    check(values[1], last[1].asnumpy().ravel()[indices[1].asnumpy()])


@pytest.mark.parametrize(
    ("layer", "reduce", "bounds"),
    [
        (nn.MaxPool1d(2, 2, "pad", ceil_mode=True), np.max, [(0, 2), (2, 4), (4, 5)]),
        (nn.MaxPool1d(2, 2, "pad", 1, ceil_mode=True), np.max, [(0, 1), (1, 3), (3, 5)]),
        (nn.MaxPool1d(2, 1, "pad", dilation=3), np.max, [(0, 4, 3), (1, 5, 3)]),
        (nn.AvgPool1d(4, 2, "same"), np.mean, [(0, 3), (1, 5), (3, 5)]),
        (nn.AvgPool1d(2, 2, ceil_mode=True), np.mean, [(0, 2), (2, 4), (4, 5)]),
        (nn.AvgPool1d(3, 2, "pad", 1), lambda box, axis: box.sum(axis) / 3, [(0, 2), (1, 4), (3, 5)]),
        (nn.LPPool1d(2, 2), np.linalg.norm, [(0, 2), (2, 4)]),
        (nn.AdaptiveMaxPool1d(3), np.max, [(0, 2), (1, 4), (3, 5)]),
        (nn.AdaptiveAvgPool1d(6), np.mean, [(0, 1), (0, 2), (1, 3), (2, 4), (3, 5), (4, 5)]),
    ],
)
def test_pools(layer, reduce, bounds):
    x = uniform((2, 3, 5))
    check(layer(Tensor(x)), pooled(x.astype(np.float64), reduce, bounds))
    check(layer(Tensor(x[0])), pooled(x.astype(np.float64), reduce, bounds)[0])


def test_divisors():
    x = ops.ones((1, 1, 1, 1, 3))
    check(nn.AvgPool3d((1, 1, 3), 1, "same")(x).ravel(), [2 / 3, 1, 2 / 3])
    check(nn.AvgPool3d((1, 1, 2), divisor_override=8)(x).ravel(), [0.25, 0.25])


def test_indices_lead_back():
    x = uniform((2, 2, 5, 4))
    for pool in nn.AdaptiveMaxPool2d((2, 3), True), nn.MaxPool2d(3, 2, "pad", 1, return_indices=True):
        values, indices = pool(Tensor(x))
        picked = np.take_along_axis(x.reshape(2, 2, -1), indices.asnumpy().reshape(2, 2, -1), 2)
        check(values, picked.reshape(values.shape))
    kept = np.isin(x, values.asnumpy())
    check(nn.MaxUnpool2d(3, 2, 1)(values, indices, x.shape), x * kept)


def test_padding_never_wins_a_tie():
    values, indices = ops.max_pool2d(Tensor(np.zeros((1, 1, 1, 4), np.uint8)), (1, 3), 2, (0, 1), return_indices=True)
    check(values.ravel(), [0, 0], "uint8")
    check(indices.ravel(), [0, 1], "int64")


def test_gradient_operators():
    x, dy, scale = samples((2, 2, 4, 4), (2, 2, 2, 2), (2,), dtype="float64")
    halves, thirds = [(0, 2), (2, 4)], [(0, 3), (2, 4)]

    def gradient(function, array, seed=dy):
        return finite_differences(lambda a: (function(a) * seed).sum(), [array])[0]

    def close(got, want):
        np.testing.assert_allclose(got.asnumpy(), want, atol=1e-7)

    values, indices = ops.MaxPoolWithArgmax(3, 2, "same")(x)
    want = gradient(lambda a: pooled(a, np.max, thirds, thirds), x)
    close(G.MaxPoolGrad(3, 2, "same")(x, values, dy), want)
    close(G.MaxPoolGradWithArgmax(3, 2, "same")(x, dy, indices), want)
    want = gradient(lambda a: pooled(a, np.mean, halves, halves), x)
    close(G.AvgPoolGrad(2, 2)(x, dy, dy), want)
    close(G.AdaptiveAvgPool2DGrad()(x, dy), want)
    close(G.AdaptiveAvgPool2DGrad()(dy, x.shape), want)
    want = gradient(lambda w: correlated(x, w, 1, [(0, 0)] * 2), np.zeros((2, 2, 3, 3)))
    close(G.Conv2DBackpropFilter(2, 3)(dy, x, (2, 2, 3, 3)), want)
    seed, axes = uniform(x.shape, seed=7, dtype="float64"), (0, 2, 3)
    of_input, of_scale, of_bias = G.BatchNormGrad(True)(seed, x, scale, x.mean(axes), x.var(axes), scale)
    close(of_input, gradient(lambda a: standardized(a, axes) * scale[:, None, None], x, seed))
    close(of_scale, (standardized(x, axes) * seed).sum(axes))
    close(of_bias, seed.sum(axes))


def standardized(x, axes, epsilon=1e-5):
    x = x.astype(np.float64)
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def test_batch_norm_tracks_in_training_alone(mode, device):
    layer, x = nn.BatchNorm1d(3, gamma_init=2, beta_init=1), uniform((8, 3))
    check(layer.set_train()(Tensor(x)), 2 * standardized(x, 0) + 1)
    mean, variance = 0.1 * x.mean(0, np.float64), 0.9 + 0.1 * x.var(0, np.float64, ddof=1)
    check(layer.set_train(False)(Tensor(x)), 2 * (x - mean) / np.sqrt(variance + 1e-5) + 1)
    check(layer.moving_mean, mean)
    check(layer.moving_variance, variance)


def test_use_batch_statistics_overrides_the_mode():
    x = uniform((4, 2, 3))
    check(nn.BatchNorm1d(2, use_batch_statistics=True)(Tensor(x)), standardized(x, (0, 2)))
    check(nn.BatchNorm1d(2, use_batch_statistics=False).set_train()(Tensor(x)), x / np.sqrt(1 + 1e-5))


def test_batch_norm_of_a_large_mean(mode):
    x = uniform((16, 2, 32, 32)) + np.float32(1e4)
    got = nn.BatchNorm2d(2).set_train()(Tensor(x)).asnumpy()
    np.testing.assert_allclose(got, standardized(x, (0, 2, 3)), atol=np.spacing(np.float32(1e4)))


def test_batch_norm_of_float16_squares_does_not_overflow():
    x = uniform((8, 2, 3, 3), -1000, 1000, "float16")
    check(nn.BatchNorm2d(2).set_train()(Tensor(x)), standardized(x, (0, 2, 3)), "float16")


def test_other_normalizations():
    x = uniform((2, 4, 3, 2, 5))
    check(nn.BatchNorm3d(4).set_train()(Tensor(x)), standardized(x, (0, 2, 3, 4)))
    check(nn.LayerNorm((5,), 3)(Tensor(x)), standardized(x, (3, 4), 1e-7))
    check(nn.GroupNorm(2, 4)(Tensor(x)), standardized(x.reshape(2, 2, -1), 2).reshape(x.shape))
    layer = nn.InstanceNorm3d(4)
    for training in False, True:
        check(layer.set_train(training)(Tensor(x)), standardized(x, (2, 3, 4)))
    check(layer.moving_variance, 0.9 + 0.1 * x.var((2, 3, 4), np.float64, ddof=1).mean(0))


def test_parameter_names():
    net = nn.SequentialCell(nn.Conv1d(1, 2, 3), nn.BatchNorm3d(2, affine=False), nn.LayerNorm([2]))
    statistics = [f"1.bn2d.{name}" for name in ("moving_mean", "moving_variance", "gamma", "beta")]
    assert list(net.parameters_dict()) == ["0.weight", *statistics, "2.gamma", "2.beta"]
    assert [parameter.shape for parameter in net.trainable_params()] == [(2, 1, 1, 3), (2,), (2,)]


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda: nn.Conv2d(1, 1, 3, padding=1), ValueError, "padding 1 needs pad_mode 'pad'"),
        (lambda: nn.Conv2d(3, 4, 3, group=2), ValueError, "group 2 must divide"),
        (lambda: nn.Conv2d(1, 1, 1.5), TypeError, "kernel_size"),
        (lambda: nn.Conv2d(2, 1, 3)(ops.ones((1, 3, 4, 4))), ValueError, "a weight"),
        (lambda: nn.Conv2dTranspose(1, 1, 3, 1, "pad", output_padding=1), ValueError, "less than the stride"),
        (lambda: nn.MaxPool2d(3)(ops.ones((1, 1, 2, 2))), ValueError, "a window"),
        (lambda: nn.MaxPool2d(2, ceil_mode=True), ValueError, "need pad_mode 'pad'"),
        (lambda: nn.AdaptiveAvgPool2d((1, 2, 3)), ValueError, "output_size"),
        (lambda: nn.BatchNorm2d(2)(ops.ones((2, 2))), ValueError, "the rank"),
        (lambda: nn.BatchNorm1d(3)(ops.ones((2, 1))), ValueError, "1 channels"),
        (lambda: nn.BatchNorm1d(3, momentum=2), ValueError, "momentum"),
        (lambda: nn.LayerNorm(3), TypeError, "normalized_shape"),
    ],
)
def test_refusals(call, kind, words):
    with pytest.raises(kind, match=words):
        call()


@pytest.mark.parametrize("rank", [2, 3])
def test_the_classes_that_return_and_take_places(rank):
    x = uniform((2, 3, *[4] * rank), 0.1, 2)
    blocks = x.reshape(2, 3, *[2] * 2 * rank)
    within = tuple(range(3, blocks.ndim, 2))
    pools = [ops.MaxPoolWithArgmaxV2(2, 2), ops.AdaptiveMaxPool2D(2)]
    if rank == 3:
        pools = [ops.MaxPool3DWithArgmax(2, 2, 0), lambda x: ops.AdaptiveMaxPool3D()(x, (2, 2, 2))]
        check(ops.AdaptiveAvgPool3D(2)(Tensor(x)), blocks.astype(float).mean(within))
    for pool in pools:
        maxima, places = pool(Tensor(x))
        check(maxima, blocks.max(within))
        restored = (ops.MaxUnpool2D if rank == 2 else ops.MaxUnpool3D)(2, 2)(maxima, places)
        check(restored, (blocks * (blocks == blocks.max(within, keepdims=True))).reshape(x.shape))
