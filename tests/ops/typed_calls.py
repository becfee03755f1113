"""What a type checker must see of the operators. `make lint` gives this file to mypy, and nothing runs it.

mypy reports a `type: ignore` that hides no error, so each one asserts that its line is refused.
"""

from typing import assert_type

from tensorgraph import Tensor, ops
from tensorgraph.ops import functional, operations
from tensorgraph.ops.function.math_func import add
from tensorgraph.ops.operations.math_ops import Add


def accepted(x: Tensor) -> None:
    assert_type(ops.add(x, 1, alpha=2), Tensor)
    assert_type(functional.softmax(x), Tensor)
    assert_type(x.softmax(-1), Tensor)
    assert_type(add(x, x), Tensor)
    assert_type(ops.Add()(x, x), Tensor)
    assert_type(Add()(x, x), Tensor)
    assert_type(operations.Sort(axis=0)(x), tuple[Tensor, Tensor])
    assert_type(ops.Sort().descending, bool)
    assert_type(x.add(1), Tensor)
    assert_type(x + x, Tensor)


def refused(x: Tensor) -> None:
    ops.addd(x, x)  # type: ignore[attr-defined]
    ops.Addd()  # type: ignore[attr-defined]
    x.addd(x)  # type: ignore[attr-defined]
    ops.add(x)  # type: ignore[call-arg]
    ops.Add()(x)  # type: ignore[call-arg]
    x.add()  # type: ignore[call-arg]
    ops.Sort(axis="0")  # type: ignore[arg-type]
