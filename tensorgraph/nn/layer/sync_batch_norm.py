"""Batch normalization over the batches of several ranks."""

import math
from typing import Any

from ... import ops
from ...dtype import float32
from ...frontend.tensor.promotion import convert, widened
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...operators.arguments import check_rank, integers
from ...operators.assignment import assign
from ...operators.distributed import mpi
from ...operators.distributed.collectives import all_reduce
from ...operators.nn.batch_normalization import per_channel
from .normalization import _BatchNorm

__all__ = ["SyncBatchNorm"]


class SyncBatchNorm(_BatchNorm):
    """Normalizes each channel of (N, C, ...) by the statistics of all ranks' batches, which may differ in size.

    `process_groups` lists the ranks that share their statistics; by default all do. In one process, and outside
    training, it is plain batch normalization.
    """

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.9,
        affine: bool = True,
        gamma_init: Any = "ones",
        beta_init: Any = "zeros",
        moving_mean_init: Any = "zeros",
        moving_var_init: Any = "ones",
        use_batch_statistics: bool | None = None,
        process_groups: list[list[int]] | None = None,
        dtype: Any = float32,
    ) -> None:
        inits = gamma_init, beta_init, moving_mean_init, moving_var_init
        super().__init__(num_features, eps, momentum, affine, *inits, use_batch_statistics, dtype=dtype)
        self.process_groups = None if process_groups is None else _checked_groups(process_groups)

    def construct(self, x: Tensor) -> Tensor:
        """Normalize by the ranks' statistics, which then update the moving ones, or else by the moving ones."""
        training = self.training if self.use_batch_statistics is None else self.use_batch_statistics
        if not training or mpi.joined is None or mpi.joined.size == 1:
            return super().construct(x)
        check_rank(x.shape, "the input", *self._ranks)
        wide, axes = widened(x), (0, *range(2, x.ndim))
        gamma, beta = per_channel(self.gamma, "the scale", wide, 1), per_channel(self.beta, "the shift", wide, 1)
        own_count = ops.full((1,), math.prod(x.shape[axis] for axis in axes), dtype=wide.dtype)
        totals = self._summed(ops.cat([wide.sum(axes), own_count]))
        count = ops.stop_gradient(totals[-1])
        mean = totals[:-1] / count
        # A second exchange, since the variance from the sums of squares would lose its digits beside a large mean.
        deviations = wide - mean.reshape(gamma.shape)
        variance = self._summed((deviations * deviations).sum(axes)) / count
        unbiased = variance * count / ops.maximum(count - 1, 1)
        for average, latest in ((self.moving_mean, mean), (self.moving_variance, unbiased)):
            assign(average, convert(widened(average) * (1 - self.momentum) + latest * self.momentum, dtype_of(average)))
        scale = ops.rsqrt(variance + self.eps).reshape(gamma.shape) * gamma
        return convert(deviations * scale + beta, dtype_of(x))

    def _summed(self, vector: Tensor) -> Tensor:
        """Sum over this rank's group. All ranks take part in one exchange, which has a row for each group."""
        if self.process_groups is None:
            return all_reduce(vector, "sum")
        job = mpi.world()
        listed = [rank for group in self.process_groups for rank in group]
        if outside := [rank for rank in listed if rank >= job.size]:
            raise ValueError(f"SyncBatchNorm: process_groups has rank {outside[0]}, but the job has {job.size} ranks")
        groups = [*self.process_groups, *([rank] for rank in range(job.size) if rank not in listed)]
        own = next(number for number, group in enumerate(groups) if job.rank in group)
        rows = [vector if number == own else ops.zeros_like(vector) for number in range(len(groups))]
        return all_reduce(ops.stack(rows), "sum")[own]


def _checked_groups(groups: Any) -> list[list[int]]:
    if not isinstance(groups, list | tuple) or not all(isinstance(group, list | tuple) for group in groups):
        raise TypeError(f"SyncBatchNorm: process_groups must be a list of lists of ranks, not {groups!r}")
    checked = [list(integers(group, "process_groups")) for group in groups]
    ranks = [rank for group in checked for rank in group]
    if len(set(ranks)) < len(ranks) or min(ranks, default=0) < 0:
        raise ValueError(f"SyncBatchNorm: process_groups must hold different ranks from 0 up, not {groups}")
    return checked
