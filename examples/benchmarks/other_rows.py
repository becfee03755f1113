"""Overheads, eager mode, start-up, threads and memory. Each row maps its two sides to their figures, ours first."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

from contenders import EAGER_TORCH, JAX, OURS, in_new_process
from floors import CORES
from workloads import FUSED, TINY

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
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, "-c", FIRST_RESULT[contender]], stdout=subprocess.PIPE) as process:
        line = process.stdout.readline()
        elapsed = time.perf_counter() - start  # The interpreter's exit does not count.
    if line.strip() != b"[2. 2. 2.]":
        raise AssertionError(f"{contender} printed {line!r}")
    return elapsed


def start_time(contender, seconds):
    time_to_first_result(contender)  # Fills the caches.
    return statistics.median(time_to_first_result(contender) for _ in range(3 if seconds else 1))


def measure(contenders, names, seconds):
    """Return the rows that concern the named workloads."""
    with_jax, with_torch = ([side for side in (OURS, peer) if side in contenders] for peer in (JAX, EAGER_TORCH))
    rows = {}
    if TINY in names:
        rows["tiny_call"] = {side: in_new_process(side, "tiny_call", seconds) for side in with_jax}
        rows["start"] = {side: start_time(side, seconds) for side in with_jax}
    if chosen := [name for name in names if name in (TINY, *FUSED)]:
        rows["eager"] = {side: in_new_process(side, "eager", seconds, chosen) for side in with_torch}
    if CORES > 1 and (chosen := [name for name in names if name in COMPUTE_BOUND]):
        rows["threads"] = {}
        for count in ("2", "1"):
            times = in_new_process(OURS, "workloads", seconds, chosen, NUMBA_NUM_THREADS=count)["times"]
            rows["threads"][count] = {name: min(forms)[0] for name, forms in times.items()}
    if LARGEST_STEP in names and Path("/proc/self/clear_refs").exists():
        in_new_process(OURS, "memory", 0, [LARGEST_STEP])  # Fills the cache, so that LLVM's memory does not count.
        rows["memory"] = {side: in_new_process(side, "memory", 0, [LARGEST_STEP]) for side in with_torch}
    return rows
