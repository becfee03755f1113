"""Running a loop: inside the back end's driver if its body is only kernels, and else from Python.

`transforms.loop` describes a loop's inputs and results. A tape is a list of arrays, or one array with the iterations
along its first axis.
"""

import itertools
import time
from collections.abc import Container, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...kernels.backend import Backend, copy_of, on_host
from ...kernels.interrupts import Hold
from ..ir.node import ArrayType
from ..ir.results import TAPE, WHILE
from .program import Donation, Kernels, Program

_FIRST_ITERATIONS = 16
_QUEUED_ITERATIONS = 128  # On a device with a queue, where a call's time says nothing of the work's.
_SECONDS = 0.02  # After about so long, the driver returns to Python, where Ctrl-C can be seen.


class Outline(NamedTuple):
    """A loop's parameters, but for its body."""

    carries: int
    sequences: int
    iterations: int
    reverse: bool
    types: Sequence[ArrayType]
    collected: Sequence[int]  # The numbers of the results after the carries that anything reads.


def _goes_on(condition: Any) -> bool:
    return any(on_host(condition).tobytes())


class Loop(NamedTuple):
    """A program that Python runs again and again. It gives the carries, and then the collected elements."""

    body: Program
    outline: Outline
    donated: Container[int]  # The carries that each iteration but the first may overwrite.
    backend: Backend

    def run(self, inputs: Sequence[Any], donation: Donation | None = None) -> list[Any]:
        """Run all iterations."""
        (carries, sequence_count, count, reverse, types, collected), backend = self.outline, self.backend
        values: list[Any] = [x if type(x) is list else backend.place(x) for x in inputs]
        carried, constants, run_body = values[:carries], values[carries + sequence_count :], self.body.run
        sequences = [x if type(x) is list else backend.unstack(x) for x in values[carries : carries + sequence_count]]
        tapes: list[list[Any]] = [[] for _ in collected]
        count, direction = len(sequences[0]) if count == TAPE else count, -1 if reverse else 1
        own, later = None, Donation(self.donated, Hold(is_on=False)) if self.donated else None
        for iteration in itertools.count() if count == WHILE else range(count)[::direction]:
            if count == WHILE and not _goes_on(carried[0]):
                break
            carried = run_body([*carried, *[sequence[iteration] for sequence in sequences], *constants], own)
            own = later
            for tape, element in zip(tapes, carried[carries:], strict=True):
                tape.append(element)
            del carried[carries:]
        results = carried + [[] for _ in types[carries:]]
        for number, tape in zip(collected, tapes, strict=True):
            shape, dtype = types[number]
            results[number] = tape[::direction] if shape[0] == TAPE else backend.stack(tape[::direction], shape, dtype)
        return results


class NativeLoop:
    """Kernels that the driver runs again and again. They give the carries, and then the collected elements.

    Each carry goes back and forth between two arrays, unless it is overwritten. The kernels of a WHILE loop stop, as
    for a check, in the iteration that should not be.
    """

    def __init__(self, body: Kernels, outline: Outline, backend: Backend) -> None:
        self._body, self._outline, self._backend = body, outline, backend
        self._batch = _FIRST_ITERATIONS if backend.is_host else _QUEUED_ITERATIONS  # That one call of the driver runs.

    def _placed(self, value: Any, is_walked: bool) -> Any:
        """Return an input as one array. What the kernels write or step through is on the device, however small."""
        backend = self._backend
        if type(value) is list:
            return backend.stack(value, (len(value), *value[0].shape), value[0].dtype) if value else np.empty(0)
        return backend.export_array(value) if is_walked and not backend.is_host else backend.place(value)

    def _stacks(self, count: int) -> list[Any]:
        types = (self._outline.types[number] for number in self._outline.collected)
        return [self._backend.allocator((count, *shape[1:]), dtype)() for shape, dtype in types]

    def run(self, inputs: Sequence[Any], donation: Donation | None = None) -> list[Any]:
        """Run all iterations."""
        (carries, sequence_count, count, reverse, types, collected), body = self._outline, self._body
        values = [self._placed(x, number < carries + sequence_count) for number, x in enumerate(inputs)]
        sequences, constants = values[carries : carries + sequence_count], values[carries + sequence_count :]
        count = sequences[0].shape[0] if count == TAPE else count
        carried = list(map(copy_of, values[:carries]))
        # The verdict of any checks takes turns like a carry, since a thread that lags may still read the last one.
        carried += [allocate() for allocate in body.allocators[carries + len(collected) :]]
        spare = [x if n < carries and n in body.donors else copy_of(x) for n, x in enumerate(carried)]
        walks = [False] * carries + [True] * sequence_count + [False] * (len(constants) + carries)
        walks += [True] * len(collected) + [False] * (len(carried) - carries)
        stacks, pieces, done = self._stacks(max(count, 0)), [], 0

        def arrays(old: list[Any], new: list[Any], iteration: int) -> list[Any]:
            place = count - 1 - iteration if reverse else iteration
            elements, emitted = ([x[place, ...] for x in each] for each in (sequences, stacks))
            return [*old[:carries], *elements, *constants, *new[:carries], *emitted, *new[carries:]]

        while _goes_on(carried[0]) if count == WHILE else done < count:
            first, batch = (0, self._batch) if count == WHILE else (done, min(self._batch, count - done))
            stacks = self._stacks(batch) if count == WHILE else stacks
            start = time.perf_counter()
            both = arrays(carried, spare, first), arrays(spare, carried, first + (batch > 1))
            finished = body.launcher.repeat(*both, walks, batch)
            if finished == self._batch and self._backend.is_host:
                self._batch = max(1, int(finished * min(8, _SECONDS / (time.perf_counter() - start))))
            carried, spare = (spare, carried) if finished % 2 else (carried, spare)
            done += finished
            if count == WHILE:
                pieces.append([stack[:finished] for stack in stacks])
            if finished < batch and (count != WHILE or _goes_on(carried[0])):  # A check has failed, and now raises.
                assert body.with_host_checks
                body.with_host_checks().run(arrays(carried, spare, first + finished)[: len(inputs)])
                raise RuntimeError("a check failed in a loop's kernels, but not when it was repeated")
        if pieces:
            stacks = [np.concatenate(each) for each in zip(*pieces, strict=True)]
        results: list[Any] = carried[:carries] + [[] for _ in types[carries:]]
        for number, stack in zip(collected, stacks, strict=True):
            results[number] = stack
        return results
