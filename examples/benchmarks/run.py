"""Time tensorgraph and its peers, each contender in a process of its own."""

import argparse
import importlib.util
import json
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import other_rows
import tables
from contenders import (
    ALL_NAMES,
    COMPILED_TORCH,
    CONTENDERS,
    CORES,
    OURS,
    RUNTIMES,
    check_gpu,
    in_turns,
    reaches_gpu,
    those_with,
    workloads_at_once,
    workloads_in_turns,
)
from networks import NETWORKS, WHOLE_NETWORKS
from streams import STREAMS
from sweep import CASES
from workloads import WORKLOADS

PARTS = ["main", "rows", "sweep", "streams"]
SWEEP_SHARE = 0.4  # Of --seconds, as the sweep has many cases and looks only for large gaps.
# The largest difference from a peer's result, as a share of its largest value. Each side rounds a Llama's weights in
# its own way, and llama.cpp also rounds its cache and the inputs of its products. Unrelated logits differ by about 1.4.
TOLERANCE, TOLERANCES = 1e-3, {"token_float32": 3e-3, "token_bfloat16": 0.03, "token_int8": 0.07, "token_int4": 0.7}


def disagreement(name, ours, theirs):
    """Compare a network's first ten losses, or its logits, with those of each of a peer's forms."""
    errors = [np.abs(np.subtract(ours, form)).max() / np.abs(form).max() for form in theirs]
    agrees = all(error <= TOLERANCES.get(name, TOLERANCE) for error in errors)
    return None if agrees else f"its results differ from ours by {np.max(errors):.2g}"


def save(results, options):
    if options.json:  # Through another file, so that a run which is killed leaves a whole one.
        (unfinished := options.json.with_suffix(".new")).write_text(json.dumps(results, indent=1) + "\n")
        unfinished.replace(options.json)


def measure_main(results, contenders, names, options):
    """Add the workloads that `results` lacks. A contender's failure on one is noted, and costs no other figure."""
    for key in ("steady", "first"):
        results[key] = {side: {} for side in contenders} | results.get(key, {})
    errors, answers = results.setdefault("errors", {}), {}

    def is_done(side, name):
        return name in results["steady"][side] or (side in errors.get(name, ()) and side != OURS)

    names = [name for name in names if not all(is_done(side, name) for side in those_with([name], contenders))]
    names.sort(key=errors.__contains__)  # What has never run comes before what has failed.
    if options.jobs > 1:
        measured = workloads_at_once(contenders, options.seconds, names, options.jobs)
    else:
        measured = workloads_in_turns(contenders, options.seconds, names)
    for side, name, found in measured if names else ():
        errors.get(name, {}).pop(side, None)
        if found is None:
            errors.setdefault(name, {})[side] = "it failed; the traceback is in the run's output"
        else:
            results["steady"][side][name], first = min(found["times"][name])
            if options.jobs == 1:  # Or the first call has shared the machine.
                results["first"][side][name] = first
            results.setdefault("versions", {})[side] = found["version"]
            answers[side, name] = found["answers"].get(name)
        if found and side == OURS:
            results.setdefault("bytes", {}).update(found["bytes"])
            if bandwidth := found["bandwidth"]:  # The best of all processes', since another may have disturbed one.
                bandwidth = max(bandwidth, results.get("limits", {}).get("bandwidth", 0))
                results["limits"] = {"bandwidth": bandwidth}
                results["floors"] = {name: size / bandwidth for name, size in results["bytes"].items()}
        for peer in contenders[1:] if answers.get((OURS, name)) else ():
            if answers.get((peer, name)) and (text := disagreement(name, *answers[OURS, name], answers[peer, name])):
                errors.setdefault(name, {})[peer] = text
                results["steady"][peer].pop(name, None)  # A ratio between different answers means nothing.
        if not errors.get(name, True):
            del errors[name]
        print(f"{name}: {side} {'is done' if found else 'has FAILED'}", file=sys.stderr, flush=True)
        save(results, options)


def record_stream(results, name, found):
    """Add each contender's figures for a stream, unless it has failed or its results differ from ours."""
    figures, errors = {}, {}
    ours = found[OURS].get("answers")
    for side, own in found.items():
        if "failure" not in own:
            results.setdefault("versions", {})[side] = own.pop("version")
            answers = own.pop("answers")
            if ours and (text := disagreement(name, ours, [answers])):
                errors[side] = text
            else:
                figures[side] = own
        elif side == COMPILED_TORCH:  # It needs a C++ compiler, for one, and the other figures stand without it.
            figures[side] = own
        else:
            errors[side] = own["failure"]
    results.setdefault("streams", {})[name] = figures
    results.setdefault("errors", {}).pop(name, None)
    if errors:
        results["errors"][name] = errors


