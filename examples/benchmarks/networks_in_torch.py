"""The networks in PyTorch, on its fused attention, normalization and Adam."""

import functools

import convnets_in_torch
import networks
import sequences_in_torch
import torch
from convnets import CONVNETS
from networks import ADAM_EPSILON, CACHE_LENGTH, GPT2, HEADS, RATE
from sequences import LSTMS, TRANSFORMERS
from sequences_in_torch import both, norm
from torch.nn import functional


def classifier_loss(weights, x, labels):
    for name in ("conv1", "conv2") if "conv1.weight" in weights else ():
        x = functional.max_pool2d(functional.conv2d(x, *both(weights, name)).relu(), 2)
    x = x.flatten(1)
    for name in ("fc0", "fc1"):
        x = functional.linear(x, *both(weights, name)).relu()
    return functional.cross_entropy(functional.linear(x, *both(weights, "fc2")), labels)


def transformer_loss(weights, x, target):
    projected = functional.linear(norm(weights, "norm1", x), *both(weights, "attend"))
    attended = functional.scaled_dot_product_attention(
        *projected.view(*x.shape[:2], 3, HEADS, -1).permute(2, 0, 3, 1, 4)
    )
    x = x + functional.linear(attended.transpose(1, 2).reshape(x.shape), *both(weights, "merge"))
    hidden = functional.gelu(functional.linear(norm(weights, "norm2", x), *both(weights, "fc0")), approximate="tanh")
    return functional.mse_loss(x + functional.linear(hidden, *both(weights, "fc1")), target)


def graph_loss(weights, x, sources, targets, strengths, labels):
    for name in ("fc0", "fc1", "fc2"):
        messages = x.index_select(0, sources) * strengths[:, None]
        x = functional.linear(x.index_add(0, targets, messages), *both(weights, name)).relu()
    return functional.cross_entropy(functional.linear(x, *both(weights, "fc3")), labels)


def convnet_loss(layers, layout, weights, x, labels):
    logits = convnets_in_torch.forward(layers, weights, x.contiguous(memory_format=layout), is_training=True)
    return functional.cross_entropy(logits, labels)


def resnet18(weights, x):
    def convolved(x, name, norm, stride):
        filters, statistics = weights[f"{name}.weight"], (weights[f"{norm}.running_{kind}"] for kind in ("mean", "var"))
        x = functional.conv2d(x, filters, None, stride, filters.shape[-1] // 2)
        return functional.batch_norm(x, *statistics, *both(weights, norm))

    x = functional.max_pool2d(convolved(x, "conv1", "bn1", 2).relu_(), 3, 2, 1)
    for block in [f"layer{stage}.{number}" for stage in range(1, 5) for number in range(2)]:
        stride = 1 + (f"{block}.downsample.0.weight" in weights)
        shortcut = convolved(x, f"{block}.downsample.0", f"{block}.downsample.1", 2) if stride > 1 else x
        x = convolved(x, f"{block}.conv1", f"{block}.bn1", stride).relu_()
        x = convolved(x, f"{block}.conv2", f"{block}.bn2", 1).add_(shortcut).relu_()
    return functional.linear(x.mean((2, 3)), *both(weights, "fc"))


def gpt2(weights, cache, tokens, position):
    def dense(name, x):
        return torch.addmm(weights[f"{name}.bias"], x, weights[f"{name}.weight"])

    place = position[None]
    x, is_past = (
        weights["wte.weight"][tokens] + weights["wpe.weight"][place],
        torch.arange(CACHE_LENGTH).to(place) <= place,
    )
    for number, (keys, values) in enumerate(cache):
        block = f"h.{number}"
        query, key, value = dense(f"{block}.attn.c_attn", norm(weights, f"{block}.ln_1", x)).view(
            3, 1, GPT2["n_head"], 1, -1
        )
        keys.index_copy_(2, place, key)
        values.index_copy_(2, place, value)
        attended = functional.scaled_dot_product_attention(query, keys, values, is_past[None])
        x = x + dense(f"{block}.attn.c_proj", attended.reshape(x.shape))
        hidden = functional.gelu(dense(f"{block}.mlp.c_fc", norm(weights, f"{block}.ln_2", x)), approximate="tanh")
        x = x + dense(f"{block}.mlp.c_proj", hidden)
    return functional.linear(norm(weights, "ln_f", x), weights["wte.weight"])[0]


def keep_in_place(tensors):
    """Promise that tensors stay where they are, or CUDA graphs would copy them on every call."""
    for tensor in tensors:
        if tensor.is_cuda:
            torch._dynamo.mark_static_address(tensor)


def inference(name, weights, layout):
    """Return the function of one batch."""
    if name in TRANSFORMERS:
        return lambda tokens: sequences_in_torch.transformer(TRANSFORMERS[name], weights, tokens)
    if name in LSTMS:
        return lambda x: sequences_in_torch.lstm(LSTMS[name], weights, x)
    if name in CONVNETS:
        return lambda x: convnets_in_torch.forward(CONVNETS[name], weights, x.contiguous(memory_format=layout))
    return lambda x: resnet18(weights, x.contiguous(memory_format=layout))


def loss_function(name, layout):
    """Return the function of the weights and a batch that a step lowers."""
    if name in TRANSFORMERS:
        return functools.partial(sequences_in_torch.tagger_loss, TRANSFORMERS[name])
    if name in LSTMS:
        return functools.partial(sequences_in_torch.language_model_loss, LSTMS[name])
    if name in CONVNETS:
        return functools.partial(convnet_loss, CONVNETS[name], layout)
    return {"step_graph": graph_loss, "step_transformer": transformer_loss}.get(name, classifier_loss)


def training_step(name, loss_of, weights):
    """Return the function whose call is one step."""
    trained = [x.requires_grad_() for key, x in weights.items() if ".running_" not in key]
    if name in CONVNETS:
        optimizer = torch.optim.SGD(trained, networks.MOMENTUM_RATES[name], networks.MOMENTUM, fused=True)
    else:
        optimizer = torch.optim.Adam(trained, RATE, eps=ADAM_EPSILON, fused=True)

    @torch.enable_grad()
    def step(*batch):
        optimizer.zero_grad()
        (loss := loss_of(weights, *batch)).backward()
        optimizer.step()
        return loss.detach()

    return step


def build(name, weights, compiled, layout):
    """Return the function whose call is one step, one batch or one token."""
    weights = {key: x.contiguous(memory_format=layout) if x.ndim == 4 else x for key, x in weights.items()}
    weights = {key: torch.nn.Parameter(x, requires_grad=False) for key, x in weights.items()}  # Inductor freezes these.
    keep_in_place(weights.values())
    if name in networks.TRAINED:
        return training_step(name, compiled(loss_function(name, layout)), weights)
    if name == "gpt2_token":
        shape = 1, GPT2["n_head"], CACHE_LENGTH, GPT2["n_embd"] // GPT2["n_head"]
        cache = [[weights["wte.weight"].new_zeros(shape) for _ in "kv"] for _ in range(GPT2["n_layer"])]
        keep_in_place(x for pair in cache for x in pair)
        return compiled(lambda tokens, position: gpt2(weights, cache, tokens, position))
    return compiled(inference(name, weights, layout))
