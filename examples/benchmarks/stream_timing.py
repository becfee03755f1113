"""The clock for streams, which times each call alone since no two are alike."""

import statistics
import time
import traceback
from types import ModuleType

import numpy as np
from contenders import CONTENDERS, OURS
from streams import REPEATED_CALLS, WARM_CALLS, weights_and_calls
from timing import pass_turn

CALLS_PER_TURN = 10
COMPARED_VALUES = 64  # Of each call's result, at least, and evenly spread.


def run_stream(module: ModuleType, name: str) -> dict:
    """Return the mean and the median time of a call, samples of the results, and for us what a new size costs."""
    weights, calls = weights_and_calls(name)
    function, cache = module.stream(name, weights)
    calls = [list(map(module.from_numpy, arrays)) for arrays in calls]
    is_ours = module.__name__ == CONTENDERS[OURS].module

    def timed_call(inputs: list, cache: list | None) -> tuple[float, np.ndarray, list | None]:
        start = time.perf_counter()
        if cache is None:
            result = function(*inputs)
        else:
            result, cache = function(*inputs, cache)
        module.wait(result)
        return time.perf_counter() - start, module.to_numpy(result).ravel(), cache

    times, answers, traces = [], [], []
    for number, inputs in enumerate(calls[:-REPEATED_CALLS]):
        if number % CALLS_PER_TURN == 0:
            pass_turn()
        seconds, result, cache = timed_call(inputs, cache)
        times.append(seconds)
        answers += result[:: max(1, result.size // COMPARED_VALUES)].tolist()
        if is_ours:
            traces.append(module.trace_count())
    pass_turn()
    timed = times[WARM_CALLS:]
    found = {"mean": statistics.mean(timed), "median": statistics.median(timed), "answers": answers}
    if is_ours:  # Last, because a repeated training step changes the weights once more than the peers do.
        ratios = []
        for inputs in calls[-REPEATED_CALLS:]:
            new, _, longer = timed_call(inputs, cache)
            repeated, _, _ = timed_call(inputs, cache)
            ratios.append(new / repeated)
            cache = longer
        found["new_over_repeated"] = statistics.median(ratios)
        found["traces"], found["late_traces"] = module.trace_count(), module.trace_count() - traces[WARM_CALLS - 1]
    return found


def measure_stream(module: ModuleType, names: tuple[str], _: float) -> dict:
    """Return one stream's figures, or the reason why the contender cannot run it."""
    try:
        return run_stream(module, *names) | {"version": module.VERSION}
    except Exception as error:
        traceback.print_exc()
        first_line = str(error).strip().partition("\n")[0]
        return {"failure": f"{type(error).__name__}: {first_line}"}
