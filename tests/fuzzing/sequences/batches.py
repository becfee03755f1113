"""Many sequences, in batches that each have a process of their own, so that a crash names its seed."""

import collections
import itertools
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import tensorgraph as tg

from .checks import check, draw, kind_of, report, shrunk

BATCH, MOST_REPORTS, BATCH_SECONDS = 400, 5, 900


def seeds_of(kinds, first, count):
    """A seed decides its kind, so choosing kinds skips seeds."""
    return list(itertools.islice((seed for seed in itertools.count(first) if kind_of(seed) in kinds), count))


def run_here(seeds, tested, shrinks):
    """Print a line for each sequence, and each failure to stderr. Return whether all have passed."""
    failures = 0
    for seed in seeds:
        sequence, before = draw(seed), tg.stats()["traces"]
        calls, failure = check(sequence, tested)
        errors, traces = sum(call.error is not None for call in calls), tg.stats()["traces"] - before
        print(f"{seed} {'FAILED' if failure else 'passed'} calls={len(calls)} raised={errors} {traces=}", flush=True)
        if failure:
            failures += 1
            if shrinks:
                sequence, failure = shrunk(sequence, failure, tested)
            if shrinks or failures <= MOST_REPORTS:
                print(report(seed, sequence, failure), end="\n\n", file=sys.stderr, flush=True)
    return not failures


def run_in_process(seeds, tested):
    """Return the lines of `run_here`, one for each seed. After a crash or a hang, a new process takes the rest."""
    lines = []
    while rest := seeds[len(lines) :]:
        command = [sys.executable, "-m", "fuzzing", "--quick", "--tested", tested, "--sequence", *map(str, rest)]
        try:
            output = subprocess.run(command, stdout=subprocess.PIPE, timeout=BATCH_SECONDS).stdout
        except subprocess.TimeoutExpired as hang:
            output = hang.stdout or b""
        lines += output.decode().splitlines()
        if len(lines) < len(seeds):
            print(f"Sequence {seeds[len(lines)]} has ended its process", file=sys.stderr)
            lines.append(f"{seeds[len(lines)]} FAILED")
    return lines


def run_all(seeds, tested):
    """Print the counts of each kind and the seeds that fail. Return whether all have passed."""
    size = min(BATCH, -(-len(seeds) // os.cpu_count()))
    batches = [seeds[start : start + size] for start in range(0, len(seeds), size)]
    counts, failed = collections.defaultdict(collections.Counter), collections.defaultdict(list)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for lines in pool.map(lambda batch: run_in_process(batch, tested), batches):
            for seed, verdict, *numbers in map(str.split, lines):
                kind = kind_of(int(seed))
                counts[kind]["sequences"] += 1
                counts[kind].update({name: int(number) for name, number in (x.split("=") for x in numbers)})
                if verdict == "FAILED":
                    failed[kind].append(seed)
            print(f"up to seed {seed}: {sum(map(len, failed.values()))} failed", flush=True)
    for kind, count in counts.items():
        totals = ", ".join(f"{number} {name}" for name, number in count.items())
        print(f"{kind}: {totals}, {len(failed[kind])} failed", *failed[kind][:20])
    return not any(failed.values())
