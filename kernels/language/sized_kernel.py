"""Scheduling a kernel once for many values of its sizes."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, Protocol, TypeVar

from .kernel import Kernel, Routine
from .sizes import Size, bound, new_size, sizes_in, structurally, terms_of
from .symbols import Symbols

Bound = TypeVar("Bound", covariant=True)

_REACH = 2  # A schedule serves extents from this many times less than it was made for, to this many times more.
_MOST_SCHEDULES = 64


class Schedulable(Protocol[Bound]):
    """What a back end makes of a kernel: all is fixed but for some numbers, which may be sizes."""

    numbers: list[Any]

    def bind(self, numbers: list[int]) -> Bound:
        """Return what runs the kernel for these values of the numbers."""


class SizedKernel(Generic[Bound]):
    """A kernel that may have sizes.

    Scheduling takes far longer than a small kernel runs. So it is done on sizes, and leaves a function from their
    values to the arguments. That declines the values for which the schedule is wrong, or likely to be slow.
    """

    def __init__(self, kernel: Kernel | Routine, schedule: Callable[[Kernel | Routine], Schedulable[Bound]]) -> None:
        self._kernel, self._scheduler = kernel, schedule
        self._variables = sorted({v for size in sizes_in(kernel) for monomial in size.terms for v in monomial})
        self._schedules: list[tuple[Callable[[Sequence[int]], list[int] | None], Schedulable[Bound]]] = []
        self._last: tuple[list[int], Bound] | None = None

    def bind(self, variables: Sequence[int]) -> Bound:
        """Return what runs the kernel for these values of all variables."""
        values, last = [variables[number] for number in self._variables], self._last
        if last and last[0] == values:
            return last[1]
        for function, scheduled in self._schedules:  # noqa: B007
            if (numbers := function(values)) is not None:
                break
        else:
            function, scheduled = found = self._schedule(values)
            self._schedules = [*self._schedules, found][-_MOST_SCHEDULES:]
            numbers = function(values)
            assert numbers is not None
        self._last = values, (result := scheduled.bind(numbers))
        return result

    @structurally
    def _schedule(self, values: list[int]) -> tuple[Callable[[Sequence[int]], list[int] | None], Schedulable[Bound]]:
        symbols = Symbols()
        sizes = [new_size(symbols, "", value, 0 if value >= 0 else None) for value in values]
        kernel = bound(self._kernel, dict(zip(self._variables, sizes, strict=True)))  # type: ignore[arg-type]
        for extent in kernel.extents if isinstance(kernel, Kernel) else kernel.shape:
            if type(extent) is Size:
                is_near = -(-extent.value // _REACH) <= extent <= extent.value * _REACH  # This leaves the guards.
                assert is_near
        scheduled = self._scheduler(kernel)
        return symbols.function_for(list(map(terms_of, scheduled.numbers)), checks=True), scheduled
