"""Measures of images, combined layers, and reductions as layers."""

import numpy as np
import pytest
from helpers import check, samples, uniform, wide
from numpy.lib.stride_tricks import sliding_window_view

import tensorgraph as tg
from tensorgraph import Tensor, nn


def similarity(x, y, peak):
    """Return SSIM and its part without brightness for each channel, under a 3 x 3 window."""
    bell = np.exp(-np.array([1, 0, 1]) / (2 * 1.5**2))
    weights = np.outer(bell, bell) / bell.sum() ** 2
    x, y = (sliding_window_view(each, (3, 3), (2, 3)) for each in (x, y))
    mean_x, mean_y = ((each * weights).sum((4, 5), keepdims=True) for each in (x, y))
    covariance = ((x - mean_x) * (y - mean_y) * weights).sum((4, 5), keepdims=True)
    variances = (((x - mean_x) ** 2 + (y - mean_y) ** 2) * weights).sum((4, 5), keepdims=True)
    structure = (2 * covariance + (0.03 * peak) ** 2) / (variances + (0.03 * peak) ** 2)
    brightness = (2 * mean_x * mean_y + (0.01 * peak) ** 2) / (mean_x**2 + mean_y**2 + (0.01 * peak) ** 2)
    return (brightness * structure).mean((2, 3, 4, 5)), structure.mean((2, 3, 4, 5))


def test_measures_of_images():
    first = uniform((2, 2, 6, 8), 0, 200).astype(np.uint8)
    second = first + uniform(first.shape, 0, 50, seed=1).astype(np.uint8)
    images, (x, y) = (Tensor(first), Tensor(second)), (first.astype(float), second.astype(float))
    check(nn.PSNR(255)(*images), 10 * np.log10(255**2 / ((x - y) ** 2).mean((1, 2, 3))), scale=10)
    whole, structure = similarity(x, y, 255)
    check(nn.SSIM(255, 3)(*images), whole.mean(1), scale=10)
    halved = similarity(*(each.reshape(2, 2, 3, 2, 4, 2).mean((3, 5)) for each in (x, y)), 255)[0]
    check(nn.MSSSIM(255, (0.3, 0.7), 3)(*images), (structure**0.3 * halved**0.7).mean(1), scale=10)
    assert np.array_equal(nn.CentralCrop(0.5)(images[0]).asnumpy(), first[..., 1:5, 2:6])
    with pytest.raises(ValueError, match="filter_size 11 exceeds"):
        nn.SSIM()(*images)


def test_combined_layers():
    x, weight = samples((4, 3), (2, 3))
    y = wide([x])[0] @ weight.T
    y = (y - y.mean(0)) / np.sqrt(y.var(0) + 0.1)
    options = {"has_bn": True, "eps": 0.1, "activation": "leakyrelu", "alpha": 0.25}
    dense = nn.DenseBnAct(3, 2, Tensor(weight), **options).set_train()
    conv = nn.Conv2dBnAct(3, 2, 1, weight_init=Tensor(weight[..., None, None]), **options).set_train()
    check(dense(Tensor(x)), np.maximum(y, y / 4), scale=10)
    check(conv(Tensor(x[..., None, None]))[..., 0, 0], np.maximum(y, y / 4), scale=10)
    assert [p.name for p in conv.trainable_params()] == ["conv.weight", "batchnorm.gamma", "batchnorm.beta"]


def test_reductions_and_products():
    x, y, weight = samples((4, 3), (4, 3), (2, 3, 3), dtype="float64")
    check(nn.ReduceLogSumExp(1, True)(Tensor(x)), np.log(np.exp(x).sum(1, keepdims=True)), "float64")
    for axis in None, 0:
        for got, want in zip(nn.Moments(axis)(Tensor(x)), (x.mean(axis), x.var(axis)), strict=True):
            check(got, want, "float64")
    cosines = (x * y).sum(1) / np.sqrt((x * x).sum(1) * (y * y).sum(1))
    check(nn.CosineSimilarity()(Tensor(x), Tensor(y)), cosines, "float64")
    layer = nn.BiDense(3, 3, 2, Tensor(weight), "ones", dtype=tg.float64)
    check(layer(Tensor(x), Tensor(y)), np.einsum("ni,kij,nj->nk", x, weight, y) + 1, "float64")
