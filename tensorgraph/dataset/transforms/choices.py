"""Transforms that choose at random among others."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...operators.arguments import of_type, within
from .._transform import Operation, RowTransform, call_in_turn, flattened

__all__ = ["RandomApply", "RandomChoice", "RandomOrder"]


class _Choosing(RowTransform):
    def __init__(self, transforms: Sequence[Operation]) -> None:
        flattened(of_type(transforms, "transforms", list, tuple), type(self).__name__)
        self.transforms = list(transforms)  # A Compose among them stays one choice.

    def _chosen(self, random: np.random.Generator) -> list[Operation]:
        raise NotImplementedError

    def _on_row(self, values: Sequence[Any], random: np.random.Generator) -> tuple[Any, ...]:
        chosen = self._chosen(random)
        return call_in_turn(flattened(chosen, type(self).__name__) if chosen else [], values, random)


class RandomApply(_Choosing):
    """With probability `prob`, apply all of some operations in turn."""

    def __init__(self, transforms: Sequence[Operation], prob: float = 0.5) -> None:
        super().__init__(transforms)
        self.prob = within(prob, "prob", 0, 1)

    def _chosen(self, random: np.random.Generator) -> list[Operation]:
        return self.transforms if random.random() < self.prob else []


class RandomChoice(_Choosing):
    """Apply one of some operations."""

    def _chosen(self, random: np.random.Generator) -> list[Operation]:
        return [self.transforms[random.integers(len(self.transforms))]]


class RandomOrder(_Choosing):
    """Apply all of some operations, in a random order."""

    def _chosen(self, random: np.random.Generator) -> list[Operation]:
        return [self.transforms[number] for number in random.permutation(len(self.transforms))]
