"""The collective operators as functions. Each has ended when it returns, also with `async_op`."""

from ..compat.names import complete_modules as _complete_modules
from ..frontend.tensor.tensor import Tensor
from ..operators.arguments import at_least, flag, one_of
from ..operators.distributed import collectives
from ..operators.distributed.mpi import WORLD, check_group

__all__ = ["CommHandle", "all_gather_into_tensor", "all_reduce", "barrier", "broadcast", "reduce_scatter_tensor"]


class CommHandle:
    """What a call with `async_op` returns."""

    def wait(self) -> None:
        """Return at once, since the exchange has ended."""


def _handle(async_op: bool) -> CommHandle | None:
    return CommHandle() if flag(async_op, "async_op") else None


def _checked(tensor: Tensor, group: str) -> Tensor:
    check_group(group)
    return collectives.checked_tensors([tensor])[0]


def all_reduce(
    tensor: Tensor, op: str = "sum", group: str = WORLD, async_op: bool = False
) -> tuple[Tensor, CommHandle | None]:
    """Combine the ranks' tensors element by element. Return the result and a handle."""
    handle = _handle(async_op)
    return collectives.all_reduce(_checked(tensor, group), one_of(op, "op", *collectives.REDUCTIONS)), handle


def all_gather_into_tensor(
    tensor: Tensor, group: str = WORLD, async_op: bool = False
) -> tuple[Tensor, CommHandle | None]:
    """Join the ranks' tensors along the first axis. Return the result and a handle."""
    handle = _handle(async_op)
    return collectives.all_gather(_checked(tensor, group)), handle


def reduce_scatter_tensor(
    tensor: Tensor, op: str = "sum", group: str = WORLD, async_op: bool = False
) -> tuple[Tensor, CommHandle | None]:
    """Combine the ranks' tensors. Return this rank's equal part of the first axis, and a handle."""
    handle = _handle(async_op)
    return collectives.reduce_scatter(_checked(tensor, group), one_of(op, "op", *collectives.REDUCTIONS)), handle


def broadcast(tensor: Tensor, src: int = 0, group: str = WORLD) -> Tensor:
    """Return the tensor of rank `src`."""
    return collectives.broadcast([_checked(tensor, group)], at_least(src, "src", 0))[0]


def barrier(group: str = WORLD) -> None:
    """Wait until every rank has come here."""
    all_reduce(Tensor(0), group=group)


_complete_modules()
