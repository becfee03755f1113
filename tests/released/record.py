"""Store what the tests of a release need. Run it once, on that release's code, and never replace its files:

PYTHONPATH=RELEASE_CHECKOUT:tests python -P -m released.record tests/data/release_0_1
"""

import contextlib
import inspect
import json
import lzma
import pickle
import sys
from pathlib import Path

import tensorgraph as tg
from tensorgraph import _names, context, ops

from . import interface, programs


def record_interface(stem):
    virtual = {}
    for path, home in _names._HOMES.items():
        virtual.setdefault(home.removeprefix("tensorgraph."), []).append(path.removeprefix("tensorgraph."))
    found = interface.describe(virtual)
    found["options"] = {"context": context._options, "parallel": context._PARALLEL_DEFAULTS}
    Path(f"{stem}_interface.json.xz").write_bytes(lzma.compress(json.dumps(found, indent=1).encode()))


def plain_operators():
    """Return an instance of each operator class that needs no arguments."""
    found = {}
    for name, kind in vars(ops).items():
        if inspect.isclass(kind) and issubclass(kind, ops.Primitive):
            with contextlib.suppress(TypeError, RuntimeError):
                found[name] = kind()
    return found


def record_cells(stem):
    tg.set_seed(0)
    tg.set_context(mode=tg.GRAPH_MODE)  # A Cell that has run in graph mode holds more.
    layers = [(cell, inputs, programs.arrays_in(cell(*inputs))) for cell, inputs in programs.layers()]
    steps = {name: make() for name, make in programs.STEPS.items()}
    steps |= {name: programs.step_of(programs.network(), make) for name, make in programs.OPTIMIZERS.items()}
    pickled, expected = {}, {}
    for name, step in steps.items():
        programs.train(step)
        if name in programs.STEPS:
            for format in ("ckpt", "safetensors"):
                tg.save_checkpoint(step, f"{stem}_{name}_step", append_dict={"epoch": 3}, format=format)
        pickled[name] = pickle.dumps((step, step.state_dict()))
        expected[name] = programs.train(step)
    stored = {"layers": layers, "operators": plain_operators(), "steps": pickled, "expected": expected}
    Path(f"{stem}_cells.pickle.xz").write_bytes(lzma.compress(pickle.dumps(stored)))


if __name__ == "__main__":
    print("Recording", tg.__file__)
    record_interface(sys.argv[1])
    record_cells(sys.argv[1])
