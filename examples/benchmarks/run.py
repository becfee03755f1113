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
from networks import CHECKED_CALLS, NETWORKS, TRAINED, weights_and_data
from workloads import DEVICE, WORKLOADS, inputs_of

# name: (its module here, the package that it needs)
CONTENDERS = {
    "tensorgraph": ("with_tensorgraph", "tensorgraph"),
    "jax.jit": ("with_jax", "jax"),
    "torch.compile": ("with_torch_compile", "torch"),
    "eager torch": ("with_torch_eager", "torch"),
}
OURS, TINY = "tensorgraph", "tiny_multiply"
NAMES = [*WORKLOADS, *NETWORKS]
GROUPS = {"fused": list(WORKLOADS)[1:7], "matmul and convolution": ["matmul", "conv_relu"], "training steps": TRAINED}
QUEUED_CALLS = 10
COPY_BYTES = 1 << 28


def steady_time(function, inputs, wait, seconds):
    """Return the median time of a call, over batches that each take about a millisecond or more."""

    def timed(calls):
        start = time.perf_counter()
        if DEVICE == "GPU":  # A program queues its calls, and does not wait after each.
            for _ in range(QUEUED_CALLS * calls):
                result = function(*inputs)
            wait(result)
            return (time.perf_counter() - start) / (QUEUED_CALLS * calls)
        for _ in range(calls):
            wait(function(*inputs))
        return (time.perf_counter() - start) / calls

    calls = max(1, int(1e-3 / min(timed(1) for _ in range(5))))
    times, end = [], time.perf_counter() + seconds
    while time.perf_counter() < end or len(times) < 5:
        times.append(timed(calls))
    return statistics.median(times)


def as_tuple(value):
    return tuple(value) if isinstance(value, tuple | list) else (value,)


def measure_network(module, name, seconds):
    """Return (steady time, first-call time) per form, and what each form's first calls give."""
    weights, data = weights_and_data(name)
    inputs, times, answers = list(map(module.from_numpy, data)), [], []
    for function in module.networks(name, lambda: {key: module.from_numpy(array) for key, array in weights.items()}):
        start = time.perf_counter()
        module.wait(result := function(*inputs))
        first = time.perf_counter() - start
        results = [result, *(function(*inputs) for _ in range(CHECKED_CALLS - 1) if name in TRAINED)]
        answers.append(np.ravel([module.to_numpy(each) for each in results])[:1000].tolist())
        times.append((steady_time(function, inputs, module.wait, seconds), first))
    return times, answers


def check_networks(rounds):
    """Require all contenders to agree on each network's first ten losses, or its logits."""
    for name, (ours,) in rounds[OURS][0]["answers"].items():
        for contender, results in rounds.items():
            for theirs in results[0]["answers"][name]:
                tolerance = 1e-3 * np.abs(theirs).max()
                np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance, err_msg=f"{name}: {contender}")


def measure(contender, names, seconds):
    """Return each workload's (steady time, first-call time) per form, and its bytes. Raises if a result is wrong."""
    module = importlib.import_module(CONTENDERS[contender][0])
    module.wait(module.compiled(lambda x: x + 1)(module.from_numpy(np.ones(3, np.float32))))
    times, traffic, answers = {}, {}, {}
    for name in names:
        if name in NETWORKS:
            times[name], answers[name] = measure_network(module, name, seconds)
            continue
        arrays, answer = inputs_of(name, DEVICE), WORKLOADS[name].answer
        inputs = [module.from_numpy(array) for array in arrays]
        times[name], results = [], []
        for form in module.FORMS[name]:
            function, start = module.compiled(form), time.perf_counter()
            results.append(function(*inputs))
            module.wait(results[-1])
            first = time.perf_counter() - start
            times[name].append((steady_time(function, inputs, module.wait, seconds), first))
        expected = as_tuple(answer(*(array.astype(np.float64) for array in arrays)))
        for result in results:
            for got, want in zip(as_tuple(result), expected, strict=True):
                tolerance = 1e-4 * np.abs(want).max()
                np.testing.assert_allclose(module.to_numpy(got), want, rtol=0, atol=tolerance, err_msg=name)
        traffic[name] = sum(array.nbytes for array in arrays) + sum(4 * np.size(want) for want in expected)
    bandwidth = copy_bandwidth(seconds) if DEVICE == "GPU" and contender == OURS else None
    return {"version": module.VERSION, "times": times, "bytes": traffic, "bandwidth": bandwidth, "answers": answers}


