"""Compressing a network's weights."""

from typing import TypeVar

from ..compiler.ir.compressed import FORMATS
from ..frontend.tensor.encoding import layout_for
from ..frontend.tensor.parameter import Parameter, compressed_as, hold_compressed
from ..frontend.tensor.recording import state
from ..frontend.tensor.tensor import compressed_of, dtype_of
from ..kernels.interrupts import Hold
from ..kernels.language.dtypes import is_floating
from .cell import Cell
from .optim.optimizer import Updater

SomeCell = TypeVar("SomeCell", bound=Cell)


def quantize(cell: SomeCell, format: str) -> SomeCell:
    """Compress a Cell's weight matrices in place to "bfloat16", "int8" or "int4", and return the Cell.

    Each keeps its name, shape and dtype, and can no longer be trained. Gradients still pass through it. A matrix that
    was made with `requires_grad=False` counts as state and stays as it is, unless its attribute's name has "weight" or
    "embed" in it. So does one that is compressed already. An error changes nothing.
    """
    if not isinstance(cell, Cell):
        raise TypeError(f"quantize: expected a Cell, not {type(cell).__name__}")
    if not isinstance(format, str) or format not in FORMATS:
        kind = ValueError if isinstance(format, str) else TypeError
        raise kind(f"quantize: format must be one of the strings {FORMATS}, not {format!r}")
    if state.recording:
        raise RuntimeError("quantize cannot be used inside a function that is being traced or differentiated")
    if any(isinstance(member, Updater) for _, member in cell.cells_and_names()):
        raise ValueError(f"quantize: {cell.cls_name} holds an optimizer; pass the network alone")
    floats, others = [], []
    for path, weight in cell.parameters_and_names():
        held = compressed_of(weight)
        if not (held or _is_weight_matrix(path, weight)):
            continue
        layout = layout_for(format, weight.shape, dtype_of(weight))
        if held and held.layout.format != layout.format:
            others.append(f"{path!r} is {held.layout.format}")
        elif not held and (format != "bfloat16" or weight.itemsize > 2):
            floats.append((path, weight, layout))
    if others and not floats:
        raise ValueError(f"quantize: {others[0]} already; for {format}, start again from the original weights")
    ready = [(weight, compressed_as(path, weight, layout)) for path, weight, layout in floats]
    with Hold():
        for weight, compressed in ready:
            hold_compressed(weight, compressed)
    return cell


def _is_weight_matrix(path: str, parameter: Parameter) -> bool:
    """Tell a matrix of weights, frozen or not, from a cache or a running statistic, which the network writes to."""
    if parameter.ndim != 2 or not parameter.size or not is_floating(dtype_of(parameter)):
        return False
    attribute = path.rpartition(".")[2].lower()
    return parameter.requires_grad or not parameter._was_made_frozen or "weight" in attribute or "embed" in attribute
