"""The contenders, and the start of a process for one of them."""

import json
import os
import subprocess
import sys
from pathlib import Path

# name: (its module here, the package that it needs)
CONTENDERS = {
    "tensorgraph": ("with_tensorgraph", "tensorgraph"),
    "jax.jit": ("with_jax", "jax"),
    "torch.compile": ("with_torch_compile", "torch"),
    "eager torch": ("with_torch_eager", "torch"),
}
OURS, JAX, EAGER_TORCH = "tensorgraph", "jax.jit", "eager torch"
FOLDER = Path(__file__).resolve().parent


def in_new_process(contender, task, seconds=0, names=(), **environment):
    """Return what one of worker.py's tasks measures."""
    print(f"{task}: {contender}", file=sys.stderr)
    command = [sys.executable, FOLDER / "worker.py", contender, task, str(seconds), *names]
    done = subprocess.run(command, env=os.environ | environment, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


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
