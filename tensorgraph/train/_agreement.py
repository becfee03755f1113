"""What the ranks of a data-parallel `Model` must settle among themselves."""

import warnings
import zlib
from typing import Any

from ..context import ParallelMode, get_auto_parallel_context
from ..errors import Location, user_location
from ..nn.cell import Cell
from ..nn.layer.basic import Identity
from ..nn.wrap.cell_wrapper import TrainOneStepCell
from ..nn.wrap.grad_reducer import broadcast_parameters
from ..operators.distributed.mpi import world
from .callback._callback import RunContext


def _weights_checksum(step: Cell) -> int:
    """Return a checksum of the weights that all ranks update alike."""
    checksum = 0
    for weight in step.weights if isinstance(step, TrainOneStepCell) else ():
        checksum = checksum if weight.layerwise_parallel else zlib.crc32(weight.asnumpy().tobytes(), checksum)
    return checksum


def _order_of_shards(dataset: Any) -> Any:
    """Return what decides the order from which a shuffled shard takes its rows, if the dataset has such a shard."""
    stages = dataset._pipeline() if hasattr(dataset, "_pipeline") else ()
    if any(stage.sampler._is_shuffled_shard() for stage in stages if hasattr(stage, "sampler")):
        from ..dataset import config  # The dataset has imported it.

        passes = [stage._passes[1] for stage in stages if stage._passes[0] is config._seeding()]
        return config.get_seed(), max(passes, default=0)
    return None


def _warn(message: str) -> None:
    warnings.warn_explicit(f"Model: {message}", UserWarning, *(user_location() or Location("", 0)))


def agree_to_start(step: Cell, dataset: Any, steps: int, epochs: int) -> None:
    """Broadcast the Parameters if that is asked for, and check that the ranks will train one network in step."""
    if get_auto_parallel_context("parallel_mode") != ParallelMode.DATA_PARALLEL:
        return
    if isinstance(step, TrainOneStepCell) and not step.reducer_flag and isinstance(step.grad_reducer, Identity):
        raise RuntimeError("Model: this step reduces no gradients; call set_auto_parallel_context before making it")
    if get_auto_parallel_context("parameter_broadcast"):
        broadcast_parameters(step.get_parameters())
    own = (epochs, steps), _weights_checksum(step), _order_of_shards(dataset)
    lengths, checksums, orders = zip(*world().gather_objects("the start of Model.train", own), strict=True)
    if len(set(lengths)) > 1:
        raise ValueError(f"Model: the ranks need equal numbers of (epochs, steps), but have {list(lengths)}")
    if len(set(checksums)) > 1:
        _warn("the ranks start from different weights; give them one seed, or set parameter_broadcast=True")
    if len(set(orders)) > 1:
        _warn(
            f"the shards overlap, since the ranks' (seed, epochs read) are {list(orders)}; call dataset.config.set_seed"
        )


def agree_to_stop(context: RunContext) -> bool:
    """Tell whether a callback has asked to stop, on any rank."""
    is_shared = context.original_args()["parallel_mode"] == ParallelMode.DATA_PARALLEL
    if is_shared and world().meet("the end of a step or an epoch of Model.train", context.get_stop_requested()):
        context.request_stop()
    return context.get_stop_requested()
