"""Operators that all ranks run together, each exactly once and in the order of the program.

The gradient of each is that of the sum of all ranks' losses.
"""

from __future__ import annotations

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np

from ...compiler.ir import primitives as p
from ...compiler.ir.calls import call_primitive
from ...compiler.ir.node import ArrayType, Node
from ...compiler.ir.results import types_of
from ...errors import operator_error
from ...frontend.functional.custom import with_gradient
from ...frontend.tensor.dispatch import apply, call
from ...frontend.tensor.extremes import unpaired
from ...frontend.tensor.promotion import convert, widened
from ...frontend.tensor.recording import state
from ...frontend.tensor.tensor import Tensor, dtype_of, held_by
from ...frontend.tracing.journal import running
from ...frontend.tracing.trace import Subtrace, Trace
from ...kernels.backend import Array, Backend, on_host
from ...kernels.language.dtypes import is_floating, kind_of
from ..shape.creation import full
from .mpi import world

REDUCTIONS = ("sum", "max", "min", "prod", "avg")
_COUNT = np.dtype(np.int32)
_MOST_TYPES_SHOWN = 4


@dataclass(frozen=True)
class _Exchange:
    """One collective of a program."""

    name: str
    intent: str  # All that the ranks must agree on.
    place: int | None  # How many collectives come before it in its trace. Eager mode has none.
    work: Callable[[list[np.ndarray]], list[np.ndarray]] = field(compare=False)

    def __repr__(self) -> str:
        return self.name


def _run(*operands: Array, function: _Exchange, backend: Backend, **_: Any) -> list[Array]:
    ranks, journal = world(), running.journal
    if journal is None:
        if state.is_rehearsing and ranks.size > 1:
            raise RuntimeError(
                f"{function.name} would have to run, but explain, profile and Cell.compile do not communicate; "
                "use them in a run without mpiexec"
            )
    elif function.place is None:
        raise RuntimeError(f"{function.name} cannot run inside a NumPy function that compiled code calls")
    elif entry := journal.entries.get(function.place):
        if entry[0] != function:
            raise RuntimeError(f"a call has run {entry[0].intent}, but tracing it again leads to {function.intent}")
        return entry[1]
    arrays = list(map(on_host, operands))
    with ranks.agreed(function.intent):
        arrays = function.work(arrays)
    results = list(map(backend.place, arrays))
    if journal is not None and function.place is not None:
        journal.entries[function.place] = function, results
    return results


def _refuse(node: Node, *_: Any) -> NoReturn:
    raise NotImplementedError(f"{node.params['function']!r} cannot be transformed here")


_collective = call_primitive("collective", _run, _refuse, _refuse)  # Gradients go around it, by `with_gradient`.


def _described(tensors: Sequence[Tensor]) -> str:
    texts = [f"{dtype_of(x)}{list(x.shape)}" for x in tensors]
    if len(texts) > _MOST_TYPES_SHOWN:
        checksum = zlib.crc32(" ".join(texts).encode())
        return f"{len(texts)} tensors of {sum(x.size for x in tensors):,} elements (layout {checksum:08x})"
    return ", ".join(texts)


def _exchange(
    name: str,
    tensors: Sequence[Tensor],
    types: Sequence[ArrayType],
    work: Callable[[list[np.ndarray]], list[np.ndarray]],
    gradient: Callable[[list[Tensor], list[Tensor], list[Tensor]], Sequence[Tensor | None]],
) -> list[Tensor]:
    """Apply a collective. `gradient` goes from (the results' gradients, the results, the operands) to the operands'."""
    recording, place = state.recording, None
    if isinstance(recording, Subtrace):
        raise NotImplementedError(
            f"{name} cannot run under vmap, a Jacobian or forward mode, or inside ops.ForiLoop, ops.WhileLoop or "
            "ops.Scan; apply it outside, or use a plain Python loop"
        )
    if isinstance(recording, Trace):
        earlier = (x.params["function"].place for x in reversed(recording.effects) if x.primitive is _collective)
        place = next(earlier, -1) + 1
    function = _Exchange(name, f"{name} of {_described(tensors)}", place, work)
    results = call(_collective, tensors, is_effect=True, function=function, types=tuple(types))
    if recording is None:
        return results
    # A user's rule runs on the recording itself, and so does this one. Recomputation stops at an alias.
    results = with_gradient(results, tensors, gradient, is_users=True)
    return recording.tensors_for([recording.alias(recording.node_of(x)) for x in results])


def _types_of(tensors: Sequence[Tensor]) -> tuple[ArrayType, ...]:
    return types_of([held_by(x) for x in tensors])


def checked_tensors(values: Sequence[Any]) -> list[Tensor]:
    """Return operands that must be tensors."""
    for value in values:
        if not isinstance(value := unpaired(value), Tensor):
            raise operator_error(TypeError, f"needs tensors, not {type(value).__name__}")
    return list(values)


