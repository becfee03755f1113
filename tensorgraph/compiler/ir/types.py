"""The type rules of the primitives: the shape and dtype of a result, or a clear error."""

import math
from collections.abc import Callable

import numpy as np

from ...errors import operator_error
from ...kernels.language.dtypes import complex_dtype, kind_of, part_dtype
from .node import ArrayType, Shape, Typed

BOOL, INDEX = np.dtype(bool), np.dtype(np.int64)
_KIND_NAMES = {
    "c": "a complex",
    "f": "a real floating",
    "fc": "a floating",
    "fiu": "a real numeric",
    "fiuc": "a numeric",
    "bfiu": "a real",
    "biu": "a bool or integer",
    "iu": "an integer",
}
MOST_AXES = 64  # NumPy's limit.


def of_shape(shape: Shape, dtype: np.dtype) -> ArrayType:
    """Type a result whose shape is given."""
    if len(shape) > MOST_AXES:
        raise operator_error(ValueError, f"the result would have {len(shape)} axes, and the limit is {MOST_AXES}")
    return shape, dtype


def broadcast_shapes(*shapes: Shape) -> Shape:
    """Return the shape to which all of these broadcast."""
    result = shapes[0]
    for shape in shapes:
        # Tuples of two lengths would still compare their first extents, and leave a needless guard on sizes.
        if shape and (len(shape) != len(result) or shape != result):
            rank = max(len(shape), len(result))
            pairs = list(zip((1,) * (rank - len(shape)) + shape, (1,) * (rank - len(result)) + result, strict=True))
            if any(1 not in (one, other) and one != other for one, other in pairs):
                raise operator_error(ValueError, f"shapes {' and '.join(map(str, shapes))} do not broadcast")
            result = tuple(other if one == 1 else one for one, other in pairs)
    return result


def common_dtype(*operands: Typed, kinds: str = "bfiuc") -> np.dtype:
    """Return the dtype that all the operands must have, which must be of one of NumPy's `kinds`."""
    dtype = operands[0].dtype
    for operand in operands:
        if operand.dtype != dtype:
            raise operator_error(TypeError, f"dtypes {dtype} and {operand.dtype} differ; convert one with astype")
    if kind_of(dtype) not in kinds:
        raise operator_error(TypeError, f"needs {_KIND_NAMES[kinds]} dtype, not {dtype}")
    return dtype


def elementwise(kinds: str, result: np.dtype | None = None) -> Callable[..., ArrayType]:
    """Return the rule for operands of one dtype that broadcast against each other."""

    def infer(*operands: Typed) -> ArrayType:
        dtype = common_dtype(*operands, kinds=kinds)
        return broadcast_shapes(*[operand.shape for operand in operands]), dtype if result is None else result

    return infer


def select(condition: Typed, if_true: Typed, if_false: Typed) -> ArrayType:
    """Type a choice between two operands."""
    if condition.dtype != BOOL:
        raise operator_error(TypeError, f"the condition must be bool, not {condition.dtype}")
    return broadcast_shapes(condition.shape, if_true.shape, if_false.shape), common_dtype(if_true, if_false)


def from_parts(real: Typed, imag: Typed) -> ArrayType:
    """Type complex numbers that are given by their parts."""
    if (dtype := common_dtype(real, imag)) not in (np.float32, np.float64):
        raise operator_error(TypeError, f"the parts of a complex number must be float32 or float64, not {dtype}")
    return broadcast_shapes(real.shape, imag.shape), complex_dtype(dtype)


def part(x: Typed) -> ArrayType:
    """Type the real or the imaginary parts."""
    return x.shape, part_dtype(common_dtype(x, kinds="c"))


def reshape(x: Typed, shape: Shape) -> ArrayType:
    """Type a new shape for the same elements."""
    if math.prod(shape) != math.prod(x.shape):
        raise operator_error(ValueError, f"cannot arrange the elements of shape {x.shape} in shape {shape}")
    return of_shape(shape, x.dtype)


def broadcast(x: Typed, shape: Shape) -> ArrayType:
    """Type a repetition along new axes and axes of extent 1."""
    pairs = zip(reversed(x.shape), reversed(shape), strict=False)
    if len(x.shape) > len(shape) or any(extent not in (1, wanted) for extent, wanted in pairs):
        raise operator_error(ValueError, f"cannot broadcast shape {x.shape} to {shape}")
    return of_shape(shape, x.dtype)


def pad(x: Typed, fill: Typed, widths: tuple[tuple[int, int], ...]) -> ArrayType:
    """Type a border of a 0-d `fill`."""
    return tuple(extent + sum(both) for extent, both in zip(x.shape, widths, strict=True)), common_dtype(x, fill)


