"""What the peers that run a model's file have in common. They take NumPy arrays, and return when they are done."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from contenders import FOLDER
from networks import FILES, published_file

from_numpy = to_numpy = np.asarray


def wait(result):
    pass


def scratch_path(name):
    """Return a path in the folder that the contenders of one run share."""
    return Path(os.environ["BENCHMARK_ANSWERS"], name)


def onnx_file(name):
    """Return a network's file. The first to need it exports it, in another process to keep PyTorch's threads out."""
    if name in FILES:
        return published_file(name)
    if not (path := scratch_path(f"{name}.onnx")).exists():
        subprocess.run([sys.executable, FOLDER / "onnx_export.py", name, path], check=True)
    return path
