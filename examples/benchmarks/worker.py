"""Measure one contender in this process, and print JSON: worker.py CONTENDER TASK SECONDS [NAME ...].

The task "workloads" prints all that it has so far after each workload.
"""

import importlib
import itertools
import json
import os
import re
import sys
import time
from pathlib import Path

import numpy as np
import sweep
import tiny_operators
from contenders import CONTENDERS, EAGER_OURS, OURS, RUNTIMES
from networks import CHECKED_CALLS, NETWORKS, TRAINED, weights_and_data
from stream_timing import measure_stream
from timing import pass_turn, steady_times, time_of_call
from workloads import DEVICE, SIZES, TINY, WORKLOADS, inputs_of

COPY_BYTES = 1 << (12 if SIZES == "rehearsal" else 28)
COMPARED_VALUES = 1000
TOLERANCES = {"float16": 1e-2, "float32": 1e-4, "float64": 1e-10, "int32": 0}


def as_tuple(value):
    return tuple(value) if isinstance(value, tuple | list) else (value,)


def widened(arrays):
    return [array.astype(np.float64) if array.dtype.kind == "f" else array for array in arrays]


def check(module, name, results, expected, dtype="float32"):
    """Require each form's result to have the inputs' type, and NumPy's values to within a share of the largest."""
    parts = [module.to_numpy(part) for result in results for part in as_tuple(result)]
    for got, want in zip(parts, as_tuple(expected) * len(results), strict=True):
        np.testing.assert_equal((str(got.dtype), got.shape), (dtype, np.shape(want)), err_msg=name)
        if not np.abs(got - want).max() <= TOLERANCES[dtype] * np.abs(want).max():
            raise AssertionError(f"{name}: {module.__name__} is off by {np.abs(got - want).max()}")
    pass_turn(0.1)  # NumPy's threads spin for a while after a product.


def first_call(module, function, inputs):
    start = time.perf_counter()
    module.wait(result := function(*inputs))
    return result, time.perf_counter() - start


def sample_of(values):
    """Return some values from all over a result."""
    return values[np.linspace(0, len(values) - 1, min(len(values), COMPARED_VALUES), dtype=int)].tolist()


def measure_network(module, name, seconds):
    """Return (steady time, first-call time) per form, and what each form's first calls give."""
    weights, data = weights_and_data(name)
    inputs, functions, firsts, answers = list(map(module.from_numpy, data)), [], [], []
    for function in module.networks(name, lambda: {key: module.from_numpy(array) for key, array in weights.items()}):
        result, first = first_call(module, function, inputs)
        results = [module.to_numpy(result)]  # At once, since a CUDA graph overwrites its result on the next call.
        results += [module.to_numpy(function(*inputs)) for _ in range(CHECKED_CALLS - 1) if name in TRAINED]
        answers.append(sample_of(np.ravel(results)))
        functions.append(function)
        firsts.append(first)
    return list(zip(steady_times(functions, inputs, module.wait, seconds), firsts, strict=True)), answers


def copy_bandwidth():
    """Return the bytes per second that the driver's own copy reads and writes."""
    from tensorgraph.frontend.settings import settings

    array = settings.backend.place(np.zeros(COPY_BYTES, np.uint8))
    return (
        2 * COPY_BYTES / min(time_of_call(array.copy, [], lambda _: settings.backend.synchronize(), 1) for _ in "abc")
    )


def answer_of(name, arrays):
    """Return a workload's results in NumPy. The first contender to need them leaves them in a folder for the others."""
    if not (folder := os.environ.get("BENCHMARK_ANSWERS")):
        return as_tuple(WORKLOADS[name].answer(*widened(arrays)))
    if not (path := Path(folder, f"{name}.npz")).exists():
        np.savez(
            unfinished := path.with_suffix(f".{os.getpid()}.npz"), *as_tuple(WORKLOADS[name].answer(*widened(arrays)))
        )
        unfinished.replace(path)
    with np.load(path) as stored:
        return tuple(stored.values())


