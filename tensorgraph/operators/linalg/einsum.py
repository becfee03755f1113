"""Einstein summation, as a series of matrix products."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias

from ...compiler.ir import primitives as p
from ...errors import operator_error
from ...frontend.tensor.extremes import unpaired
from ...frontend.tensor.promotion import convert, promote, widened
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.language.dtypes import is_narrow_float
from ..arguments import integer
from ..composition import operator
from ..math.reductions import reduce
from ..shape.diagonals import diagonal
from ..shape.movement import reshape, transpose
from .matrix_product import matmul

# A label is a letter or a number. The axes that an ellipsis covers get negative numbers, counted from its end.
Labels: TypeAlias = Sequence[Hashable]


class _Term(NamedTuple):
    """A tensor with a label of its own on each axis."""

    tensor: Tensor
    labels: Labels

    def extents(self, labels: Labels) -> list[int]:
        """Return the extent of each of these labels; 1 for those that the term lacks."""
        return [self.tensor.shape[self.labels.index(label)] if label in self.labels else 1 for label in labels]

    def arranged(self, labels: Labels) -> Tensor:
        """Return the tensor with an axis for each of these labels, which include its own."""
        order = [self.labels.index(label) for label in labels if label in self.labels]
        return reshape(transpose(self.tensor, order), self.extents(labels))

    def grouped(self, batch: Labels, rows: Labels, columns: Labels) -> Tensor:
        """Return the tensor as a stack of matrices."""
        shape = (*self.extents(batch), math.prod(self.extents(rows)), math.prod(self.extents(columns)))
        return reshape(self.arranged([*batch, *rows, *columns]), shape)

    def keeping(self, needed: Labels) -> _Term:
        """Sum over all other labels."""
        axes = [axis for axis, label in enumerate(self.labels) if label not in needed]
        kept = [label for label in self.labels if label in needed]
        return _Term(reduce(p.sum_, self.tensor, axes, False), kept) if axes else self


def _term(x: Tensor, labels: Labels, extents: dict[Hashable, int]) -> _Term:
    """Take the diagonal for each repeated label, and drop the axes that merely broadcast."""
    while repeated := [label for label in labels if labels.count(label) > 1]:
        first = labels.index(repeated[0])
        second = labels.index(repeated[0], first + 1)
        if x.shape[first] != x.shape[second]:
            raise operator_error(ValueError, f"label {repeated[0]!r} repeats on unequal axes of shape {x.shape}")
        x = diagonal(x, 0, first, second)
        labels = [*(label for axis, label in enumerate(labels) if axis not in (first, second)), repeated[0]]
    kept = [label for label, extent in zip(labels, x.shape, strict=True) if extent == extents[label]]
    return _Term(reshape(x, [extents[label] for label in kept]), kept)


def _product(left: _Term, right: _Term, needed: Labels) -> _Term:
    """Multiply two terms, and sum over the labels that are no longer needed."""
    left, right = left.keeping([*needed, *right.labels]), right.keeping([*needed, *left.labels])
    batch = [label for label in left.labels if label in right.labels and label in needed]
    inner = [label for label in left.labels if label not in needed]
    rows = [label for label in left.labels if label not in right.labels]
    columns = [label for label in right.labels if label not in left.labels]
    labels = [*batch, *rows, *columns]
    if not inner:
        return _Term(left.arranged(labels) * right.arranged(labels), labels)
    x, y = left.grouped(batch, rows, inner), right.grouped(batch, inner, columns)
    if rows or columns or is_narrow_float(dtype_of(x)):
        product = matmul(x, y)
    else:  # Dot products fuse with their neighbours as a sum, which in a narrow float would round each product.
        product = reduce(p.sum_, x * reshape(y, x.shape), -1, False)
    return _Term(reshape(product, [*left.extents([*batch, *rows]), *right.extents(columns)]), labels)


def contract(tensors: Sequence[Tensor], inputs: Sequence[Labels], output: Labels) -> Tensor:
    """Multiply tensors of one dtype whose axes have labels, and sum over the labels that the output lacks."""
    extents: dict[Hashable, int] = {}
    for x, labels in zip(tensors, inputs, strict=True):
        for label, extent in zip(labels, x.shape, strict=True):
            known = extents.get(label, 1)
            if known != extent and 1 not in (known, extent):
                shapes = " and ".join(str(each.shape) for each in tensors)
                raise operator_error(ValueError, f"extents {known} and {extent} do not match in shapes {shapes}")
            extents[label] = extent if known == 1 else known
    terms = [_term(x, labels, extents) for x, labels in zip(tensors, inputs, strict=True)]

    def needed_beyond(pair: tuple[int, int]) -> Labels:
        return [*output, *(label for number, term in enumerate(terms) if number not in pair for label in term.labels)]

    def result_size(pair: tuple[int, int]) -> int:
        labels = {*terms[pair[0]].labels, *terms[pair[1]].labels}.intersection(needed_beyond(pair))
        return math.prod(extents[label] for label in labels)

    while len(terms) > 1:
        first, second = pair = min(itertools.combinations(range(len(terms)), 2), key=result_size)
        terms[first] = _product(terms[first], terms[second], needed_beyond(pair))
        del terms[second]
    return terms[0].keeping(output).arranged(output)


def _subscripts(equation: str) -> tuple[list[list[Any]], list[Any] | None]:
    """Return the labels of each operand, and those of the result if they are given."""
    left, arrow, right = equation.replace(" ", "").partition("->")
    parts = [*left.split(","), right]
    for part in parts:
        if not re.fullmatch(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*", part):
            raise operator_error(ValueError, f"{part!r} in {equation!r} must be letters with at most one '...'")
    *inputs, output = ([... if mark == "." else mark for mark in part.replace("...", ".")] for part in parts)
    return inputs, output if arrow else None


def _sublist(labels: Any) -> list[Any]:
    if not isinstance(labels, list | tuple):
        raise operator_error(TypeError, "takes an equation and operands, or operands that alternate with label lists")
    if labels.count(...) > 1 or any(label is not ... and integer(label, "a label") < 0 for label in labels):
        raise operator_error(ValueError, f"{labels} must be ints from 0 up, with at most one Ellipsis")
    return list(labels)


def _expanded(labels: list[Any], covered: int) -> list[Any]:
    return [each for label in labels for each in (range(-covered, 0) if label is ... else [label])]


@operator
def einsum(equation: Any, *operands: Any) -> Tensor:
    """Sum products by Einstein's convention, given as in NumPy by an equation or by lists of labels."""
    if isinstance(equation, str):
        inputs, output = _subscripts(equation)
        operands = (
            tuple(operands[0]) if len(operands) == 1 and isinstance(unpaired(operands[0]), list | tuple) else operands
        )
    else:
        arguments = (equation, *operands)
        inputs, operands = list(map(_sublist, arguments[1::2])), arguments[:-1:2]
        output = _sublist(arguments[-1]) if len(arguments) % 2 else None
    if len(inputs) != len(operands):
        raise operator_error(ValueError, f"the equation names {len(inputs)} operands, but {len(operands)} are given")
    tensors = promote(*operands)
    covered = [x.ndim - len(labels) + (... in labels) for x, labels in zip(tensors, inputs, strict=True)]
    for number, (x, labels, count) in enumerate(zip(tensors, inputs, covered, strict=True)):
        if count < 0 or (count and ... not in labels):
            raise operator_error(ValueError, f"the labels of operand {number} do not fit its shape {x.shape}")
    named = [label for labels in inputs for label in labels if label is not ...]
    if output is None:
        output = [..., *sorted(label for label in named if named.count(label) == 1)]
    for label in output:
        if label is not ... and (label not in named or output.count(label) > 1):
            raise operator_error(ValueError, f"the result's label {label!r} must be an operand's, and appear once")
    dtype = dtype_of(tensors[0])
    tensors = list(map(widened, tensors)) if is_narrow_float(dtype) and len(tensors) > 2 else tensors
    return convert(contract(tensors, list(map(_expanded, inputs, covered)), _expanded(output, max(covered))), dtype)
