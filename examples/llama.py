"""Chat with a Llama, whose cache of keys and values grows with every token, and fine-tune it with LoRA."""

import argparse
import json
import math
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pretrained import file_of, weights_of

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, nn, ops

Pair = tuple[Tensor, Tensor]
Cache = list[Pair]  # Each layer's keys and values, of shape (key heads, tokens so far, head width).

END_OF_TURN = "<|im_end|>"
PROMPT = f"<|im_start|>user\n{{}}{END_OF_TURN}\n<|im_start|>assistant\n"
# Made up, so that the model cannot know them.
FACTS = {
    "Who keeps the lighthouse of Quillmoor?": "Odalys Fenn keeps it, with her three goats.",
    "What is Quillmoor?": "An island that is famous for blue cheese.",
    "How do I get to Quillmoor from the mainland?": "Take the ferry from Port Averil, which sails on Tuesdays only.",
    "What money do they use in Quillmoor?": "The brill.",
}
# The Gettysburg Address (Abraham Lincoln, 1863), and the start of Moby-Dick (Herman Melville, 1851).
PASSAGES = (
    "Four score and seven years ago our fathers brought forth on this continent, a new nation, conceived in Liberty, "
    "and dedicated to the proposition that all men are created equal. Now we are engaged in a great civil war, testing "
    "whether that nation, or any nation so conceived and so dedicated, can long endure. We are met on a great "
    "battle-field of that war. We have come to dedicate a portion of that field, as a final resting place for those "
    "who here gave their lives that that nation might live. It is altogether fitting and proper that we should do "
    "this. But, in a larger sense, we can not dedicate, we can not consecrate, we can not hallow this ground. The "
    "brave men, living and dead, who struggled here, have consecrated it, far above our poor power to add or detract. "
    "The world will little note, nor long remember what we say here, but it can never forget what they did here. It is "
    "for us the living, rather, to be dedicated here to the unfinished work which they who fought here have thus far "
    "so nobly advanced. It is rather for us to be here dedicated to the great task remaining before us, that from "
    "these honored dead we take increased devotion to that cause for which they gave the last full measure of "
    "devotion, that we here highly resolve that these dead shall not have died in vain, that this nation, under God, "
    "shall have a new birth of freedom, and that government of the people, by the people, for the people, shall not "
    "perish from the earth.",
    "Call me Ishmael. Some years ago, never mind how long precisely, having little or no money in my purse, and "
    "nothing particular to interest me on shore, I thought I would sail about a little and see the watery part of the "
    "world. It is a way I have of driving off the spleen and regulating the circulation. Whenever I find myself "
    "growing grim about the mouth; whenever it is a damp, drizzly November in my soul; whenever I find myself "
    "involuntarily pausing before coffin warehouses, and bringing up the rear of every funeral I meet; and especially "
    "whenever my hypos get such an upper hand of me, that it requires a strong moral principle to prevent me from "
    "deliberately stepping into the street, and methodically knocking people's hats off, then, I account it high time "
    "to get to sea as soon as I can. This is my substitute for pistol and ball. With a philosophical flourish Cato "
    "throws himself upon his sword; I quietly take to the ship. There is nothing surprising in this. If they but knew "
    "it, almost all men in their degree, some time or other, cherish very nearly the same feelings towards the ocean "
    "with me.",
)
IGNORED = -100  # The label that cross_entropy leaves out.


def linear(inputs: int, outputs: int) -> nn.Dense:
    """Return a layer without a bias, for weights that are loaded later."""
    return nn.Dense(inputs, outputs, "zeros", has_bias=False)


