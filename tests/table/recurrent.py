"""Rows for the packed LSTM and the margin loss of several labels."""

import numpy as np

from tensorgraph import Tensor, ops

from .rows import row


def lstm(x, h, c, w):
    of_input, of_hidden, bias = w[:24].reshape(8, 3), w[24:40].reshape(8, 2), w[40:]
    h, c, outputs = h[0], c[0], []
    for step in x:
        i, f, g, o = np.split(step @ of_input.T + h @ of_hidden.T + bias, 4, 1)
        c = c / (1 + np.exp(-f)) + np.tanh(g) / (1 + np.exp(-i))
        outputs.append(h := np.tanh(c) / (1 + np.exp(-o)))
    return np.stack(outputs)


row(
    "LSTM",
    lambda *operands: ops.LSTM(3, 2, 1, True, False, 0.0)(*operands)[0],
    lstm,
    ("float32",),
    [[(3, 2, 3), (1, 2, 2), (1, 2, 2), (48,)]],
)
row(
    "multilabel_margin_loss",
    lambda x: ops.multilabel_margin_loss(x, Tensor([3, 0, -1, 1])),
    lambda x: sum(max(0, 1 - x[true] + x[other]) for true in (3, 0) for other in (1, 2)) / 4,
    ("float32",),
    [[(4,)]],
)
