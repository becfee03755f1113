import contextlib
import functools
import os
import re
import struct
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np

import tensorgraph as tg
from tensorgraph import Tensor, nn
from tensorgraph.kernels.cuda.codegen import toolchain
from tensorgraph.kernels.cuda.codegen.stages import source_of
from tensorgraph.kernels.cuda.codegen.writer import Written
from tensorgraph.kernels.language.dtypes import is_floating, via_dtype
from tensorgraph.kernels.language.sizes import structurally

ROOT = Path(__file__).parent.parent
TOLERANCES = {"bfloat16": 1.6e-2, "float16": 2e-3, "float32": 2e-6, "float64": 1e-13}


class Net(nn.Cell):
    """Runs a function as a Cell, so that the mode decides how."""

    def __init__(self, function):
        super().__init__()
        self.function = function

    def construct(self, *args, **kwargs):
        return self.function(*args, **kwargs)


def uniform(shape, low=-2.0, high=2.0, dtype="float32", seed=0):
    return np.random.default_rng(seed).uniform(low, high, shape).astype(dtype)


def samples(*shapes, **options):
    return [uniform(shape, seed=seed, **options) for seed, shape in enumerate(shapes)]


def wide(arrays):
    return [array.astype(np.float64) if is_floating(array.dtype) else array for array in arrays]


def as_tuple(value):
    return tuple(value) if isinstance(value, tuple | list) else (value,)


def check(got, want, dtype="float32", scale=1.0):
    """Compare shape, dtype and values: floats to their dtype's tolerance, relative to the value plus `scale`."""
    assert isinstance(got, Tensor)
    array, want = got.asnumpy(), np.asarray(want)
    assert (array.shape, array.dtype) == (want.shape, np.dtype(dtype))
    if is_floating(array.dtype):
        tolerance = TOLERANCES[array.dtype.name]
        np.testing.assert_allclose(array.astype(np.float64), want, rtol=tolerance, atol=tolerance * scale)
    else:
        np.testing.assert_array_equal(array, want)


def same_bits(got, want):
    """Compare exactly, zeros' signs included. Any NaN equals any other."""
    got, want = np.asarray(got), np.asarray(want)
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    with np.errstate(invalid="ignore"):  # NumPy's comparison knows no NaN of bfloat16.
        got, want = (array.astype(via_dtype(array.dtype), copy=False) for array in (got, want))
    np.testing.assert_array_equal(got, want)
    if is_floating(got.dtype):
        np.testing.assert_array_equal(np.signbit(got) & ~np.isnan(got), np.signbit(want) & ~np.isnan(want))


def finite_differences(function, arrays, step=1e-6):
    """Return the gradient of a scalar function of float64 arrays, by central differences."""
    gradients = []
    for array in arrays:
        gradient = np.zeros_like(array)
        for index in np.ndindex(array.shape):
            middle = array[index]
            array[index] = middle + step
            above = function(*arrays)
            array[index] = middle - step
            gradient[index] = (above - function(*arrays)) / (2 * step)
            array[index] = middle
        gradients.append(gradient)
    return gradients


@contextlib.contextmanager
def counting():
    """Yield a dict that holds, after the block, how much each counter grew."""
    before, grown = tg.stats(), {}
    yield grown
    grown.update({name: count - before[name] for name, count in tg.stats().items()})


def python_path(*folders):
    """Put folders before PYTHONPATH, through which an offline machine may get its packages."""
    return os.pathsep.join(filter(None, [*map(str, folders), os.environ.get("PYTHONPATH")]))


def run_python(*arguments, code=None, **environment):
    """Run a new interpreter on this checkout, and return what it prints."""
    command = [sys.executable, *arguments, *(["-c", textwrap.dedent(code)] if code else [])]
    path = python_path(ROOT, ROOT / "tests")
    environment = {**os.environ, "PYTHONPATH": path, **{name: str(value) for name, value in environment.items()}}
    done = subprocess.run(command, env=environment, input="", capture_output=True, text=True, timeout=600, cwd=ROOT)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


@functools.cache
def assembled(source, compiled_for):
    """Return the PTX of a source, and its cubins with their reports. Many stages have the same source."""
    ptx = toolchain.to_ptx(source, compiled_for)
    return ptx, [toolchain.assemble(ptx, capability) for capability in sorted({compiled_for, (9, 0)})]


@structurally
def text_of(stage):
    """Return the source of a GPU stage, which may have sizes."""
    return source_of(stage).text


def check_assembly(stage, compiled_for=(8, 0)):
    """Compile a GPU stage, and assemble it for sm_80 and sm_90. Return the PTX and the assembler's reports."""
    source, reports = text_of(stage), []
    ptx, cubins = assembled(source, compiled_for)
    assert not re.search(r"\.extern|trap;|atom\.", ptx), source  # Nothing to link, and no way to raise.
    if all(step.dtype != np.float64 for step in ([stage] if isinstance(stage, Written) else stage.kernel.body)):
        assert ".f64" not in ptx, source
    for cubin, report in cubins:
        assert cubin.code.startswith(b"\x7fELF")
        assert cubin.entry.encode() in cubin.code
        reports.append(report)
    return ptx, reports


def idx(array, shape=None):
    return struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *shape or array.shape) + array.tobytes()
