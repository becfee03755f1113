"""Edge cases of the losses and the boxes, and the gradient operators."""

import numpy as np
import pytest
from helpers import Net, as_tuple, check, samples

import tensorgraph as tg
from tensorgraph import Tensor, ops
from tensorgraph.ops.operations import _grad_ops as G

INF = float("inf")


@pytest.mark.parametrize(
    ("loss", "x", "value", "gradient"),
    [
        (lambda x: ops.cross_entropy(x, [1]), [[1e4, -1e4, -INF]], 2e4, [[1, -1, 0]]),
        (lambda x: ops.cross_entropy(x, [[0.0, 1.0, 0.0]]), [[1e4, -1e4, -INF]], 2e4, [[1, -1, 0]]),
        (lambda x: ops.nll_loss(x, [-100, 0]), [[-INF, 0], [-2, -INF]], 2, [[0, 0], [-1, 0]]),
        (lambda x: ops.binary_cross_entropy_with_logits(x, [0, 1, 1, 0]), [1e4, -1e4, 1e4, 0], 5000 + np.log(2) / 4,
         [0.25, -0.25, 0, 0.125]),
        (lambda x: ops.binary_cross_entropy(x, [0, 1]), [0, 1], 0, [0.5, -0.5]),
        (lambda x: ops.kl_div(x, [0, 1], "sum"), [-INF, -2], 2, [0, -1]),
        (lambda x: ops.triplet_margin_loss(x, x, x, eps=0.0), [[1, 2]], 1, [[0, 0]]),
        (lambda x: ops.cosine_similarity(x, x).sum(), [[0, 0]], 0, [[0, 0]]),
        (lambda x: ops.celu(x).sum(), [1e4, -1e4], 9999, [1, 0]),
        (lambda x: ops.ctc_loss(x, [[1, 1]], [2], [2], zero_infinity=True)[0], [[[-1, -1]]] * 2, 0, [[[0, 0]]] * 2),
    ],
)  # fmt: skip
def test_extreme_inputs_leak_no_nan(loss, x, value, gradient, mode):
    got = tg.value_and_grad(Net(loss))(Tensor(x, tg.float32))
    check(got[0], value)
    check(got[1], gradient)


def test_a_label_out_of_range_raises(mode):
    for label in (-1, 3):
        with pytest.raises(IndexError, match=str(label)):
            Net(ops.cross_entropy)(ops.zeros((1, 3)), Tensor([label]))


def test_the_gradients_that_loss_classes_return():
    x, labels = Tensor(samples((2, 3))[0]), Tensor([2, 0])
    want = tg.grad(ops.cross_entropy)(x, labels).asnumpy()
    check(ops.SparseSoftmaxCrossEntropyWithLogits(is_grad=True)(x, labels), want)
    check(ops.SoftmaxCrossEntropyWithLogits()(x, Tensor([[0.0, 0, 1], [1, 0, 0]]))[1], 2 * want)
    arguments = [[0, 0]], [1], [2]
    want = tg.grad(lambda x: ops.CTCLoss()(x, *arguments)[0])(x[:, None]).asnumpy()
    check(ops.CTCLoss()(x[:, None], *arguments)[1], want)


def test_the_options_of_ctc():
    def paths(labels, steps, **options):
        places = [[0, place] for place in range(len(labels))]
        return round(ops.exp(-ops.CTCLoss(**options)(ops.zeros((3, 1, 2)), places, labels, [steps])[0]).item() * 8)

    assert paths([0, 0], 3) == 1
    assert paths([0, 0], 3, ctc_merge_repeated=False) == 3
    assert paths([0, 0], 3, preprocess_collapse_repeated=True) == 6
    assert paths([0, 0], 1, ignore_longer_outputs_than_inputs=True) == 8  # A loss of 0.
    with pytest.raises(RuntimeError):
        paths([0, 0], 1)


def test_only_surviving_boxes_suppress(mode, device):
    boxes = Tensor([[2, 0, 6, 1, 0.5], [4, 0, 8, 1, 0.25], [0, 0, 4, 1, 1]])
    ranked, places, is_kept = Net(ops.NMSWithMask(0.3))(boxes)
    assert (ranked[:, 4].tolist(), places.tolist(), is_kept.tolist()) == ([1, 0.5, 0.25], [0, 1, 2], [1, 0, 1])


