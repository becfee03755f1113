"""From a kernel or a routine to the launches that run it, and their source."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from ...backend import Tf32
from ...language.kernel import Kernel, Routine
from ...language.rewrite import ExtraBuffers
from . import attention, gemm, loops, products, scan, scatter, schedule, sorting, tiles, transposes
from .writer import Source, Written

Generated: TypeAlias = schedule.Stage | tiles.Tiled | Written

_ROUTINES: dict[str, Callable[[Routine, ExtraBuffers], Sequence[Kernel | Written]]] = {
    "scan": scan.stages_of,
    "argsort": sorting.argsort,
    "scatter": scatter.stages_of,
    "attention": attention.forward,
    "attention_gradient": attention.backward,
}


def stages_of(kernel: Kernel | Routine, buffers: ExtraBuffers, tf32: Tf32) -> Sequence[Generated | gemm.Gemm]:
    """Return the launches that run a kernel, which is parted into simpler ones until each has a schedule."""
    if isinstance(kernel, Routine):
        parts: Sequence[Kernel | Generated | gemm.Gemm] = _ROUTINES[kernel.name](kernel, buffers)
    else:
        parts = products.refine(kernel, buffers, tf32) if kernel.find("dot") else schedule.refine(kernel, buffers)
    return [stage for x in parts for stage in (stages_of(x, buffers, tf32) if isinstance(x, Kernel) else [x])]


def source_of(stage: Generated) -> Source:
    """Return the CUDA source of a stage."""
    if isinstance(stage, Written):
        return stage.source
    if isinstance(stage, tiles.Tiled):
        return tiles.source_of(stage)
    return transposes.source_of(stage) if stage.schedule.tile else loops.source_of(stage)
