"""The layers and optimizers of `mint`."""

import numpy as np
import pytest
from helpers import check, samples

import tensorgraph as tg
from tensorgraph import Tensor, mint
from tensorgraph.mint import nn
from tensorgraph.mint.nn import functional as F

X, Y = samples((2, 4, 4, 6), (2, 4, 4, 6), dtype="float64")
SHARES = 1 / (1 + np.exp(-Y))


def padded(mode, *widths, **options):
    return np.pad(X, [(0, 0)] * (4 - len(widths)) + list(widths), mode, **options)


def standardized(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


@pytest.mark.parametrize(
    ("layer", "want"),
    [
        (nn.ReLU(), X.clip(0)),
        (nn.Hardtanh(-0.5, 1.5), X.clip(-0.5, 1.5)),
        (nn.ELU(2.0), np.where(X > 0, X, 2 * np.expm1(X))),
        (nn.Threshold(1.0, -3.0), np.where(X > 1, X, -3)),
        (nn.Softshrink(1.0), X - X.clip(-1, 1)),
        (nn.GELU("tanh"), X / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (X + 0.044715 * X**3)))),
        (nn.Softmax(1), np.exp(X) / np.exp(X).sum(1, keepdims=True)),
        (nn.PReLU(4, 0.5), np.maximum(X, X / 2)),
        (nn.AvgPool2d(2), X.reshape(2, 4, 2, 2, 3, 2).mean((3, 5))),
        (nn.MaxPool2d((4, 6), ceil_mode=True), X.max((2, 3), keepdims=True)),
        (nn.AdaptiveAvgPool3d(1), X.mean((1, 2, 3), keepdims=True)),
        (nn.Flatten(), X.reshape(2, -1)),
        (nn.Unfold(1, stride=2), X[..., ::2, ::2].reshape(2, 4, 6)),
        (nn.UpsamplingNearest2d(scale_factor=2), X.repeat(2, 2).repeat(2, 3)),
        (nn.UpsamplingBilinear2d(2), X[..., ::3, ::5]),
        (nn.ConstantPad1d((1, 2), 3.0), padded("constant", (1, 2), constant_values=3)),
        (nn.ZeroPad3d(1), padded("constant", (1, 1), (1, 1), (1, 1))),
        (nn.ReflectionPad2d((1, 2, 3, 0)), padded("reflect", (3, 0), (1, 2))),
        (nn.ReplicationPad2d(2), padded("edge", (2, 2), (2, 2))),
        (nn.LayerNorm((4, 6), bias=False, dtype=tg.float64), standardized(X, (2, 3))),
        (nn.GroupNorm(1, 4, dtype=tg.float64), standardized(X, (1, 2, 3))),
        (nn.SyncBatchNorm(4, dtype=tg.float64), standardized(X, (0, 2, 3))),
        (nn.BatchNorm2d(4, affine=False, track_running_stats=False).set_train(False), standardized(X, (0, 2, 3))),
        (nn.Dropout(0.9), X),
    ],
    ids=lambda value: getattr(value, "cls_name", ""),
)
def test_layer(layer, want):
    check(layer(Tensor(X)), want, "float64")


@pytest.mark.parametrize(
    ("loss", "want"),
    [
        (nn.L1Loss("sum"), abs(X - SHARES).sum()),
        (nn.MSELoss(), np.square(X - SHARES).mean()),
        (nn.SmoothL1Loss("none", 9.0), np.square(X - SHARES) / 18),
        (nn.BCEWithLogitsLoss(Tensor(Y), "none"), Y * (np.log1p(np.exp(X)) - X * SHARES)),
        (nn.KLDivLoss("sum", True), (np.exp(SHARES) * (SHARES - X)).sum()),
        (nn.CrossEntropyLoss(), (SHARES * (np.log(np.exp(X).sum(1, keepdims=True)) - X)).sum(1).mean()),
    ],
    ids=lambda value: getattr(value, "cls_name", ""),
)
def test_loss(loss, want):
    check(loss(Tensor(X), Tensor(SHARES)), want, "float64")


def test_unpooling_puts_the_maxima_back():
    maxima, places = nn.MaxPool2d(2, return_indices=True)(Tensor(X))
    is_largest = maxima.asnumpy().repeat(2, 2).repeat(2, 3) == X
    check(nn.MaxUnpool2d(2)(maxima, places), X * is_largest, "float64")


