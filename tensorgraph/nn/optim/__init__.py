"""Optimizers: Cells that take the gradients of their Parameters, and update them."""

from .adam import Adam, AdaMax, AdamWeightDecay, Lamb, LazyAdam
from .adaptive import FTRL, Adadelta, Adagrad, ProximalAdagrad, RMSProp
from .momentum import Momentum
from .optimizer import Optimizer
from .sgd import SGD
from .variants import ASGD, LARS, Rprop

# fmt: off
__all__ = [
    "ASGD", "FTRL", "LARS", "SGD", "AdaMax", "Adadelta", "Adagrad", "Adam", "AdamWeightDecay", "Lamb", "LazyAdam",
    "Momentum", "Optimizer", "ProximalAdagrad", "RMSProp", "Rprop",
]
# fmt: on