def measure(results, contenders, options):
    names = [name for name in options.names if name in (*WORKLOADS, *NETWORKS)]
    cases = [name for name in options.names if name in CASES]
    if names and "main" in options.parts:  # First, while the caches are empty.
        measure_main(results, contenders, names, options)
        names = [name for name in names if name not in results["errors"]]
        if "rows" in options.parts and (repeated := [name for name in names if name not in WHOLE_NETWORKS]):
            times = in_turns([OURS], "workloads", 0, repeated)[OURS]["times"]
            results["warm"] = {name: min(forms)[1] for name, forms in times.items()}
        save(results, options)
    if "rows" in options.parts:
        results["rows"] = other_rows.measure(contenders, names, options.seconds)
        save(results, options)
    if cases and "sweep" in options.parts:
        results["sweep"] = in_turns(those_with(cases, contenders), "sweep", SWEEP_SHARE * options.seconds, cases)
        save(results, options)
    if "streams" in options.parts:
        for name in [name for name in options.names if name in STREAMS]:
            record_stream(results, name, in_turns(those_with([name], contenders), "stream", 0, [name]))
            save(results, options)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(ALL_NAMES))
    parser.add_argument("--parts", nargs="+", choices=PARTS, help="default: all, and on a GPU main")
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--device", choices=["CPU", "GPU"], default="CPU")
    parser.add_argument("--seconds", type=float, default=1.0, help="per workload and form; less in the sweep")
    parser.add_argument("--jobs", type=int, default=1, help="processes that compile the part 'main' at once (Unix)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="store the results as they come, for report.py")
    parser.add_argument("--resume", action="store_true", help="keep the main workloads that the file has already")
    parser.add_argument("--rehearse", action="store_true", help="try a GPU run at tiny sizes, in the emulator")
    options = parser.parse_args()
    options.parts = options.parts or (PARTS if options.device == "CPU" else ["main"])
    left_out = WHOLE_NETWORKS if options.rehearse else ()  # They would take the emulator hours.
    options.names = options.names or [name for name in ALL_NAMES if name not in left_out]
    if unknown := set(options.names) - set(ALL_NAMES):
        parser.error(f"unknown workloads: {', '.join(sorted(unknown))}")

    names = STREAMS if options.parts == ["streams"] else options.names
    contenders = those_with(names, dict.fromkeys([OURS, *options.contenders]))
    if options.rehearse and (options.device, options.parts) != ("GPU", ["main"]):
        parser.error("--rehearse is for the part 'main' with --device GPU")
    if options.resume and not options.json:
        parser.error("--resume needs --json")
    if options.rehearse:
        contenders = [OURS]
        os.environ |= {"TENSORGRAPH_EMULATE_GPU": "1", "BENCHMARK_SIZES": "rehearsal"}
    elif options.device == "GPU":
        if "rows" in options.parts:
            parser.error("the part 'rows' is for the CPU")
        check_gpu(parser)
        contenders = [side for side in contenders if side not in RUNTIMES]
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # Or JAX takes three quarters of the card.
        with ThreadPoolExecutor() as pool:
            reaches = dict(zip(contenders[1:], pool.map(reaches_gpu, contenders[1:]), strict=True))
        for peer in [peer for peer in reaches if not reaches[peer]]:
            print(f"{peer} is left out: its CUDA build is not installed, or finds no card")
            contenders.remove(peer)
    packages = {package for side in contenders for package in CONTENDERS[side].packages}
    if missing := {package for package in packages if not importlib.util.find_spec(package)}:
        parser.error(f"{' and '.join(sorted(missing))} not installed: install the extra 'bench', or use --contenders")
    device = "The GPU's emulator, whose times mean nothing" if options.rehearse else options.device
    results = {"device": device, "cores": CORES}
    if options.resume and options.json.exists():
        results = json.loads(options.json.read_text())
        if results["device"] != device:
            parser.error(f"{options.json} is from another device: {results['device']}")
    with tempfile.TemporaryDirectory() as caches:
        os.environ["TENSORGRAPH_CACHE_DIR"] = f"{caches}/tensorgraph"
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = f"{caches}/inductor"
        os.environ["BENCHMARK_ANSWERS"] = caches
        os.environ["BENCHMARK_DEVICE"] = options.device
        measure(results, contenders, options)
    print(tables.as_markdown(results))
    return int(bool(results.get("errors")))


if __name__ == "__main__":
    sys.exit(main())