def test_boxes():
    boxes = Tensor([[0, 0, 19, 9], [0, 0, 20, 9], [0, 0, 19, 10], [-1, 0, 1, 1]])
    assert ops.CheckValid()(boxes, Tensor([5, 10, 2])).tolist() == [True, False, False, False]
    check(ops.iou(Tensor([[0.0, 0, 1, 1], [7, 7, 8, 8]]), Tensor([[0.0, 0, 3, 3]]), "iof"), [[0.25, 0]])
    assert ops.NMSWithMask()(ops.zeros((0, 5)))[2].shape == (0,)


@pytest.mark.parametrize(
    ("call", "kind"),
    [
        (lambda x: ops.mse_loss(x, x, "average"), ValueError),
        (lambda x: ops.smooth_l1_loss(x, x[0]), ValueError),
        (lambda x: ops.cross_entropy(x, [0]), ValueError),
        (lambda x: ops.cross_entropy(x, [0, 0], ops.ones(2)), ValueError),
        (lambda x: ops.nll_loss(x, [0.0, 0.0]), TypeError),
        (lambda x: ops.binary_cross_entropy(x + 1, x), RuntimeError),
        (lambda x: ops.gaussian_nll_loss(x, x, -x), ValueError),
        (lambda x: ops.ctc_loss(x[:, None], [[1]], [3], [1]), ValueError),
        (lambda x: ops.glu(x), ValueError),
        (lambda x: ops.prelu(x, ops.ones(2)), ValueError),
        (lambda x: ops.group_norm(x, 2), ValueError),
        (lambda x: ops.dense(x, x.T), ValueError),
        (lambda x: ops.iou(x, x), ValueError),
    ],
)
def test_errors(call, kind):
    with pytest.raises(kind):
        call(ops.ones((2, 3)))


def from_input(name, forward):
    return forward, lambda x, y, dy: getattr(G, name)()(x, dy)


def from_output(name, forward):
    return forward, lambda x, y, dy: getattr(G, name)()(y, dy)


def gradient_first(name, forward):
    return lambda x: forward(8 * x - 4) / 8, lambda x, y, dy: getattr(G, name)()(dy, 8 * x - 4)


def layer_norm(x):
    return ops.LayerNorm(3, 3, 1e-12)(x, GAMMA, GAMMA)


def layer_norm_grad(x, dy):
    _, mean, variance = layer_norm(x)
    return G.LayerNormGrad(3, 3)(x, dy, variance, mean, Tensor(GAMMA))[0]


def layer_norm_grad_grad(x, y, dy):
    _, mean, variance = layer_norm(x)
    return G.LayerNormGradGrad(3, 3)(x, Tensor(OTHER), variance, mean, Tensor(GAMMA), dy, *[ops.zeros(4)] * 2)[0]


