"""Metrics, under the path that MindSpore 2 gives them."""

from ..nn import metrics as _metrics
from ..nn import roc as _roc
from ..nn.metrics import *  # noqa: F403
from ..nn.roc import *  # noqa: F403

__all__ = []
__all__ += _metrics.__all__
__all__ += _roc.__all__
