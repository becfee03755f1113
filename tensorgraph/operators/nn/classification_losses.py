"""Losses for classification. They work on logarithms throughout, so large logits do no harm."""

from __future__ import annotations

import math

from ...errors import operator_error
from ...frontend.tensor.promotion import INT64, Operand, as_tensor, convert, in_dtype, widened
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.language.dtypes import is_floating, is_integral
from ..arguments import check_rank, integer
from ..assignment import stop_gradient
from ..composition import older_keywords, operator, strong_zeros
from ..host import require
from ..index.indexing import checked_index, take
from ..math.elementary import exp, log
from ..math.logic import isinf, select
from ..math.pointwise import working_together
from ..math.reductions import mean, sum
from ..shape.creation import arange
from ..shape.movement import expand_dims, reshape
from .activations import logsigmoid, relu
from .dropouts import probability
from .normalization import log_softmax
from .regression_losses import check_same_shape, checked_reduction, reduced

_TINY = 1e-12  # What MindSpore adds to a probability, so that its logarithm is finite.


def _class_axis(x: Tensor) -> int:
    if not x.ndim:
        raise operator_error(ValueError, "needs an axis of classes, but the input is 0-d")
    return min(x.ndim - 1, 1)


def _across_classes(vector: Tensor, x: Tensor) -> Tensor:
    """Lay a vector along the class axis of x."""
    axis = _class_axis(x)
    if vector.shape != (x.shape[axis],):
        raise operator_error(ValueError, f"weight must have shape {(x.shape[axis],)}, not {vector.shape}")
    return reshape(vector, (vector.size, *(1,) * (x.ndim - 1 - axis)))


def _labels(target: Operand, x: Tensor) -> Tensor:
    """Return one class for each example of x. The target may keep the class axis, with extent 1."""
    labels, axis = as_tensor(target), _class_axis(x)
    if not is_integral(dtype_of(labels)):
        raise operator_error(TypeError, f"class labels must be integers, not {dtype_of(labels)}")
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    if labels.shape not in ((*before, *after), (*before, 1, *after)):
        raise operator_error(ValueError, f"labels of shape {labels.shape} do not fit an input of shape {x.shape}")
    return reshape(convert(labels, INT64), (*before, *after))


def _marks(labels: Tensor, x: Tensor) -> Tensor:
    """Return where x has each example's class. Unlike a gather, picking by this fuses with the softmax."""
    axis = _class_axis(x)
    return _across_classes(arange(x.shape[axis]), x) == expand_dims(labels, axis)


def _checked(labels: Tensor, x: Tensor) -> Tensor:
    return checked_index(labels, x.shape[_class_axis(x)], negative=False)


def _target_marks(target: Operand, x: Tensor) -> Tensor:
    return _marks(_checked(_labels(target, x), x), x)


@strong_zeros
def weighted_nll(
    x: Tensor, target: Operand, weight: Operand | None, ignore_index: int, reduction: str, smoothing: float = 0.0
) -> tuple[Tensor, Tensor]:
    """Return the loss for log-probabilities in a working dtype, and the total weight of the examples."""
    labels, axis = _labels(target, x), _class_axis(x)
    counts = labels != integer(ignore_index, "ignore_index")
    labels = _checked(select(counts, labels, 0), x)
    shares = convert(counts, dtype_of(x))
    if weight is not None:
        weights = in_dtype(weight, dtype_of(x))
        x, shares = x * _across_classes(weights, x), shares * take(weights, labels, 0)
    losses = -sum(select(_marks(labels, x), x, 0), axis)
    if probability(smoothing, "label_smoothing") > 0:
        losses = (1 - smoothing) * losses - smoothing * mean(x, axis)
    losses, total = select(counts, losses, 0), sum(shares)
    if checked_reduction(reduction) == "none":
        return losses, total
    return sum(losses) / total if reduction == "mean" else sum(losses), total


