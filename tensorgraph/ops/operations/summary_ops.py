"""The summary operators, which hand a network's values to the SummaryRecord that is open."""

import functools

import numpy as np

from ...errors import operator_error
from ...frontend.tensor.promotion import Operand, as_tensor
from ...frontend.tensor.recording import state
from ...operators.assignment import stop_gradient
from ...operators.host import call_host
from .._built_in import BuiltIn

__all__ = ["HistogramSummary", "ImageSummary", "ScalarSummary", "TensorSummary"]

# For each open SummaryRecord, the latest value of each kind and name.
_pending: list[dict[tuple[str, str], np.ndarray]] = []


def _check_summary(kind: str, name: str, shape: tuple[int, ...]) -> None:
    if not isinstance(name, str) or not name:
        raise operator_error(ValueError, f"a summary's name must be a str that is not empty, not {name!r}")
    if kind == "scalar" and any(extent != 1 for extent in shape):
        raise operator_error(ValueError, f"the scalar {name!r} has shape {shape}")
    if kind == "image" and (len(shape) != 4 or shape[1] not in (1, 3)):
        raise operator_error(ValueError, f"the images {name!r} need shape (N, 1 or 3, H, W), not {shape}")


def _note(kind: str, name: str, array: np.ndarray) -> None:
    for values in _pending:
        values[kind, name] = array.copy()


class _Summary(BuiltIn):
    _kind: str

    def __call__(self, name: str, value: Operand) -> None:
        """Keep the value for the next `SummaryRecord.record`."""
        _check_summary(self._kind, name, (x := as_tensor(value)).shape)
        if not state.around_operators:  # An exported model has no summaries.
            call_host(functools.partial(_note, self._kind, name), [stop_gradient(x)], [])


class ScalarSummary(_Summary):
    """Records a number."""

    _kind = "scalar"


class ImageSummary(_Summary):
    """Records a batch of images, of shape (N, C, H, W)."""

    _kind = "image"


class HistogramSummary(_Summary):
    """Records how a tensor's elements are distributed."""

    _kind = "histogram"


class TensorSummary(_Summary):
    """Records a whole tensor."""

    _kind = "tensor"
