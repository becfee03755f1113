"""Time tensorgraph and its peers, each contender in a process of its own."""

import argparse
import importlib.util
import json
import os
import tempfile
from pathlib import Path

import floors
import numpy as np
import other_rows
import tables
from contenders import CONTENDERS, OURS, check_gpu, in_turns, reaches_gpu
from networks import NETWORKS
from sweep import CASES
from workloads import WORKLOADS

NAMES = [*WORKLOADS, *NETWORKS]
PARTS = ["main", "floors", "rows", "sweep"]
SWEEP_SHARE = 0.4  # Of --seconds, as the sweep has many cases and looks only for large gaps.


def check_networks(results):
    """Require all contenders to agree on each network's first ten losses, or its logits."""
    for name, (ours,) in results[OURS]["answers"].items():
        for contender, result in results.items():
            for theirs in result["answers"][name]:
                tolerance = 1e-3 * np.abs(theirs).max()
                np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance, err_msg=f"{name}: {contender}")


def measure_main(contenders, names, options):
    results = in_turns(contenders, "workloads", options.seconds, names)
    check_networks(results)

    def of_fastest_form(part, results):
        return {side: {name: min(result["times"][name])[part] for name in names} for side, result in results.items()}

    ours = results[OURS]
    found = {"steady": of_fastest_form(0, results), "first": of_fastest_form(1, results), "bytes": ours["bytes"]}
    found["versions"] = {contender: result["version"] for contender, result in results.items()}
    if "rows" in options.parts:
        found["warm"] = of_fastest_form(1, in_turns([OURS], "workloads", 0, names))[OURS]
    if options.device == "GPU":
        found["limits"] = {"bandwidth": ours["bandwidth"]}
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
        results["sweep"] = in_turns(contenders, "sweep", SWEEP_SHARE * options.seconds, cases)
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*NAMES, *CASES], help=", ".join([*NAMES, *CASES]))
    parser.add_argument("--parts", nargs="+", choices=PARTS, help="default: all, and on a GPU main; floors adds main")
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--device", choices=["CPU", "GPU"], default="CPU")
    parser.add_argument("--seconds", type=float, default=1.0, help="per workload and form; less in the sweep")
    parser.add_argument("--json", type=Path, metavar="FILE", help="store the results, for report.py")
    options = parser.parse_args()
    options.parts = options.parts or (PARTS if options.device == "CPU" else ["main"])
    if unknown := set(options.names) - {*NAMES, *CASES}:
        parser.error(f"unknown workloads: {', '.join(sorted(unknown))}")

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
