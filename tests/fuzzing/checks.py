"""Running a random program compiled and in the NumPy interpreter, and comparing the two."""

import contextlib
import math

import numpy as np
import pytest
from helpers import as_tuple, same_bits
from hypothesis import assume

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, ops
from tensorgraph.compiler.program.computation import policy
from tensorgraph.frontend.jit import compiled as paths
from tensorgraph.frontend.tensor import dispatch, evaluation
from tensorgraph.kernels.cpu.codegen import schedule
from tensorgraph.kernels.cpu.matmul import contraction
from tensorgraph.kernels.cuda.codegen import schedule as gpu_schedule
from tensorgraph.kernels.cuda.codegen import writer as gpu_writer
from tensorgraph.kernels.language.dtypes import float_limits, is_floating, named

from .bounds import check_inexact
from .memory import guarding
from .programs import PRIMITIVES

CALLS = 3
# Lower thresholds take small tensors through the schedules of large ones.
SMALL = [
    (schedule, "_TASK_COST", 4096),
    (contraction, "_WINOGRAD_MARGIN", math.inf),
    (gpu_writer, "MOST_BLOCKS", 3),
    (gpu_schedule, "_LARGE", 64),
    (gpu_schedule, "_WORTH_COPYING", 64),
    (gpu_schedule, "ENOUGH_BLOCKS", 1),
]
TINY = [
    (schedule, "_TASK_COST", 256),
    (schedule, "_USABLE_CACHE", 0),
    (schedule, "_LEAST_TRANSPOSED", 64),
    (contraction, "TASK_STEPS", 16),
    (contraction, "_DEPTH", 16),
    (contraction, "_LEAST_PRODUCT", 8),
    (gpu_schedule, "_STEPS_PER_THREAD", 1),
    (gpu_schedule, "_MOST_STEPS", 1),
]
TUNINGS = {"usual": [], "small tasks": SMALL, "tiny tasks": SMALL + TINY}


