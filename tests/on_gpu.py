"""Check the GPU back end on a card: a smoke test, then the tests, then the benchmark.

It needs neither make nor a network. Each part stops at its time limit and saves its results as it goes. A failure ends
no part, and running the command again goes on with what is left.
"""

import argparse
import collections
import contextlib
import importlib.metadata
import importlib.util
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SECONDS = {"smoke": 60, "tests": 450, "bench": 450}
WORKERS = min(len(os.sched_getaffinity(0)), 16)
PACKAGES = (
    "numpy numba llvmlite numba-cuda cuda-core cuda-bindings nvidia-nvvm nvidia-nvjitlink nvidia-cublas torch jax"
)


def pytest_command(part, options):
    # Other plugins on a shared machine can fail a run in which warnings are errors.
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "--continue-on-collection-errors"]
    if importlib.util.find_spec("xdist"):
        command += ["-p", "xdist.plugin", "-n", str(WORKERS), "--max-worker-restart", "200"]
    command += [f"--gpu-results={options.out / part}.jsonl", f"--gpu-patience={min(SECONDS[part] - 15, 150)}"]
    smoke = "tests/kernels/cuda/test_gpu_smoke.py"
    return command + ([smoke] if part == "smoke" else [f"--ignore={smoke}", *(["-k", options.k] if options.k else [])])


def benchmark_command(options):
    command = [sys.executable, "examples/benchmarks/run.py", *options.workloads, "--device", "GPU", "--resume"]
    command += ["--json", options.out / "bench.json"]
    jobs = "--jobs", str(WORKERS)
    return command + (["--rehearse", "--seconds", "0"] if options.rehearse else ["--seconds", "0.2", *jobs])


def run(command, environment, log, seconds):
    """Run a command and its children for so long at most. Return its exit status, or None if the time ran out."""
    process = subprocess.Popen(
        command,
        cwd=ROOT,
        stdin=subprocess.DEVNULL,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        process_group=0,
    )

    def kill():
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)

    timer, start = threading.Timer(seconds, kill), time.monotonic()
    timer.start()
    try:
        with process, log.open("a", buffering=1) as file:
            try:
                for line in process.stdout:
                    file.write(line)
                    print(line, end="", flush=True)
            except BaseException:
                kill()
                raise
    finally:
        timer.cancel()
    return None if time.monotonic() - start >= seconds else process.returncode


def outcomes(path):
    """Count the tests by their latest outcome."""
    lines = map(json.loads, path.read_text().splitlines() if path.exists() else ())
    counts = collections.Counter({line["test"]: line["outcome"] for line in lines}.values())
    return ", ".join(f"{count} {outcome}" for outcome, count in sorted(counts.items())) or "no test has run"


def measurements(path):
    results = json.loads(path.read_text()) if path.exists() else {}
    return f"{len(results.get('steady', {}).get('tensorgraph', ()))} measured, {len(results.get('errors', ()))} failed"


def report(text, options):
    print(text, flush=True)
    with (options.out / "summary.txt").open("a") as file:
        print(text, file=file)


def describe_machine(environment, options):
    """Report the versions, and tell whether there is a GPU to run on."""
    found = {name: each.version for name in PACKAGES.split() for each in importlib.metadata.distributions(name=name)}
    report(", ".join(f"{name} {found.get(name, 'absent')}" for name in PACKAGES.split()), options)
    code = (
        "from tensorgraph.kernels.cuda.backend import backend_for;"
        "card = backend_for(0).device;"
        "print('Compute capability', card.capability, 'on a driver for CUDA', card.driver.get('cuDriverGetVersion'))"
    )
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, timeout=120)
    text = (done.stderr if done.returncode else done.stdout).strip().rpartition("\n")[2]
    report("A rehearsal in the emulator, which says nothing about a card" if options.rehearse else text, options)
    return not done.returncode


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="part", help=f"{', '.join(SECONDS)}; default: all")
    parser.add_argument("--out", type=Path, help="the folder for results; default: build/gpu, or build/rehearsal")
    parser.add_argument("--seconds", type=float, help=f"the limit of each part; default: {SECONDS}")
    parser.add_argument("--rehearse", action="store_true", help="use the emulator, and tiny sizes in the benchmark")
    parser.add_argument("-k", metavar="EXPRESSION", help="choose among the tests, as with pytest")
    parser.add_argument("--workloads", nargs="+", default=[], metavar="NAME", help="choose among the benchmark's")
    options = parser.parse_args()
    if unknown := set(options.parts) - SECONDS.keys():
        parser.error(f"unknown parts: {', '.join(sorted(unknown))}")
    options.out = (options.out or ROOT / "build" / ("rehearsal" if options.rehearse else "gpu")).resolve()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that a part's processes end with this one.
    options.out.mkdir(parents=True, exist_ok=True)
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")])),
        "PYTHONUNBUFFERED": "1",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "TENSORGRAPH_EMULATE_GPU": str(int(options.rehearse)),
        "NUMBA_ENABLE_CUDASIM": "0",
        "TENSORGRAPH_CACHE_DIR": str(ROOT / "build" / "kernels"),  # All workers share it, and so do later runs.
    }
    if not describe_machine(environment, options):
        return "There is no usable card. To try this command without one, pass --rehearse."
    lines, statuses = [], []
    for part in options.parts or SECONDS:
        command = benchmark_command(options) if part == "bench" else pytest_command(part, options)
        start = time.monotonic()
        statuses.append(
            status := run(command, environment, options.out / f"{part}.log", options.seconds or SECONDS[part])
        )
        verdict = {None: "out of time, so run it again", 0: "passed"}.get(status, f"FAILED; see {part}.log")
        counts = (
            measurements(options.out / "bench.json") if part == "bench" else outcomes(options.out / f"{part}.jsonl")
        )
        lines.append(f"{part}: {verdict} ({counts}; {time.monotonic() - start:.0f} s)")
        report(lines[-1], options)
    print("", *lines, f"The results are in {options.out}", sep="\n")
    return int(any(status != 0 for status in statuses))


if __name__ == "__main__":
    sys.exit(main())
