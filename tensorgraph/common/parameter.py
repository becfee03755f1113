"""`Parameter` and `ParameterTuple`, at MindSpore's path."""

from ..frontend.tensor.parameter import Parameter, ParameterTuple

__all__ = ["Parameter", "ParameterTuple"]
