"""The contenders, and their processes."""

import collections
import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from subprocess import PIPE
from typing import NamedTuple

from networks import FILES, INFERENCE, NETWORKS, RUNGE_KUTTA, SMALL_NETWORKS, TOKENS
from streams import STREAMS
from sweep import CASES
from workloads import WORKLOADS


class Contender(NamedTuple):
    module: str  # In this folder.
    packages: list[str]  # Those that it needs.
    names: set[str]  # Of the workloads, cases and streams that it has.


ALL_NAMES = [*WORKLOADS, *NETWORKS, *CASES, *STREAMS]
IN_JAX = {*WORKLOADS, *SMALL_NETWORKS, *CASES, "step_graph", *RUNGE_KUTTA}
IN_TORCH = set(ALL_NAMES) - {*RUNGE_KUTTA, *TOKENS, *FILES}
IN_ONNX = {*INFERENCE, *FILES, "resnet18"}
CONTENDERS = {
    "tensorgraph": Contender("with_tensorgraph", ["tensorgraph"], set(ALL_NAMES)),
    "eager tensorgraph": Contender("with_eager_tensorgraph", ["tensorgraph"], set(ALL_NAMES) - {*RUNGE_KUTTA, *CASES}),
    "jax.jit": Contender("with_jax", ["jax"], IN_JAX),
    # It leaves `nn.LSTM` to eager mode, and takes long to unroll the gradient of the operator behind it.
    "torch.compile": Contender("with_torch_compile", ["torch"], IN_TORCH - {"step_lstm"}),
    "eager torch": Contender("with_torch_eager", ["torch"], IN_TORCH),
    "ONNX Runtime": Contender("with_onnx_runtime", ["onnxruntime", "onnx", "torch"], IN_ONNX),
    "OpenVINO": Contender("with_openvino", ["openvino", "onnx", "torch"], IN_ONNX),
    "llama.cpp": Contender("with_llama_cpp", ["llama_cpp", "gguf"], set(TOKENS)),
}
OURS, EAGER_OURS, JAX, COMPILED_TORCH, EAGER_TORCH, *RUNTIMES = CONTENDERS  # The runtimes run files, on the CPU only.
END_OF_TURN, BEFORE_TIMING = "end of turn", "end of turn; the next is timed"
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
FOLDER = Path(__file__).resolve().parent
DRAINING_SECONDS = 0.05  # For the card to finish what a paused process has queued.

running = set()  # The workers' processes.


def those_with(names, contenders):
    """Return the contenders that have any of these workloads."""
    return [side for side in contenders if CONTENDERS[side].names.intersection(names)]


class Worker:
    """A process that measures one side. `result` is the last JSON that it has printed."""

    def __init__(self, stack, contender, task, seconds, names, environment):
        command = [sys.executable, FOLDER / "worker.py", contender, task, str(seconds), *names]
        self.process = subprocess.Popen(command, env=os.environ | environment, stdin=PIPE, stdout=PIPE, text=True)
        running.add(self.process)
        stack.callback(running.discard, self.process)
        stack.enter_context(self.process)
        stack.callback(self.process.kill)
        self.result = None
        self.is_timing = False
        self.has_started = self.until_end_of_turn()

    def until_end_of_turn(self):
        """Wait for the worker to pass its turn or to end, and tell whether it goes on."""
        for line in self.process.stdout:
            if line.strip() in (END_OF_TURN, BEFORE_TIMING):
                self.is_timing = line.strip() == BEFORE_TIMING
                return True
            with contextlib.suppress(ValueError):  # A library may print too.
                self.result = json.loads(line)
        self.process.wait()
        return False

    def has_measured(self, name):
        return isinstance(self.result, dict) and name in self.result["times"]

    def take_turn(self):
        if self.process.poll() is not None:
            return False
        print(file=self.process.stdin, flush=True)
        return self.until_end_of_turn()


