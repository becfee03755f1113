"""Fit a small network in both modes, then show its gradient, its fused kernels and the speed-up."""

import argparse
import statistics
import time

import numpy as np

import tensorgraph as tg
from tensorgraph import Parameter, Tensor, nn, ops


class Layer(nn.Cell):
    def __init__(self, inputs, outputs, random):
        super().__init__()
        self.weight = Parameter(Tensor(random.normal(0, inputs**-0.5, (inputs, outputs)), tg.float32))
        self.bias = Parameter(Tensor(random.normal(0, 0.5, outputs), tg.float32))

    def construct(self, x):
        return x @ self.weight + self.bias


class Network(nn.Cell):
    def __init__(self):
        super().__init__()
        random = np.random.default_rng(0)
        self.hidden = Layer(1, 64, random)
        self.output = Layer(64, 1, random)

    def construct(self, x):
        return self.output(ops.tanh(self.hidden(x)))


class TrainStep(nn.Cell):
    """One step of gradient descent with momentum: forward, backward and update."""

    def __init__(self, network):
        super().__init__()
        self.network = network
        self.weights = tg.ParameterTuple(network.trainable_params())
        self.velocities = self.weights.clone("velocity", "zeros")

    def loss(self, x, y):
        return ((self.network(x) - y) ** 2).mean()

    def construct(self, x, y):
        loss, gradients = tg.value_and_grad(self.loss, None, self.weights)(x, y)
        for weight, velocity, gradient in zip(self.weights, self.velocities, gradients, strict=True):
            ops.assign_sub(weight, 0.02 * ops.assign(velocity, 0.95 * velocity + gradient))
        return loss


class Softmax(nn.Cell):
    def construct(self, x):
        weights = ops.exp(x - x.max(axis=-1, keepdims=True))
        return weights / weights.sum(axis=-1, keepdims=True)


def time_calls(cell, arguments, count):
    """Return the median seconds of a call, and the last result."""
    times = []
    for _ in range(count):
        start = time.perf_counter()
        result = cell(*arguments)
        times.append(time.perf_counter() - start)
    return statistics.median(times), result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1000)
    steps = parser.parse_args().steps
    modes = {"eager": tg.PYNATIVE_MODE, "graph": tg.GRAPH_MODE}

    print(f"Fitting sin(x) with {steps} steps")
    points = np.linspace(-3, 3, 1024, dtype=np.float32)[:, None]
    data, seconds = (Tensor(points), Tensor(np.sin(points))), {}
    for name, mode in modes.items():
        tg.set_context(mode=mode)
        network = Network()
        seconds[name], loss = time_calls(TrainStep(network), data, steps)
        print(f"  {name} mode: loss {loss:.5f}, {seconds[name] * 1e3:.3f} ms a step")
    print(f"  speed-up {seconds['eager'] / seconds['graph']:.1f}x")

    print("\nThe network's gradient should be near cos(x)")
    x = Tensor([[-2.0], [-1.0], [0.0], [1.0], [2.0]])
    print("  gradient", ops.GradOperation()(network)(x).asnumpy().ravel().round(2))
    print("  cos(x)  ", ops.cos(x).asnumpy().ravel().round(2))

    print("\nThe kernels of that gradient")
    print(*tg.explain(ops.GradOperation()(network), x).kernels, sep="\n\n")

    print("\nA softmax written by hand is one kernel")
    scores, softmax = Tensor(np.random.default_rng(0).standard_normal((4000, 1000), np.float32)), Softmax()
    print(*tg.explain(softmax, scores).kernels)
    for name, mode in modes.items():
        tg.set_context(mode=mode)
        seconds[name], _ = time_calls(softmax, [scores], 50)
        print(f"  {name} mode: {seconds[name] * 1e3:.2f} ms")
    print(f"  speed-up {seconds['eager'] / seconds['graph']:.1f}x\n\n{tg.stats()}")


if __name__ == "__main__":
    main()