@pytest.mark.parametrize(("ours", "numpys"), [("zeros", "constant"), ("reflect", "reflect"), ("circular", "wrap")])
def test_convolution_pads_in_its_mode(ours, numpys):
    layer = nn.Conv2d(4, 3, (2, 3), padding="same", padding_mode=ours, dtype=tg.float64)
    patches = np.lib.stride_tricks.sliding_window_view(padded(numpys, (0, 1), (1, 1)), (2, 3), (2, 3))
    want = np.einsum("nchwij,ocij->nohw", patches, layer.weight.asnumpy()) + layer.bias.asnumpy()[:, None, None]
    check(layer(Tensor(X)), want, "float64")


def test_a_transposed_convolution_is_the_adjoint_at_the_size_asked_for():
    layer = nn.ConvTranspose2d(4, 2, 3, 2, 1, groups=2, bias=False, dtype=tg.float64)
    (image,) = samples((2, 2, 8, 11), dtype="float64")
    spread = layer(Tensor(X), output_size=(8, 11)).asnumpy()
    gathered = F.conv2d(Tensor(image), layer.weight, None, 2, 1, 1, 2).asnumpy()
    assert (spread * image).sum() == pytest.approx((gathered * X).sum(), rel=1e-12)


@pytest.mark.parametrize(("momentum", "shares"), [(0.25, (0.5625, 0.1875, 0.25)), (None, (0, 0.5, 0.5))])
def test_batch_norm_starts_in_training_and_averages_its_batches(momentum, shares):
    layer = nn.BatchNorm2d(4, momentum=momentum, dtype=tg.float64)
    for batch in X, Y:
        check(layer(Tensor(batch)), standardized(batch, (0, 2, 3)), "float64")
    mean = shares[1] * X.mean((0, 2, 3)) + shares[2] * Y.mean((0, 2, 3))
    variance = shares[0] + shares[1] * X.var((0, 2, 3), ddof=1) + shares[2] * Y.var((0, 2, 3), ddof=1)
    want = (X - mean[:, None, None]) / np.sqrt(variance[:, None, None] + 1e-5)
    check(layer.set_train(False)(Tensor(X)), want, "float64")
    check(layer.num_batches_tracked, 2, "int64")
    layer.reset_parameters()
    check(layer.running_var, np.ones(4), "float64")


def test_parameters_have_torchs_names_and_starts():
    tg.set_seed(0)
    net = tg.nn.SequentialCell(nn.Embedding(50, 100, padding_idx=-1), nn.Linear(100, 50), nn.BatchNorm1d(50))
    names = "0.weight 1.weight 1.bias 2.weight 2.bias 2.running_mean 2.running_var 2.num_batches_tracked"
    assert [parameter.name for parameter in net.get_parameters()] == names.split()
    table = net[0].weight.asnumpy()
    assert not table[-1].any()
    assert table[:-1].std() == pytest.approx(1, abs=0.03)
    for weight in net[1].weight, nn.Conv2d(8, 50, 5, groups=2).weight:
        assert 0.099 < abs(weight.asnumpy()).max() <= 0.1
    assert "in_features=100, out_features=50" in repr(net)


def test_dropout_keeps_the_mean():
    tg.set_seed(0)
    kept = nn.Dropout(0.75).set_train()(mint.ones(4000)).asnumpy()
    assert set(kept) == {0, 4}
    assert kept.mean() == pytest.approx(1, abs=0.1)


def test_a_step_of_training(mode):
    layer, x = nn.Linear(6, 2), X[0, 0].astype(np.float32)
    optimizer, before = mint.optim.SGD(layer.trainable_params(), 0.5), layer.weight.asnumpy().astype(np.float64)
    optimizer(tg.grad(lambda x: mint.sum(layer(x)), None, optimizer.parameters)(Tensor(x)))
    check(layer.weight, before - 0.5 * x.sum(0))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nn.Conv2d(3, 4, 1, groups=2), "Conv2d: groups 2 must divide in_channels 3"),
        (lambda: nn.Conv1d(2, 2, 1, padding_mode="edge"), "Conv1d: padding_mode must be one of"),
        (lambda: nn.ConvTranspose2d(4, 1, 2, 2)(Tensor(X), (8, 14)), "needs an extent from 12 to 13"),
        (lambda: nn.Embedding(2, 2, sparse=True), "Embedding: does not support sparse=True"),
        (lambda: nn.Embedding(2, 2, _weight=Tensor(X)), r"_weight must have shape \(2, 2\)"),
        (lambda: nn.ZeroPad2d((1, 2)), "ZeroPad2d: padding must be an int or 4 of them"),
        (lambda: nn.BatchNorm1d(4)(Tensor(X)), "BatchNorm1d: the rank of the input must be 2 or 3"),
        (lambda: nn.GroupNorm(3, 4), "GroupNorm: num_groups 3 must divide num_channels 4"),
        (lambda: nn.SyncBatchNorm(2, process_group="pair"), "the only group is"),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises(ValueError, match=message):
        make()
