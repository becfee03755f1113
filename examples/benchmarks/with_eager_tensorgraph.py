"""The programs of with_tensorgraph.py, in eager mode."""

import os

import streams_in_tensorgraph
from tiny_operators import WEIGHT
from with_tensorgraph import FORMS, VERSION, from_numpy, networks, to_numpy, wait
from workloads import DEVICE

import tensorgraph as tg
from tensorgraph import nn, ops

__all__ = ["FORMS", "VERSION", "from_numpy", "networks", "to_numpy", "wait"]

if folder := os.environ.get("TENSORGRAPH_CACHE_DIR"):  # Its first calls must not find the kernels of graph mode.
    os.environ["TENSORGRAPH_CACHE_DIR"] = f"{folder}-eager"
tg.set_context(mode=tg.PYNATIVE_MODE, device_target=DEVICE)
stream = streams_in_tensorgraph.build


def compiled(function):
    return function


def tiny_operator(name, with_gradient):
    dense = nn.Dense(*WEIGHT.shape[::-1], tg.Tensor(WEIGHT), "ones")
    functions = {
        "add": lambda x: x + x,
        "gelu": ops.gelu,
        "softmax": ops.softmax,
        "Dense": dense,
        "index": lambda x: x[1],
    }
    function = functions[name]
    return tg.grad(lambda x: function(x).square().sum()) if with_gradient else function
