"""The clock for steady calls.

A shared machine's speed drifts from second to second. So the contenders' processes take short turns at each workload.
"""

import faulthandler
import statistics
import sys
import time

from contenders import BEFORE_TIMING, END_OF_TURN
from workloads import DEVICE

QUEUED_CALLS = 10
LONGEST_GPU_TURN_SECONDS = 300
TURN_SECONDS, SETTLING_SECONDS = 0.1, 0.02


def pass_turn(settling=SETTLING_SECONDS, message=END_OF_TURN):
    """Let this process's threads stop spinning, and wait while each other contender has a turn."""
    time.sleep(settling)
    faulthandler.cancel_dump_traceback_later()
    print(message, flush=True)
    sys.stdin.readline()
    if DEVICE == "GPU":  # A contender that hangs must not use up the others' time on the card.
        faulthandler.dump_traceback_later(LONGEST_GPU_TURN_SECONDS, exit=True)


def time_of_call(function, inputs, wait, calls):
    start = time.perf_counter()
    if DEVICE == "GPU":  # A program queues its calls, and does not wait after each.
        for _ in range(QUEUED_CALLS * calls):
            result = function(*inputs)
        wait(result)
        return (time.perf_counter() - start) / (QUEUED_CALLS * calls)
    for _ in range(calls):
        wait(function(*inputs))
    return (time.perf_counter() - start) / calls


def steady_times(functions, inputs, wait, seconds):
    """Return each function's median time of a call, over batches that each take about a millisecond or more."""
    times = [[] for _ in functions]
    for _ in range(max(1, round(seconds / TURN_SECONDS))):
        pass_turn(message=BEFORE_TIMING)
        for function, own in zip(functions, times, strict=True):
            # These calls also bring back what the others have pushed out of the cache.
            calls = max(1, int(1e-3 / min(time_of_call(function, inputs, wait, 1) for _ in range(2))))
            end = time.perf_counter() + min(seconds, TURN_SECONDS)
            own.append(time_of_call(function, inputs, wait, calls))
            while time.perf_counter() < end:
                own.append(time_of_call(function, inputs, wait, calls))
    pass_turn()
    return list(map(statistics.median, times))
