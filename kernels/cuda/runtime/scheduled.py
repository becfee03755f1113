"""A kernel's launches, with the numbers that depend on sizes held apart."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ...backend import Tf32
from ...language.kernel import Kernel, Routine
from ...language.rewrite import ExtraBuffers
from ...language.sizes import Size, map_sizes, pinned, sizes_in
from ..codegen.gemm import Gemm
from ..codegen.stages import source_of, stages_of
from ..codegen.writer import Derived, Grid, Source


class Stages(NamedTuple):
    """The launches of one kernel, and the bytes of each buffer that they need beyond the kernel's own."""

    launches: Sequence[Gemm | Source]
    extra_bytes: Sequence[int]


class Scheduled:
    """A kernel's stages, in which each of the `numbers` may be a size."""

    def __init__(self, kernel: Kernel | Routine, buffer_count: int, tf32: Tf32) -> None:
        if any(size.value == 0 for size in sizes_in(kernel)):
            # A stride of 0 means that an access lacks the axis, so the kernel's form depends on this very value.
            kernel = map_sizes(pinned, kernel)
        found = stages_of(kernel, extra := ExtraBuffers(buffer_count), tf32)
        self.stages = Stages([x if isinstance(x, Gemm) else source_of(x) for x in found], extra.sizes)
        self.numbers: list[Any] = []
        self._places: dict[int, int] = {}
        map_sizes(self._note, self.stages)

    def _note(self, size: Size) -> Size:
        self._places[id(size)] = len(self.numbers)
        self.numbers.append(size)
        return size

    def bind(self, numbers: list[int]) -> Stages:
        """Return the stages for these values of the numbers."""
        places = self._places

        def value(number: Any) -> int:
            if type(number) is Derived:
                return number.function(value(number.of))
            return numbers[places[id(number)]] if type(number) is Size else number

        launches = [
            map_sizes(value, x)
            if isinstance(x, Gemm)
            else Source(x.text, list(map(value, x.arguments)), x.buffers, Grid(*map(value, x.grid)))
            for x in self.stages.launches
        ]
        return Stages(launches, list(map(value, self.stages.extra_bytes)))
