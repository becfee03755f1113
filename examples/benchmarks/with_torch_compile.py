"""PyTorch's forms of the workloads, under `torch.compile`."""

import networks_in_torch
import torch
import torch._inductor.config
import with_torch_eager
from networks import TRAINED
from with_torch_eager import FORMS, VERSION, from_numpy, to_numpy, wait
from workloads import DEVICE

__all__ = ["FORMS", "VERSION", "compiled", "from_numpy", "networks", "stream", "sweep_form", "to_numpy", "wait"]


def compiled(function):
    return torch.compile(function, fullgraph=True, dynamic=False)


def with_cuda_graphs(function):
    """Replay a network's launches as one graph. A single large kernel would only pay for a copy of its inputs."""
    replayed = torch.compile(function, fullgraph=True, dynamic=False, mode="reduce-overhead")

    def call(*arguments):
        torch.compiler.cudagraph_mark_step_begin()
        return replayed(*arguments)

    return call


def networks(name, weights):
    torch.compiler.reset()
    torch._inductor.config.freezing = DEVICE == "CPU" and name not in TRAINED
    layouts = with_torch_eager.layouts_of(name)
    if DEVICE == "CPU" and name != "step_lenet":  # Each takes long to compile, and channels last are the quicker.
        layouts = layouts[-1:]
    for layout in layouts:
        yield networks_in_torch.build(name, weights(), with_cuda_graphs if DEVICE == "GPU" else compiled, layout)


def stream(name, weights):
    return with_torch_eager.stream(name, weights, torch.compile(fullgraph=True, dynamic=True))


def sweep_form(case):
    torch.compiler.reset()  # The cases share their code, and torch.compile allows that only a few variants.
    function = with_torch_eager.sweep_form(case)
    return compiled(lambda *inputs: function(*inputs))
