"""Torch-style collectives, which write their results into tensors. The only group is that of all ranks."""

import os
from collections.abc import Sequence
from typing import Any

from ..communication import comm_func, management
from ..communication.comm_func import CommHandle, _handle
from ..compat.names import complete_modules as _complete_modules
from ..errors import operator_error
from ..frontend.tensor.tensor import Tensor
from ..operators.distributed.mpi import WORLD, check_group, world
from ..operators.shape.movement import stack
from ..ops import ReduceOp

# fmt: off
__all__ = [
    "ReduceOp", "all_gather", "all_gather_into_tensor", "all_gather_object", "all_reduce", "barrier", "broadcast",
    "broadcast_object_list", "destroy_process_group", "get_backend", "get_process_group_ranks", "get_rank",
    "get_world_size", "init_process_group", "is_available", "is_initialized", "reduce_scatter", "reduce_scatter_tensor",
]
# fmt: on


def _named(group: str | None) -> str:
    return WORLD if group is None else group


def _is_alone(group: str | None) -> bool:
    check_group(_named(group))
    return not is_initialized() and all(os.environ.get(name, "1") == "1" for name in management._SIZE_VARIABLES)


def _fill(target: Tensor, result: Tensor) -> None:
    if target.dtype != result.dtype:
        raise operator_error(TypeError, f"the output must be of {result.dtype}, not {target.dtype}")
    if target.size != result.size:
        raise operator_error(ValueError, f"an output of shape {target.shape} cannot hold one of shape {result.shape}")
    target.copy_(result.reshape(target.shape))


def _check_one_per_rank(items: Sequence[Any], group: str | None) -> None:
    if len(items) != (size := get_world_size(group)):
        raise operator_error(ValueError, f"the list must have an item for each of {size} ranks, not {len(items)}")


def is_available() -> bool:
    """Return True. Without MPI, `init_process_group` says what to install."""
    return True


def is_initialized() -> bool:
    """Tell whether this process has joined the group."""
    return management.GlobalComm.INITED


def init_process_group(
    backend: str = "hccl",
    init_method: None = None,
    timeout: None = None,
    world_size: int = -1,
    rank: int = -1,
    store: None = None,
    pg_options: None = None,
    device_id: None = None,
) -> None:
    """Join the processes that `mpiexec` has started. A given `world_size` and `rank` must be those of the job."""
    options = {"init_method": init_method, "timeout": timeout, "store": store, "pg_options": pg_options}
    for name, value in (options | {"device_id": device_id}).items():
        if value is not None:
            raise ValueError(f"init_process_group does not support the option {name!r}")
    management.init(backend)
    for name, claim, fact in ("world_size", world_size, get_world_size()), ("rank", rank, get_rank()):
        if claim not in (-1, fact):
            management.release()
            raise ValueError(f"init_process_group: {name} is {claim}, but the launcher has made it {fact}")


def destroy_process_group(group: str | None = None) -> None:
    """Leave the group."""
    world(_named(group))
    management.release()


def get_backend(group: str | None = None) -> str:
    """Return MindSpore's name for the back end on CPUs."""
    world(_named(group))
    return management.GlobalComm.BACKEND


def get_rank(group: str | None = None) -> int:
    """Return this process's number, from 0."""
    return 0 if _is_alone(group) else world().rank


def get_world_size(group: str | None = None) -> int:
    """Return the number of processes. One that no launcher has started need not join the group to ask."""
    return 1 if _is_alone(group) else world().size


def get_process_group_ranks(group: str | None = None) -> list[int]:
    """Return the numbers of all processes."""
    return list(range(get_world_size(group)))


def all_reduce(tensor: Tensor, op: str = "sum", group: str | None = None, async_op: bool = False) -> CommHandle | None:
    """Combine the ranks' tensors element by element, in place."""
    _fill(tensor, comm_func.all_reduce(tensor, op, _named(group))[0])
    return _handle(async_op)


def all_gather_into_tensor(
    output_tensor: Tensor, input_tensor: Tensor, group: str | None = None, async_op: bool = False
) -> CommHandle | None:
    """Fill a tensor with those of all ranks, joined along the first axis."""
    _fill(output_tensor, comm_func.all_gather_into_tensor(input_tensor, _named(group))[0])
    return _handle(async_op)


def all_gather(
    tensor_list: Sequence[Tensor], tensor: Tensor, group: str | None = None, async_op: bool = False
) -> CommHandle | None:
    """Fill each tensor of a list with that of one rank. All have one shape."""
    _check_one_per_rank(tensor_list, group)
    for target, part in zip(tensor_list, comm_func.all_gather_into_tensor(tensor[None], _named(group))[0], strict=True):
        _fill(target, part)
    return _handle(async_op)


def reduce_scatter_tensor(
    output: Tensor, input: Tensor, op: str = "sum", group: str | None = None, async_op: bool = False
) -> CommHandle | None:
    """Combine the ranks' tensors, and fill `output` with this rank's equal part of the first axis."""
    _fill(output, comm_func.reduce_scatter_tensor(input, op, _named(group))[0])
    return _handle(async_op)


def reduce_scatter(
    output: Tensor, input_list: Sequence[Tensor], op: str = "sum", group: str | None = None, async_op: bool = False
) -> CommHandle | None:
    """Combine the ranks' lists item by item, and fill `output` with this rank's item."""
    _check_one_per_rank(input_list, group)
    return reduce_scatter_tensor(output, stack(input_list), op, group, async_op)


def broadcast(tensor: Tensor, src: int, group: str | None = None, async_op: bool = False) -> CommHandle | None:
    """Fill a tensor with that of rank `src`."""
    _fill(tensor, comm_func.broadcast(tensor, src, _named(group)))
    return _handle(async_op)


def barrier(group: str | None = None, async_op: bool = False, device_ids: Any = None) -> CommHandle | None:
    """Wait until every rank has come here."""
    comm_func.barrier(_named(group))
    return _handle(async_op)


def all_gather_object(object_list: list[Any], obj: Any, group: str | None = None) -> None:
    """Fill a list with a Python value of each rank."""
    _check_one_per_rank(object_list, group)
    object_list[:] = world().gather_objects("all_gather_object", obj)


def broadcast_object_list(object_list: list[Any], src: int = 0, group: str | None = None, device: Any = None) -> None:
    """Fill a list with the Python values in that of rank `src`."""
    ranks = world(_named(group))
    if src not in range(ranks.size):
        raise ValueError(f"broadcast_object_list: src must be one of {ranks.size} ranks, not {src!r}")
    sent = object_list if ranks.rank == src else None
    object_list[:] = ranks.gather_objects(f"broadcast_object_list from {src}", sent)[src]


_complete_modules()
