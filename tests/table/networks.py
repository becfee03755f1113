"""Rows for the less common activations and normalizations, the losses and the boxes."""

import itertools

import numpy as np

from tensorgraph import Tensor, ops

from .rows import row

SINGLE, WITH_HALF = ("float32",), ("float32", "float16")
ONE, TWO = [[(3, 4)]], [[(3, 4), (3, 4)]]
LABELS, SIGNS = np.array([2, 0, 3]), np.array([1, -1, -1])
WEIGHTS = np.array([0.5, 1, 2, 1.5], np.float32)
ROWS = np.arange(3)


def add(name, spellings, reference, shapes=ONE, dtypes=SINGLE, **options):
    row(name, spellings, reference, dtypes, shapes, **options)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def log_softmax(x, axis=1):
    return x - np.log(np.exp(x).sum(axis, keepdims=True))


def length(x, axis=1):
    return np.sqrt((x * x).sum(axis))


# Activations

add("hardtanh", ops.hardtanh, lambda x: x.clip(-1, 1))
add("celu", (lambda x: ops.celu(x, 2.0), ops.CeLU(2.0)), lambda x: np.where(x > 0, x, 2 * np.expm1(x / 2)))
add(
    "prelu",
    (ops.prelu, ops.PReLU()),
    lambda x, w: np.where(x > 0, x, x * w[:, None]),
    [[(2, 3, 4), (3,)], [(2, 3, 4), (1,)]],
)
add("fast_gelu", (ops.fast_gelu, ops.FastGeLU()), lambda x: x * sigmoid(1.702 * x))
add("glu", (ops.glu, ops.GLU()), lambda x: x[:, :2] * sigmoid(x[:, 2:]), [[(0, 4)], [(3, 4)]])
add("swiglu", ops.swiglu, lambda x: x[:, :2] * sigmoid(x[:, :2]) * x[:, 2:])
add("hardshrink", (ops.hardshrink, ops.HShrink()), lambda x: x * (abs(x) > 0.5))
add("softshrink", (ops.softshrink, ops.SoftShrink()), lambda x: x - x.clip(-0.5, 0.5))
add("tanhshrink", ops.tanhshrink, lambda x: x - np.tanh(x))
add("threshold", lambda x: ops.threshold(x, 1, 7), lambda x: np.where(x > 1, x, 7), dtypes=("float32", "int32"))
add("softmin", ops.softmin, lambda x: np.exp(log_softmax(-x)))

# Normalizations and products


def group_norm(x, weight, bias):
    groups = x.reshape(2, 2, -1)
    groups = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + 1e-5)
    return groups.reshape(x.shape) * weight[:, None] + bias[:, None]


def lrn(x):
    sums = [(x[:, max(channel - 1, 0) : channel + 2] ** 2).sum(1) for channel in range(x.shape[1])]
    return x / (2 + 0.5 * np.stack(sums, 1)) ** 0.75


add("group_norm", lambda x, w, b: ops.group_norm(x, 2, w, b), group_norm, [[(2, 4, 3), (4,), (4,)]], WITH_HALF)
add(
    "rms_norm",
    (lambda x, gamma: ops.rms_norm(x, gamma)[0], lambda x, gamma: ops.RmsNorm()(x, gamma)[0]),
    lambda x, gamma: x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-6) * gamma,
    [[(3, 4), (4,)]],
)
add("L2Normalize", ops.L2Normalize(), lambda x: x / length(x, 0))
add("lrn", (lambda x: ops.lrn(x, 1, 2.0, 0.5, 0.75), ops.LRN(1, 2.0, 0.5, 0.75)), lrn, [[(1, 4, 2, 2)]])
add(
    "cosine_similarity",
    ops.cosine_similarity,
    lambda x, y: (x * y).sum(1) / (length(x) * length(y)),
    [[(3, 4), (1, 4)]],
)
add("dense", (ops.dense, ops.Dense()), lambda x, w, b: x @ w.T + b, [[(2, 3, 4), (5, 4), (5,)]])
add(
    "bidense",
    ops.bidense,
    lambda x, y, w, b: np.einsum("ni,kij,nj->nk", x, w, y) + b,
    [[(2, 3), (2, 4), (5, 3, 4), (5,)]],
)

# Regression and margins


def huber(x, y, width):
    return np.where(abs(x - y) < width, (x - y) ** 2 / 2, width * (abs(x - y) - width / 2))


def multi_margin(x):
    excess = np.maximum(0, 1 + x - x[ROWS, LABELS, None]) ** 2
    return ((excess.sum(1) - 1) / 4 * WEIGHTS[LABELS]).mean()


