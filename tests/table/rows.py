"""The form of a row: an operator's spellings, its meaning in NumPy, and what to try it on."""

from collections.abc import Callable
from dataclasses import dataclass

from tensorgraph import Tensor, ops

FLOATS = ("float32", "float16", "float64")
INTEGERS = ("int32", "int8", "int16", "int64", "uint8", "uint16", "uint32", "uint64")
NUMBERS = FLOATS + INTEGERS
ALL = (*NUMBERS, "bool")

# The operands' shapes, case by case: first a small one, and last one that reaches threads and vector tails.
UNARY = [[(3, 7)], [()], [(0, 3)], [(397, 331)]]
BINARY = [[(2, 3, 5), (3, 1)], [(), ()], [(0, 3), (3,)], [(397, 331), (331,)]]
PAIRS = [[(3, 5), (3, 5)], [(397, 331), (397, 331)]]
CUBES = [[(3, 4, 6)], [(1, 2, 2)], [(37, 62, 66)]]


@dataclass
class Row:
    name: str
    spellings: tuple[Callable, ...]
    reference: Callable  # Gets floats as float64.
    dtypes: tuple[str, ...] = FLOATS
    shapes: list | None = None
    domain: tuple[float, float] = (-2, 2)
    result: str | None = None  # The dtype of the result, if it is not that of the operands.
    scale: float = 1  # Of the absolute tolerance: the size of the terms that cancel in the result.
    differentiable: bool = True
    has_jumps: bool = False  # Whether a step along all elements at once would cross a jump or a tie.
    keeps_bfloat16: bool = True  # If it takes floats. LAPACK refuses narrow ones, and a float32 constant widens them.


ROWS = []


def row(name, spellings, reference, dtypes=FLOATS, shapes=UNARY, **options):
    spellings = spellings if isinstance(spellings, tuple) else (spellings,)
    ROWS.append(Row(name, spellings, reference, dtypes, shapes, **options))


def named(name, operator, reference, dtypes=FLOATS, shapes=UNARY, **options):
    """Add a row for a function, with the method of the same name if there is one, and a class."""
    spellings = getattr(ops, name), getattr(Tensor, name, None), operator and operator()
    row(name, tuple(filter(None, spellings)), reference, dtypes, shapes, **options)
