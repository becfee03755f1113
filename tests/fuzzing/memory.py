"""Buffers between guard pages, so that a kernel's overrun kills the process. They start out as poison."""

import contextlib
import ctypes
import math
import mmap
from unittest import mock

import numpy as np
import pytest

from tensorgraph.compiler.program import build
from tensorgraph.kernels.cpu.runtime import launcher, memory
from tensorgraph.kernels.language.kernel import Launch

PAGE, POISON = mmap.PAGESIZE, 0xFF  # As a float, NaN.
_protect = ctypes.CDLL(None).mprotect
_protect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


def guarded(shape, dtype, side):
    """Return an array whose first or last byte touches a page that cannot be read or written."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = -(-size // PAGE) * PAGE
    whole = np.frombuffer(mmap.mmap(-1, room + 2 * PAGE), np.uint8)
    whole[:] = POISON
    for start in (0, PAGE + room):
        assert _protect(whole.ctypes.data + start, PAGE, 0) == 0
    start = PAGE + (room - size) * (side != "guarded before")
    return whole[start : start + size].view(dtype).reshape(shape)


def guarded_copy(array, side):
    copy = guarded(array.shape, array.dtype, side)
    copy[...] = array
    return copy


def _guarded_run(plan, backend, side):
    """Return a `run` that works on guarded copies. Unless the arena is "planned", each intermediate is one too."""
    count, apart, launches = len(plan.graph.inputs) + len(plan.graph.outputs), {}, []
    for (kernel, places), nodes, *_ in plan.steps:
        for node, (array, _) in zip(nodes, places, strict=True):
            if array == count and side != "planned":
                apart.setdefault(node, (count + len(apart), 0))
        launches.append(
            Launch(kernel, tuple(apart.get(node, place) for node, place in zip(nodes, places, strict=True)))
        )
    compiled = backend.launcher(launches, count + len(apart), 0 if apart else plan.arena_bytes)

    def run(inputs, outputs):
        copies = {id(array): guarded_copy(array, side) for array in inputs}
        results = [copies[id(x)] if id(x) in copies else guarded(x.shape, x.dtype, side) for x in outputs]
        intermediates = [guarded(node.shape, node.dtype, side) for node in apart]
        workspace = guarded((memory.align(compiled._bytes),), "uint8", side)
        with mock.patch.object(memory.workspaces, "find", lambda: workspace):
            has_stopped = compiled.run([copies[id(array)] for array in inputs], [*results, *intermediates])
        assert (workspace[-launcher._PAGE :] == POISON).all(), "a task overran its scratch memory"
        for array in inputs:
            assert any(array is x for x in outputs) or array.tobytes() == copies[id(array)].tobytes(), (
                "an input changed"
            )
        for output, result in zip(outputs, results, strict=True):
            output[...] = result
        return has_stopped

    return run


@contextlib.contextmanager
def guarding(side):
    """Run the CPU kernels that are compiled in this block on guarded memory."""
    kernels_for = build._kernels_for

    def guarded_kernels_for(plan, backend, *others):
        kernels = kernels_for(plan, backend, *others)
        if backend.is_host:
            kernels.launch = _guarded_run(plan, backend, side)
        return kernels

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(build, "_kernels_for", guarded_kernels_for)
        yield
