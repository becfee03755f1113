"""Operators on functions, and the functions that MindSpore lists with them."""

from ..functional import (
    batch_dot,
    clip_by_global_norm,
    clip_by_value,
    count_nonzero,
    cummin,
    dot,
    gamma,
    laplace,
    matmul,
    mm,
    multinomial,
    normal,
    poisson,
    repeat_elements,
    repeat_interleave,
    sequence_mask,
    tensor_dot,
    uniform,
    vecdot,
)
from .base import GradOperation, HyperMap, Map, MultitypeFuncGraph, hyper_add, ones_like, zeros_like

# fmt: off
__all__ = [
    "GradOperation", "HyperMap", "Map", "MultitypeFuncGraph", "batch_dot", "clip_by_global_norm", "clip_by_value",
    "count_nonzero", "cummin", "dot", "gamma", "hyper_add", "laplace", "matmul", "mm", "multinomial", "normal",
    "ones_like", "poisson", "repeat_elements", "repeat_interleave", "sequence_mask", "tensor_dot", "uniform", "vecdot",
    "zeros_like",
]
# fmt: on
