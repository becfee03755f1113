"""An ONNX graph in plain records."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np


class Step(NamedTuple):
    """One node. An absent input or output has the empty name."""

    operator: str
    name: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any]


class Input(NamedTuple):
    """What a graph takes. An extent that is not fixed is None, and so is an unknown shape."""

    name: str
    dtype: np.dtype
    shape: tuple[int | None, ...] | None


class Graph(NamedTuple):
    """What `load` returns, and `nn.GraphCell` runs."""

    inputs: list[Input]
    outputs: list[str]
    steps: list[Step]
    initializers: dict[str, np.ndarray]
    opset: int

    def __repr__(self) -> str:
        return f"<ONNX graph of {len(self.steps)} nodes, from {[x.name for x in self.inputs]} to {self.outputs}>"

    def all_steps(self) -> list[Step]:
        """Return the steps, with those of the branches and of the loops' bodies."""
        bodies = [x for step in self.steps for x in step.attributes.values() if isinstance(x, Graph)]
        return [*self.steps, *(step for body in bodies for step in body.all_steps())]
