"""Optimizers: Cells that take the gradients of their Parameters, and update them."""

from .adam import Adam, AdaMax, AdamOffload, AdamWeightDecay, Lamb, LazyAdam
from .momentum import Momentum
from .optimizer import Optimizer
from .sgd import SGD

__all__ = ["SGD", "AdaMax", "Adam", "AdamOffload", "AdamWeightDecay", "Lamb", "LazyAdam", "Momentum", "Optimizer"]
