"""Classify an image with ResNet-18."""

import argparse
import json
from pathlib import Path

import numpy as np
from pretrained import file_of, weights_of

import tensorgraph as tg
from tensorgraph import Tensor, nn, ops

PYTORCH_NAMES = {"gamma": "weight", "beta": "bias", "moving_mean": "running_mean", "moving_variance": "running_var"}


def convolution(inputs, outputs, size, stride):
    return nn.Conv2d(inputs, outputs, size, stride, "pad", size // 2, weight_init="zeros")


class Block(nn.Cell):
    def __init__(self, inputs, outputs, stride):
        super().__init__()
        self.conv1, self.bn1 = convolution(inputs, outputs, 3, stride), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = convolution(outputs, outputs, 3, 1), nn.BatchNorm2d(outputs)
        shortcut = [convolution(inputs, outputs, 1, stride), nn.BatchNorm2d(outputs)] if stride > 1 else []
        self.downsample = nn.SequentialCell(shortcut)

    def construct(self, x):
        return ops.relu(self.bn2(self.conv2(ops.relu(self.bn1(self.conv1(x))))) + self.downsample(x))


class ResNet18(nn.Cell):
    def __init__(self, width=64, classes=1000):
        super().__init__()
        self.conv1, self.bn1 = convolution(3, width, 7, 2), nn.BatchNorm2d(width)
        self.pool = nn.MaxPool2d(3, 2, "pad", 1)
        stages = [(width, width, 1), *((width << n, 2 * width << n, 2) for n in range(3))]
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.SequentialCell(Block(inputs, outputs, stride), Block(outputs, outputs, 1))
            for inputs, outputs, stride in stages
        )
        self.fc = nn.Dense(8 * width, classes)

    def construct(self, x):
        x = self.pool(ops.relu(self.bn1(self.conv1(x))))
        return self.fc(self.layer4(self.layer3(self.layer2(self.layer1(x)))).mean((2, 3)))


def pytorch_name(parameter):
    path, _, last = parameter.name.rpartition(".")
    return f"{path}.{PYTORCH_NAMES.get(last, last)}"


def with_weights(weights):
    """Return the network that has these arrays, which are named as in PyTorch."""
    net = ResNet18(len(weights["conv1.weight"]), len(weights["fc.bias"]))
    for parameter in net.get_parameters():
        parameter.set_data(weights[pytorch_name(parameter)])
    return net


def prepared(path, settings):
    """Return the middle of an image as a batch of one, as the model was trained to see it."""
    from PIL import Image, ImageOps

    size = settings["input_size"][-1]
    whole = round(size / settings["crop_pct"])
    with Image.open(path) as image:
        pixels = np.asarray(ImageOps.fit(image.convert("RGB"), (whole, whole), Image.Resampling.BICUBIC)) / 255
    middle = slice((whole - size) // 2, (whole + size) // 2)
    return Tensor(((pixels[middle, middle] - settings["mean"]) / settings["std"]).transpose(2, 0, 1)[None], tg.float32)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image")
    parser.add_argument("--model", default="timm/resnet18.a1_in1k", help="a hub repository or a folder")
    parser.add_argument("--labels", help="a text file with the name of one class on each line")
    parser.add_argument("--device", choices=["CPU", "GPU"], default="CPU")
    options = parser.parse_args()

    tg.set_context(mode=tg.GRAPH_MODE, device_target=options.device)
    settings = json.loads(Path(file_of(options.model, "config.json")).read_text())["pretrained_cfg"]
    logits = with_weights(weights_of(options.model))(prepared(options.image, settings))[0]
    if options.labels:
        labels = Path(options.labels).read_text().splitlines()
    elif Path(options.model).is_dir():
        labels = [f"class {number}" for number in range(len(logits))]
    else:  # timm's repositories do not name ImageNet's classes.
        names = json.loads(Path(file_of("microsoft/resnet-50", "config.json")).read_text())["id2label"]
        labels = [names[str(number)] for number in range(len(logits))]
    for probability, number in zip(*ops.topk(ops.softmax(logits), 5), strict=True):
        print(f"{probability.item():6.1%}  {labels[number]}")


if __name__ == "__main__":
    main()
