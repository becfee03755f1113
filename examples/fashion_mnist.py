"""Train a small convolutional net on Fashion-MNIST.

The data comes from `apt-get install dataset-fashion-mnist`, or from any folder with the four IDX files.
"""

import argparse
import time
from pathlib import Path

import tensorgraph as ms
from tensorgraph import nn
from tensorgraph.dataset import FashionMnistDataset, transforms, vision


class ConvNet(nn.Cell):
    def __init__(self):
        super().__init__()
        self.features = nn.SequentialCell(
            nn.Conv2d(1, 32, 3),
            nn.BatchNorm2d(32),
            nn.ReLU(),
            nn.MaxPool2d(2, 2),
            nn.Conv2d(32, 64, 3),
            nn.BatchNorm2d(64),
            nn.ReLU(),
            nn.MaxPool2d(2, 2),
        )
        self.classifier = nn.SequentialCell(nn.Flatten(), nn.Dense(64 * 7 * 7, 128), nn.ReLU(), nn.Dense(128, 10))

    def construct(self, images):
        return self.classifier(self.features(images))


def load(folder, usage):
    data = FashionMnistDataset(folder, usage, shuffle=usage == "train")
    data = data.map([vision.Rescale(1 / 255, 0), vision.Normalize([0.286], [0.353]), vision.HWC2CHW()], "image")
    return data.map(transforms.TypeCast(ms.int32), "label").batch(100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default="/usr/share/datasets/fashion-mnist", metavar="FOLDER")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--device", choices=["CPU", "GPU"], default="CPU")
    options = parser.parse_args()
    if options.epochs < 1:
        parser.error("--epochs must be at least 1")
    try:
        train_data, test_data = load(options.data, "train"), load(options.data, "test")
    except (ValueError, RuntimeError) as error:
        parser.error(f"{error}; install dataset-fashion-mnist, or name a folder with --data")

    ms.set_device(options.device)
    ms.set_seed(0)
    net, loss_function = ConvNet(), nn.CrossEntropyLoss()
    rates = nn.cosine_decay_lr(0.0, 1e-3, options.epochs * len(train_data), 1, options.epochs * len(train_data))
    optimizer = nn.Adam(net.trainable_params(), rates)
    gradient = ms.value_and_grad(lambda images, labels: loss_function(net(images), labels), None, optimizer.parameters)

    @ms.jit
    def train_step(images, labels):
        loss, gradients = gradient(images, labels)
        optimizer(gradients)
        return loss

    @ms.jit
    def count_correct(images, labels):
        return (net(images).argmax(1) == labels).sum()

    for epoch in range(1, options.epochs + 1):
        start = time.perf_counter()
        net.set_train()
        loss = sum(train_step(images, labels).item() for images, labels in train_data) / len(train_data)
        net.set_train(False)
        correct = total = 0
        for images, labels in test_data:
            correct, total = correct + count_correct(images, labels).item(), total + len(labels)
        seconds = time.perf_counter() - start
        print(f"epoch {epoch}: loss {loss:.4f}, test accuracy {correct / total:.2%}, {seconds:.1f} s", flush=True)


if __name__ == "__main__":
    main()
