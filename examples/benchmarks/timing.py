"""The clock for steady calls."""

import statistics
import time

from workloads import DEVICE

QUEUED_CALLS = 10


def steady_time(function, inputs, wait, seconds):
    """Return the median time of a call, over batches that each take about a millisecond or more."""

    def timed(calls):
        start = time.perf_counter()
        if DEVICE == "GPU":  # A program queues its calls, and does not wait after each.
            for _ in range(QUEUED_CALLS * calls):
                result = function(*inputs)
            wait(result)
            return (time.perf_counter() - start) / (QUEUED_CALLS * calls)
        for _ in range(calls):
            wait(function(*inputs))
        return (time.perf_counter() - start) / calls

    calls = max(1, int(1e-3 / min(timed(1) for _ in range(5))))
    times, end = [], time.perf_counter() + seconds
    while time.perf_counter() < end or len(times) < 5:
        times.append(timed(calls))
    return statistics.median(times)