def cosine_embedding(x, y):
    cosine = (x * y).sum(1) / (length(x) * length(y))
    return np.where(SIGNS > 0, 1 - cosine, np.maximum(0, cosine + 0.5)).mean()


add("mse_loss", ops.mse_loss, lambda x, y: ((x - y) ** 2).mean(), [[(3, 4), (4,)]], WITH_HALF)
add("l1_loss", lambda x, y: ops.l1_loss(x, y, "sum"), lambda x, y: abs(x - y).sum(), TWO)
add(
    "smooth_l1_loss",
    (lambda x, y: ops.smooth_l1_loss(x, y, 1.5), ops.SmoothL1Loss(1.5)),
    lambda x, y: huber(x, y, 1.5) / 1.5,
    TWO,
)
add("huber_loss", lambda x, y: ops.huber_loss(x, y, delta=1.5), lambda x, y: huber(x, y, 1.5).mean(), TWO)
add(
    "gaussian_nll_loss",
    lambda x, y, var: ops.gaussian_nll_loss(x, y, var, full=True),
    lambda x, y, var: (np.log(2 * np.pi * var[:, None]) + (x - y) ** 2 / var[:, None]).mean() / 2,
    [[(3, 4), (3, 4), (3,)]],
    domain=(0.5, 2),
)
add("soft_margin_loss", (ops.soft_margin_loss, ops.SoftMarginLoss()), lambda x, y: np.logaddexp(0, -x * y).mean(), TWO)
add(
    "hinge_embedding_loss",
    lambda x: ops.hinge_embedding_loss(x, SIGNS),
    lambda x: np.where(SIGNS > 0, x, np.maximum(0, 1 - x)).mean(),
    [[(3,)]],
)
add(
    "margin_ranking_loss",
    lambda x, y: ops.margin_ranking_loss(x, y, SIGNS, 2.0),
    lambda x, y: np.maximum(0, 2 - SIGNS * (x - y)).mean(),
    [[(3,), (3,)]],
)
add("cosine_embedding_loss", lambda x, y: ops.cosine_embedding_loss(x, y, SIGNS, -0.5), cosine_embedding, TWO)
add(
    "triplet_margin_loss",
    (
        lambda a, p, n: ops.triplet_margin_loss(a, p, n, swap=True),
        lambda a, p, n: ops.TripletMarginLoss(swap=True)(a, p, n, Tensor(1.0)),
    ),
    lambda a, p, n: (1 + length(a - p + 1e-6) - np.minimum(length(a - n + 1e-6), length(p - n + 1e-6))).clip(0).mean(),
    [[(3, 4)] * 3],
)
add(
    "multi_margin_loss",
    (lambda x: ops.multi_margin_loss(x, LABELS, 2, 1, WEIGHTS), lambda x: ops.MultiMarginLoss(2)(x, LABELS, WEIGHTS)),
    multi_margin,
)

# Classification


def smoothed_cross_entropy(x):
    weighted = (log_softmax(x) * WEIGHTS)[[0, 2]]
    return -(0.8 * weighted[[0, 1], [2, 3]] + 0.2 * weighted.mean(1)).sum() / WEIGHTS[[2, 3]].sum()


def binary(p, y, positive=1):
    return -(positive * y * np.log(p) + (1 - y) * np.log(1 - p))


def ctc(log_probs, labels, blank):
    """Add up the probability of every path that spells the labels."""
    steps, classes = log_probs.shape
    paths = [
        path
        for path in itertools.product(range(classes), repeat=steps)
        if [label for label, _ in itertools.groupby(path) if label != blank] == labels
    ]
    return -np.log(np.exp(log_probs[np.arange(steps), np.array(paths)].sum(1)).sum())


