"""From a traced function to an ONNX model."""
