"""The streams' networks as a MindSpore user would write them."""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from networks import ADAM_EPSILON, RATE
from streams import CLASSES, ENCODERS, HEAD_WIDTH, IGNORED, LLAMA, LONGEST, PADDING, REQUESTS, TOKENS, EncoderSizes

from tensorgraph import Tensor, nn, ops

sys.path.insert(0, str(Path(__file__).parent.parent))
import llama

PYTORCH_NAMES = {"gamma": "weight", "beta": "bias", "embedding_table": "weight"}


class Block(nn.Cell):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm1, self.norm2 = (nn.LayerNorm((width,), epsilon=1e-5) for _ in range(2))
        self.attend, self.merge = nn.Dense(width, 3 * width), nn.Dense(width, width)
        self.fc0, self.fc1 = nn.Dense(width, 4 * width), nn.Dense(4 * width, width)

    def construct(self, x: Tensor, is_real: Tensor | None) -> Tensor:
        query, key, value = self.attend(x).reshape(*x.shape[:2], 3, -1, HEAD_WIDTH).permute(2, 0, 3, 1, 4)
        scores = query @ key.swapaxes(2, 3) * HEAD_WIDTH**-0.5
        if is_real is not None:
            scores = ops.where(is_real[:, None, None], scores, -np.inf)
        x = self.norm1(x + self.merge((ops.softmax(scores) @ value).swapaxes(1, 2).reshape(x.shape)))
        return self.norm2(x + self.fc1(ops.gelu(self.fc0(x))))


class Encoder(nn.Cell):
    """A network like BERT. It returns the mean of each row's features."""

    def __init__(self, sizes: EncoderSizes) -> None:
        super().__init__()
        self.tokens, self.places = nn.Embedding(sizes.vocabulary, sizes.width), nn.Embedding(LONGEST, sizes.width)
        self.norm = nn.LayerNorm((sizes.width,), epsilon=1e-5)
        self.blocks = nn.CellList([Block(sizes.width) for _ in range(sizes.layers)])

    def features(self, tokens: Tensor, is_real: Tensor | None = None) -> Tensor:
        """Return the last block's output for each token."""
        x = self.norm(self.tokens(tokens) + self.places(ops.arange(tokens.shape[1])))
        for block in self.blocks:
            x = block(x, is_real)
        return x

    def construct(self, tokens: Tensor) -> Tensor:
        return self.features(tokens).mean(1)


class Tagger(Encoder):
    """An encoder that classifies each token of a padded batch, and returns the loss."""

    def __init__(self, sizes: EncoderSizes) -> None:
        super().__init__(sizes)
        self.classify = nn.Dense(sizes.width, CLASSES)

    def construct(self, tokens: Tensor, labels: Tensor) -> Tensor:
        logits = self.classify(self.features(tokens, tokens != PADDING))
        return ops.cross_entropy(logits.reshape(-1, CLASSES), labels.reshape(-1), ignore_index=IGNORED)


def training_step(net: Tagger) -> nn.Cell:
    """Return the Cell whose call is one step of Adam."""
    return nn.TrainOneStepCell(net, nn.Adam(net.trainable_params(), RATE, eps=ADAM_EPSILON))


def build(name: str, weights: dict[str, np.ndarray]) -> tuple[Callable, list | None]:
    """Return a stream's function, and the cache that its first call takes if it has one."""
    if name == TOKENS:
        net = llama.Llama(LLAMA, weights)
        return net, net.empty_cache()
    net = (Encoder if name == REQUESTS else Tagger)(ENCODERS[name])
    for key, parameter in net.parameters_and_names():
        path, _, last = key.rpartition(".")
        parameter.set_data(weights[f"{path}.{PYTORCH_NAMES.get(last, last)}"])
    return net if name == REQUESTS else training_step(net), None
