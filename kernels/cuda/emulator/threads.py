"""Running kernel source, statement by statement, for many threads at once.

A mask says which threads a statement applies to, as on the hardware. Types follow Numba's rules, so
what Numba would widen is widened here too.
"""

import ast
import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import numpy as np

from ...language.dtypes import is_floating
from ..codegen.writer import WARP, Grid
from . import builtins
from .builtins import typed, widened
from .memory import EmulationError, Pointer, SharedArray

_THREADS_AT_ONCE = 1 << 15
_MOST_TURNS = 1 << 22  # A loop that goes on longer is taken to be endless.
_OPERATORS: dict[type, np.ufunc] = {
    **{ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.true_divide},
    **{ast.BitAnd: np.bitwise_and, ast.BitOr: np.bitwise_or, ast.BitXor: np.bitwise_xor},
    **{ast.LShift: np.left_shift, ast.RShift: np.right_shift},
    **{ast.USub: np.negative, ast.Invert: np.invert, ast.Not: np.logical_not},
    **{ast.Eq: np.equal, ast.NotEq: np.not_equal, ast.Lt: np.less, ast.LtE: np.less_equal},
    **{ast.Gt: np.greater, ast.GtE: np.greater_equal},
}

PointerAt = Callable[[int, np.dtype], Pointer]  # Gives the elements in global memory from an address on.


class Module:
    """A parsed source."""

    def __init__(self, source: str) -> None:
        self.lines = source.splitlines()
        self.functions = {node.name: node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)}
        # Each parameter's name and type, as the source declares them.
        self.parameters = [
            (each.arg, ast.unparse(each.annotation or each)) for each in self.functions["kernel"].args.args
        ]

    @np.errstate(all="ignore")
    def launch(self, pointer: PointerAt, grid: Grid, arguments: Sequence[bytes], only: Sequence[int] = ()) -> None:
        """Run the kernel, or `only` some of its blocks, given each argument's bytes."""
        values = {
            name: np.frombuffer(raw, builtins.TYPES[kind], 1).reshape(())
            for (name, kind), raw in zip(self.parameters, arguments, strict=True)
        }
        # Last block first, since nothing promises an order.
        blocks = np.array(only or range(grid.blocks * grid.chunks), np.int32)[::-1]
        at_once = _THREADS_AT_ONCE // grid.threads
        for start in range(0, len(blocks), at_once):
            _Threads(self, pointer, grid, blocks[start : start + at_once]).run(self.functions["kernel"], values)


