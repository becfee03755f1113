"""Keeping the ranks' copies of a network equal."""

from collections.abc import Iterable, Sequence

from ...context import get_auto_parallel_context
from ...frontend.tensor.parameter import Parameter, ParameterTuple
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import flag, integer, positive
from ...operators.assignment import assign
from ...operators.distributed.collectives import broadcast, checked_tensors, sum_together
from ...operators.distributed.mpi import WORLD, world
from ..cell import Cell

__all__ = ["DistributedGradReducer"]


class DistributedGradReducer(Cell):
    """Sums the gradients of some Parameters over the ranks, and with `mean` divides them by `degree`.

    Those two default to the context's `gradients_mean` and the number of ranks. A Parameter that is
    `layerwise_parallel` keeps its own gradient. `fusion_type` has no effect, since all gradients travel together.
    """

    def __init__(
        self,
        parameters: Iterable[Parameter],
        mean: bool | None = None,
        degree: int | None = None,
        fusion_type: int = 1,
        group: str = WORLD,
    ) -> None:
        super().__init__(auto_prefix=False)
        size = world(group).size
        integer(fusion_type, "fusion_type")
        self.mean = get_auto_parallel_context("gradients_mean") if mean is None else flag(mean, "mean")
        self.degree = size if degree is None else positive(degree, "degree")
        self._are_shared = tuple(not parameter.layerwise_parallel for parameter in ParameterTuple(parameters))

    def construct(self, grads: Sequence[Tensor]) -> tuple[Tensor, ...]:
        """Return the reduced gradients."""
        if not isinstance(grads, tuple | list):
            raise TypeError(f"{self.cls_name}: grads must be a tuple or a list, not {type(grads).__name__}")
        if len(grads) != len(self._are_shared):
            raise ValueError(f"{self.cls_name}: got {len(grads)} gradients for {len(self._are_shared)} Parameters")
        pairs = list(zip(checked_tensors(grads), self._are_shared, strict=True))
        totals = iter(sum_together([x for x, is_shared in pairs if is_shared], self.degree if self.mean else 1))
        return tuple(next(totals) if is_shared else x for x, is_shared in pairs)


def broadcast_parameters(parameters: Iterable[Parameter]) -> None:
    """Give Parameters the values that they have on rank 0, unless they are `layerwise_parallel`."""
    shared = list({id(x): x for x in parameters if not x.layerwise_parallel}.values())
    for parameter, value in zip(shared, broadcast(shared, 0), strict=True):
        assign(parameter, value)
