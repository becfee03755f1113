"""Once a size has changed, the library's layers and operators serve further sizes without a trace."""

import numpy as np
import pytest

import tensorgraph as tg
from tensorgraph import Tensor, nn, ops
from tensorgraph.frontend import tree

SIZES = [(3, 10, 13), (4, 15, 18), (7, 21, 12), (5, 16, 16), (12, 12, 23), (2, 33, 17)]


def floats(*shape):
    return Tensor(np.random.default_rng(shape).uniform(-1, 1, shape).astype(np.float32))


def labels(count, *shape):
    return Tensor(np.random.default_rng(shape).integers(0, count, shape).astype(np.int32))


def sequences(b, n, m):
    return [floats(b, n, 8)]


def images(b, n, m):
    return [floats(b, 4, n, m)]


def rows(b, n, m):
    return [floats(n, 6)]


def pairs(b, n, m):
    return [floats(n, 6), floats(n, 1, 6)[:, 0].abs()]


def classes(b, n, m):
    return [floats(n, 6), labels(6, n)]


def graph(b, n, m):
    return [floats(n, 6), labels(n, 3 * m), labels(n, 3 * m, 1)[:, 0]]


class Call(nn.Cell):
    def __init__(self, function, make=None):
        super().__init__()
        self.function, self.layer = function, make and make()

    def construct(self, *inputs):
        return self.function(self.layer, *inputs) if self.layer else self.function(*inputs)


def layer(kind, *args, **kwargs):
    return lambda: kind(*args, **kwargs)


def plain(function):
    return lambda: Call(function)


def around(function, *description, **settings):
    return lambda: Call(function, layer(*description, **settings))


def causal(x):
    n = x.shape[1]
    scores = x @ x.swapaxes(1, 2) / n**0.5
    return ops.softmax(scores.masked_fill(ops.triu(ops.ones((n, n)), 1).bool(), -1e9), -1) @ x


def skip_connection(x):
    small = ops.max_pool2d(x, 2)
    return ops.cat([x, ops.interpolate(small, size=x.shape[2:], mode="bilinear")], 1)


