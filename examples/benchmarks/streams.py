"""The weights and calls of the streams: workloads in which no two calls have the same shapes."""

import numpy as np
from sequences import IGNORED, LLAMA, PADDING, TransformerSizes, llama_shapes, transformer_shapes
from weights import random_weights, sized

REQUESTS, TOKENS, STEPS = STREAMS = "stream_requests", "stream_tokens", "stream_steps"
# A stream has calls that warm up, then calls that are timed, then calls that tensorgraph alone makes, twice each.
WARM_CALLS, TIMED_CALLS, REPEATED_CALLS = 10, sized(100, 100, 3), sized(30, 30, 2)
SHORTEST, LONGEST, PROMPT_LENGTH = 16, 160, 32
HEAD_WIDTH, CLASSES = 32, 16


def tagger_sizes(layers: int, width: int, vocabulary: int) -> TransformerSizes:
    return TransformerSizes(layers, width, vocabulary, LONGEST, HEAD_WIDTH, hides="padding", classes=CLASSES)


ENCODERS = {
    REQUESTS: TransformerSizes(sized(6, 6, 1), sized(384, 384, 64), sized(30522, 30522, 50), LONGEST, HEAD_WIDTH),
    STEPS: tagger_sizes(layers=sized(2, 2, 1), width=sized(128, 128, 64), vocabulary=sized(1000, 1000, 50)),
}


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
    return random_weights(transformer_shapes(sizes), random), calls
