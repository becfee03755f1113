"""Collective operators. All ranks call the same ones, in the same order, on tensors of equal shapes and dtypes."""

from collections.abc import Sequence

from ...errors import operator_error
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import at_least, one_of
from ...operators.distributed import collectives
from ...operators.distributed.mpi import WORLD, check_group
from .._built_in import BuiltIn

__all__ = ["AllGather", "AllReduce", "Broadcast", "ReduceOp", "ReduceScatter"]


class ReduceOp:
    """The ways to combine the ranks' tensors. The AVG of integers is rounded down."""

    SUM = "sum"
    MAX = "max"
    MIN = "min"
    PROD = "prod"
    AVG = "avg"


class _Collective(BuiltIn):
    def __init__(self, group: str = WORLD) -> None:
        self.group = check_group(group)

    def _operands(self, *values: Tensor) -> list[Tensor]:
        check_group(self.group)  # `add_prim_attr` may have changed it.
        return collectives.checked_tensors(values)


class _Reduction(_Collective):
    def __init__(self, op: str = ReduceOp.SUM, group: str = WORLD) -> None:
        super().__init__(group)
        self.op = one_of(op, "op", *collectives.REDUCTIONS)


class AllReduce(_Reduction):
    """Combines the ranks' tensors element by element, and gives each rank the result."""

    def __call__(self, input_x: Tensor) -> Tensor:
        """Return the result, which has the operand's shape and dtype."""
        return collectives.all_reduce(self._operands(input_x)[0], self.op)


class ReduceScatter(_Reduction):
    """Combines the ranks' tensors element by element, and gives each rank an equal part of the first axis."""

    def __call__(self, input_x: Tensor) -> Tensor:
        """Return this rank's part."""
        return collectives.reduce_scatter(self._operands(input_x)[0], self.op)


class AllGather(_Collective):
    """Joins the ranks' tensors along the first axis, and gives each rank the result."""

    def __call__(self, input_x: Tensor) -> Tensor:
        """Return the tensors in the order of the ranks."""
        return collectives.all_gather(*self._operands(input_x))


class Broadcast(_Collective):
    """Gives each rank the tensors of one."""

    def __init__(self, root_rank: int, group: str = WORLD) -> None:
        super().__init__(group)
        self.root_rank = at_least(root_rank, "root_rank", 0)

    def __call__(self, input_x: Sequence[Tensor]) -> tuple[Tensor, ...]:
        """Return the root's tuple of tensors."""
        if not isinstance(input_x, tuple | list):
            raise operator_error(TypeError, f"takes a tuple of tensors, not a {type(input_x).__name__}")
        return tuple(collectives.broadcast(self._operands(*input_x), self.root_rank))
