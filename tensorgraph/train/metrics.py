"""Metrics, under the path that MindSpore 2 gives them."""

from ..nn.metrics import *  # noqa: F403
from ..nn.metrics import __all__ as __all__