def _for_arithmetic(x: Tensor) -> Tensor:
    """Return a tensor in a dtype that MPI can add."""
    kind = kind_of(dtype_of(x))
    return widened(x) if kind == "f" else convert(x, _COUNT) if kind == "b" else x


def _divided(total: Tensor, divisor: int) -> Tensor:
    if divisor == 1:
        return total
    return total / divisor if kind_of(dtype_of(total)) in "fc" else total // divisor


def _reduced(tensors: Sequence[Tensor], op: str) -> list[Tensor]:
    def gradient(seeds: list[Tensor], results: list[Tensor], operands: list[Tensor]) -> list[Tensor]:
        totals = _reduced(seeds, "sum")
        if op == "sum":
            return totals
        if op == "prod":
            return [total * _product_of_others(x) for total, x in zip(totals, operands, strict=True)]
        return [total.masked_fill(x != y, 0) for total, x, y in zip(totals, operands, results, strict=True)]

    types = _types_of(tensors)
    return _exchange(f"AllReduce({op})", tensors, types, lambda arrays: world().all_reduce(arrays, op), gradient)


def _product_of_others(x: Tensor) -> Tensor:
    """Return the product of the other ranks' tensors. Dividing the whole product would fail at a zero."""
    factors, rank = all_gather(x[None]), world().rank
    return convert(factors[:rank].prod(0) * factors[rank + 1 :].prod(0), dtype_of(x))


def sum_together(tensors: Sequence[Tensor], divisor: int = 1) -> list[Tensor]:
    """Sum several tensors over the ranks in one exchange, and divide them. A narrow float is rounded only once."""
    totals = _reduced(list(map(_for_arithmetic, tensors)), "sum") if tensors else []
    return [convert(_divided(total, divisor), dtype_of(x)) for total, x in zip(totals, tensors, strict=True)]


def all_reduce(x: Tensor, op: str) -> Tensor:
    """Combine a tensor with its like on the other ranks, element by element."""
    if op in ("sum", "avg"):
        return sum_together([x], world().size if op == "avg" else 1)[0]
    if op != "prod" and kind_of(dtype_of(x)) == "c":
        raise operator_error(TypeError, f"complex numbers have no order, and so no {op}")
    wide = _for_arithmetic(x)
    if op == "prod" or not is_floating(dtype_of(x)):
        return convert(_reduced([wide], op)[0], dtype_of(x))
    # What MPI's maximum makes of a NaN depends on the order, which differs from rank to rank. So flags go along.
    flags = apply(p.stop_gradient, convert(wide.isnan(), dtype_of(wide)))
    extreme, any_flag = _reduced([wide, flags if op == "max" else -flags], op)
    return convert(extreme.masked_fill(any_flag != 0, np.nan), dtype_of(x))


def all_gather(x: Tensor) -> Tensor:
    """Join the ranks' tensors along the first axis. One without axes counts as one element."""
    x = x if x.shape else x.reshape(1)
    joined = (x.shape[0] * world().size, *x.shape[1:]), dtype_of(x)
    return _exchange(
        "AllGather",
        [x],
        [joined],
        lambda arrays: [world().all_gather(arrays[0], joined)],
        lambda seeds, *_: [reduce_scatter(seeds[0], "sum")],
    )[0]


def reduce_scatter(x: Tensor, op: str) -> Tensor:
    """Combine the ranks' tensors, and return this rank's equal part of the first axis."""
    ranks = world()
    if not x.shape or x.shape[0] % ranks.size:
        raise operator_error(ValueError, f"{ranks.size} ranks cannot share the first axis of shape {x.shape} equally")
    rows = x.shape[0] // ranks.size
    if op not in ("sum", "avg"):
        return all_reduce(x, op)[ranks.rank * rows : (ranks.rank + 1) * rows]
    wide = _for_arithmetic(x)
    part = (rows, *x.shape[1:]), dtype_of(wide)
    (total,) = _exchange(
        "ReduceScatter",
        [wide],
        [part],
        lambda arrays: [world().sum_scatter(arrays[0], part)],
        lambda seeds, *_: [all_gather(seeds[0])],
    )
    return convert(_divided(total, ranks.size if op == "avg" else 1), dtype_of(x))


def broadcast(tensors: Sequence[Tensor], root: int) -> list[Tensor]:
    """Return the tensors of one rank."""
    ranks = world()
    if root >= ranks.size:
        raise operator_error(ValueError, f"root_rank is {root}, but the last rank is {ranks.size - 1}")

    def gradient(seeds: list[Tensor], *_: Any) -> list[Tensor]:
        # Zeros on the others, not None: every rank must go on to the same collectives that came before this one.
        is_root = full((), ranks.rank == root)
        return [total.masked_fill(~is_root, 0) for total in sum_together(seeds)]

    name, types = f"Broadcast({root})", _types_of(tensors)
    return _exchange(name, tensors, types, lambda arrays: world().broadcast(arrays, root), gradient) if tensors else []
