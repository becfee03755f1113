"""The transformers and LSTMs as a MindSpore user would write them."""

import numpy as np
from sequences import IGNORED, PADDING

from tensorgraph import nn, ops


def token_loss(logits, labels):
    return ops.cross_entropy(logits.reshape(-1, logits.shape[-1]), labels.reshape(-1), ignore_index=IGNORED)


class Block(nn.Cell):
    def __init__(self, width, head_width):
        super().__init__()
        self.head_width = head_width
        self.norm1, self.norm2 = (nn.LayerNorm((width,), epsilon=1e-5) for _ in range(2))
        self.attend, self.merge = nn.Dense(width, 3 * width), nn.Dense(width, width)
        self.fc0, self.fc1 = nn.Dense(width, 4 * width), nn.Dense(4 * width, width)

    def construct(self, x, mask):
        query, key, value = self.attend(x).reshape(*x.shape[:2], 3, -1, self.head_width).permute(2, 0, 3, 1, 4)
        scores = query @ key.swapaxes(2, 3) * self.head_width**-0.5
        attended = ops.softmax(scores if mask is None else scores + mask) @ value
        x = self.norm1(x + self.merge(attended.swapaxes(1, 2).reshape(x.shape)))
        return self.norm2(x + self.fc1(ops.gelu(self.fc0(x))))


class Transformer(nn.Cell):
    """A network like BERT or the first GPT. It returns the last block's output for each token."""

    def __init__(self, sizes):
        super().__init__()
        self.sizes = sizes
        self.tokens, self.places = nn.Embedding(sizes.vocabulary, sizes.width), nn.Embedding(sizes.length, sizes.width)
        self.norm = nn.LayerNorm((sizes.width,), epsilon=1e-5)
        self.blocks = nn.CellList([Block(sizes.width, sizes.head_width) for _ in range(sizes.layers)])

    def construct(self, tokens):
        places, mask = ops.arange(tokens.shape[1]), None
        if self.sizes.hides == "padding":
            mask = ops.where(tokens[:, None, None] != PADDING, 0.0, -np.inf)
        elif self.sizes.hides == "future":
            mask = ops.where(places <= places[:, None], 0.0, -np.inf)
        x = self.norm(self.tokens(tokens) + self.places(places))
        for block in self.blocks:
            x = block(x, mask)
        return x


class Tagger(Transformer):
    """A transformer that classifies each token, and returns the loss."""

    def __init__(self, sizes):
        super().__init__(sizes)
        self.classify = nn.Dense(sizes.width, sizes.classes)

    def construct(self, tokens, labels):
        return token_loss(self.classify(super().construct(tokens)), labels)


class Recurrent(nn.Cell):
    """Returns an LSTM's output at each step."""

    def __init__(self, sizes):
        super().__init__()
        self.lstm = nn.LSTM(sizes.width, sizes.width, sizes.layers)

    def construct(self, x):
        return self.lstm(x)[0]


class RecurrentLanguageModel(Recurrent):
    def __init__(self, sizes):
        super().__init__(sizes)
        self.tokens = nn.Embedding(sizes.vocabulary, sizes.width)
        self.classify = nn.Dense(sizes.width, sizes.vocabulary)

    def construct(self, tokens, labels):
        return token_loss(self.classify(super().construct(self.tokens(tokens))), labels)