def concat(*pieces: Typed, axis: int) -> ArrayType:
    """Type pieces laid end to end."""
    first = pieces[0].shape
    for piece in pieces:
        shape = piece.shape
        if len(shape) != len(first) or shape[:axis] + shape[axis + 1 :] != first[:axis] + first[axis + 1 :]:
            raise operator_error(ValueError, f"shapes {first} and {shape} may differ only along axis {axis}")
    return (*first[:axis], sum(piece.shape[axis] for piece in pieces), *first[axis + 1 :]), common_dtype(*pieces)


def reduction(kinds: str, needs_elements: bool = False) -> Callable[..., ArrayType]:
    """Return the rule for a reduction, which leaves its axes in place with extent 1."""

    def infer(x: Typed, axes: tuple[int, ...]) -> ArrayType:
        if needs_elements and not all(x.shape[axis] for axis in axes):
            raise operator_error(ValueError, f"shape {x.shape} has no elements along axes {axes}")
        return tuple(1 if axis in axes else extent for axis, extent in enumerate(x.shape)), common_dtype(x, kinds=kinds)

    return infer


def matmul(x: Typed, y: Typed) -> ArrayType:
    """Type a product of matrices, whose leading axes broadcast."""
    batches = zip(reversed(x.shape[:-2]), reversed(y.shape[:-2]), strict=False)
    if x.shape[-1] != y.shape[-2] or any(1 not in (one, other) and one != other for one, other in batches):
        raise operator_error(ValueError, f"cannot multiply shapes {x.shape} and {y.shape}")
    return (*broadcast_shapes(x.shape[:-2], y.shape[:-2]), x.shape[-2], y.shape[-1]), common_dtype(x, y, kinds="fiuc")


def around(shape: Shape, axis: int) -> tuple[int, int, int]:
    """Return the number of points before an axis, along it, and after it."""
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


def gather(x: Typed, index: Typed, axis: int) -> ArrayType:
    """Type the elements at some positions along an axis. The other axes broadcast."""
    if index.dtype != INDEX or len(index.shape) != len(x.shape):
        raise operator_error(ValueError, f"shape {x.shape} needs an int64 index of its rank, not shape {index.shape}")
    return broadcast_shapes((*x.shape[:axis], 1, *x.shape[axis + 1 :]), index.shape), x.dtype


def scatter(base: Typed, index: Typed, updates: Typed, axis: int, combine: str) -> ArrayType:
    """Type `base` with updates at the positions from which `gather` would take them."""
    wanted = (*base.shape[:axis], index.shape[axis], *base.shape[axis + 1 :])
    if not gather(base, index, axis)[0] == updates.shape == wanted:
        raise operator_error(ValueError, f"updates of shape {updates.shape} do not fit shape {base.shape}")
    kinds = {"add": "fiuc", "mul": "fiu", "set": "bfiuc"}.get(combine, "bfiu")
    return base.shape, common_dtype(base, updates, kinds=kinds)


def scan(x: Typed, axis: int, combine: str) -> ArrayType:
    """Type each element combined with all before it."""
    return x.shape, common_dtype(x, kinds="fiuc" if combine in ("add", "mul") else "fiu")


def argsort(x: Typed, axis: int) -> ArrayType:
    """Type the positions that sort an axis."""
    common_dtype(x, kinds="bfiu")
    return x.shape, INDEX


def window_count(extent: int, size: int, stride: int, dilation: int) -> int:
    """Return how many windows fit along an axis."""
    span = (size - 1) * dilation + 1
    if not 0 < span <= extent:
        raise operator_error(
            ValueError, f"a window that spans {span} elements does not fit into {extent}, padding included"
        )
    return (extent - span) // stride + 1


def window(x: Typed, axis: int, size: int, stride: int, dilation: int) -> ArrayType:
    """Type sliding windows. In the axis's place come one that counts them, and one that runs along each."""
    count = window_count(x.shape[axis], size, stride, dilation)
    return of_shape((*x.shape[:axis], count, size, *x.shape[axis + 1 :]), x.dtype)


def conv(x: Typed, w: Typed, strides: Shape, dilations: Shape, widths: tuple[tuple[int, int], ...]) -> ArrayType:
    """Type the correlation of (batch, groups, channels, *space) with (groups, filters, channels, *window).

    An input of one group serves all groups of filters.
    """
    if x.shape[1] not in (w.shape[0], 1) or (x.shape[2], len(x.shape)) != (w.shape[2], len(w.shape)):
        raise operator_error(ValueError, f"filters of shape {w.shape} do not fit shape {x.shape}")
    space = [extent + sum(both) for extent, both in zip(x.shape[3:], widths, strict=True)]
    counts = map(window_count, space, w.shape[3:], strides, dilations)
    return (x.shape[0], *w.shape[:2], *counts), common_dtype(x, w, kinds="fiuc")
