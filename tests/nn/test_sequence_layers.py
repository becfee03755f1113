"""Recurrent, attention, embedding and dropout layers."""

import numpy as np
import pytest
from helpers import Net, check, finite_differences, samples, uniform, wide

import tensorgraph as tg
from tensorgraph import Tensor, nn, ops


def weights_of(net):
    return {parameter.name: parameter.asnumpy().astype(np.float64) for parameter in net.get_parameters()}


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def step(kind, w, suffix, x, h, c):
    new = x @ w["weight_ih" + suffix].T + w["bias_ih" + suffix]
    old = h @ w["weight_hh" + suffix].T + w["bias_hh" + suffix]
    if kind == "LSTM":
        i, f, g, o = np.split(new + old, 4, -1)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        return sigmoid(o) * np.tanh(c), c
    if kind == "GRU":
        r, z, _ = np.split(sigmoid(new + old), 3, -1)
        return z * h + (1 - z) * np.tanh(np.split(new, 3, -1)[2] + r * np.split(old, 3, -1)[2]), c
    return np.tanh(new + old), c


def both_ways(kind, w, x, lengths, layers):
    """Run each sequence of the batch alone, with no padding, from a state of zeros."""
    ends = np.zeros((2 * layers, len(x), 2))
    for layer in range(layers):
        outputs = np.zeros((*x.shape[:2], 2, 2))
        for row, way in np.ndindex(len(x), 2):
            h = c = np.zeros(2)
            for time in range(lengths[row])[:: 1 - 2 * way]:
                h, c = step(kind, w, f"_l{layer}" + "_reverse" * way, x[row, time], h, c)
                outputs[row, time, way] = ends[2 * layer + way, row] = h
        x = outputs.reshape(*x.shape[:2], 4)
    return x, ends


@pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM"])
def test_stacked_layers_skip_the_padding_both_ways(kind, mode):
    net, x = getattr(nn, kind)(3, 2, 2, batch_first=True, bidirectional=True), uniform((3, 4, 3))
    x[1, 2:] = np.nan
    outputs, state = net(Tensor(x), None, Tensor([4, 2, 0]))
    want, ends = both_ways(kind, weights_of(net), *wide([x]), [4, 2, 0], 2)
    check(outputs, want)
    check(state[0] if kind == "LSTM" else state, ends)


def test_recurrent_gradients(mode):
    net, x = nn.GRU(3, 2, batch_first=True, bidirectional=True, dtype=tg.float64), uniform((2, 3, 3), dtype="float64")
    loss = Net(lambda x: (net(x, None, Tensor([3, 2]))[0] ** 2).sum())
    got, w = tg.grad(loss, None, net.trainable_params())(Tensor(x)), weights_of(net)
    want = finite_differences(lambda *_: (both_ways("GRU", w, x, [3, 2], 1)[0] ** 2).sum(), list(w.values()))
    for gradient, estimate in zip(got, want, strict=True):
        np.testing.assert_allclose(gradient.asnumpy(), estimate, atol=1e-7)


@pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM"])
def test_one_step(kind):
    net, (x, h, c) = getattr(nn, kind + "Cell")(3, 2), samples((4, 3), (4, 2), (4, 2))
    got = net(Tensor(x), (Tensor(h), Tensor(c)))[0] if kind == "LSTM" else net(Tensor(x), Tensor(h))
    check(got, step(kind, weights_of(net), "", *wide([x, h, c]))[0])


def test_recurrent_names_and_errors():
    net = nn.LSTM(3, 2, has_bias=False, bidirectional=True)
    assert list(net.state_dict()) == ["weight_ih_l0", "weight_ih_l0_reverse", "weight_hh_l0", "weight_hh_l0_reverse"]
    assert net.weight_hh_l0_reverse is net.w_hh_list[1]
    x = ops.ones((4, 1, 3))
    with pytest.raises(TypeError, match="pair"):
        net(x, x)
    with pytest.raises(ValueError, match=r"\(2, 1, 2\)"):
        net(x, (x, x))
    with pytest.raises(ValueError, match="seq_length 5"):
        net(x, None, Tensor([5]))