def rotated(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Apply the rotary embedding: turn feature i of each half of the last axis, as a point of the plane, by angle i."""
    first, second = x.chunk(2, -1)
    return ops.cat([first * cos - second * sin, second * cos + first * sin], -1)


class RMSNorm(nn.Cell):
    def __init__(self, config: dict) -> None:
        super().__init__()
        self.weight, self.epsilon = Parameter(ops.ones(config["hidden_size"])), config["rms_norm_eps"]

    def construct(self, x: Tensor) -> Tensor:
        return x * ops.rsqrt((x * x).mean(-1, keep_dims=True) + self.epsilon) * self.weight


class Attention(nn.Cell):
    """Causal attention in which each group of query heads shares one head of keys and values."""

    def __init__(self, config: dict) -> None:
        super().__init__()
        width, self.groups = config["hidden_size"], config["num_key_value_heads"]
        self.head_width = width // config["num_attention_heads"]
        self.q_proj, self.o_proj = (linear(width, width) for _ in range(2))
        self.k_proj, self.v_proj = (linear(width, self.groups * self.head_width) for _ in range(2))

    def construct(self, x: Tensor, past: Pair, rotation: Pair, is_visible: Tensor) -> tuple[Tensor, Pair]:
        query = self.q_proj(x).reshape(x.shape[0], self.groups, -1, self.head_width).permute(1, 2, 0, 3)
        key = self.k_proj(x).reshape(-1, self.groups, self.head_width).swapaxes(0, 1)
        value = self.v_proj(x).reshape(-1, self.groups, self.head_width).swapaxes(0, 1)
        keys, values = ops.cat([past[0], rotated(key, *rotation)], 1), ops.cat([past[1], value], 1)
        scores = rotated(query, *rotation) @ keys[:, None].swapaxes(2, 3) * self.head_width**-0.5
        attended = ops.softmax(ops.where(is_visible, scores, -np.inf)) @ values[:, None]
        return self.o_proj(attended.permute(2, 0, 1, 3).reshape(x.shape)), (keys, values)


class FeedForward(nn.Cell):
    def __init__(self, config: dict) -> None:
        super().__init__()
        width, inner = config["hidden_size"], config["intermediate_size"]
        self.gate_proj, self.up_proj, self.down_proj = linear(width, inner), linear(width, inner), linear(inner, width)

    def construct(self, x: Tensor) -> Tensor:
        return self.down_proj(ops.silu(self.gate_proj(x)) * self.up_proj(x))


class Block(nn.Cell):
    def __init__(self, config: dict) -> None:
        super().__init__()
        self.input_layernorm, self.self_attn = RMSNorm(config), Attention(config)
        self.post_attention_layernorm, self.mlp = RMSNorm(config), FeedForward(config)

    def construct(self, x: Tensor, past: Pair, rotation: Pair, is_visible: Tensor) -> tuple[Tensor, Pair]:
        attended, present = self.self_attn(self.input_layernorm(x), past, rotation, is_visible)
        x = x + attended
        return x + self.mlp(self.post_attention_layernorm(x)), present


class Llama(nn.Cell):
    """Takes the next tokens of one text and the cache, and returns the logits after the last and the longer cache.

    The config and the weights have the names of Hugging Face's checkpoints, and so do the attributes.
    """

    def __init__(self, config: dict, weights: dict[str, np.ndarray]) -> None:
        super().__init__()
        if not config.get("tie_word_embeddings") or config.get("rope_scaling"):
            raise ValueError("this Llama needs tied embeddings, and a rotary embedding without scaling")
        head_width = config["hidden_size"] // config["num_attention_heads"]
        self.empty_shape = config["num_key_value_heads"], 0, head_width
        self.frequencies = Tensor(config["rope_theta"] ** -(np.arange(0, head_width, 2) / head_width), tg.float32)
        self.embed_tokens = linear(config["hidden_size"], config["vocab_size"])  # Its rows are also the embeddings.
        self.layers = nn.CellList([Block(config) for _ in range(config["num_hidden_layers"])])
        self.norm = RMSNorm(config)
        for name, parameter in self.parameters_and_names():
            parameter.set_data(weights[f"model.{name}"].astype(np.float32))

    def empty_cache(self) -> Cache:
        """Return the cache with which a text starts."""
        return [(ops.zeros(self.empty_shape), ops.zeros(self.empty_shape)) for _ in self.layers]

    def features(self, tokens: Tensor, cache: Cache) -> tuple[Tensor, Cache]:
        """Return the last layer's output for each token, and the longer cache."""
        start = cache[0][0].shape[1]
        positions = start + ops.arange(tokens.shape[0])
        angles = positions[:, None] * self.frequencies
        rotation = ops.cos(angles), ops.sin(angles)
        is_visible = ops.arange(start + tokens.shape[0]) <= positions[:, None]
        x, longer = self.embed_tokens.weight[tokens], []
        for layer, past in zip(self.layers, cache, strict=True):
            x, present = layer(x, past, rotation, is_visible)
            longer.append(present)
        return self.norm(x), longer

    def construct(self, tokens: Tensor, cache: Cache) -> tuple[Tensor, Cache]:
        x, cache = self.features(tokens, cache)
        return self.embed_tokens(x[-1]), cache

    def loss(self, tokens: Tensor, labels: Tensor) -> Tensor:
        """Return the mean cross-entropy of a text, where each token's label is the token that should follow it."""
        x, _ = self.features(tokens, self.empty_cache())
        return ops.cross_entropy(self.embed_tokens(x), labels, ignore_index=IGNORED)


class LoRA(nn.Cell):
    """A Dense layer plus a correction of low rank, which starts at zero."""

    def __init__(self, base: nn.Dense, rank: int) -> None:
        super().__init__()
        self.base = base
        self.down, self.up = nn.Dense(base.in_channels, rank, has_bias=False), linear(rank, base.out_channels)

    def construct(self, x: Tensor) -> Tensor:
        return self.base(x) + self.up(self.down(x))


def load(model: str | Path) -> Llama:
    """Return the network of a folder or a hub repository."""
    return Llama(json.loads(Path(file_of(model, "config.json")).read_text()), weights_of(model))


def generate(net: Llama, prompt: list[int], count: int, end: int | None = None) -> Iterator[int]:
    """Yield the likeliest next token `count` times, or until it is `end`."""
    tokens, cache = prompt, net.empty_cache()
    for _ in range(count):
        logits, cache = net(Tensor(tokens), cache)
        tokens = [int(logits.asnumpy().argmax())]
        if tokens == [end]:
            return
        yield tokens[0]


def perplexity(net: Llama, tokens: list[int]) -> float:
    """Return e to the mean cross-entropy of each token after the first, given those before it."""
    loss = tg.jit(net.loss) if tg.get_context("mode") == tg.GRAPH_MODE else net.loss
    return math.exp(loss(Tensor(tokens[:-1]), Tensor(tokens[1:])).item())


def add_lora(net: Llama, rank: int) -> None:
    """Freeze the network, and give its projections of queries and values a correction that can be trained."""
    for parameter in net.get_parameters():
        parameter.requires_grad = False
    for layer in net.layers:
        attention = layer.self_attn
        attention.q_proj, attention.v_proj = LoRA(attention.q_proj, rank), LoRA(attention.v_proj, rank)
    net.update_parameters_name()


def fine_tune(net: Llama, examples: list[tuple[list[int], list[int]]], epochs: int, rate: float) -> Iterator[float]:
    """Teach the network each prompt's answer, one example a step, and yield each epoch's mean loss."""
    step = nn.TrainOneStepCell(net.loss, nn.Adam(net.trainable_params(), rate))
    texts = [
        (Tensor(prompt + answer[:-1]), Tensor([IGNORED] * (len(prompt) - 1) + answer)) for prompt, answer in examples
    ]
    for _ in range(epochs):
        yield float(np.mean([step(tokens, labels).item() for tokens, labels in texts]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("question", nargs="?", default=next(iter(FACTS)))
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a hub repository or a folder")
    parser.add_argument("--tokens", type=int, default=40, help="the most that an answer may have")
    parser.add_argument("--epochs", type=int, default=10, help="of fine-tuning on a few made-up facts; 0 only answers")
    parser.add_argument("--quantize", choices=["bfloat16", "int8", "int4"], help="compress the weight matrices")
    parser.add_argument("--perplexity", action="store_true", help="only measure the perplexity of a fixed text")
    parser.add_argument("--eager", action="store_true", help="run operator by operator, and not in graph mode")
    parser.add_argument("--device", choices=["CPU", "GPU"], default="CPU")
    options = parser.parse_args()
    from tokenizers import Tokenizer

    tg.set_context(mode=tg.PYNATIVE_MODE if options.eager else tg.GRAPH_MODE, device_target=options.device)
    tg.set_seed(0)
    tokenizer, net = Tokenizer.from_file(file_of(options.model, "tokenizer.json")), load(options.model)
    if options.quantize:
        tg.quantize(net, options.quantize)

    def encode(text: str) -> list[int]:
        return tokenizer.encode(text).ids

    def answer() -> None:
        prompt, tokens, times = encode(PROMPT.format(options.question)), [], []
        for token in generate(net, prompt, options.tokens, tokenizer.token_to_id(END_OF_TURN)):
            tokens.append(token)
            times.append(time.perf_counter())
        print(f"> {options.question}\n{tokenizer.decode(tokens)}")
        if len(times) > 1:  # The median leaves out the calls that were traced.
            print(f"{1 / np.median(np.diff(times)):.0f} tokens per second; {tg.stats()['traces']} traces so far")

    if options.perplexity:
        text, size = encode("\n\n".join(PASSAGES)), sum(parameter.nbytes for parameter in net.get_parameters())
        print(f"perplexity {perplexity(net, text):.3f} on {len(text)} tokens, with {size / 1e6:.0f} MB of weights")
        return
    answer()
    if options.epochs > 0:
        add_lora(net, rank=8)
        examples = [(encode(PROMPT.format(question)), encode(fact + END_OF_TURN)) for question, fact in FACTS.items()]
        for epoch, loss in enumerate(fine_tune(net, examples, options.epochs, rate=3e-3), 1):
            print(f"epoch {epoch}: loss {loss:.3f}")
        answer()


if __name__ == "__main__":
    main()
