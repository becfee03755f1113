"""Operators on functions."""

from ..transforms.grad import GradOperation

__all__ = ["GradOperation"]
