"""Optimizers with torch's arguments. They are those of `experimental.optim`, whose schedulers work on them."""

from ..experimental.optim import SGD, Adam, AdamW

__all__ = ["SGD", "Adam", "AdamW"]
