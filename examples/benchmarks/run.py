"""Time each workload in tensorgraph and its peers, each contender in a process of its own."""

import argparse
import importlib
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time

import numpy as np
from workloads import WORKLOADS

# name: (its module here, the package that it needs)
CONTENDERS = {
    "tensorgraph": ("with_tensorgraph", "tensorgraph"),
    "jax.jit": ("with_jax", "jax"),
    "torch.compile": ("with_torch_compile", "torch"),
    "eager torch": ("with_torch_eager", "torch"),
}
OURS, TINY = "tensorgraph", "tiny_multiply"


def steady_time(function, inputs, seconds):
    """Return the median time of a call, over batches that each take about a millisecond or more."""

    def timed(calls):
        start = time.perf_counter()
        for _ in range(calls):
            function(*inputs)
        return (time.perf_counter() - start) / calls

    calls = max(1, int(1e-3 / min(timed(1) for _ in range(5))))
    times, end = [], time.perf_counter() + seconds
    while time.perf_counter() < end or len(times) < 5:
        times.append(timed(calls))
    return statistics.median(times)


def as_tuple(value):
    return tuple(value) if isinstance(value, tuple | list) else (value,)


def measure(contender, names, seconds):
    """Return {workload: [(steady time, first-call time) for each form]}. Raises if a result is wrong."""
    module = importlib.import_module(CONTENDERS[contender][0])
    module.compiled(lambda x: x + 1)(module.from_numpy(np.ones(3, np.float32)))
    times = {}
    for name in names:
        make_inputs, answer = WORKLOADS[name]
        arrays = make_inputs()
        inputs = [module.from_numpy(array) for array in arrays]
        times[name], results = [], []
        for form in module.FORMS[name]:
            function, start = module.compiled(form), time.perf_counter()
            results.append(function(*inputs))
            first = time.perf_counter() - start
            times[name].append((steady_time(function, inputs, seconds), first))
        expected = as_tuple(answer(*(array.astype(np.float64) for array in arrays)))
        for result in results:
            for got, want in zip(as_tuple(result), expected, strict=True):
                tolerance = 1e-4 * np.abs(want).max()
                np.testing.assert_allclose(module.to_numpy(got), want, rtol=0, atol=tolerance, err_msg=name)
    return {"version": module.VERSION, "times": times}


def in_new_process(contender, options, caches):
    command = [sys.executable, __file__, "--worker", contender, "--seconds", str(options.seconds), *options.workloads]
    folders = {"TENSORGRAPH_CACHE_DIR": f"{caches}/tensorgraph", "TORCHINDUCTOR_CACHE_DIR": f"{caches}/inductor"}
    done = subprocess.run(command, env=os.environ | folders, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def print_table(title, times):
    """Print milliseconds, and return each workload's ratio: the fastest peer's time over ours."""
    peers = [contender for contender in times if contender != OURS]
    print(f"\n{title:<22}" + "".join(f"{contender:>15}" for contender in times) + "   best peer / ours" * bool(peers))
    ratios = {}
    for name, ours in times[OURS].items():
        row = f"{name:<22}" + "".join(f"{times[contender][name] * 1e3:>15.4g}" for contender in times)
        if peers:
            ratios[name] = min(times[peer][name] for peer in peers) / ours
        print(row + (f"{ratios[name]:>19.2f}" if peers else ""))
    return ratios


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS), help=", ".join(WORKLOADS))
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--rounds", type=int, default=3, help="processes per contender, taken in turn")
    parser.add_argument("--seconds", type=float, default=1.0, help="timing per workload and round")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"unknown workloads: {', '.join(sorted(unknown))}")
    if options.worker:
        print(json.dumps(measure(options.worker, options.workloads, options.seconds)))
        return

    rounds = {contender: [] for contender in dict.fromkeys([OURS, *options.contenders])}
    if missing := {CONTENDERS[name][1] for name in rounds if not importlib.util.find_spec(CONTENDERS[name][1])}:
        parser.error(f"{' and '.join(sorted(missing))} not installed: install the extra 'bench', or use --contenders")
    with tempfile.TemporaryDirectory() as caches:
        for number in range(options.rounds):
            for contender, results in rounds.items():
                print(f"round {number + 1}: {contender}", file=sys.stderr)
                results.append(in_new_process(contender, options, caches))

    steady, first = {}, {}
    for contender, results in rounds.items():
        steady[contender], first[contender] = {}, {}
        for name in options.workloads:
            forms = zip(*(result["times"][name] for result in results), strict=True)
            # Only the first round starts with empty caches.
            best = min((statistics.median(each for each, _ in form), form[0][1]) for form in forms)
            steady[contender][name], first[contender][name] = best
    print(
        f"\n{os.cpu_count()} CPUs; " + ", ".join(f"{name} {results[0]['version']}" for name, results in rounds.items())
    )
    ratios = print_table("steady, ms", steady)
    if large := [ratio for name, ratio in ratios.items() if name != TINY]:
        print(f"large workloads: geometric mean {statistics.geometric_mean(large):.2f}, least {min(large):.2f}")
    if TINY in options.workloads and "jax.jit" in steady:
        print(f"tiny call: jax.jit / ours {steady['jax.jit'][TINY] / steady[OURS][TINY]:.2f}")
    print_table("first call, ms", {name: times for name, times in first.items() if name != "eager torch"})


if __name__ == "__main__":
    main()