@operator
def nll_loss(
    inputs: Operand,
    target: Operand,
    weight: Operand | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """Return minus the log-probability of each target class, on axis 1. The mean is weighted."""
    x = as_tensor(inputs)
    return convert(weighted_nll(widened(x), target, weight, ignore_index, reduction, label_smoothing)[0], dtype_of(x))


def _surprise(shares: Tensor, logarithms: Tensor, axis: int) -> Tensor:
    """Return the cross-entropy, to which a masked class without a share adds 0 and not NaN."""
    return -sum(shares * select((shares == 0) & isinf(logarithms), 0, logarithms), axis)


@operator
@strong_zeros
def cross_entropy(
    input: Operand,
    target: Operand,
    weight: Operand | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """Return the cross-entropy of logits, with classes on axis 1, against integer labels or float probabilities."""
    x, labels = as_tensor(input), as_tensor(target)
    axis = _class_axis(x)
    logarithms = log_softmax(widened(x), axis)
    if not is_floating(dtype_of(labels)):
        loss, _ = weighted_nll(logarithms, labels, weight, ignore_index, reduction, label_smoothing)
        return convert(loss, dtype_of(x))
    check_same_shape(x, labels)
    shares = convert(labels, dtype_of(logarithms))
    if probability(label_smoothing, "label_smoothing") > 0:
        shares = shares * (1 - label_smoothing) + label_smoothing / x.shape[axis]
    if weight is not None:
        shares = shares * _across_classes(in_dtype(weight, dtype_of(shares)), x)
    return reduced(_surprise(shares, logarithms, axis), reduction, dtype_of(x))


def _check_matrix(x: Tensor) -> None:
    if x.ndim != 2:
        raise operator_error(ValueError, f"needs shape (batch, classes), not {x.shape}")


@operator
@strong_zeros
def softmax_cross_entropy(logits: Operand, labels: Operand) -> tuple[Tensor, Tensor]:
    """Return each row's loss against probabilities, and the softmax minus those, through which no gradient passes."""
    (x, shares), dtype = working_together(logits, labels)
    _check_matrix(x)
    check_same_shape(x, shares)
    logarithms = log_softmax(x)
    return convert(_surprise(shares, logarithms, 1), dtype), stop_gradient(convert(exp(logarithms) - shares, dtype))


@operator
@strong_zeros
def sparse_softmax_cross_entropy(logits: Operand, labels: Operand, is_grad: bool) -> Tensor:
    """Return the mean loss against integer labels, or its gradient."""
    x = as_tensor(logits)
    _check_matrix(x)
    logarithms, marks = log_softmax(widened(x)), _target_marks(labels, x)
    result = (exp(logarithms) - marks) / x.shape[0] if is_grad else -mean(sum(select(marks, logarithms, 0), 1))
    return convert(result, dtype_of(x))


@strong_zeros
def cross_entropy_of_rows(logits: Operand, labels: Operand, is_sparse: bool, reduction: str) -> Tensor:
    """Return the cross-entropy of a matrix of logits, against integer labels if `is_sparse`, or else probabilities."""
    x = as_tensor(logits)
    _check_matrix(x)
    logarithms = log_softmax(widened(x))
    if is_sparse:
        losses = -sum(select(_target_marks(labels, x), logarithms, 0), 1)
    else:
        shares = in_dtype(labels, dtype_of(logarithms))
        check_same_shape(x, shares)
        losses = _surprise(shares, logarithms, 1)
    return reduced(losses, reduction, dtype_of(x))


@strong_zeros
def focal_loss(logits: Operand, labels: Operand, weight: Operand | None, gamma: float, reduction: str) -> Tensor:
    """Return -(1 - p)**gamma * log(p), averaged over the axes after that of the classes."""
    x, y = as_tensor(logits), as_tensor(labels)
    if x.ndim < 2 or x.shape[1] < 2 or y.shape not in (x.shape, (x.shape[0], 1, *x.shape[2:])):
        raise operator_error(
            ValueError, f"needs 2 classes or more on axis 1 and labels that fit, not shapes {x.shape} and {y.shape}"
        )
    logarithms, is_sparse = log_softmax(widened(x), 1), y.shape[1] == 1
    shares = _target_marks(convert(y, INT64), x) if is_sparse else y
    shares = convert(shares, dtype_of(logarithms))
    if weight is not None:
        shares = shares * _across_classes(in_dtype(weight, dtype_of(shares)), x)
    doubt = 1 - exp(logarithms)
    # The power has no finite slope at 0, where a gamma below 1 would put NaN into the gradient.
    focus = select(doubt > 0, select(doubt > 0, doubt, 1) ** gamma, float(gamma == 0))
    losses = -shares * focus * select(shares == 0, 0, logarithms)
    losses = mean(reshape(losses, (*x.shape[:2], math.prod(x.shape[2:]))), 2)
    return reduced(sum(losses, 1) if is_sparse else losses, reduction, dtype_of(x))


def _scaled(losses: Tensor, weight: Operand | None) -> Tensor:
    if weight is None:
        return losses
    weights = in_dtype(weight, dtype_of(losses))
    if (scaled := losses * weights).shape != losses.shape:
        raise operator_error(ValueError, f"a weight of shape {weights.shape} does not broadcast to {losses.shape}")
    return scaled


@operator
@strong_zeros
def binary_cross_entropy(
    logits: Operand, labels: Operand, weight: Operand | None = None, reduction: str = "mean"
) -> Tensor:
    """Return the cross-entropy of probabilities, which `logits` holds in spite of its name."""
    (x, y), dtype = working_together(logits, labels)
    check_same_shape(x, y)
    require(~((x < 0) | (x > 1)), RuntimeError, "probabilities must lie in [0, 1]")
    return reduced(_scaled(-(y * log(x + _TINY) + (1 - y) * log(1 - x + _TINY)), weight), reduction, dtype)


@operator
@strong_zeros
@older_keywords
def binary_cross_entropy_with_logits(
    input: Operand,
    target: Operand,
    weight: Operand | None = None,
    pos_weight: Operand | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return the cross-entropy of sigmoid(input). `pos_weight` scales the term of the positive class."""
    (x, y), dtype = working_together(input, target)
    check_same_shape(x, y)
    losses = -(_scaled(y * logsigmoid(x), pos_weight) + (1 - y) * logsigmoid(-x))
    return reduced(_scaled(losses, weight), reduction, dtype)


@operator
@strong_zeros
def kl_div(logits: Operand, labels: Operand, reduction: str = "mean") -> Tensor:
    """Return labels * (log(labels) - logits), for log-probabilities. "batchmean" divides the sum by the batch size."""
    (x, y), dtype = working_together(logits, labels)
    check_same_shape(x, y)
    losses = y * (log(select(y <= 0, 1, y)) - select(y <= 0, 0, x))
    if checked_reduction(reduction, "batchmean") == "batchmean":
        return convert(sum(losses) / (x.shape[0] if x.ndim else 1), dtype)
    return reduced(losses, reduction, dtype)


@operator
def multilabel_soft_margin_loss(
    input: Operand, target: Operand, weight: Operand | None = None, reduction: str = "mean"
) -> Tensor:
    """Return the mean binary cross-entropy of each row of logits."""
    (x, y), dtype = working_together(input, target)
    return reduced(mean(binary_cross_entropy_with_logits(x, y, weight, None, "none"), -1), reduction, dtype)


@operator
@strong_zeros
def multi_margin_loss(
    input: Operand,
    target: Operand,
    p: int = 1,
    margin: float = 1,
    weight: Operand | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Return the mean, over a row, of max(0, margin + other score - target's score)**p."""
    if p not in (1, 2):
        raise operator_error(ValueError, f"p must be 1 or 2, not {p!r}")
    x = as_tensor(input)
    _check_matrix(x)
    wide, marks = widened(x), _target_marks(target, x)
    losses = mean(select(marks, 0, relu(margin + wide - sum(select(marks, wide, 0), 1, True))) ** p, 1)
    if weight is not None:
        losses = losses * sum(select(marks, _across_classes(in_dtype(weight, dtype_of(wide)), x), 0), 1)
    return reduced(losses, reduction, dtype_of(x))


@operator
def multilabel_margin_loss(input: Operand, target: Operand, reduction: str = "mean") -> Tensor:
    """Return max(0, 1 + other score - true score), summed over a row's pairs and divided by its length.

    A row of the target lists the true classes, up to its first negative number.
    """
    x, labels = as_tensor(input), as_tensor(target)
    check_rank(x.shape, "the input", 1, 2)
    check_same_shape(x, labels)
    is_listed = (labels < 0).astype(INT64).cumsum(-1) == 0
    labels = checked_index(select(is_listed, labels, 0), x.shape[-1], negative=False)
    listings = sum(convert(is_listed[..., None] & (labels[..., None] == arange(x.shape[-1])), INT64), -2)
    wide = widened(x)
    hinges = select(listings[..., None, :] > 0, 0, relu(1 + wide[..., None, :] - wide[..., None]))
    return reduced(sum(listings * mean(hinges, -1), -1), reduction, dtype_of(x))
