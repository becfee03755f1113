"""Time tensorgraph and its peers, each contender in a process of its own."""

import argparse
import importlib.util
import json
import os
import statistics
import tempfile
from pathlib import Path

import floors
import numpy as np
import other_rows
import tables
from contenders import CONTENDERS, OURS, check_gpu, in_new_process, reaches_gpu
from networks import NETWORKS
from sweep import CASES
from workloads import WORKLOADS

NAMES = [*WORKLOADS, *NETWORKS]
PARTS = ["main", "floors", "rows", "sweep"]
SWEEP_SHARE = 0.25  # Of --seconds, as the sweep has many cases and looks only for large gaps.


def check_networks(rounds):
    """Require all contenders to agree on each network's first ten losses, or its logits."""
    for name, (ours,) in rounds[OURS][0]["answers"].items():
        for contender, results in rounds.items():
            for theirs in results[0]["answers"][name]:
                tolerance = 1e-3 * np.abs(theirs).max()
                np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance, err_msg=f"{name}: {contender}")


def measure_main(contenders, names, options):
    rounds = {contender: [] for contender in contenders}
    for _ in range(options.rounds):
        for contender, results in rounds.items():
            results.append(in_new_process(contender, "workloads", options.seconds, names))
    check_networks(rounds)
    steady, first = {}, {}
    for contender, results in rounds.items():
        steady[contender], first[contender] = {}, {}
        for name in names:
            forms = zip(*(result["times"][name] for result in results), strict=True)
            # Only the first round starts with empty caches.
            best = min((statistics.median(each for each, _ in form), form[0][1]) for form in forms)
            steady[contender][name], first[contender][name] = best
    ours = rounds[OURS]
    found = {"steady": steady, "first": first, "bytes": ours[0]["bytes"]}
    found["versions"] = {contender: results[0]["version"] for contender, results in rounds.items()}
    if len(ours) > 1 or "rows" in options.parts:
        again = ours[1] if len(ours) > 1 else in_new_process(OURS, "workloads", 0, names)
        found["warm"] = {name: forms[0][1] for name, forms in again["times"].items()}
    if options.device == "GPU":
        found["limits"] = {"bandwidth": statistics.median(result["bandwidth"] for result in ours)}
        found["floors"] = {name: size / found["limits"]["bandwidth"] for name, size in found["bytes"].items()}
    return found


def measure(contenders, options):
    results = {"device": options.device, "cores": floors.CORES}
    names = [name for name in options.names if name in NAMES]
    cases = [name for name in options.names if name in CASES]
    if names and {"main", "floors"} & set(options.parts):  # First, while the caches are empty.
        results |= measure_main(contenders, names, options)
        if "floors" in options.parts and options.device == "CPU":
            results["limits"] = limits = floors.measure_limits(options.seconds)
            results["floors"] = {name: floors.floor_of(name, results["bytes"], limits) for name in names}
    if "rows" in options.parts:
        results["rows"] = other_rows.measure(contenders, names, options.seconds)
    if cases and "sweep" in options.parts:
        seconds = SWEEP_SHARE * options.seconds
        results["sweep"] = {contender: in_new_process(contender, "sweep", seconds, cases) for contender in contenders}
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*NAMES, *CASES], help=", ".join([*NAMES, *CASES]))
    parser.add_argument("--parts", nargs="+", choices=PARTS, help="default: all, and on a GPU main; floors adds main")
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--device", choices=["CPU", "GPU"], default="CPU")
    parser.add_argument("--rounds", type=int, default=2, help="processes per contender for the main part")
    parser.add_argument("--seconds", type=float, default=0.6, help="per workload and round; a quarter in the sweep")
    parser.add_argument("--json", type=Path, metavar="FILE", help="store the results, for report.py")
    options = parser.parse_args()
    options.parts = options.parts or (PARTS if options.device == "CPU" else ["main"])
    if unknown := set(options.names) - {*NAMES, *CASES}:
        parser.error(f"unknown workloads: {', '.join(sorted(unknown))}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")

    contenders = list(dict.fromkeys([OURS, *options.contenders]))
    if options.device == "GPU":
        if "rows" in options.parts:
            parser.error("the part 'rows' is for the CPU")
        check_gpu(parser)
        for peer in [peer for peer in contenders[1:] if not reaches_gpu(peer)]:
            print(f"{peer} is left out: its CUDA build is not installed, or finds no card")
            contenders.remove(peer)
    if missing := {CONTENDERS[name][1] for name in contenders if not importlib.util.find_spec(CONTENDERS[name][1])}:
        parser.error(f"{' and '.join(sorted(missing))} not installed: install the extra 'bench', or use --contenders")
    with tempfile.TemporaryDirectory() as caches:
        os.environ["TENSORGRAPH_CACHE_DIR"] = f"{caches}/tensorgraph"
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = f"{caches}/inductor"
        os.environ["BENCHMARK_DEVICE"] = options.device
        results = measure(contenders, options)
    if options.json:
        options.json.write_text(json.dumps(results, indent=1) + "\n")
    print(tables.as_markdown(results))


if __name__ == "__main__":
    main()
