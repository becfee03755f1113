"""The weights and data of the workloads that are whole networks."""

import numpy as np
from convnets import CONVNETS, shapes_of
from runge_kutta import STARTS
from sequences import BERT, LLAMA, LSTMS, PADDING, TRANSFORMERS, llama_shapes, lstm_shapes, transformer_shapes
from weights import batch, dense_layers, layer, random_weights, sized, transformer

RATE, HEADS, CHECKED_CALLS = 1e-3, 4, 10
ADAM_EPSILON = 1e-15  # MindSpore adds it before the bias correction and PyTorch after, so it must not matter.
GPT2 = {"n_embd": sized(768, 768, 24), "n_head": 12, "n_layer": sized(6, 12, 1), "layer_norm_epsilon": 1e-5}
CACHE_LENGTH, POSITION = 256, 128
# The convolutional networks train by momentum. Adam's first steps go by the gradients' signs, which rounding flips.
# The rates are large enough to move the first losses, and small enough for the contenders to agree on them.
MOMENTUM, MOMENTUM_RATES = 0.9, {"step_resnet20": 1e-3, "step_mobilenet_v2": 3e-6}
NODES, EDGES, GRAPH_WIDTHS = batch(10_000, 200_000), batch(100_000, 2_000_000), (64, 64, 64, 64, 16)
CONTEXT = np.random.default_rng(0).integers(0, LLAMA["vocab_size"], POSITION)  # The text before a Llama's token.

INFERENCE = ("resnet50", "mobilenet_v2", "unet", "bert_sentence", "bert_batch", "causal_2048", "lstm")
STEPS = ("step_resnet20", "step_mobilenet_v2", "step_gpt", "step_lstm", "step_graph")
RUNGE_KUTTA = tuple(name + ending for name in STARTS for ending in ("", "_gradient"))
TOKENS = ("token_float32", "token_bfloat16", "token_int8", "token_int4")
FILES = {"minilm_onnx": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")}  # Each contender loads it from the hub.
SMALL_STEPS = ("step_tiny_mlp", "step_mlp", "step_lenet", "step_transformer")
TRAINED = (*STEPS, *SMALL_STEPS)
WHOLE_NETWORKS = (*INFERENCE, *STEPS, *RUNGE_KUTTA, *TOKENS, *FILES)
SMALL_NETWORKS = (*SMALL_STEPS, "resnet18", "gpt2_token")
NETWORKS = (*WHOLE_NETWORKS, *SMALL_NETWORKS)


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


def graph_data(random):
    """Return the nodes' features, each edge's source, target and weight, and the nodes' labels."""
    features = random.standard_normal((NODES, GRAPH_WIDTHS[0]), np.float32)
    edges = random.integers(0, NODES, (2, EDGES))
    strengths = random.random(EDGES, np.float32) * (2 * NODES / EDGES)
    return [features, *edges, strengths, random.integers(0, GRAPH_WIDTHS[-1], NODES)]


def floats(*shape, count=1):
    return lambda random: [random.standard_normal(shape, np.float32) for _ in range(count)]


def labelled(*shape, classes=10):
    return lambda random: [random.standard_normal(shape, np.float32), random.integers(0, classes, shape[0])]


def texts(*shape, vocabulary, count=1):
    return lambda random: list(random.integers(0, vocabulary, (count, *shape)))


def padded_texts(rows, length, vocabulary):
    is_real = np.arange(length) < np.linspace(0.75 * length, length, rows)[:, None]
    return lambda random: [np.where(is_real, random.integers(PADDING + 1, vocabulary, is_real.shape), PADDING)]


def sentences(rows, length):
    def draw(random):
        (tokens,) = padded_texts(rows, length, BERT.vocabulary)(random)
        return [tokens, (tokens != PADDING).astype(np.int64), np.zeros_like(tokens)]

    return draw


def published_file(name):
    from huggingface_hub import hf_hub_download

    return hf_hub_download(*FILES[name])


def given(*arrays):
    return lambda random: list(arrays)


SHAPES = {
    **{name: shapes_of(layers) for name, layers in CONVNETS.items()},
    **{name: transformer_shapes(sizes) for name, sizes in TRANSFORMERS.items()},
    **{name: lstm_shapes(sizes) for name, sizes in LSTMS.items()},
    **{name: {} for name in (*RUNGE_KUTTA, *FILES)},
    **dict.fromkeys(TOKENS, llama_shapes(LLAMA)),
    "step_graph": dense_layers(*GRAPH_WIDTHS),
    "step_tiny_mlp": dense_layers(16, 32, 32, 4),
    "step_mlp": dense_layers(784, *[sized(512, 4096, 8)] * 2, 10),
    "step_lenet": layer("conv1", 6, 1, 5, 5) | layer("conv2", 16, 6, 5, 5) | dense_layers(400, 120, 84, 10),
    "step_transformer": transformer(sized(256, 1024, 8)),
    "resnet18": resnet18(),
    "gpt2_token": gpt2(),
}
# Each takes a generator of random numbers, and returns the arguments of one call.
DATA = {
    "resnet50": floats(batch(1, 64), 3, 224, 224),
    "mobilenet_v2": floats(batch(1, 64), 3, 224, 224),
    "unet": floats(batch(1, 64), 3, 160, 160),
    "bert_sentence": padded_texts(1, 32, BERT.vocabulary),
    "bert_batch": padded_texts(batch(8, 64), batch(64, 256), BERT.vocabulary),
    "minilm_onnx": sentences(batch(8, 64), batch(64, 256)),
    "causal_2048": texts(batch(1, 16), 2048, vocabulary=2000),
    "lstm": floats(100, batch(8, 256), 256),
    "step_resnet20": labelled(batch(32, 512), 3, 32, 32),
    "step_mobilenet_v2": labelled(batch(16, 256), 3, 64, 64),
    "step_gpt": texts(batch(8, 256), 128, vocabulary=2000, count=2),
    "step_lstm": texts(35, batch(20, 256), vocabulary=2000, count=2),
    "step_graph": graph_data,
    **{name: given(STARTS[name.removesuffix("_gradient")]) for name in RUNGE_KUTTA},
    **dict.fromkeys(TOKENS, texts(1, vocabulary=LLAMA["vocab_size"])),
    "step_tiny_mlp": labelled(32, 16, classes=4),
    "step_mlp": labelled(sized(128, 8192, 2), 784),
    "step_lenet": labelled(sized(64, 4096, 1), 1, 32, 32),
    "step_transformer": floats(*sized((8, 128, 256), (32, 512, 1024), (2, 4, 8)), count=2),
    "resnet18": floats(*sized((1, 3, 224, 224), (64, 3, 224, 224), (1, 3, 32, 32))),
    "gpt2_token": given(np.array([464]), np.array(POSITION)),
}


def weights_and_data(name):
    """Return a network's weights, and the arguments of one call."""
    random = np.random.default_rng(0)
    weights = random_weights(SHAPES[name], random)
    if name in CONVNETS:  # He's scale, or the input would fade in so many layers, and the result not depend on it.
        weights = {key: array * 6**0.5 if array.ndim == 4 else array for key, array in weights.items()}
    return weights, DATA[name](random)
