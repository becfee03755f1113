"""The inference networks in OpenVINO."""

import sys

from contenders import CORES
from runtimes import from_numpy, onnx_file, to_numpy, wait

sys.modules["openvino_telemetry"] = None  # Its import then fails, and OpenVINO takes a stub that sends nothing.
import openvino  # noqa: E402

__all__ = ["VERSION", "from_numpy", "networks", "to_numpy", "wait"]

VERSION = openvino.__version__.partition("-")[0]
SETTINGS = {
    "INFERENCE_PRECISION_HINT": "f32",  # The default is bfloat16 where the processor has it.
    "PERFORMANCE_HINT": "LATENCY",
    "INFERENCE_NUM_THREADS": CORES,
    "ENABLE_HYPER_THREADING": True,  # Or it may take fewer threads than the others.
}


def networks(name, weights):
    request = openvino.Core().compile_model(onnx_file(name), "CPU", SETTINGS).create_infer_request()
    yield lambda *inputs: request.infer(inputs, share_inputs=True, share_outputs=True)[0]