def data_for(random, style, shape, dtype, limit=None):
    dtype = named(dtype)
    if limit is not None:
        return random.integers(-1, limit + 1, shape)
    if style == "whole":
        return np.asarray(random.integers(-3, 4, shape)).astype(dtype)
    if dtype.kind == "b":
        return np.asarray(random.random(shape) < random.choice([0.5, 0.02, 0.98]))
    if is_floating(dtype):
        limits, values = float_limits(dtype), random.normal(size=shape) * (3 if style != "mild" else 1)
        values = np.where(random.random(shape) < 0.3 * (style != "mild"), np.round(values), values)
        odd = [np.nan, np.inf, -np.inf, 0, -0.0, limits.max, limits.min, limits.smallest_subnormal, 3e4, 1e-4]
    else:
        limits, values = np.iinfo(dtype), random.integers(-9, 10, shape)
        odd = [limits.min, limits.max, limits.min + 1, limits.max - 1, limits.max // 3, 0, limits.bits]
    share = {"wild": 0.25, "sparse": 1.5 / max(math.prod(shape), 3), "mild": 0}[style]
    chosen = np.array(odd, dtype)[random.integers(len(odd), size=shape)]
    return np.where(random.random(shape) < share, chosen, np.asarray(values).astype(dtype))


def data_of(program, name, call):
    random = np.random.default_rng([program.seed, call, len(name)])
    return [data_for(random, program.style, **step.params) for step in program.steps if step.name == name]


def run(program, arguments, parameters, inexact=None):
    """Return every step's value. `inexact` gets each such step, and returns the value to go on with."""
    values, arguments, parameters, written = [], iter(arguments), iter(parameters), {}
    for number, (name, numbers, params, is_inexact) in enumerate(program.steps):
        operands = [values[operand] for operand in numbers]
        if name == "argument":
            value = next(arguments)
        elif name == "parameter":
            written[number] = next(parameters)
            value = written[number].value()
        elif name == "write":
            ops.assign(written[numbers[0]], operands[1])
            value = written[numbers[0]].value()
        elif name == "branch":
            value = operands[1] if operands[0] else operands[2]
        else:
            params = {key: named(x) if key == "dtype" else x for key, x in params.items()}
            if is_inexact and inexact:
                value = inexact(number, PRIMITIVES[name], [operand.asnumpy() for operand in operands], params)
            else:
                value = dispatch.apply(PRIMITIVES[name], *operands, **params)
        values.append(value)
    return values


@contextlib.contextmanager
def compiling(program):
    with pytest.MonkeyPatch.context() as patch, guarding(program.memory):
        for setting in [*TUNINGS[program.tuning], (paths, "_CALLS_BEFORE_FAST_CALL", 2)]:
            patch.setattr(*setting)
        yield


@contextlib.contextmanager
def interpreting():
    device = tg.get_context("device_target")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(policy, "kernel_elements", math.inf)
        patch.setattr(evaluation, "runners", {})
        tg.set_context(device_target="CPU", deterministic="ON")
        try:
            yield
        finally:
            tg.set_context(device_target=device, deterministic="OFF")


def check_values(program):
    """Require the bits of the interpreter, but for the inexact steps, which must keep their bounds."""
    inexact = [number for number, step in enumerate(program.steps) if step.is_inexact]
    wanted = [*program.results, *inexact]
    ours, theirs = ([Parameter(x) for x in data_of(program, "parameter", 0)] for _ in range(2))

    def function(*arguments):
        values = run(program, arguments, ours)
        return [values[number] for number in wanted]

    compiled = tg.jit(function)
    for call in range(CALLS):
        arrays = data_of(program, "argument", call)
        with compiling(program):
            results = [result.asnumpy() for result in compiled(*map(Tensor, arrays))]

        def checked(number, *step, results=results):
            check_inexact(*step, got := results[len(program.results) + inexact.index(number)])
            return Tensor(got)

        with interpreting():
            values = run(program, map(Tensor, arrays), theirs, checked)
            for got, number in zip(results, wanted, strict=True):
                same_bits(got, values[number].asnumpy())
        for one, other in zip(ours, theirs, strict=True):
            same_bits(one.asnumpy(), other.asnumpy())


def loss_of(program, *arguments):
    """Return a weighted sum of the results, and every step's value."""
    values = run(program, arguments, ())
    results = [values[number].double().reshape(-1) for number in program.results]
    return sum((x * ops.cos(ops.arange(x.size).double())).sum() for x in results), values


def gradients_of(program, arrays, transform=lambda function: function):
    """Return the gradient of the loss for each float argument, by its position."""
    positions = tuple(number for number, array in enumerate(arrays) if is_floating(array.dtype))
    gradients = transform(tg.grad(lambda *xs: loss_of(program, *xs)[0], positions))(*map(Tensor, arrays))
    return {position: x.asnumpy() for position, x in zip(positions, as_tuple(gradients), strict=True)}


def check_ties(program, is_eager=False):
    """Require the compiled gradient to match the interpreter's at ties and kinks, where no difference can tell."""
    arrays = data_of(program, "argument", 0)
    with interpreting():
        values = run(program, map(Tensor, arrays), ())
        size = np.max([abs(value.asnumpy().astype(float)).max(initial=1) for value in values])
        assume(size < 1e4)
        wanted = gradients_of(program, arrays)
    with compiling(program), pytest.MonkeyPatch.context() as patch:
        if is_eager:  # Each primitive is then a kernel, and the backward pass one plan.
            patch.setattr(policy, "kernel_elements", 1)
            patch.setattr(evaluation, "runners", {})
        gradients = gradients_of(program, arrays, (lambda function: function) if is_eager else tg.jit)
    for position, want in wanted.items():
        np.testing.assert_allclose(gradients[position], want, rtol=1e-9, atol=1e-7, strict=True)


def check_gradients(program):
    """Require the compiled gradient to match the interpreter's finite differences, along a random direction each."""
    arrays, random = data_of(program, "argument", 0), np.random.default_rng(program.seed)

    def moved(position, shift):
        return loss_of(program, *(Tensor(x + shift if n == position else x) for n, x in enumerate(arrays)))[0].item()

    with interpreting():
        middle, values = loss_of(program, *map(Tensor, arrays))
        summed = [
            value for number, value in enumerate(values) if value.dtype == tg.float64 or number in program.results
        ]
        sizes = [abs(value.asnumpy().astype(float)).max(initial=0) for value in summed]
    assume(np.max(sizes) < 1e4)
    with compiling(program):
        gradients = gradients_of(program, arrays, tg.jit)
    for position, gradient in gradients.items():
        direction, step = random.normal(size=arrays[position].shape), 1e-6
        with interpreting():
            ahead, behind = ((moved(position, h * direction) - middle.item()) / h for h in (step, -step))
        scale = 1 + abs(ahead) + max(sizes)
        assume(abs(ahead - behind) < 1e-4 * scale)  # Or else a kink or a jump lies between them.
        slope = (gradient * direction).sum()
        assert abs(slope - (ahead + behind) / 2) <= 1e-6 * scale + abs(ahead - behind), (position, slope, ahead, behind)