SHAPE = (1, 2, 3, 4)
OTHER, GAMMA = samples(SHAPE, (4,), low=0, high=1)
INDEX, ROIS = np.zeros((1, 2, 3, 2), np.int32), np.array([[0, 0, 0, 2, 1]], np.float32)
BOUNDS = (0, 1), (1, 2), (1, 1)
GRADIENT_OPERATORS = {
    "acos": from_input("ACosGrad", ops.acos),
    "asin": from_input("AsinGrad", ops.asin),
    "atan": from_input("AtanGrad", ops.atan),
    "abs": from_input("AbsGrad", ops.abs),
    "sigmoid": from_output("SigmoidGrad", ops.sigmoid),
    "tanh": from_output("TanhGrad", ops.tanh),
    "sqrt": from_output("SqrtGrad", ops.sqrt),
    "rsqrt": from_output("RsqrtGrad", ops.rsqrt),
    "reciprocal": from_output("ReciprocalGrad", ops.reciprocal),
    "asinh": from_output("AsinhGrad", ops.asinh),
    "acosh": from_output("AcoshGrad", lambda x: ops.acosh(x + 2)),
    "log_softmax": from_output("LogSoftmaxGrad", ops.log_softmax),
    "relu": gradient_first("ReluGrad", ops.relu),
    "relu6": gradient_first("ReLU6Grad", ops.relu6),
    "hardsigmoid": gradient_first("HSigmoidGrad", ops.hardsigmoid),
    "hardswish": gradient_first("HSwishGrad", ops.hardswish),
    "softplus": gradient_first("SoftplusGrad", ops.softplus),
    "fast_gelu": gradient_first("FastGeLUGrad", ops.fast_gelu),
    "elu": (lambda x: ops.elu(x - 0.5), lambda x, y, dy: G.EluGrad()(dy, y)),
    "gelu": (ops.GeLU(), lambda x, y, dy: G.GeLUGrad()(dy, x, y)),
    "maximum": (lambda x: ops.maximum(x, GAMMA), lambda x, y, dy: G.MaximumGrad()(x, GAMMA, dy)[0]),
    "minimum": (lambda x: ops.minimum(x, GAMMA), lambda x, y, dy: G.MinimumGrad()(GAMMA, x, dy)[1]),
    "dropout": (lambda x: x * (OTHER > 0.5) * 4, lambda x, y, dy: G.DropoutGrad(0.25)(dy, OTHER > 0.5)),
    "l2_normalize": (ops.L2Normalize(2), lambda x, y, dy: G.L2NormalizeGrad(2)(x, y, dy)),
    "layer_norm": (lambda x: layer_norm(x)[0], lambda x, y, dy: layer_norm_grad(x, dy)),
    "layer_norm twice": (lambda x: layer_norm_grad(x, Tensor(OTHER)), layer_norm_grad_grad),
    "sigmoid_cross_entropy": (
        lambda x: ops.SigmoidCrossEntropyWithLogits()(x, OTHER),
        lambda x, y, dy: G.SigmoidCrossEntropyWithLogitsGrad()(x, OTHER, dy),
    ),
    "binary_cross_entropy": (
        lambda x: ops.binary_cross_entropy(x, OTHER),
        lambda x, y, dy: G.BinaryCrossEntropyGrad()(x, OTHER, dy),
    ),
    "smooth_l1": (lambda x: ops.smooth_l1_loss(x, OTHER), lambda x, y, dy: G.SmoothL1LossGrad()(x, OTHER, dy)),
    "nll": (
        lambda x: ops.nll_loss(x, OTHER[:, 0].astype(int), GAMMA[:2]),
        lambda x, y, dy: G.NLLLossGrad()(x, dy, OTHER[:, 0].astype(int), GAMMA[:2], 12 * GAMMA[0]),
    ),
    "flatten": (ops.Flatten(), lambda x, y, dy: G.FlattenGrad()(dy, SHAPE)),
    "slice": (lambda x: x[:, 1:, :2], lambda x, y, dy: G.SliceGrad()(dy, x, (0, 1, 0, 0), (1, 1, 2, 4))),
    "strided_slice": (lambda x: x[:, 1], lambda x, y, dy: G.StridedSliceGrad(shrink_axis_mask=2)(dy, SHAPE, *BOUNDS)),
    "gather_d": (lambda x: x[..., [0, 0]], lambda x, y, dy: G.GatherDGrad(3, SHAPE)(INDEX, dy)),
    "einsum": (lambda x: x @ GAMMA, lambda x, y, dy: G.EinsumGrad("abcd,d->abc")((x, GAMMA), (dy,))[0]),
    "bilinear": (ops.ResizeBilinear((2, 5), True), lambda x, y, dy: G.ResizeBilinearGrad(True)(dy, x)),
    "nearest": (ops.ResizeNearestNeighbor((2, 5)), lambda x, y, dy: G.ResizeNearestNeighborGrad()(dy, (3, 4))),
    "roi_align": (
        lambda x: ops.ROIAlign(2, 2, 1.0)(x, ROIS),
        lambda x, y, dy: G.ROIAlignGrad(SHAPE, 2, 2, 1.0)(dy, ROIS),
    ),
}


def check_gradient_operator(name):
    forward, operator = GRADIENT_OPERATORS[name]
    x = Tensor(np.random.default_rng(5).uniform(0.1, 0.9, SHAPE), tg.float32)
    y = forward(x)
    dy = Tensor(samples(y.shape)[0])
    want = as_tuple(ops.GradOperation(sens_param=True)(forward)(x, dy))[0]
    check(Net(operator)(x, y, dy), want.asnumpy(), scale=10)


@pytest.mark.parametrize("name", GRADIENT_OPERATORS)
def test_a_gradient_operator_agrees_with_autodiff(name):
    check_gradient_operator(name)


@pytest.mark.parametrize("name", ["tanh", "maximum", "layer_norm twice", "strided_slice"])
def test_gradient_operators_compile(name, graph_mode):
    check_gradient_operator(name)


def test_the_gradient_of_a_bias():
    check(G.BiasAddGrad()(OTHER), OTHER.sum((0, 2, 3)))
    check(G.BiasAddGrad("NHWC")(OTHER), OTHER.sum((0, 1, 2)))
