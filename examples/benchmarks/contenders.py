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
    "jax.jit": ("with_jax", "jax"),
    "torch.compile": ("with_torch_compile", "torch"),
    "eager torch": ("with_torch_eager", "torch"),
}
OURS, JAX, EAGER_TORCH = "tensorgraph", "jax.jit", "eager torch"
END_OF_TURN = "end of turn"
FOLDER = Path(__file__).resolve().parent


def in_turns(sides, task, seconds=0, names=(), environments=None):
    """Return what one of worker.py's tasks measures for each side. One process runs at a time.

    A side is a contender; or tensorgraph under the variables that `environments` has for it.
    """
    print(f"{task}: {', '.join(sides)}", file=sys.stderr)
    results, running, environments = dict.fromkeys(sides), {}, environments or {}
    with contextlib.ExitStack() as stack:
        for side in sides:
            command = [sys.executable, FOLDER / "worker.py", OURS if side in environments else side, task, str(seconds)]
            running[side] = process = subprocess.Popen(
                [*command, *names], env=os.environ | environments.get(side, {}), stdin=PIPE, stdout=PIPE, text=True
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            until_end_of_turn(process)
        while running:
            for side, process in list(running.items()):
                print(file=process.stdin, flush=True)
                if (result := until_end_of_turn(process)) is not None:
                    results[side] = result
                    del running[side]
    return results


def until_end_of_turn(process):
    """Wait for a worker to pass its turn; or to end, and then return its result."""
    line = ""
    for line in process.stdout:
        if line.strip() == END_OF_TURN:
            return None
    if process.wait():
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return json.loads(line)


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
    environment = os.environ | {"BENCHMARK_DEVICE": "GPU"}
    return not subprocess.run([sys.executable, "-c", code], env=environment, cwd=FOLDER, capture_output=True).returncode
