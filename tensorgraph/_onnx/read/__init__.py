"""From an ONNX file to calls of our operators.

A value is a Tensor, or a NumPy array if it is known before the model runs: a constant, or a result of work on shapes.
In a trace, the latter may hold sizes, and then has the dtype object.
"""
