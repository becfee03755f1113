"""The transformers and LSTMs in PyTorch, on its fused attention, normalization and LSTM."""

import torch
from sequences import IGNORED, PADDING
from torch.nn import functional


def both(weights, name):
    return weights[f"{name}.weight"], weights[f"{name}.bias"]


def norm(weights, name, x):
    return functional.layer_norm(x, weights[f"{name}.bias"].shape, *both(weights, name))


def token_loss(weights, x, labels):
    logits = functional.linear(x, *both(weights, "classify"))
    return functional.cross_entropy(logits.flatten(0, 1), labels.flatten(), ignore_index=IGNORED)


def transformer(sizes, weights, tokens):
    """Return the last block's output for each token."""

    def dense(name, x):
        return functional.linear(x, *both(weights, name))

    mask = (tokens != PADDING)[:, None, None] if sizes.hides == "padding" else None
    x = functional.embedding(tokens, weights["tokens.weight"]) + weights["places.weight"][: tokens.shape[1]]
    x = norm(weights, "norm", x)
    for number in range(sizes.layers):
        block = f"blocks.{number}"
        heads = dense(f"{block}.attend", x).view(*x.shape[:2], 3, -1, sizes.head_width).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(*heads, mask, is_causal=sizes.hides == "future")
        x = norm(weights, f"{block}.norm1", x + dense(f"{block}.merge", attended.transpose(1, 2).reshape(x.shape)))
        x = norm(weights, f"{block}.norm2", x + dense(f"{block}.fc1", functional.gelu(dense(f"{block}.fc0", x))))
    return x


def tagger_loss(sizes, weights, tokens, labels):
    return token_loss(weights, transformer(sizes, weights, tokens), labels)


def lstm(sizes, weights, x):
    """Return the output at each step, by the operator behind `torch.nn.LSTM`."""
    start = x.new_zeros(sizes.layers, x.shape[1], sizes.width)
    own = [weight for key, weight in weights.items() if key.startswith("lstm.")]
    options = {"has_biases": True, "dropout": 0.0, "bidirectional": False, "batch_first": False}
    return torch.lstm(x, (start, start), own, num_layers=sizes.layers, train=torch.is_grad_enabled(), **options)[0]


def language_model_loss(sizes, weights, tokens, labels):
    return token_loss(weights, lstm(sizes, weights, functional.embedding(tokens, weights["tokens.weight"])), labels)