def in_turns(sides, task, seconds=0, names=(), environments=None):
    """Return what one of worker.py's tasks measures for each side. One process runs at a time.

    A side is a contender; or tensorgraph under the variables that `environments` has for it.
    """
    print(f"{task}: {', '.join(sides)}", file=sys.stderr)
    environments = environments or {}
    with contextlib.ExitStack() as stack:
        workers = {
            side: Worker(
                stack, OURS if side in environments else side, task, seconds, names, environments.get(side, {})
            )
            for side in sides
        }
        unfinished = list(workers.values())
        while unfinished := [worker for worker in unfinished if worker.take_turn()]:
            pass
        for worker in workers.values():
            if worker.process.returncode:
                raise subprocess.CalledProcessError(worker.process.returncode, worker.process.args)
    return {side: worker.result for side, worker in workers.items()}


def workloads_in_turns(contenders, seconds, names):
    """Yield (contender, name, its worker's result so far) as soon as a workload is done, with None if it has failed.

    A failure can spoil a process, so a new one takes the contender's remaining workloads.
    """
    with contextlib.ExitStack() as stack:

        def started(side, names):
            own = [name for name in names if name in CONTENDERS[side].names]
            return Worker(stack, side, "workloads", seconds, own, {}) if own else None

        workers = {side: started(side, names) for side in contenders}
        for number, name in enumerate(names):
            waiting = collections.deque(those_with([name], contenders))
            while waiting:
                worker = workers[side := waiting.popleft()]
                goes_on = worker.take_turn()
                if worker.has_measured(name):
                    yield side, name, worker.result
                elif goes_on:
                    waiting.append(side)
                else:
                    yield side, name, None
                    if worker.has_started:
                        workers[side] = started(side, names[number + 1 :])


@contextlib.contextmanager
def alone(process):
    """Pause every other worker."""
    others = running - {process}
    try:
        for other in others:
            other.send_signal(signal.SIGSTOP)
        time.sleep(DRAINING_SECONDS)
        yield
    finally:
        for other in others:
            other.send_signal(signal.SIGCONT)


def workloads_at_once(contenders, seconds, names, jobs):
    """Like `workloads_in_turns`, with a process for each pair. Several compile at once, but each is timed alone."""
    timing = threading.Lock()

    def measure(side, name):
        with contextlib.ExitStack() as stack:
            worker = Worker(stack, side, "workloads", seconds, [name], {})
            while not worker.has_measured(name) and worker.take_turn():
                if worker.is_timing:
                    with timing, alone(worker.process):
                        while worker.take_turn() and worker.is_timing:
                            pass
            return side, name, worker.result if worker.has_measured(name) else None

    pairs = [(side, name) for name in names for side in those_with([name], contenders)]
    pairs.sort(key=lambda pair: pair[0] != COMPILED_TORCH or pair[1] not in NETWORKS)  # The longest start first.
    with ThreadPoolExecutor(jobs) as pool:
        yield from (done.result() for done in as_completed([pool.submit(measure, *pair) for pair in pairs]))


def check_gpu(parser):
    """Refuse to time anything but a real card."""
    import tensorgraph
    from tensorgraph.kernels.cuda.runtime.device import is_emulating

    if is_emulating():
        parser.error("the emulator's times mean nothing; unset TENSORGRAPH_EMULATE_GPU and NUMBA_ENABLE_CUDASIM")
    try:
        tensorgraph.set_context(device_target="GPU")
    except RuntimeError as error:
        parser.error(str(error).partition(" Or use")[0])


def reaches_gpu(contender):
    code = f"import numpy, {CONTENDERS[contender].module} as module; module.from_numpy(numpy.ones(1))"
    environment = os.environ | {"BENCHMARK_DEVICE": "GPU"}
    with contextlib.suppress(subprocess.SubprocessError):
        command = [sys.executable, "-c", code]
        return bool(subprocess.run(command, env=environment, cwd=FOLDER, capture_output=True, timeout=90, check=True))
    return False
