"""The networks as a MindSpore user would write them."""

import sys
from pathlib import Path

from networks import ADAM_EPSILON, CACHE_LENGTH, GPT2, HEADS, RATE

from tensorgraph import nn, ops

sys.path.insert(0, str(Path(__file__).parent.parent))
import gpt2
import resnet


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


class Transformer(nn.Cell):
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


def build(name, weights):
    """Return the Cell whose call is one step, one image or one token."""
    if name == "resnet18":
        return resnet.with_weights(weights)
    if name == "gpt2_token":
        return gpt2.GPT2(GPT2, weights, CACHE_LENGTH)
    net, loss = (
        (Transformer(weights), nn.MSELoss())
        if "attend.bias" in weights
        else (Classifier(weights), nn.CrossEntropyLoss())
    )
    for parameter in net.get_parameters():
        parameter.set_data(weights[resnet.pytorch_name(parameter)])
    return nn.TrainOneStepCell(nn.WithLossCell(net, loss), nn.Adam(net.trainable_params(), RATE, eps=ADAM_EPSILON))
