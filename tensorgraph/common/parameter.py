"""`Parameter` and `ParameterTuple`, at MindSpore's path."""

from ..parameter import Parameter, ParameterTuple

__all__ = ["Parameter", "ParameterTuple"]
