"""The networks as a MindSpore user would write them."""

import sys
from pathlib import Path

import networks
import runge_kutta
from convnets import CONVNETS
from convnets_in_tensorgraph import sequence
from networks import ADAM_EPSILON, CACHE_LENGTH, GPT2, HEADS, RATE
from sequences import LLAMA, LSTMS, TRANSFORMERS
from sequences_in_tensorgraph import Recurrent, RecurrentLanguageModel, Tagger, Transformer

import tensorgraph as tg
from tensorgraph import nn, ops

sys.path.insert(0, str(Path(__file__).parent.parent))
import gpt2
import llama
import resnet

PYTORCH_NAMES = resnet.PYTORCH_NAMES | {"embedding_table": "weight"}


def dense(weights, name):
    return nn.Dense(*weights[f"{name}.weight"].shape[::-1])


class Classifier(nn.Cell):
    def __init__(self, weights):
        super().__init__()
        self.is_convolutional = "conv1.weight" in weights
        if self.is_convolutional:
            self.conv1 = nn.Conv2d(1, 6, 5, pad_mode="valid", has_bias=True)
            self.conv2 = nn.Conv2d(6, 16, 5, pad_mode="valid", has_bias=True)
            self.pool = nn.MaxPool2d(2, 2)
        self.fc0, self.fc1, self.fc2 = (dense(weights, f"fc{number}") for number in range(3))

    def construct(self, x):
        if self.is_convolutional:
            x = self.pool(ops.relu(self.conv2(self.pool(ops.relu(self.conv1(x)))))).flatten(1)
        return self.fc2(ops.relu(self.fc1(ops.relu(self.fc0(x)))))


class TransformerLayer(nn.Cell):
    def __init__(self, weights):
        super().__init__()
        self.norm1, self.norm2 = (nn.LayerNorm(weights["norm1.bias"].shape, epsilon=1e-5) for _ in range(2))
        self.attend, self.merge, self.fc0, self.fc1 = (
            dense(weights, name) for name in ("attend", "merge", "fc0", "fc1")
        )

    def construct(self, x):
        query, key, value = self.attend(self.norm1(x)).reshape(*x.shape[:2], 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        attended = ops.softmax(query @ key.swapaxes(2, 3) * query.shape[-1] ** -0.5) @ value
        x = x + self.merge(attended.swapaxes(1, 2).reshape(x.shape))
        return x + self.fc1(ops.gelu(self.fc0(self.norm2(x)), approximate="tanh"))


class GraphNetwork(nn.Cell):
    """Passes messages along weighted edges, and returns the loss of classifying the nodes."""

    def __init__(self, weights):
        super().__init__()
        self.fc0, self.fc1, self.fc2, self.fc3 = (dense(weights, f"fc{number}") for number in range(4))

    def construct(self, x, sources, targets, strengths, labels):
        for layer in (self.fc0, self.fc1, self.fc2):
            messages = ops.gather(x, sources, 0) * strengths[:, None]
            x = ops.relu(layer(x + ops.unsorted_segment_sum(messages, targets, x.shape[0])))
        return ops.cross_entropy(self.fc3(x), labels)


def last_state(start):
    coupling = tg.Tensor(runge_kutta.COUPLING)
    return ops.ForiLoop()(0, runge_kutta.STEPS, lambda _, state: runge_kutta.advanced(ops, state, coupling), start)


def next_token(weights, storage):
    """Return the function that gives a Llama's logits for a token after the context."""
    net = llama.Llama(LLAMA, weights)
    if storage != "float32":
        tg.quantize(net, storage)
    _, cache = net(tg.Tensor(networks.CONTEXT), net.empty_cache())
    return lambda token: net(token, cache)[0]


def loaded(net, weights):
    for key, parameter in net.parameters_and_names():
        path, _, last = key.rpartition(".")
        parameter.set_data(weights[f"{path}.{PYTORCH_NAMES.get(last, last)}"])
    return net


def adam_step(net):
    """Return the Cell whose call is one step of Adam on a network that returns its loss."""
    return nn.TrainOneStepCell(net, nn.Adam(net.trainable_params(), RATE, eps=ADAM_EPSILON))


def training_step(name, weights):
    if name in CONVNETS:
        net = nn.WithLossCell(loaded(sequence(CONVNETS[name]), weights), nn.CrossEntropyLoss())
        optimizer = nn.Momentum(net.trainable_params(), networks.MOMENTUM_RATES[name], networks.MOMENTUM)
        return nn.TrainOneStepCell(net, optimizer).set_train()
    if name in TRANSFORMERS:
        return adam_step(loaded(Tagger(TRANSFORMERS[name]), weights))
    if name in LSTMS:
        return adam_step(loaded(RecurrentLanguageModel(LSTMS[name]), weights))
    if name == "step_graph":
        return adam_step(loaded(GraphNetwork(weights), weights))
    if name == "step_transformer":
        return adam_step(nn.WithLossCell(loaded(TransformerLayer(weights), weights), nn.MSELoss()))
    return adam_step(nn.WithLossCell(loaded(Classifier(weights), weights), nn.CrossEntropyLoss()))


def build(name, weights):
    """Return the Cell or function whose call is one step, one batch or one token."""
    if name in networks.TRAINED:
        return training_step(name, weights)
    if name in networks.FILES:
        return nn.GraphCell(tg.load(networks.published_file(name)))
    if name in CONVNETS:
        return loaded(sequence(CONVNETS[name]), weights)
    if name in TRANSFORMERS:
        return loaded(Transformer(TRANSFORMERS[name]), weights)
    if name in LSTMS:
        return loaded(Recurrent(LSTMS[name]), weights)
    if name in networks.TOKENS:
        return next_token(weights, name.removeprefix("token_"))
    if name in runge_kutta.STARTS:
        return tg.jit(last_state)
    if name in networks.RUNGE_KUTTA:
        return tg.jit(tg.grad(lambda start: (last_state(start) ** 2).sum()))
    return resnet.with_weights(weights) if name == "resnet18" else gpt2.GPT2(GPT2, weights, CACHE_LENGTH)
