"""The streams' networks in PyTorch, on its fused attention, normalization and Adam."""

import functools
from collections.abc import Callable

import torch
from networks_in_torch import training_step
from sequences import LLAMA
from sequences_in_torch import tagger_loss, transformer
from streams import ENCODERS, REQUESTS, STEPS
from torch import Tensor
from torch.nn import functional

Weights = dict[str, Tensor]
LLAMA_HEAD_WIDTH = LLAMA["hidden_size"] // LLAMA["num_attention_heads"]


def llama(weights: Weights, frequencies: Tensor, tokens: Tensor, cache: list) -> tuple[Tensor, list]:
    """Return the logits after the last token, and the longer cache. Only a text's first call may have many tokens."""

    def dense(name: str, x: Tensor) -> Tensor:
        return functional.linear(x, weights[f"model.{name}.weight"])

    def normalized(name: str, x: Tensor) -> Tensor:
        return functional.rms_norm(x, x.shape[-1:], weights[f"model.{name}.weight"], LLAMA["rms_norm_eps"])

    def heads(name: str, x: Tensor) -> Tensor:
        return dense(name, x).view(1, x.shape[0], -1, LLAMA_HEAD_WIDTH).transpose(1, 2)

    def rotated(x: Tensor) -> Tensor:
        first, second = x.chunk(2, -1)
        return x * cos + torch.cat([-second, first], -1) * sin

    start = cache[0][0].shape[2]
    angles = (torch.arange(start, start + tokens.shape[0], device=tokens.device)[:, None] * frequencies).repeat(1, 2)
    cos, sin = angles.cos(), angles.sin()
    x, longer = functional.embedding(tokens, weights["model.embed_tokens.weight"]), []
    for number, (keys, values) in enumerate(cache):
        block = f"layers.{number}"
        hidden = normalized(f"{block}.input_layernorm", x)
        query, key, value = (heads(f"{block}.self_attn.{kind}_proj", hidden) for kind in "qkv")
        keys, values = torch.cat([keys, rotated(key)], 2), torch.cat([values, value], 2)
        longer.append((keys, values))
        attended = functional.scaled_dot_product_attention(
            rotated(query), keys, values, is_causal=not start, enable_gqa=True
        )
        x = x + dense(f"{block}.self_attn.o_proj", attended.transpose(1, 2).reshape(x.shape))
        hidden = normalized(f"{block}.post_attention_layernorm", x)
        gate = functional.silu(dense(f"{block}.mlp.gate_proj", hidden))
        x = x + dense(f"{block}.mlp.down_proj", gate * dense(f"{block}.mlp.up_proj", hidden))
    return dense("embed_tokens", normalized("norm", x[-1])), longer


def build(name: str, weights: Weights, compiled: Callable) -> tuple[Callable, list | None]:
    """Return a stream's function, and the cache that its first call takes if it has one."""
    # torch.compile takes the shapes of Parameters as fixed, even with dynamic=True.
    weights = {key: torch.nn.Parameter(x, requires_grad=False) for key, x in weights.items()}
    if name == REQUESTS:
        return compiled(lambda tokens: transformer(ENCODERS[name], weights, tokens).mean(1)), None
    if name == STEPS:
        return training_step(name, compiled(functools.partial(tagger_loss, ENCODERS[name])), weights), None
    table = weights["model.embed_tokens.weight"]
    frequencies = LLAMA["rope_theta"] ** -(torch.arange(0, LLAMA_HEAD_WIDTH, 2).to(table) / LLAMA_HEAD_WIDTH)
    frequencies = torch.nn.Parameter(frequencies, requires_grad=False)
    shape = 1, LLAMA["num_key_value_heads"], 0, LLAMA_HEAD_WIDTH
    cache = [(table.new_zeros(shape), table.new_zeros(shape)) for _ in range(LLAMA["num_hidden_layers"])]
    return compiled(lambda tokens, cache: llama(weights, frequencies, tokens, cache)), cache
