"""Run many random programs, in batches that each have a seed and a process of their own.

With --sequences or --sequence, run sequences of calls instead, and compare graph mode with eager mode.
"""

import argparse
import collections
import faulthandler
import itertools
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

from .batches import KINDS, run_batch
from .faults import FAULTS
from .sequences import batches as sequence_batches
from .sequences import checks as sequence_checks

BATCH, MOST_FAILURES = 250, 5
ROUND = ["values"] * 7 + ["gradients", "ties", "gpu"] + ["values"] * 7 + ["eager", "gpu-ties", "gpu", "networks"]


def run_sequences(options):
    """Return whether all have passed."""
    if options.sequences:
        seeds = sequence_batches.seeds_of(options.kinds, options.seed, options.sequences)
        return sequence_batches.run_all(seeds, options.tested)
    if options.show:
        print(*(sequence_checks.listing(sequence_checks.draw(seed)) for seed in options.sequence), sep="\n\n")
        return True
    faulthandler.enable()
    return sequence_batches.run_here(options.sequence, options.tested, shrinks=not options.quick)


def main():
    parser = argparse.ArgumentParser(prog="python -m fuzzing", description=__doc__)
    parser.add_argument("--programs", type=int, default=20_000, help="how many different ones must pass")
    parser.add_argument("--seed", type=int, default=0, help="of the first batch")
    parser.add_argument("--batch", choices=KINDS, help="run one batch of this kind here, and shrink its failure")
    parser.add_argument("--plant", choices=FAULTS, help="with --batch: plant this fault first")
    parser.add_argument("--quick", action="store_true", help="with --batch or --sequence: do not shrink")
    group, kinds = parser.add_argument_group("sequences of calls"), list(sequence_checks.KINDS)
    group.add_argument("--sequences", type=int, metavar="COUNT", help="run this many, from --seed on")
    group.add_argument("--kinds", nargs="+", choices=kinds, default=kinds, help="with --sequences: only these")
    group.add_argument("--sequence", nargs="+", type=int, metavar="SEED", help="run these here, and shrink failures")
    group.add_argument("--show", action="store_true", help="with --sequence: only print the programs")
    group.add_argument("--tested", choices=["graph", "eager"], default="graph", help="eager tests the fuzzer itself")
    options = parser.parse_args()
    if options.sequences or options.sequence:
        sys.exit(not run_sequences(options))
    if options.batch:
        faulthandler.enable()
        with tempfile.TemporaryDirectory() as folder:
            if options.plant:  # No faulty kernel may reach the real cache.
                os.environ["TENSORGRAPH_CACHE_DIR"] = folder
                FAULTS[options.plant]()
            print(run_batch(options.batch, options.seed, options.programs, shrinks=not options.quick))
        return

    def in_process(seed):
        arguments = "--batch", ROUND[seed % len(ROUND)], "--seed", str(seed), "--programs", str(BATCH)
        done = subprocess.run([sys.executable, "-m", "fuzzing", *arguments, "--quick"], capture_output=True, text=True)
        print(*arguments, f"FAILED\n{done.stderr}" if done.returncode else "passed", flush=True)
        return collections.Counter({"failed batches": 1} if done.returncode else {arguments[1]: int(done.stdout)})

    counts, seeds = collections.Counter(), itertools.count(options.seed)

    def work(_):
        while counts.total() < options.programs and counts["failed batches"] < MOST_FAILURES:
            counts.update(in_process(next(seeds)))

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(work, range(os.cpu_count())))
    print(", ".join(f"{name}: {count}" for name, count in counts.items()))
    sys.exit(bool(counts["failed batches"]))


main()
