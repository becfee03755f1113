"""Metrics, which gather results over batches on the host."""

from __future__ import annotations

import abc
import functools
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from .._checkparam import Validator
from ..frontend.tensor.extremes import unpaired
from ..frontend.tensor.tensor import Tensor
from ..kernels.language.dtypes import is_floating, via_dtype

# fmt: off
__all__ = [
    "F1", "MAE", "MSE", "Accuracy", "ConfusionMatrix", "Fbeta", "Loss", "Metric", "Precision", "Recall",
    "Top1CategoricalAccuracy", "Top5CategoricalAccuracy", "TopKCategoricalAccuracy", "get_metric_fn", "names",
    "rearrange_inputs",
]
# fmt: on


def rearrange_inputs(func: Callable[..., Any]) -> Callable[..., Any]:
    """Make a metric's `update` take the inputs that `set_indexes` chose."""

    @functools.wraps(func)
    def update(self: Metric, *inputs: Any) -> Any:
        return func(self, *([inputs[index] for index in self.indexes] if self.indexes else inputs))

    return update


class Metric(abc.ABC):
    """The base class of metrics: define `clear`, `update` and `eval`."""

    indexes: list[int] | None = None

    def set_indexes(self, indexes: list[int]) -> Self:
        """Choose which inputs `update` takes, and their order."""
        if not isinstance(indexes, list) or not all(isinstance(index, int) for index in indexes):
            raise ValueError(f"set_indexes: expected a list of ints, not {indexes!r}")
        self.indexes = indexes
        return self

    def _convert_data(self, data: Any) -> np.ndarray:
        if not isinstance(data := unpaired(data), Tensor | list | np.ndarray):
            raise TypeError(f"{type(self).__name__}: expected a Tensor, a list or an array, not {type(data).__name__}")
        array = np.asarray(data)
        return array.astype(via_dtype(array.dtype), copy=False)  # NumPy would round a bfloat16 sum at every term.

    def __call__(self, *inputs: Any) -> Any:
        """Return the metric of one batch."""
        self.clear()
        self.update(*inputs)
        return self.eval()

    @abc.abstractmethod
    def clear(self) -> None:
        """Forget all batches."""

    @abc.abstractmethod
    def update(self, *inputs: Any) -> None:
        """Take in a batch."""

    @abc.abstractmethod
    def eval(self) -> Any:
        """Return the metric of all batches."""


