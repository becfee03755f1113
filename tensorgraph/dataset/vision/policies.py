"""Augmentation by a table of choices."""

from collections.abc import Sequence

from .._transform import Compose, Operation
from ..transforms.choices import RandomApply, RandomChoice

__all__ = ["RandomSelectSubpolicy"]


class RandomSelectSubpolicy(RandomChoice):
    """Choose one list of pairs (operation, probability), and apply each of its operations with that probability."""

    def __init__(self, policy: Sequence[Sequence[tuple[Operation, float]]]) -> None:
        for part in policy:
            if not isinstance(part, list | tuple) or not all(isinstance(x, tuple | list) and len(x) == 2 for x in part):
                raise TypeError(f"RandomSelectSubpolicy: expected a list of (operation, probability), not {part!r}")
        super().__init__([Compose([RandomApply([operation], prob) for operation, prob in part]) for part in policy])