add(
    "cross_entropy",
    (lambda x: ops.cross_entropy(x, LABELS), lambda x: ops.SparseSoftmaxCrossEntropyWithLogits()(x, LABELS)),
    lambda x: -log_softmax(x)[ROWS, LABELS].mean(),
    dtypes=WITH_HALF,
)
add("cross_entropy smoothed", lambda x: ops.cross_entropy(x, LABELS, WEIGHTS, 0, "mean", 0.2), smoothed_cross_entropy)
add(
    "cross_entropy of probabilities",
    lambda x, y: ops.cross_entropy(x, y, WEIGHTS, label_smoothing=0.2),
    lambda x, y: -((0.8 * y + 0.05) * WEIGHTS[:, None] * log_softmax(x)).sum(1).mean(),
    [[(2, 4, 3)] * 2],
    domain=(0, 1),
)
add(
    "nll_loss",
    (
        lambda x: ops.nll_loss(x, LABELS, WEIGHTS, reduction="none"),
        lambda x: ops.NLLLoss("none")(x, LABELS, WEIGHTS)[0],
    ),
    lambda x: -(x * WEIGHTS)[ROWS, LABELS],
)
add(
    "SoftmaxCrossEntropyWithLogits",
    lambda x, y: ops.SoftmaxCrossEntropyWithLogits()(x, y)[0],
    lambda x, y: -(y * log_softmax(x)).sum(1),
    TWO,
    domain=(0, 1),
)
add(
    "binary_cross_entropy",
    (ops.binary_cross_entropy, ops.BinaryCrossEntropy()),
    lambda p, y, weight: (binary(p, y) * weight).mean(),
    [[(3, 4)] * 3],
    domain=(0.1, 0.9),
)
add(
    "binary_cross_entropy_with_logits",
    (ops.binary_cross_entropy_with_logits, ops.BCEWithLogitsLoss()),
    lambda x, y, weight, positive: (binary(sigmoid(x), y, positive) * weight).mean(),
    [[(3, 4), (3, 4), (3, 1), (4,)]],
)
add("SigmoidCrossEntropyWithLogits", ops.SigmoidCrossEntropyWithLogits(), lambda x, y: binary(sigmoid(x), y), TWO)
add("multilabel_soft_margin_loss", ops.multilabel_soft_margin_loss, lambda x, y: binary(sigmoid(x), y).mean(), TWO)
add(
    "kl_div",
    (lambda x, y: ops.kl_div(x, y, "batchmean"), ops.KLDivLoss("batchmean")),
    lambda x, y: (y * (np.log(y) - x)).sum() / 3,
    TWO,
    domain=(0.1, 1),
)
add(
    "ctc_loss",
    (
        lambda x: ops.ctc_loss(x, [[1, 1], [2, 9], [9, 9]], (4, 3, 2), (2, 1, 0), reduction="none")[0],
        lambda x: ops.CTCLossV2()(x, [[1, 1], [2, 9], [9, 9]], (4, 3, 2), (2, 1, 0))[0],
    ),
    lambda x: np.array([ctc(x[:, 0], [1, 1], 0), ctc(x[:3, 1], [2], 0), ctc(x[:2, 2], [], 0)]),
    [[(4, 3, 3)]],
)
add(
    "CTCLoss",
    lambda x: ops.CTCLoss()(x, [[0, 0], [0, 1], [1, 0]], [1, 0, 1], [4, 3])[0],
    lambda x: np.array([ctc(log_softmax(x[:, 0]), [1, 0], 2), ctc(log_softmax(x[:3, 1]), [1], 2)]),
    [[(4, 2, 3)]],
)

# Boxes, which get a size by moving their far corner.

FAR = np.array([0, 0, 5, 6], np.float32)


def iou(anchors, truths):
    truths = truths[:, None]
    shared = (np.minimum(anchors, truths)[..., 2:] - np.maximum(anchors, truths)[..., :2] + 1).clip(0).prod(-1)
    return shared / (sum((box[..., 2:] - box[..., :2] + 1).prod(-1) for box in (anchors, truths)) - shared)


def encode(anchors, truths):
    size, true_size = (box[:, 2:] - box[:, :2] + 1 for box in (anchors, truths))
    shift = (truths[:, :2] + truths[:, 2:] - anchors[:, :2] - anchors[:, 2:]) / 2
    return (np.hstack([shift / size, np.log(true_size / size)]) - 0.5) / [1, 1, 2, 2]


def there_and_back(encoder, decoder):
    return lambda x, y: decoder(x + FAR, encoder(x + FAR, y + FAR))


SCALING = {"means": (0.5,) * 4, "stds": (1, 1, 2, 2)}
add(
    "iou",
    (lambda x, y: ops.iou(x + FAR, y + FAR), lambda x, y: ops.IOU()(x + FAR, y + FAR)),
    lambda x, y: iou(x + FAR, y + FAR),
    [[(3, 4), (2, 4)]],
    keeps_bfloat16=False,
)
add(
    "bounding_box_encode",
    lambda x, y: ops.bounding_box_encode(x + FAR, y + FAR, **SCALING),
    lambda x, y: encode(x + FAR, y + FAR),
    TWO,
    keeps_bfloat16=False,
)
add(
    "BoundingBoxDecode",
    there_and_back(ops.BoundingBoxEncode(**SCALING), ops.BoundingBoxDecode((7, 4), **SCALING)),
    lambda x, y: (y + FAR).clip(0, [4, 7, 4, 7]),
    TWO,
    keeps_bfloat16=False,
    scale=4,
    has_jumps=True,
)
