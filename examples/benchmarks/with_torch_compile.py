"""PyTorch's forms of the workloads, under `torch.compile`."""

import torch
from with_torch_eager import FORMS, VERSION, from_numpy, to_numpy, wait

__all__ = ["FORMS", "VERSION", "compiled", "from_numpy", "to_numpy", "wait"]


def compiled(function):
    return torch.compile(function, fullgraph=True, dynamic=False)
