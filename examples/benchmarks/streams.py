"""The weights and calls of the streams: workloads in which no two calls have the same shapes."""

from typing import NamedTuple

import numpy as np
from networks import layer, random_weights, sized, transformer

REQUESTS, TOKENS, STEPS = STREAMS = "stream_requests", "stream_tokens", "stream_steps"
# A stream has calls that warm up, then calls that are timed, then calls that tensorgraph alone makes, twice each.
WARM_CALLS, TIMED_CALLS, REPEATED_CALLS = 10, sized(100, 100, 3), sized(30, 30, 2)
SHORTEST, LONGEST, PROMPT_LENGTH = 16, 160, 32
HEAD_WIDTH, CLASSES = 32, 16
PADDING, IGNORED = 0, -100  # The token and the label that fill a row up to the longest of its batch.


class EncoderSizes(NamedTuple):
    layers: int
    width: int
    vocabulary: int


ENCODERS = {
    REQUESTS: EncoderSizes(layers=sized(6, 6, 1), width=sized(384, 384, 64), vocabulary=sized(30522, 30522, 50)),
    STEPS: EncoderSizes(layers=sized(2, 2, 1), width=sized(128, 128, 64), vocabulary=sized(1000, 1000, 50)),
}
LLAMA = {  # As SmolLM2-135M.
    "hidden_size": sized(576, 576, 36),
    "intermediate_size": sized(1536, 1536, 48),
    "num_hidden_layers": sized(30, 30, 1),
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "vocab_size": sized(49152, 49152, 50),
    "rms_norm_eps": 1e-5,
    "rope_theta": 100_000,
    "tie_word_embeddings": True,
}


def encoder_shapes(sizes: EncoderSizes, is_trained: bool) -> dict[str, tuple]:
    """Return the shapes of an encoder's weights. One that is trained ends in a classifier of each token."""
    shapes = {"tokens.weight": (sizes.vocabulary, sizes.width), "places.weight": (LONGEST, sizes.width)}
    shapes |= layer("norm", sizes.width)
    for number in range(sizes.layers):
        shapes |= {f"blocks.{number}.{name}": shape for name, shape in transformer(sizes.width).items()}
    return shapes | layer("classify", CLASSES, sizes.width) if is_trained else shapes


def llama_shapes(config: dict) -> dict[str, tuple]:
    """Return the shapes of a Llama's weights, under the names that its checkpoints use."""
    width, inner = config["hidden_size"], config["intermediate_size"]
    shared = width // config["num_attention_heads"] * config["num_key_value_heads"]
    block = {
        "input_layernorm": (width,),
        "self_attn.q_proj": (width, width),
        "self_attn.k_proj": (shared, width),
        "self_attn.v_proj": (shared, width),
        "self_attn.o_proj": (width, width),
        "post_attention_layernorm": (width,),
        "mlp.gate_proj": (inner, width),
        "mlp.up_proj": (inner, width),
        "mlp.down_proj": (width, inner),
    }
    shapes = {"embed_tokens": (config["vocab_size"], width), "norm": (width,)}
    for number in range(config["num_hidden_layers"]):
        shapes |= {f"layers.{number}.{name}": shape for name, shape in block.items()}
    return {f"model.{name}.weight": shape for name, shape in shapes.items()}


def ragged_batch(random: np.random.Generator, rows: int, length: int, vocabulary: int) -> list[np.ndarray]:
    """Return the tokens and labels of padded rows. The labels can be learned, so that the loss tells of the updates."""
    tokens = random.integers(PADDING + 1, vocabulary, (rows, length))
    lengths = np.append(length, random.integers(length // 2, length + 1, rows - 1))
    is_real = np.arange(length) < lengths[:, None]
    return [np.where(is_real, tokens, PADDING), np.where(is_real, tokens % CLASSES, IGNORED)]


def weights_and_calls(name: str) -> tuple[dict[str, np.ndarray], list[list[np.ndarray]]]:
    """Return a stream's weights, and the arguments of each of its calls."""
    random, count = np.random.default_rng(0), WARM_CALLS + TIMED_CALLS + REPEATED_CALLS
    if name == TOKENS:  # The text is given, so that a near tie of two logits cannot send the contenders apart.
        calls = [[random.integers(0, LLAMA["vocab_size"], length)] for length in [PROMPT_LENGTH] + [1] * (count - 1)]
        return random_weights(llama_shapes(LLAMA), random), calls
    sizes, lengths = ENCODERS[name], random.choice(range(SHORTEST, LONGEST + 1), count, replace=False)
    if name == REQUESTS:
        calls = [[random.integers(0, sizes.vocabulary, (1, length))] for length in lengths]
    else:
        rows = 2 + np.cumsum(random.integers(1, 11, count)) % 11  # From 2 to 12, and never the same twice in a row.
        calls = [ragged_batch(random, *shape, sizes.vocabulary) for shape in zip(rows, lengths, strict=True)]
    return random_weights(encoder_shapes(sizes, is_trained=name == STEPS), random), calls
