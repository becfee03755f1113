"""The streams' networks as a MindSpore user would write them."""

from collections.abc import Callable

import numpy as np
from networks_in_tensorgraph import adam_step, llama, loaded
from sequences import LLAMA
from sequences_in_tensorgraph import Tagger, Transformer
from streams import ENCODERS, REQUESTS, TOKENS

from tensorgraph import Tensor


class Encoder(Transformer):
    """Returns the mean of each row's features."""

    def construct(self, tokens: Tensor) -> Tensor:
        return super().construct(tokens).mean(1)


def build(name: str, weights: dict[str, np.ndarray]) -> tuple[Callable, list | None]:
    """Return a stream's function, and the cache that its first call takes if it has one."""
    if name == TOKENS:
        net = llama.Llama(LLAMA, weights)
        return net, net.empty_cache()
    if name == REQUESTS:
        return loaded(Encoder(ENCODERS[name]), weights), None
    return adam_step(loaded(Tagger(ENCODERS[name]), weights)), None
