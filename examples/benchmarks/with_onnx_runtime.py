"""The inference networks in ONNX Runtime."""

import os

from contenders import CORES
from runtimes import from_numpy, onnx_file, to_numpy, wait

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Before the import, or it reports to its makers.
import onnxruntime

__all__ = ["VERSION", "from_numpy", "networks", "to_numpy", "wait"]

onnxruntime.disable_telemetry_events()
VERSION = onnxruntime.__version__


def networks(name, weights):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CORES
    options.add_session_config_entry("session.force_spinning_stop", "1")  # Its threads spin only within a call.
    session = onnxruntime.InferenceSession(onnx_file(name), options, ["CPUExecutionProvider"])
    names = [each.name for each in session.get_inputs()]
    yield lambda *inputs: session.run(None, dict(zip(names, inputs, strict=True)))[0]
