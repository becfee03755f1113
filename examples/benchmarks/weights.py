"""The shapes of common layers, and random weights. Weights are named and laid out as in PyTorch."""

import numpy as np
from workloads import SIZES


def sized(on_cpu, on_gpu, in_rehearsal):
    return {"CPU": on_cpu, "GPU": on_gpu, "rehearsal": in_rehearsal}[SIZES]


def batch(on_cpu, on_gpu):
    return sized(on_cpu, on_gpu, on_cpu)


def layer(name, *shape):
    return {f"{name}.weight": shape, f"{name}.bias": shape[:1]}


def dense_layers(*widths):
    return {
        key: shape for n in range(len(widths) - 1) for key, shape in layer(f"fc{n}", widths[n + 1], widths[n]).items()
    }


def transformer(width):
    shapes = layer("norm1", width) | layer("attend", 3 * width, width) | layer("merge", width, width)
    return shapes | layer("norm2", width) | dense_layers(width, 4 * width, width)


def random_weights(shapes, random):
    """Return weights that keep the activations near unit size."""
    weights = {}
    for key, shape in shapes.items():
        noise = 2 * random.random(shape, np.float32) - 1
        is_scale = len(shape) == 1 and key.endswith(("weight", "var"))
        weights[key] = (
            noise * np.float32(np.prod(shape[1:]) ** -0.5) if shape[1:] else noise / 10 + np.float32(is_scale)
        )
    return weights
