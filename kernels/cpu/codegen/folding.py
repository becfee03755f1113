"""Working out what is known once an axis is unrolled: guards on positions, and the counts of shifts."""

import operator
from collections.abc import Callable

from ...language.dtypes import kind_of
from ...language.kernel import Instruction, Kernel, type_of_index
from ...language.rewrite import BodyBuilder

_ARITHMETIC: dict[str, Callable[..., int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "cast": int,
}
_MOST = 64  # No integer dtype wraps a number below this.


def folded(kernel: Kernel) -> Kernel:
    """Drop each choice that a known position decides, and shift by a ``literal`` where the count is known.

    Unlike a constant, a literal is part of the machine code.
    """
    has_positions = any(not kernel.spans[number] for number in kernel.find("index"))
    if not (has_positions or kernel.find("shift_left", "shift_right")):
        return kernel
    builder, moved, known = BodyBuilder(), list[int](), dict[int, int]()
    for number, step in enumerate(kernel.body):
        operands, first = [moved[operand] for operand in step.operands], known.get(next(iter(step.operands), -1))
        if step.operation in ("shift_left", "shift_right") and 0 <= known.get(step.operands[1], -1) < _MOST:
            operands[1] = builder.add(Instruction("literal", step.dtype, bits=known[step.operands[1]]))
        if step.operation == "select" and first is not None:
            moved.append(operands[1 if first else 2])
        elif step.operation == "load" and len(operands) == 1 and first is not None:
            moved.append(builder.add(step._replace(operands=()) if first else Instruction("constant", step.dtype)))
        else:
            moved.append(builder.add(step._replace(operands=tuple(operands))))
        if not kernel.spans[number] and known.keys() >= set(step.operands):
            value = _value_of(kernel, step, [known[operand] for operand in step.operands])
            known |= {number: value} if type(value) is int else {}
    return builder.finish(kernel.extents, kernel.row_axes)


def _value_of(kernel: Kernel, step: Instruction, operands: list[int]) -> int | None:
    kind = kind_of(step.dtype)
    if step.operation == "index":
        return step.at.offset
    if step.operation == "constant":
        return step.bits if kind in "iu" else None
    if step.operation == "less" and kernel.body[step.operands[0]].dtype == type_of_index and operands[1] >= 0:
        return int(0 <= operands[0] < operands[1])
    if step.operation == "and" and kind == "b":
        return int(all(operands))
    value = _ARITHMETIC[step.operation](*operands) if step.operation in _ARITHMETIC and kind in "iu" else -1
    return value if 0 <= value < _MOST else None
