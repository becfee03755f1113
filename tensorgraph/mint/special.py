"""Special functions."""

from ..operators.math.arithmetic import round
from ..operators.math.elementary import erfc, expm1, log1p
from ..operators.math.pointwise import exp2, sinc
from .nn.functional import log_softmax

__all__ = ["erfc", "exp2", "expm1", "log1p", "log_softmax", "round", "sinc"]
