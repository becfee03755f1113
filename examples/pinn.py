"""Solve a damped oscillator, u'' + 2 d u' + w^2 u = 0 with u(0) = 1 and u'(0) = 0, with a physics-informed network."""

import argparse

import numpy as np

import tensorgraph as tg
from tensorgraph import Tensor, nn

DAMPING, FREQUENCY, END = 0.5, 4.0, 3.0


class Solution(nn.Cell):
    def __init__(self, width=32):
        super().__init__()
        layers = [nn.Dense(1, width), nn.Tanh(), nn.Dense(width, width), nn.Tanh(), nn.Dense(width, 1)]
        self.layers = nn.SequentialCell(layers)

    def construct(self, t):
        return 1 + t.tanh() ** 2 * self.layers(2 * t - END)  # The initial conditions hold by construction.


def exact(t):
    ringing = np.sqrt(FREQUENCY**2 - DAMPING**2)
    return np.exp(-DAMPING * t) * (np.cos(ringing * t) + DAMPING / ringing * np.sin(ringing * t))


def plot(path, t, found):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 3.5), layout="constrained")
    axes = figure.subplots(subplot_kw={"xlabel": "t", "ylabel": "u"})
    axes.plot(t, exact(t), label="exact", linewidth=4, alpha=0.4)
    axes.plot(t, found, "--", label="network")
    axes.legend()
    figure.savefig(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--plot", default="pinn.png", help="the picture to write")
    parser.add_argument("--device", choices=["CPU", "GPU"], default="CPU")
    options = parser.parse_args()

    tg.set_context(mode=tg.GRAPH_MODE, device_target=options.device)
    tg.set_seed(0)
    u = Solution()
    velocity = tg.grad(u)  # Each point's u depends on its own t alone.
    acceleration = tg.grad(velocity)
    optimizer = nn.Adam(u.trainable_params(), nn.CosineDecayLR(1e-5, 1e-2, options.steps))

    def residual(t):
        return ((acceleration(t) + 2 * DAMPING * velocity(t) + FREQUENCY**2 * u(t)) ** 2).mean()

    @tg.jit
    def step(t):
        loss, gradients = tg.value_and_grad(residual, None, optimizer.parameters)(t)
        optimizer(gradients)
        return loss

    points = Tensor(np.linspace(0, END, 128)[:, None], tg.float32)
    for _ in range(options.steps):
        loss = step(points)
    t = np.linspace(0, END, 500)
    found = u(Tensor(t[:, None], tg.float32)).asnumpy()[:, 0]
    plot(options.plot, t, found)
    print(f"residual {loss.item():.2e}; largest error {abs(found - exact(t)).max():.2e}; wrote {options.plot}")


if __name__ == "__main__":
    main()