CASES = {
    "dense": (layer(nn.Dense, 8, 5), sequences),
    "encoder": (layer(nn.TransformerEncoderLayer, 8, 2, 16, 0.0, batch_first=True), sequences),
    "masked attention": (
        around(lambda f, x, y, hidden: f(x, y, y, hidden)[0], nn.MultiheadAttention, 8, 2, batch_first=True),
        lambda b, n, m: [floats(b, n, 8), floats(b, m, 8), floats(b, m) > 0.5],
    ),
    "causal attention": (plain(causal), sequences),
    "conv same": (layer(nn.Conv2d, 4, 6, 3, has_bias=True), images),
    "conv strided": (layer(nn.Conv2d, 4, 6, 3, 2, "pad", 1), images),
    "conv strided same": (layer(nn.Conv2d, 4, 6, 3, 2), images),
    "conv grouped": (layer(nn.Conv2d, 4, 4, 3, 1, "valid", 0, 2, 4), images),
    "conv 1d": (layer(nn.Conv1d, 4, 6, 3), lambda b, n, m: [floats(b, 4, n)]),
    "conv transposed": (layer(nn.Conv2dTranspose, 4, 3, 4, 2, "pad", 1), images),
    "max pool": (layer(nn.MaxPool2d, 2, 2), images),
    "max pool same": (layer(nn.MaxPool2d, 3, 2, "same"), images),
    "max pool ceil": (plain(lambda x: ops.max_pool2d(x, 3, 2, 1, ceil_mode=True)), images),
    "average pool": (layer(nn.AvgPool2d, 3, 2), images),
    "average pool same": (layer(nn.AvgPool2d, 3, 2, "same"), images),
    "global pool": (layer(nn.AdaptiveAvgPool2d, 1), images),
    "adaptive pool": (layer(nn.AdaptiveAvgPool2d, 3), images),
    "global max pool": (layer(nn.AdaptiveMaxPool2d, 1), images),
    "upsample": (plain(lambda x: ops.interpolate(x, scale_factor=2.0, recompute_scale_factor=True)), images),
    "skip connection": (plain(skip_connection), images),
    "batch norm": (lambda: nn.BatchNorm2d(4).set_train(), images),
    "batch norm 1d": (lambda: nn.BatchNorm1d(6).set_train(), rows),
    "layer norm": (layer(nn.LayerNorm, [8]), sequences),
    "group norm": (layer(nn.GroupNorm, 2, 4), images),
    "instance norm": (lambda: nn.InstanceNorm2d(4).set_train(), images),
    "embedding": (layer(nn.Embedding, 11, 4, padding_idx=0), lambda b, n, m: [labels(11, b, n)]),
    "lstm": (around(lambda f, x: f(x)[0], nn.LSTM, 8, 4, batch_first=True, bidirectional=True), sequences),
    "gru with lengths": (
        around(lambda f, x, lengths: f(x, None, lengths)[0], nn.GRU, 8, 4, batch_first=True),
        lambda b, n, m: [floats(b, n, 8), labels(n, b) + 1],
    ),
    "rnn cell": (around(lambda f, x: f(x, x[:, :3]), nn.GRUCell, 6, 3), rows),
    "cross entropy": (layer(nn.CrossEntropyLoss, ignore_index=1, label_smoothing=0.1), classes),
    "cross entropy of pixels": (layer(nn.CrossEntropyLoss), lambda b, n, m: [floats(b, 4, n, m), labels(4, b, n, m)]),
    "sparse cross entropy": (layer(nn.SoftmaxCrossEntropyWithLogits, True, "mean"), classes),
    "nll": (layer(nn.NLLLoss), classes),
    "mse": (layer(nn.MSELoss), pairs),
    "smooth l1": (layer(nn.SmoothL1Loss, reduction="mean"), pairs),
    "bce": (layer(nn.BCEWithLogitsLoss), pairs),
    "kl": (layer(nn.KLDivLoss, "batchmean"), pairs),
    "segment sum": (plain(lambda x, i, j: ops.unsorted_segment_sum(x[i], j, len(x))), graph),
    "scatter add": (plain(lambda x, i, j: ops.tensor_scatter_add(0 * x, j[:, None], ops.gather(x, i, 0))), graph),
    "index add": (plain(lambda x, i, j: ops.zeros_like(x).index_add(0, j, x.index_select(0, i))), graph),
    "statistics": (plain(lambda x: x.var(1) + x.std(1) + x.logsumexp(1) + x.amax(1) + x.argmax(1)), sequences),
    "flatten": (plain(lambda x: ops.flatten(x) + x.reshape(len(x), -1)), images),
    "shifts": (plain(lambda x: x[:, 1:] - x[:, :-1] + x[:, -1:] + x.flip((1,))[:, 1:]), sequences),
    "halves": (plain(lambda x: x[:, ::2].sum(1) + x[:, : x.shape[1] // 2].sum(1)), sequences),
    "split": (plain(lambda x: ops.stack(x.chunk(2, -1) + ops.split(x, 4, 2))), sequences),
    "pad": (plain(lambda x: ops.pad(x, (0, 0, 1, 40 - x.shape[1]))), sequences),
    "reflect": (plain(lambda x: ops.pad(x, (1, 2, 2, 1), "reflect")), images),
    "roll": (plain(lambda x: ops.roll(x, 2, 1)), sequences),
    "repeat": (plain(lambda x: ops.tile(x, (1, 2, 1)) + x.repeat_interleave(2, 1)), sequences),
    "cumsum": (plain(lambda x: x.cumsum(1)), sequences),
    "top k": (plain(lambda x: ops.topk(x, 3, 1)[0] + x.sort(1)[0][:, :3]), sequences),
    "einsum": (plain(lambda x: ops.einsum("bid,bjd->bij", x, x)), sequences),
    "positions": (plain(lambda x: x + ops.arange(x.shape[1]).float()[:, None] + ops.eye(x.shape[1], 8)), sequences),
    "narrow": (plain(lambda x: x.narrow(1, 1, x.shape[1] - 2).tril()), sequences),
    "pixel shuffle": (layer(nn.PixelShuffle, 2), images),
    "normalize": (plain(lambda x: ops.cosine_similarity(x, x + 1, 2) + ops.norm(x, dim=2)), sequences),
}


def value_and_gradients(net):
    weights = net.trainable_params()

    def loss(*inputs):
        result = net(*inputs)
        return ops.sin(result).sum(), result

    return tg.value_and_grad(loss, 0, weights or None, has_aux=True)


def assert_close(found, expected):
    for ours, theirs in zip(tree.flatten(found)[0], tree.flatten(expected)[0], strict=True):
        theirs = theirs.asnumpy()
        np.testing.assert_allclose(ours.asnumpy(), theirs, rtol=1e-4, atol=1e-4 * max(np.abs(theirs).max(), 1))


@pytest.mark.parametrize("case", CASES)
def test_value_and_gradients_need_no_further_trace(case):
    make, inputs_for = CASES[case]
    eager = value_and_gradients(make())
    compiled = tg.jit(eager)
    for call, sizes in enumerate(SIZES):
        inputs = inputs_for(*sizes)
        expected, before = eager(*inputs), tg.stats().traces
        found = compiled(*inputs)
        assert call < 2 or tg.stats().traces == before, tg.explain(compiled, *inputs_for(*SIZES[1])).guards
        assert_close(found, expected)


LARGE = {
    "wide convolution": (layer(nn.Conv2d, 48, 48, 3, 1, "pad", 1), lambda b, n, m: [floats(b, 48, n, m)]),
    "strided convolution": (layer(nn.Conv2d, 8, 24, 5, 2), lambda b, n, m: [floats(b, 8, 3 * n, 2 * m)]),
    "long dense": (layer(nn.Dense, 40, 24), lambda b, n, m: [floats(b * n, 3 * m, 40)]),
    "long attention": (plain(causal), lambda b, n, m: [floats(b, 11 * n, 16)]),
    "long columns": (lambda: nn.BatchNorm1d(6).set_train(), lambda b, n, m: [floats(b * n * m * 9, 6)]),
}


@pytest.mark.parametrize("case", LARGE)
def test_schedules_that_part_work_among_threads_hold_for_other_sizes(case):
    make, inputs_for = LARGE[case]
    net = make()
    sized = tg.jit(value_and_gradients(net), dynamic=True)
    for sizes in [(4, 15, 18), (7, 29, 11), (3, 8, 35), (8, 30, 36), (2, 9, 9), (5, 16, 17)]:
        inputs = inputs_for(*sizes)
        assert_close(sized(*inputs), value_and_gradients(net)(*inputs))
