import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Before its import, or ONNX Runtime reports to its makers.
