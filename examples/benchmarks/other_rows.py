"""Overheads, start-up, threads and memory. Each row maps its sides to their figures, ours first."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import loading
from contenders import CORES, EAGER_OURS, EAGER_TORCH, JAX, OURS, in_turns
from workloads import TINY

COMPUTE_BOUND, LARGEST_STEP = ("matmul", "gaussian_sum"), "step_transformer"
FIRST_RESULT = {
    OURS: """
import numpy as np, tensorgraph as tg
tg.set_context(mode=tg.GRAPH_MODE)
class Network(tg.nn.Cell):
    def construct(self, x):
        return x * x + 1
print(Network()(tg.Tensor(np.ones(3, np.float32))).asnumpy(), flush=True)
""",
    JAX: """
import numpy as np, jax
print(np.asarray(jax.jit(lambda x: x * x + 1)(np.ones(3, np.float32))), flush=True)
""",
}


def time_to_first_result(contender):
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # An installed package has its bytecode.
    command, start = [sys.executable, "-c", FIRST_RESULT[contender]], time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        line = process.stdout.readline()
        elapsed = time.perf_counter() - start  # The interpreter's exit does not count.
    if line.strip() != b"[2. 2. 2.]":
        raise AssertionError(f"{contender} printed {line!r}")
    return elapsed


def start_times(sides, seconds):
    rounds = [[time_to_first_result(side) for side in sides] for _ in range(4 if seconds else 2)]
    return dict(
        zip(sides, map(statistics.median, zip(*rounds[1:], strict=True)), strict=True)
    )  # The first fills caches.


def measure(contenders, names, seconds):
    """Return the rows that concern the named workloads."""
    with_jax, eager = (
        [side for side in sides if side in contenders] for sides in ([OURS, JAX], [EAGER_OURS, EAGER_TORCH])
    )
    rows = {}
    if TINY in names:
        rows["tiny_call"] = in_turns(with_jax, "tiny_call", seconds)
        rows["start"] = start_times(with_jax, seconds)
        if EAGER_OURS in eager:
            rows["tiny_operators"] = in_turns(eager, "tiny_operators", seconds)
    if "resnet50" in names:
        rows["loading"] = loading.measure([side for side in (OURS, EAGER_TORCH) if side in contenders])
    if CORES > 1 and (chosen := [name for name in names if name in COMPUTE_BOUND]):
        counts = {count: {"NUMBA_NUM_THREADS": count} for count in ("2", "1")}
        results = in_turns(counts, "workloads", 2 * seconds, chosen, counts)
        rows["threads"] = {count: {name: min(results[count]["times"][name])[0] for name in chosen} for count in counts}
    if LARGEST_STEP in names and Path("/proc/self/clear_refs").exists():
        in_turns([OURS, *eager], "memory", 0, [LARGEST_STEP])  # Fills the caches, so that LLVM's memory does not count.
        rows["memory"] = in_turns([OURS, *eager], "memory", 0, [LARGEST_STEP])
    return rows
