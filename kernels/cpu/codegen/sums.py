"""A ``dot`` as plain loops: one with a single row, as for a token, or one that works channel by channel."""

from ...language.dtypes import is_narrow_float
from ...language.kernel import Instruction, Kernel
from ...language.rewrite import BodyBuilder, expand_dot, split_axis, unroll, with_axes
from ...language.sizes import Size, hint

_LARGE = 1 << 14
_LONG_BODY = 100
_MOST_VECTORS = 8  # That share a scale.


def as_sum(kernel: Kernel, lanes: int) -> Kernel:
    """Spell a kernel's ``dot`` as a sum of terms, each a product that may fuse with its addition."""
    expanded = _with_scale_outside(kernel, lanes) or expand_dot(kernel, "term")
    return expanded if kernel.body[kernel.find("dot")[0]].is_convolution else _in_streams(expanded)


def _in_streams(kernel: Kernel) -> Kernel:
    """Read a large matrix in several far-apart places at once. The memory then delivers half as much again."""
    number = max(kernel.find("load"), key=lambda each: kernel.points(kernel.spans[each]), default=None)
    if number is None or kernel.points(kernel.spans[number]) < _LARGE or len(kernel.body) > _LONG_BODY:
        return kernel
    load, axes = kernel.body[number], range(len(kernel.extents))
    strides = [abs(hint(stride)) for stride in load.at.strides]
    if load.operands or len(set(strides)) < len(strides) or 0 in strides:  # It is no matrix that is read just once.
        return kernel
    count = 4 if load.dtype.itemsize >= 4 else 2  # Narrow elements take longer to compute with than to read.
    longest = [axis for axis in axes if type(kernel.extents[axis]) is int and kernel.extents[axis] >= 4 * count]
    axis = max(longest, key=strides.__getitem__, default=None)
    if axis is None or axis == kernel.contiguous_axis() or kernel.extents[axis] % count:
        return kernel
    kernel = unroll(split_axis(kernel, axis, kernel.extents[axis] // count), axis)
    return with_axes(kernel, [*axes[:axis], axes[-1], *axes[axis:-1]])


def _with_scale_outside(kernel: Kernel, lanes: int) -> Kernel | None:
    """Where an operand is codes times a scale for each group, scale each group's sum and not each code."""
    (number,), vector = kernel.find("dot"), kernel.contiguous_axis()
    dot = kernel.body[number]
    scaled = next((operand for operand in dot.operands if kernel.body[operand].operation == "mul"), None)
    if scaled is None or is_narrow_float(dot.dtype) or dot.operands[0] == dot.operands[1]:
        return None
    (codes, scale), (other,) = kernel.body[scaled].operands, set(dot.operands) - {scaled}
    group = dot.reduced - kernel.spans[scale]
    extents = [kernel.extents[axis] for axis in group]
    if vector not in group or Size in map(type, extents) or kernel.extents[vector] % lanes:
        return None
    if kernel.size(group) > _MOST_VECTORS * lanes:
        return None
    kernel, builder = split_axis(kernel, vector, lanes), BodyBuilder()
    dot, moved = kernel.body[number], builder.copy(kernel, kernel.needed_by([codes, scale, other]), {})
    outside = dot.reduced - group
    terms = builder.add(Instruction("term", dot.dtype, (moved[other], moved[codes])))
    part = builder.add(Instruction("sum", dot.dtype, (terms,), reduced=group, kept=dot.kept | outside))
    terms = builder.add(Instruction("term", dot.dtype, (part, moved[scale])))
    total = builder.add(dot._replace(operation="sum", operands=(terms,), reduced=outside))
    builder.copy(kernel, kernel.needed_by(kernel.effects, [number]), {number: total})
    kernel = builder.finish(kernel.extents)
    for axis in sorted(group, reverse=True):
        kernel = unroll(kernel, axis)
    return kernel
