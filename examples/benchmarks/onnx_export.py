"""Write the PyTorch form of a network as an ONNX file: onnx_export.py NAME FILE."""

import sys
import warnings

import networks_in_torch
import torch
from networks import weights_and_data


class Network(torch.nn.Module):
    def __init__(self, name, weights):
        super().__init__()
        weights = {key: torch.tensor(array) for key, array in weights.items()}
        self.function = networks_in_torch.inference(name, weights, torch.contiguous_format)

    def forward(self, x):
        return self.function(x)


@torch.no_grad()
def main(name, path):
    weights, (x,) = weights_and_data(name)
    with warnings.catch_warnings(action="ignore"):  # They tell that the file suits only this shape.
        torch.onnx.export(Network(name, weights), (torch.tensor(x),), path, input_names=["x"], dynamo=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