def copy_bandwidth(seconds):
    """Return the bytes per second that the driver's own copy reads and writes."""
    from tensorgraph.settings import settings

    array = settings.backend.place(np.zeros(COPY_BYTES, np.uint8))
    return 2 * COPY_BYTES / steady_time(array.copy, [], lambda _: settings.backend.synchronize(), seconds)


def check_gpu(parser):
    """Refuse to time anything but a real card."""
    import tensorgraph
    from tensorgraph.kernels.cuda.device import is_emulating

    if is_emulating():
        parser.error("the emulator's times mean nothing; unset TENSORGRAPH_EMULATE_GPU and NUMBA_ENABLE_CUDASIM")
    try:
        tensorgraph.set_context(device_target="GPU")
    except RuntimeError as error:
        parser.error(str(error).partition(" Or use")[0])


def reaches_gpu(contender):
    code = f"import numpy, {CONTENDERS[contender][0]} as module; module.from_numpy(numpy.ones(1))"
    environment, folder = os.environ | {"BENCHMARK_DEVICE": "GPU"}, os.path.dirname(os.path.abspath(__file__))
    return not subprocess.run([sys.executable, "-c", code], env=environment, cwd=folder, capture_output=True).returncode


def in_new_process(contender, options, caches):
    command = [sys.executable, __file__, "--worker", contender, "--seconds", str(options.seconds), *options.workloads]
    folders = {"TENSORGRAPH_CACHE_DIR": f"{caches}/tensorgraph", "TORCHINDUCTOR_CACHE_DIR": f"{caches}/inductor"}
    done = subprocess.run(
        command,
        env=os.environ | folders | {"BENCHMARK_DEVICE": options.device},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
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
    parser.add_argument("workloads", nargs="*", default=NAMES, help=", ".join(NAMES))
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--device", choices=["CPU", "GPU"], default="CPU")
    parser.add_argument("--rounds", type=int, default=3, help="processes per contender, taken in turn")
    parser.add_argument("--seconds", type=float, default=1.0, help="timing per workload and round")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(NAMES):
        parser.error(f"unknown workloads: {', '.join(sorted(unknown))}")
    if options.worker:
        print(json.dumps(measure(options.worker, options.workloads, options.seconds)))
        return

    if options.device == "GPU":
        check_gpu(parser)
    rounds = {contender: [] for contender in dict.fromkeys([OURS, *options.contenders])}
    for peer in list(rounds)[1:] if options.device == "GPU" else ():
        if not reaches_gpu(peer):
            print(f"{peer} is left out: its CUDA build is not installed, or finds no card")
            del rounds[peer]
    if missing := {CONTENDERS[name][1] for name in rounds if not importlib.util.find_spec(CONTENDERS[name][1])}:
        parser.error(f"{' and '.join(sorted(missing))} not installed: install the extra 'bench', or use --contenders")
    with tempfile.TemporaryDirectory() as caches:
        for number in range(options.rounds):
            for contender, results in rounds.items():
                print(f"round {number + 1}: {contender}", file=sys.stderr)
                results.append(in_new_process(contender, options, caches))

    check_networks(rounds)
    steady, first = {}, {}
    for contender, results in rounds.items():
        steady[contender], first[contender] = {}, {}
        for name in options.workloads:
            forms = zip(*(result["times"][name] for result in results), strict=True)
            # Only the first round starts with empty caches.
            best = min((statistics.median(each for each, _ in form), form[0][1]) for form in forms)
            steady[contender][name], first[contender][name] = best
    print(
        f"\n{options.device}; {os.cpu_count()} CPU cores; "
        + ", ".join(f"{name} {results[0]['version']}" for name, results in rounds.items())
    )
    ratios = print_table("steady, ms", steady)
    for group, names in GROUPS.items():
        if found := [ratios[name] for name in names if name in ratios]:
            print(f"{group}: geometric mean {statistics.geometric_mean(found):.2f}, least {min(found):.2f}")
    if TINY in options.workloads and "jax.jit" in steady:
        print(f"tiny call: jax.jit / ours {steady['jax.jit'][TINY] / steady[OURS][TINY]:.2f}")
    if options.device == "GPU":
        bandwidth = statistics.median(result["bandwidth"] for result in rounds[OURS])
        print(f"\nour share of the copy bandwidth, {bandwidth / 1e9:.0f} GB/s")
        for name, size in rounds[OURS][0]["bytes"].items():
            print(f"{name:<22}{size / steady[OURS][name] / bandwidth:>15.0%}")
    print_table("first call, ms", {name: times for name, times in first.items() if name != "eager torch"})


if __name__ == "__main__":
    main()
