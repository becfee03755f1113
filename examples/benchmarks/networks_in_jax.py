"""The networks in JAX. State is donated, so that XLA updates it in place. Images have their channels last."""

import functools

import jax
import jax.numpy as jnp
import runge_kutta
from networks import ADAM_EPSILON, CACHE_LENGTH, GPT2, HEADS, RATE


def dense(weights, name, x):
    return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]


def norm(weights, name, x):
    return jax.nn.standardize(x, epsilon=1e-5) * weights[f"{name}.weight"] + weights[f"{name}.bias"]


def convolved(x, filters, stride, padding):
    layouts = "NHWC", "HWIO", "NHWC"
    return jax.lax.conv_general_dilated(x, filters, (stride,) * 2, [(padding,) * 2] * 2, dimension_numbers=layouts)


def cross_entropy(logits, labels):
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], 1).mean()


def classifier_loss(weights, x, labels):
    if "conv1.weight" in weights:
        x = x.transpose(0, 2, 3, 1)
        for name in ("conv1", "conv2"):
            x = jax.nn.relu(convolved(x, weights[f"{name}.weight"], 1, 0) + weights[f"{name}.bias"])
            x = jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
        x = x.transpose(0, 3, 1, 2).reshape(len(x), -1)
    logits = dense(weights, "fc2", jax.nn.relu(dense(weights, "fc1", jax.nn.relu(dense(weights, "fc0", x)))))
    return cross_entropy(logits, labels)


def graph_loss(weights, x, sources, targets, strengths, labels):
    for name in ("fc0", "fc1", "fc2"):
        x = jax.nn.relu(dense(weights, name, x + jax.ops.segment_sum(x[sources] * strengths[:, None], targets, len(x))))
    return cross_entropy(dense(weights, "fc3", x), labels)


def transformer_loss(weights, x, target):
    projected = dense(weights, "attend", norm(weights, "norm1", x))
    query, key, value = projected.reshape(*x.shape[:2], 3, HEADS, -1).transpose(2, 0, 3, 1, 4)
    attended = jax.nn.softmax(query @ key.swapaxes(2, 3) * query.shape[-1] ** -0.5) @ value
    x = x + dense(weights, "merge", attended.swapaxes(1, 2).reshape(x.shape))
    return (
        (x + dense(weights, "fc1", jax.nn.gelu(dense(weights, "fc0", norm(weights, "norm2", x)))) - target) ** 2
    ).mean()


def resnet18(weights, x):
    def layer(x, name, norm, stride):
        filters, scale = (
            weights[f"{name}.weight"],
            weights[f"{norm}.weight"] * (weights[f"{norm}.running_var"] + 1e-5) ** -0.5,
        )
        return (convolved(x, filters, stride, len(filters) // 2) - weights[f"{norm}.running_mean"]) * scale + weights[
            f"{norm}.bias"
        ]

    x = jax.nn.relu(layer(x.transpose(0, 2, 3, 1), "conv1", "bn1", 2))
    x = jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 3, 3, 1), (1, 2, 2, 1), [(0, 0), (1, 1), (1, 1), (0, 0)])
    for block in [f"layer{stage}.{number}" for stage in range(1, 5) for number in range(2)]:
        stride = 1 + (f"{block}.downsample.0.weight" in weights)
        shortcut = layer(x, f"{block}.downsample.0", f"{block}.downsample.1", 2) if stride > 1 else x
        x = jax.nn.relu(layer(x, f"{block}.conv1", f"{block}.bn1", stride))
        x = jax.nn.relu(layer(x, f"{block}.conv2", f"{block}.bn2", 1) + shortcut)
    return dense(weights, "fc", x.mean((1, 2)))


def gpt2(cache, weights, tokens, position):
    x, updated = weights["wte.weight"][tokens[0]] + weights["wpe.weight"][position], []
    for number, (keys, values) in enumerate(cache):
        block = f"h.{number}"
        query, key, value = dense(weights, f"{block}.attn.c_attn", norm(weights, f"{block}.ln_1", x)).reshape(
            3, len(keys), -1
        )
        keys, values = keys.at[:, position].set(key), values.at[:, position].set(value)
        scores = jnp.einsum("hd,htd->ht", query, keys) * query.shape[-1] ** -0.5
        shares = jax.nn.softmax(jnp.where(jnp.arange(CACHE_LENGTH) <= position, scores, -jnp.inf))
        x = x + dense(weights, f"{block}.attn.c_proj", jnp.einsum("ht,htd->hd", shares, values).ravel())
        hidden = jax.nn.gelu(dense(weights, f"{block}.mlp.c_fc", norm(weights, f"{block}.ln_2", x)))
        x = x + dense(weights, f"{block}.mlp.c_proj", hidden)
        updated.append((keys, values))
    return updated, weights["wte.weight"] @ norm(weights, "ln_f", x)


def last_state(start):
    def step(state, _):
        return runge_kutta.advanced(jnp, state, runge_kutta.COUPLING), None

    return jax.lax.scan(step, start, length=runge_kutta.STEPS)[0]


def adam_step(loss_of, state, *batch):
    weights, first, second, count = state
    loss, gradients = jax.value_and_grad(loss_of)(weights, *batch)
    first = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, first, gradients)
    second = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, second, gradients)
    rate, correction = RATE / (1 - 0.9**count), (1 - 0.999**count) ** -0.5
    weights = jax.tree.map(
        lambda w, m, v: w - rate * m / (jnp.sqrt(v) * correction + ADAM_EPSILON), weights, first, second
    )
    return (weights, first, second, count + 1), loss


def with_state(function, state, *constants):
    jitted = jax.jit(function, donate_argnums=0)

    def call(*arguments):
        nonlocal state
        state, result = jitted(state, *constants, *arguments)
        return result

    return call


def build(name, weights):
    """Return the function whose call is one step, one image or one token."""
    if name in runge_kutta.STARTS:
        return jax.jit(last_state)
    if name.removesuffix("_gradient") in runge_kutta.STARTS:
        return jax.jit(jax.grad(lambda start: (last_state(start) ** 2).sum()))
    if name == "gpt2_token":
        shape = GPT2["n_head"], CACHE_LENGTH, GPT2["n_embd"] // GPT2["n_head"]
        return with_state(gpt2, [(jnp.zeros(shape), jnp.zeros(shape)) for _ in range(GPT2["n_layer"])], weights)
    weights = {key: x.transpose(2, 3, 1, 0) if x.ndim == 4 else x.T for key, x in weights.items()}
    if name == "resnet18":
        return functools.partial(jax.jit(resnet18), weights)
    loss_of = {"step_graph": graph_loss, "step_transformer": transformer_loss}.get(name, classifier_loss)
    step = functools.partial(adam_step, loss_of)
    return with_state(step, (weights, *(jax.tree.map(jnp.zeros_like, weights) for _ in "mv"), jnp.float32(1)))
