"""Generate text with GPT-2. The cache of keys and values has a fixed size, so one plan serves every token."""

import argparse
import json
import time
from pathlib import Path

import numpy as np
from pretrained import file_of, weights_of

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, nn, ops


class Block(nn.Cell):
    def __init__(self, width, heads, length, epsilon):
        super().__init__()
        self.heads = heads
        self.ln_1, self.ln_2 = (nn.LayerNorm((width,), epsilon=epsilon) for _ in range(2))
        self.attend, self.merge = nn.Dense(width, 3 * width, "zeros"), nn.Dense(width, width, "zeros")
        self.widen, self.narrow = nn.Dense(width, 4 * width, "zeros"), nn.Dense(4 * width, width, "zeros")
        self.keys, self.values = (
            Parameter(ops.zeros((heads, length, width // heads)), requires_grad=False) for _ in "kv"
        )

    def construct(self, x, positions):
        query, key, value = self.attend(self.ln_1(x)).reshape(len(x), 3, self.heads, -1).permute(1, 2, 0, 3)
        self.keys[:, positions], self.values[:, positions] = key, value
        scores = query @ self.keys.swapaxes(1, 2) * query.shape[-1] ** -0.5
        is_past = ops.arange(scores.shape[-1]) <= positions[:, None]
        attended = ops.softmax(ops.where(is_past, scores, -np.inf)) @ self.values
        x = x + self.merge(attended.swapaxes(0, 1).reshape(x.shape))
        return x + self.narrow(ops.gelu(self.widen(self.ln_2(x)), approximate="tanh"))


class GPT2(nn.Cell):
    """Takes the next tokens of one text and the position of the first, and returns the logits after the last."""

    def __init__(self, config, weights, length):
        super().__init__()
        width, epsilon = config["n_embd"], config["layer_norm_epsilon"]
        weights = {name.removeprefix("transformer."): array for name, array in weights.items()}
        self.tokens, self.places = Parameter(weights["wte.weight"]), Parameter(weights["wpe.weight"])
        self.blocks = nn.CellList([Block(width, config["n_head"], length, epsilon) for _ in range(config["n_layer"])])
        self.ln_f = nn.LayerNorm((width,), epsilon=epsilon)
        layers = {"ln_f": self.ln_f}
        for number, block in enumerate(self.blocks):
            named = {"ln_1": block.ln_1, "attn.c_attn": block.attend, "attn.c_proj": block.merge}
            named |= {"ln_2": block.ln_2, "mlp.c_fc": block.widen, "mlp.c_proj": block.narrow}
            layers |= {f"h.{number}.{name}": layer for name, layer in named.items()}
        for name, layer in layers.items():
            scale, shift = layer.get_parameters()
            scale.set_data(weights[f"{name}.weight"].T)
            shift.set_data(weights[f"{name}.bias"])

    def construct(self, tokens, start):
        positions = start + ops.arange(len(tokens))
        x = self.tokens[tokens] + self.places[positions]
        for block in self.blocks:
            x = block(x, positions)
        return self.tokens @ self.ln_f(x[-1])


def load(model, length):
    """Return the network of a folder or a hub repository, with room for `length` tokens."""
    return GPT2(json.loads(Path(file_of(model, "config.json")).read_text()), weights_of(model), length)


def generate(net, prompt, count, temperature):
    """Yield `count` tokens that continue a list of tokens."""
    tokens, start = prompt, 0
    for _ in range(count):
        logits = net(Tensor(tokens), Tensor(start)).asnumpy()
        noise = temperature * np.random.gumbel(size=logits.shape) if temperature else 0
        tokens, start = [int((logits + noise).argmax())], start + len(tokens)
        yield tokens[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The best way to make a compiler fast is")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a hub repository or a folder")
    parser.add_argument("--tokens", type=int, default=60)
    parser.add_argument("--temperature", type=float, default=0.7, help="0 always takes the likeliest token")
    parser.add_argument("--device", choices=["CPU", "GPU"], default="CPU")
    options = parser.parse_args()
    from tokenizers import Tokenizer

    tg.set_context(mode=tg.GRAPH_MODE, device_target=options.device)
    tg.set_seed(0)
    tokenizer = Tokenizer.from_file(file_of(options.model, "tokenizer.json"))
    if not (prompt := tokenizer.encode(options.prompt).ids):
        parser.error("the prompt is empty")
    net, text, times = load(options.model, len(prompt) + options.tokens), list(prompt), []
    for token in generate(net, prompt, options.tokens, options.temperature):
        text.append(token)
        times.append(time.perf_counter())
    print(tokenizer.decode(text))
    if len(times) > 2:  # The prompt is traced, and then one token.
        print(f"{(len(times) - 2) / (times[-1] - times[1]):.0f} tokens per second; {tg.stats()['traces']} traces")


if __name__ == "__main__":
    main()