class _Summed(Metric):
    """A metric that adds up an array and a count over the batches, and is by default their ratio."""

    _arity = 2

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._sum: Any = 0
        self._count = self._classes = 0

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        self._require(len(inputs) == self._arity, f"update takes {self._arity} inputs, not {len(inputs)}")
        total, count = self._measure(*map(self._convert_data, inputs))
        self._sum, self._count = self._sum + total, self._count + count

    _measure: Callable[..., tuple[Any, int]]

    def _total(self) -> Any:
        if not self._count:
            raise RuntimeError(f"{type(self).__name__}: eval needs samples, but update has had none")
        return self._sum

    def eval(self) -> Any:
        return float(self._total() / self._count)

    def _require(self, holds: Any, message: str) -> None:
        if not holds:
            raise ValueError(f"{type(self).__name__}: {message}")

    def _labels(self, scores: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Return class numbers for scores whose classes lie along axis 1, from numbers or from one-hot rows."""
        self._note_classes(scores)
        if target.shape == scores.shape and _is_binary(target) and (target.sum(1) == 1).all():
            return target.argmax(1)
        fits = target.shape == scores.shape[:1] + scores.shape[2:]
        self._require(fits, f"labels of shape {target.shape} do not suit predictions of shape {scores.shape}")
        return target

    def _note_classes(self, scores: np.ndarray) -> None:
        self._require(scores.ndim > 1, f"predictions need an axis of classes, but have shape {scores.shape}")
        self._classes = self._classes or scores.shape[1]
        self._require(scores.shape[1] == self._classes, f"{scores.shape[1]} classes came after {self._classes}")

    def _numbers(self, labels: np.ndarray, classes: int) -> np.ndarray:
        self._require(((labels >= 0) & (labels < classes)).all(), f"a class must lie in [0, {classes})")
        return labels.astype(np.int64).reshape(-1)


def _is_binary(array: np.ndarray) -> bool:
    return bool(((array == 0) | (array == 1)).all())


def _ratio(numerator: Any, denominator: Any) -> Any:
    return numerator / np.where(denominator == 0, 1, denominator)


class _Classifying(_Summed):
    def __init__(self, eval_type: str = "classification") -> None:
        if eval_type not in ("classification", "multilabel"):
            raise TypeError(
                f"{type(self).__name__}: eval_type must be 'classification' or 'multilabel', not {eval_type!r}"
            )
        self._is_multilabel = eval_type == "multilabel"
        super().__init__()

    def _check_multilabel(self, predicted: np.ndarray, target: np.ndarray) -> None:
        self._note_classes(predicted)
        self._require(predicted.shape == target.shape, f"the shapes {predicted.shape} and {target.shape} differ")
        self._require(_is_binary(predicted) and _is_binary(target), "multilabel inputs must be 0 or 1")


class Accuracy(_Classifying):
    """The share of samples whose class, or whose whole set of labels, is right."""

    def _measure(self, scores: np.ndarray, target: np.ndarray) -> tuple[Any, int]:
        if self._is_multilabel:
            self._check_multilabel(scores, target)
            hits = (scores == target).all(1)
        else:
            hits = self._labels(scores, target) == scores.argmax(1)
        return hits.sum(), hits.size


class _Retrieval(_Classifying):
    """A score of the true, the predicted and the actual positives: of each class, or of each multilabel sample."""

    _score: Callable[..., Any]

    def clear(self) -> None:
        super().clear()
        self._samples: list[np.ndarray] = []

    def _measure(self, scores: np.ndarray, target: np.ndarray) -> tuple[Any, int]:
        if self._is_multilabel:
            self._check_multilabel(scores, target)
            self._samples.append(np.stack([(x != 0).sum(1).reshape(-1) for x in (scores * target, scores, target)]))
            return 0, len(scores)
        actual, predicted = self._numbers(self._labels(scores, target), self._classes), scores.argmax(1).reshape(-1)
        groups = actual[actual == predicted], predicted, actual
        return np.stack([np.bincount(group, minlength=self._classes) for group in groups]), actual.size

    def eval(self, average: bool = False) -> Any:
        Validator.check_bool(average, "average", type(self).__name__)
        counts = self._total()
        scores = self._score(*(np.concatenate(self._samples, 1) if self._is_multilabel else counts))
        return float(scores.mean()) if average else scores


class Precision(_Retrieval):
    """The share of predicted positives that are true."""

    def _score(self, true: np.ndarray, predicted: np.ndarray, actual: np.ndarray) -> np.ndarray:
        return _ratio(true, predicted)


class Recall(_Retrieval):
    """The share of actual positives that are predicted."""

    def _score(self, true: np.ndarray, predicted: np.ndarray, actual: np.ndarray) -> np.ndarray:
        return _ratio(true, actual)


class Fbeta(_Retrieval):
    """The harmonic mean of precision and recall, in which recall weighs `beta` squared times as much."""

    def __init__(self, beta: float) -> None:
        super().__init__()
        self._require(beta > 0, f"beta must be positive, not {beta}")
        self.beta = beta

    def _score(self, true: np.ndarray, predicted: np.ndarray, actual: np.ndarray) -> np.ndarray:
        return _ratio((1 + self.beta**2) * true, self.beta**2 * actual + predicted)


class F1(Fbeta):
    """The harmonic mean of precision and recall."""

    def __init__(self) -> None:
        super().__init__(1.0)


class TopKCategoricalAccuracy(_Summed):
    """The share of samples whose class has one of the `k` highest scores."""

    def __init__(self, k: int) -> None:
        super().__init__()
        self.k = Validator.check_positive_int(k, "k", type(self).__name__)

    def _measure(self, scores: np.ndarray, target: np.ndarray) -> tuple[Any, int]:
        labels = self._labels(scores, target[:, 0] if target.shape[1:] == (1,) and scores.ndim == 2 else target)
        best = np.argsort(-scores.astype(np.float64), 1, kind="stable")[:, : self.k]
        return (best == labels[:, None]).sum(), labels.size


class Top1CategoricalAccuracy(TopKCategoricalAccuracy):
    """The share of samples whose class has the highest score."""

    def __init__(self) -> None:
        super().__init__(1)


class Top5CategoricalAccuracy(TopKCategoricalAccuracy):
    """The share of samples whose class has one of the five highest scores."""

    def __init__(self) -> None:
        super().__init__(5)


class Loss(_Summed):
    """The mean over the batches of each one's mean loss."""

    _arity = 1

    def _measure(self, loss: np.ndarray) -> tuple[Any, int]:
        self._require(loss.ndim <= 1, f"the loss must have at most one axis, not shape {loss.shape}")
        return loss.mean(dtype=np.float64), 1


class MAE(_Summed):
    """The sum of absolute errors, per sample."""

    def _measure(self, predicted: np.ndarray, target: np.ndarray) -> tuple[Any, int]:
        return np.abs(target.reshape(predicted.shape) - predicted.astype(np.float64)).sum(), len(target)


class MSE(_Summed):
    """The sum of squared errors, per sample."""

    def _measure(self, predicted: np.ndarray, target: np.ndarray) -> tuple[Any, int]:
        return np.square(target.reshape(predicted.shape) - predicted.astype(np.float64)).sum(), len(target)


class ConfusionMatrix(_Summed):
    """Counts with a row for each actual class and a column for each predicted one."""

    def __init__(self, num_classes: int, normalize: str = "no_norm", threshold: float = 0.5) -> None:
        super().__init__()
        self.num_classes = Validator.check_positive_int(num_classes, "num_classes", "ConfusionMatrix")
        choices = "no_norm", "target", "prediction", "all"
        self.normalize = Validator.check_string(normalize, choices, "normalize", "ConfusionMatrix")
        self.threshold = Validator.check_value_type("threshold", threshold, float, "ConfusionMatrix")

    def _measure(self, predicted: np.ndarray, target: np.ndarray) -> tuple[Any, int]:
        if predicted.ndim == target.ndim + 1:
            predicted = predicted.argmax(1)
        elif is_floating(predicted.dtype):
            predicted = predicted >= self.threshold
        self._require(predicted.shape == target.shape, f"the shapes {predicted.shape} and {target.shape} differ")
        side = self.num_classes
        cells = self._numbers(target, side) * side + self._numbers(predicted, side)
        return np.bincount(cells, minlength=side * side).reshape(side, side), cells.size

    def eval(self) -> np.ndarray:
        """Return the matrix, divided by the sums that `normalize` names."""
        matrix = self._total().astype(np.float64)
        axis = {"target": 1, "prediction": 0}.get(self.normalize)
        return matrix if self.normalize == "no_norm" else _ratio(matrix, matrix.sum(axis, keepdims=True))


# fmt: off
_BY_NAME: dict[str, Callable[..., Metric]] = {
    "F1": F1, "acc": Accuracy, "accuracy": Accuracy, "confusion_matrix": ConfusionMatrix, "loss": Loss, "mae": MAE,
    "mse": MSE, "precision": Precision, "recall": Recall, "top_1_accuracy": Top1CategoricalAccuracy,
    "top_5_accuracy": Top5CategoricalAccuracy, "topk": TopKCategoricalAccuracy,
}
# fmt: on


def names() -> list[str]:
    """Return the names that `get_metric_fn` knows."""
    return list(_BY_NAME)


def get_metric_fn(name: str, *args: Any, **kwargs: Any) -> Metric:
    """Make the metric of a name."""
    if name not in _BY_NAME:
        raise KeyError(f"there is no metric named {name!r}; there are {', '.join(_BY_NAME)}")
    return _BY_NAME[name](*args, **kwargs)