def measure_workloads(module, names, seconds):
    """Return each workload's (steady time, first-call time) per form, and its bytes. Raises if a result is wrong."""
    is_ours = module.__name__ == CONTENDERS[OURS].module
    bandwidth = copy_bandwidth() if DEVICE == "GPU" and is_ours else None
    times, traffic, answers = {}, {}, {}
    found = {"version": module.VERSION, "times": times, "bytes": traffic, "bandwidth": bandwidth, "answers": answers}
    for name in names:
        if name in NETWORKS:
            times[name], answers[name] = measure_network(module, name, seconds)
        else:
            times[name], traffic[name] = measure_operator(module, name, seconds)
        print(json.dumps(found), flush=True)
        pass_turn(0)  # The next workload waits until all contenders are done with this one.
    return found


def measure_operator(module, name, seconds):
    """Return (steady time, first-call time) per form, and the least bytes that a call moves."""
    arrays = inputs_of(name, SIZES)
    inputs, functions = [module.from_numpy(array) for array in arrays], list(map(module.compiled, module.FORMS[name]))
    results, firsts = zip(*(first_call(module, function, inputs) for function in functions), strict=True)
    times = list(zip(steady_times(functions, inputs, module.wait, seconds), firsts, strict=True))
    check(module, name, results, expected := answer_of(name, arrays))
    return times, sum(array.nbytes for array in arrays) + sum(4 * np.size(want) for want in expected)


def measure_tiny_operators(module, _, seconds):
    times = {}
    for name, with_gradient in itertools.product(tiny_operators.ANSWERS, (False, True)):
        function, x = module.tiny_operator(name, with_gradient), module.from_numpy(tiny_operators.INPUT)
        label = name + ", with its gradient" * with_gradient
        (times[label],) = steady_times([function], [x], module.wait if DEVICE == "GPU" else id, seconds)
        check(module, label, [function(x)], tiny_operators.answer_of(name, with_gradient))
    return times


def measure_sweep(module, names, seconds):
    times = {}
    for name in names:
        case, arrays = sweep.CASES[name], sweep.inputs_of(name)
        function = module.sweep_form(case)
        inputs = [module.from_numpy(array) for array in arrays]
        module.wait(result := function(*inputs))
        (times[name],) = steady_times([function], inputs, module.wait, seconds)
        check(module, name, [result], sweep.function_of(case, sweep.IN_NUMPY)(*widened(arrays)), case.dtype)
    return times


def measure_tiny_call(module, _, seconds):
    """Return the time of a tiny compiled call whose result is fetched into NumPy."""
    inputs = [module.from_numpy(array) for array in inputs_of(TINY, SIZES)]
    return steady_times([module.compiled(module.FORMS[TINY][0])], inputs, module.to_numpy, seconds)[0]


def resident_bytes(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measure_memory(module, names, _):
    """Return the peak of resident memory over ten steps, above the level before the first. Needs Linux."""
    weights, data = weights_and_data(*names)
    inputs = list(map(module.from_numpy, data))
    step = next(module.networks(*names, lambda: {key: module.from_numpy(array) for key, array in weights.items()}))
    Path("/proc/self/clear_refs").write_text("5")  # Forgets this process's peak so far.
    level = resident_bytes("VmRSS")
    for _ in range(CHECKED_CALLS):
        module.wait(step(*inputs))
    return resident_bytes("VmHWM") - level


TASKS = {
    "workloads": measure_workloads,
    "tiny_operators": measure_tiny_operators,
    "sweep": measure_sweep,
    "stream": measure_stream,
    "tiny_call": measure_tiny_call,
    "memory": measure_memory,
}


def main(contender, task, seconds, *names):
    module = importlib.import_module(CONTENDERS[contender].module)
    # A stream warms up by itself, and reports it if the contender cannot compile.
    if task != "stream" and contender not in RUNTIMES:
        size = 1 << 20 if contender == EAGER_OURS else 3  # Eager mode loads the compiler only for large work.
        module.wait(module.compiled(lambda x: x + 1)(module.from_numpy(np.ones(size, np.float32))))
    pass_turn()
    print(json.dumps(TASKS[task](module, names, float(seconds))))


if __name__ == "__main__":
    main(*sys.argv[1:])
