"""The contenders, and their processes."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

# name: (its module here, the package that it needs)
CONTENDERS = {
    "tensorgraph": ("with_tensorgraph", "tensorgraph"),
    "eager tensorgraph": ("with_eager_tensorgraph", "tensorgraph"),
    "jax.jit": ("with_jax", "jax"),
    "torch.compile": ("with_torch_compile", "torch"),
    "eager torch": ("with_torch_eager", "torch"),
}
OURS, EAGER_OURS, JAX, COMPILED_TORCH, EAGER_TORCH = CONTENDERS
END_OF_TURN = "end of turn"
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
FOLDER = Path(__file__).resolve().parent


class Worker:
    """A process that measures one side. `result` is the last JSON that it has printed."""

    def __init__(self, stack, contender, task, seconds, names, environment):
        command = [sys.executable, FOLDER / "worker.py", contender, task, str(seconds), *names]
        self.process = subprocess.Popen(command, env=os.environ | environment, stdin=PIPE, stdout=PIPE, text=True)
        stack.enter_context(self.process)
        stack.callback(self.process.kill)
        self.names, self.result = names, None
        self.has_started = self.until_end_of_turn()

    def until_end_of_turn(self):
        """Wait for the worker to pass its turn or to end, and tell whether it goes on."""
        for line in self.process.stdout:
            if line.strip() == END_OF_TURN:
                return True
            with contextlib.suppress(ValueError):  # A library may print too.
                self.result = json.loads(line)
        self.process.wait()
        return False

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
        running = list(workers.values())
        while running := [worker for worker in running if worker.take_turn()]:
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
        workers = {side: Worker(stack, side, "workloads", seconds, list(names), {}) for side in contenders}
        while workers:
            for side, worker in list(workers.items()):
                goes_on, left = worker.take_turn(), worker.names
                while left and isinstance(worker.result, dict) and left[0] in worker.result["times"]:
                    yield side, left.pop(0), worker.result
                if not goes_on:
                    del workers[side]
                    for _ in range(min(1, len(left)) if worker.has_started else len(left)):
                        yield side, left.pop(0), None
                    if left:
                        workers[side] = Worker(stack, side, "workloads", seconds, left, {})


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
    code = f"import numpy, {CONTENDERS[contender][0]} as module; module.from_numpy(numpy.ones(1))"
    environment = os.environ | {"BENCHMARK_DEVICE": "GPU"}
    with contextlib.suppress(subprocess.SubprocessError):
        command = [sys.executable, "-c", code]
        return bool(subprocess.run(command, env=environment, cwd=FOLDER, capture_output=True, timeout=90, check=True))
    return False
