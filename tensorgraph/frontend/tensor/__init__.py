"""Tensor and Parameter, and the one point at which a primitive is run or recorded."""