def attention(w, prefix, query, source, added):
    """Two heads, on one sequence."""
    matrices, biases = (np.split(w[f"{prefix}in_proj_{name}"], 3) for name in ("weight", "bias"))
    q, k, v = (x @ m.T + b for x, m, b in zip((query, source, source), matrices, biases, strict=True))
    mixed, shares = [], []
    for head in (slice(0, 2), slice(2, 4)):
        scores = np.exp(q[:, head] @ k[:, head].T / np.sqrt(2) + added)
        shares.append(scores / scores.sum(1, keepdims=True))
        mixed.append(shares[-1] @ v[:, head])
    return np.hstack(mixed) @ w[prefix + "out_proj.weight"].T + w[prefix + "out_proj.bias"], np.mean(shares, 0)


def test_attention_with_both_masks(mode, device):
    net, (query, source, added) = nn.MultiheadAttention(4, 2), samples((3, 2, 4), (3, 2, 4), (3, 3))
    net.in_proj_bias.set_data(Tensor(uniform(12)))
    padding, q = np.array([[False, False, True], [False, True, False]]), Tensor(query)
    for array, k in ((query, q), (source, Tensor(source))):  # One tensor thrice, and then different ones.
        output, shares = net(q, k, k, Tensor(padding), attn_mask=Tensor(added))
        for row in range(2):
            want = attention(weights_of(net), "", query[:, row], array[:, row], np.where(padding[row], -np.inf, added))
            check(output[:, row], want[0])
            check(shares[row], want[1])


@pytest.mark.parametrize("norm_first", [False, True])
def test_decoder_layer(norm_first, mode):
    net, (tgt, memory) = nn.TransformerDecoderLayer(4, 2, 5, norm_first=norm_first), samples((3, 4), (2, 4))
    w, future = weights_of(net), np.triu(np.ones((3, 3), bool), 1)

    def norm(x):
        return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)

    x = tgt.astype(np.float64)
    for block in (
        lambda x: attention(w, "self_attn.", x, x, np.where(future, -np.inf, 0))[0],
        lambda x: attention(w, "multihead_attn.", x, memory, 0)[0],
        lambda x: np.maximum(x @ w["dense1.weight"].T + w["dense1.bias"], 0) @ w["dense2.weight"].T + w["dense2.bias"],
    ):
        x = x + block(norm(x)) if norm_first else norm(x + block(x))
    check(net(Tensor(tgt), Tensor(memory), Tensor(future)), x, scale=4)


def test_transformer_layers_have_weights_of_their_own():
    net = nn.Transformer(4, 2, 2, 1, 5)
    assert len(net.parameters_dict()) == 2 * 12 + 18 + 4
    first, second = (layer.dense1.weight for layer in net.encoder.layers)
    assert second.name == "encoder.layers.1.dense1.weight"
    assert not np.array_equal(first.asnumpy(), second.asnumpy())
    assert net(ops.ones((3, 2, 4)), ops.ones((5, 2, 4))).shape == (5, 2, 4)


def test_embedding(mode):
    table, ids = uniform((4, 3)), np.array([[1, 3], [3, 0]])
    net = nn.Embedding(4, 3, embedding_table=Tensor(table), padding_idx=1)
    check(net(Tensor(ids)), np.where(ids[..., None] == 1, 0, table[ids]))
    check(tg.grad(net, None, net.embedding_table)(Tensor(ids)), np.repeat([[1], [1], [0], [2]], 3, 1))
    with pytest.raises(IndexError, match="4"):
        net(Tensor([4]))
    cut = table / np.maximum(np.linalg.norm(table, axis=1, keepdims=True) / 2, 1)
    check(nn.EmbeddingLookup(4, 3, Tensor(table), max_norm=2.0)(Tensor(ids)), cut[ids])


@pytest.mark.parametrize("make", [lambda: nn.Dropout(0.8), lambda: nn.Dropout(p=0.2), lambda: nn.Dropout1d(0.2)])
def test_dropout_follows_set_train(make, mode):
    net, x = nn.SequentialCell(make()), ops.ones((100, 100, 1))
    check(net(x), np.ones(x.shape))
    first, second = (net.set_train()(x).asnumpy() for _ in range(2))
    assert set(np.unique(first)) == {0, 1.25}
    assert abs(first.mean() - 1) < 0.03
    assert not np.array_equal(first, second)
    check(net.set_train(False)(x), np.ones(x.shape))
