"""The weights and data of the workloads that are whole networks. Weights are named and laid out as in PyTorch."""

import numpy as np
from workloads import SIZES


def sized(on_cpu, on_gpu, in_rehearsal):
    return {"CPU": on_cpu, "GPU": on_gpu, "rehearsal": in_rehearsal}[SIZES]


RATE, HEADS, CHECKED_CALLS = 1e-3, 4, 10
ADAM_EPSILON = 1e-15  # MindSpore adds it before the bias correction and PyTorch after, so it must not matter.
GPT2 = {"n_embd": sized(768, 768, 24), "n_head": 12, "n_layer": sized(6, 12, 1), "layer_norm_epsilon": 1e-5}
CACHE_LENGTH, POSITION = 256, 128
TRAINED = ("step_tiny_mlp", "step_mlp", "step_lenet", "step_transformer")
NETWORKS = (*TRAINED, "resnet18", "gpt2_token")


def layer(name, *shape):
    return {f"{name}.weight": shape, f"{name}.bias": shape[:1]}


def dense_layers(*widths):
    return {
        key: shape for n in range(len(widths) - 1) for key, shape in layer(f"fc{n}", widths[n + 1], widths[n]).items()
    }


def transformer(width):
    shapes = layer("norm1", width) | layer("attend", 3 * width, width) | layer("merge", width, width)
    return shapes | layer("norm2", width) | dense_layers(width, 4 * width, width)


def resnet18():
    def convolution(name, norm, *shape):
        statistics = {f"{norm}.running_{kind}": shape[:1] for kind in ("mean", "var")}
        return {f"{name}.weight": shape} | layer(norm, shape[0]) | statistics

    shapes, inputs = convolution("conv1", "bn1", 64, 3, 7, 7) | layer("fc", 1000, 512), 64
    for stage, outputs in enumerate((64, 128, 256, 512), 1):
        for block in (f"layer{stage}.0", f"layer{stage}.1"):
            shapes |= convolution(f"{block}.conv1", f"{block}.bn1", outputs, inputs, 3, 3)
            shapes |= convolution(f"{block}.conv2", f"{block}.bn2", outputs, outputs, 3, 3)
            if inputs != outputs:
                shapes |= convolution(f"{block}.downsample.0", f"{block}.downsample.1", outputs, inputs, 1, 1)
            inputs = outputs
    return shapes


def gpt2():
    width = GPT2["n_embd"]
    shapes = {"wte.weight": (sized(50257, 50257, 500), width), "wpe.weight": (1024, width)} | layer("ln_f", width)
    for block in (f"h.{number}" for number in range(GPT2["n_layer"])):
        shapes |= layer(f"{block}.ln_1", width) | layer(f"{block}.ln_2", width)
        for name, inputs, outputs in [
            ("attn.c_attn", 1, 3),
            ("attn.c_proj", 1, 1),
            ("mlp.c_fc", 1, 4),
            ("mlp.c_proj", 4, 1),
        ]:
            shapes |= {
                f"{block}.{name}.weight": (inputs * width, outputs * width),
                f"{block}.{name}.bias": (outputs * width,),
            }
    return shapes


# name: (the weights' shapes, the input's shape, the classes or None)
DEFINITIONS = {
    "step_tiny_mlp": (dense_layers(16, 32, 32, 4), (32, 16), 4),
    "step_mlp": (dense_layers(784, *[sized(512, 4096, 8)] * 2, 10), (sized(128, 8192, 2), 784), 10),
    "step_lenet": (
        layer("conv1", 6, 1, 5, 5) | layer("conv2", 16, 6, 5, 5) | dense_layers(400, 120, 84, 10),
        (sized(64, 4096, 1), 1, 32, 32),
        10,
    ),
    "step_transformer": (transformer(sized(256, 1024, 8)), sized((8, 128, 256), (32, 512, 1024), (2, 4, 8)), None),
    "resnet18": (resnet18(), sized((1, 3, 224, 224), (64, 3, 224, 224), (1, 3, 32, 32)), None),
    "gpt2_token": (gpt2(), None, None),
}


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


def weights_and_data(name):
    """Return a network's weights, and the arguments of one call."""
    random, (shapes, input_shape, classes) = np.random.default_rng(0), DEFINITIONS[name]
    weights = random_weights(shapes, random)
    if name == "gpt2_token":
        return weights, [np.array([464]), np.array(POSITION)]
    x = random.standard_normal(input_shape, np.float32)
    if name == "resnet18":
        return weights, [x]
    return weights, [x, random.integers(0, classes, len(x)) if classes else random.standard_normal(x.shape, np.float32)]