class _Threads:
    """The threads of some blocks."""

    def __init__(self, module: Module, pointer: PointerAt, grid: Grid, blocks: np.ndarray) -> None:
        block_threads = grid.threads
        self.module, self.block_count, self.block_threads = module, len(blocks), block_threads
        self.count = len(blocks) * block_threads
        self._activate(np.ones(self.count, bool))
        self.variables: dict[str, Any] = {}
        self.shared: list[SharedArray] = []
        self.copies: list[list[tuple[Any, ...]]] = [[]]  # The groups that are under way. The last is open.
        rows, columns = np.divmod(np.repeat(blocks, block_threads), grid[0])
        cuda = SimpleNamespace(
            threadIdx=SimpleNamespace(x=np.arange(self.count, dtype=np.int32) % block_threads),
            blockIdx=SimpleNamespace(x=columns, y=rows),
            gridDim=SimpleNamespace(x=np.int32(grid[0]), y=np.int32(grid[1])),
            syncthreads=self._barrier,
            syncthreads_or=self._vote,
            shfl_xor_sync=self._shuffle,
        )
        self.names: dict[str, Any] = {
            **builtins.NAMESPACE,
            **{f"load{width}": functools.partial(self._load_pack, width) for width in (2, 4, 8, 16)},
            **{name: functools.partial(self._call, function) for name, function in module.functions.items()},
            "cuda": cuda,
            "shared_memory": self._shared_array,
            "load_if": self._load_if,
            "copy_if": self._copy_if,
            "end_copies": lambda: self.copies.append([]),
            "wait_for_copies": self._wait_for_copies,
            "zeros": lambda count: np.zeros((count, self.count), np.float32),
            "store_pack": self._store_pack,
            "divide": self._divide,
            "pointer": lambda address, dtype: pointer(int(address), dtype),
        }

    def _activate(self, active: np.ndarray) -> None:
        self.active, self.numbers = active, np.flatnonzero(active)
        self.are_all_active = len(self.numbers) == self.count

    def run(self, function: ast.FunctionDef, arguments: dict[str, Any]) -> Any:
        caller, self.variables = self.variables, dict(arguments)
        self._execute(function.body)
        result, self.variables = self.variables.get("return"), caller
        return result

    def _call(self, function: ast.FunctionDef, *arguments: Any) -> Any:
        return self.run(
            function, {each.arg: typed(value) for each, value in zip(function.args.args, arguments, strict=True)}
        )

    @contextmanager
    def _where(self, condition: Any) -> Iterator[bool]:
        outside = self.active, self.numbers, self.are_all_active
        try:
            self._activate(self.active & condition)
            yield len(self.numbers) > 0
        finally:
            self.active, self.numbers, self.are_all_active = outside

    def _execute(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            try:
                self._statement(statement)
            except EmulationError as error:
                if not getattr(error, "__notes__", None):
                    error.add_note(f"in line {statement.lineno}: {self.module.lines[statement.lineno - 1].strip()}")
                raise

    def _statement(self, statement: ast.stmt) -> None:
        match statement:
            case ast.Assign(targets=[target], value=value):
                self._assign(target, self._value(value))
            case ast.Return(value=ast.expr() as value):
                self.variables["return"] = self._value(value)
            case ast.Expr(value=value):
                self._value(value)
            case ast.If(test=test, body=body, orelse=[]):
                with self._where(self._value(test)) as has_threads:
                    self._execute(body if has_threads else [])
            case ast.While(test=test, body=body, orelse=[]):
                with self._where(True):
                    for _ in range(_MOST_TURNS):
                        self._activate(self.active & self._value(test))
                        if not len(self.numbers):
                            return
                        self._execute(body)
                raise EmulationError("a loop does not end")
            case _:
                raise EmulationError("the emulator does not know this statement")

    def _assign(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Tuple(elts=targets):
                for each, element in zip(targets, value, strict=True):
                    self._assign(each, element)
            case ast.Subscript(value=array, slice=index):
                self._store(self._value(array), self._value(index), value)
            case ast.Name(id=name) if name in self.variables and not self.are_all_active:
                old = self.variables[name]
                if typed(value).dtype != typed(old).dtype:
                    raise EmulationError(f"{name} changes its type, which Numba would answer by widening it")
                self.variables[name] = np.where(self.active, value, old)
            case ast.Name(id=name):
                self.variables[name] = value

    def _value(self, expression: ast.expr) -> Any:
        match expression:
            case ast.Name(id=name):
                return self.variables[name] if name in self.variables else self.names[name]
            case ast.Call(func=function, args=arguments):
                callee, values = self._value(function), list(map(self._value, arguments))
                return self._convert(typed(values[0]), callee) if isinstance(callee, np.dtype) else callee(*values)
            case ast.Constant(value=value):
                return value
            case ast.Attribute(value=owner, attr=name):
                return getattr(self._value(owner), name)
            case ast.BinOp(left=left, op=op, right=right) | ast.Compare(left=left, ops=[op], comparators=[right]):
                return _OPERATORS[type(op)](widened(self._value(left)), widened(self._value(right)))
            case ast.UnaryOp(op=op, operand=operand):
                return _OPERATORS[type(op)](widened(self._value(operand)))
            case ast.BoolOp(op=ast.And(), values=operands):
                return functools.reduce(np.logical_and, map(self._value, operands))
            case ast.Subscript(value=array, slice=index):
                elements, place = self._value(array), self._value(index)
                return elements[place] if isinstance(elements, np.ndarray | tuple) else self._load(elements, place)
            case ast.Tuple(elts=elements):
                return tuple(map(self._value, elements))
        raise EmulationError(f"the emulator does not know the expression {ast.unparse(expression)}")

    def _of_active(self, value: Any) -> np.ndarray:
        if (array := typed(value)).size != self.count:
            return np.full(len(self.numbers), array)
        return array if self.are_all_active else array[self.numbers]

    def _convert(self, value: np.ndarray, dtype: np.dtype) -> np.ndarray:
        if is_floating(value.dtype) and not is_floating(dtype):
            limits, used = np.iinfo(dtype), np.trunc(self._of_active(value)).astype(np.float64)
            if not ((used >= float(limits.min)) & (used < float(limits.max + 1))).all():
                raise EmulationError(f"a float outside the range of {dtype} is converted to it")
        return value.astype(dtype)

    def _divide(self, x: Any, y: Any) -> Any:
        if self._of_active(builtins.is_undefined_division(x, y)).any():
            raise EmulationError("an integer division has no defined result")
        return builtins.NAMESPACE["divide"](x, y)

    def _load(self, array: Pointer | SharedArray, index: Any) -> np.ndarray:
        return self._of_all(array.read(self.numbers, self._of_active(index)))

    def _of_all(self, values: np.ndarray) -> np.ndarray:
        """Spread the active threads' values along the last axis, with zeros for the others."""
        if self.are_all_active:
            return values
        spread = np.zeros((*values.shape[:-1], self.count), values.dtype)
        spread[..., self.numbers] = values
        return spread

    def _load_if(self, condition: Any, pointer: Pointer, index: Any) -> np.ndarray:
        with self._where(condition):
            return self._load(pointer, index)

    def _store(self, array: Pointer | SharedArray, index: Any, value: Any) -> None:
        if typed(value).dtype != array.dtype:
            raise EmulationError(f"a value of type {typed(value).dtype} is stored as {array.dtype}")
        array.write(self.numbers, self._of_active(index), self._of_active(value))

    def _copy_if(self, condition: Any, cells: SharedArray, place: Any, pointer: Pointer, index: Any) -> None:
        """The cells hold NaN until the thread has waited for them."""
        values = self._of_active(self._load_if(condition, pointer, index))
        self._store(cells, place, np.float32(np.nan))
        self.copies[-1].append((cells, self.numbers, self._of_active(place), values))

    def _wait_for_copies(self, unfinished: int) -> None:
        while len(self.copies) > unfinished + 1:
            for cells, *arguments in self.copies.pop(0):
                cells.write(*arguments)

    def _load_pack(self, width: int, pointer: Pointer | SharedArray, index: Any) -> np.ndarray:
        pointer.check_pack(first := self._of_active(index), width)
        threads, places = np.concatenate([self.numbers] * width), np.add.outer(np.arange(width), first)
        return self._of_all(pointer.read(threads, places.ravel()).reshape(width, -1))

    def _store_pack(self, pointer: Pointer | SharedArray, index: Any, values: Sequence[Any]) -> None:
        pointer.check_pack(self._of_active(index), len(values))
        for element, value in enumerate(values):
            self._store(pointer, index + element, value)

    def _shared_array(self, size: int, dtype: np.dtype) -> SharedArray:
        self.shared.append(SharedArray(self.block_count, self.block_threads, size, dtype))
        return self.shared[-1]

    def _groups_here(self, size: int, what: str) -> np.ndarray:
        """Tell which groups of `size` threads are active. Each must be so as a whole, or not at all."""
        groups = self.active.reshape(-1, size)
        if (groups.any(1) != groups.all(1)).any():
            raise EmulationError(f"only some threads of a {what}")
        return groups[:, 0]

    def _barrier(self) -> None:
        blocks = self._groups_here(self.block_threads, "block reach a barrier")
        for array in self.shared:
            array.pass_barrier(blocks)

    def _vote(self, condition: Any) -> np.ndarray:
        self._barrier()
        return np.repeat((self.active & condition).reshape(self.block_count, -1).any(1), self.block_threads)

    def _shuffle(self, members: int, value: Any, distance: int) -> np.ndarray:
        if (
            members != 2**WARP - 1
            or not 0 <= distance < WARP
            or typed(value).dtype.str[1:] not in ("i4", "i8", "f4", "f8")
        ):
            raise EmulationError("a shuffle takes the whole warp, a distance within it, and a signed or floating value")
        self._groups_here(WARP, "warp reach a shuffle")
        return np.broadcast_to(value, self.count)[np.arange(self.count) ^ distance]
