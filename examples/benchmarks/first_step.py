"""Time the first training step of a deep, narrow transformer in graph mode, in new processes with a warm disk cache."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time

import numpy as np
from networks_in_tensorgraph import adam_step
from sequences_in_tensorgraph import Tagger
from streams import HEAD_WIDTH, ragged_batch, tagger_sizes

import tensorgraph as tg

ROWS, LENGTH, VOCABULARY = 4, 32, 1000


def measure(layers: int, width: int) -> dict:
    """Return the seconds of this process's first two steps, and the counts of `tg.stats` that the first adds to."""
    tg.set_context(mode=tg.GRAPH_MODE)
    step = adam_step(Tagger(tagger_sizes(layers, width, VOCABULARY)))
    batch = list(map(tg.Tensor, ragged_batch(np.random.default_rng(0), ROWS, LENGTH, VOCABULARY)))

    def seconds_of_step() -> float:
        start = time.perf_counter()
        step(*batch).item()
        return time.perf_counter() - start

    before = tg.stats()
    first = seconds_of_step()
    counts = {name: count - before[name] for name, count in tg.stats().items()}
    return counts | {"first": first, "second": seconds_of_step()}


def run_process(label: str, cache: str) -> float:
    """Measure in a new process, print its figures, and return the seconds of its first step."""
    command, environment = [sys.executable, *sys.argv, "--here"], os.environ | {"TENSORGRAPH_CACHE_DIR": cache}
    found = json.loads(subprocess.check_output(command, env=environment))
    kernels = f"{found['compiles']} kernels compiled, {found['disk_hits']} loaded"
    print(f"{label}: first step {found['first']:.2f} s ({kernels}), second {1e3 * found['second']:.1f} ms", flush=True)
    return found["first"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=30)
    parser.add_argument("--width", type=int, default=64, help=f"a multiple of {HEAD_WIDTH}")
    parser.add_argument("--runs", type=int, default=3, help="processes after the one that fills the cache")
    parser.add_argument("--here", action="store_true", help="measure once in this process, and print JSON")
    options = parser.parse_args()
    if min(options.layers, options.width, options.runs) < 1 or options.width % HEAD_WIDTH:
        parser.error(f"the numbers must be positive, and the width a multiple of {HEAD_WIDTH}")
    if options.here:
        print(json.dumps(measure(options.layers, options.width)))
        return
    with tempfile.TemporaryDirectory() as cache:
        run_process("Empty cache", cache)
        times = [run_process("Warm cache", cache) for _ in range(options.runs)]
    print(f"Median first step with a warm cache: {statistics.median(times):.2f} s")


if __name__ == "__main__":
    main()
