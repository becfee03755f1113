"""The examples at toy size, with no download, and training steps against PyTorch's losses."""

import importlib
import json
import re

import numpy as np
import pytest
from helpers import ROOT, check, counting, run_python, uniform
from safetensors.numpy import save_file

from tensorgraph import Tensor

# Recorded from examples/benchmarks/networks_in_torch.py under PyTorch 2.13.0.
PYTORCH_LOSSES = {
    "step_mlp": [2.32303, 2.03892, 1.79213, 1.53678, 1.26052, 0.96839, 0.68047, 0.42825, 0.23741, 0.11536],
    "step_lenet": [2.31082, 2.29056, 2.27715, 2.2661, 2.25339, 2.24008, 2.22641, 2.21443, 2.2057, 2.19844],
    "step_transformer": [2.05661, 1.98949, 1.93199, 1.87847, 1.82619, 1.77419, 1.72244, 1.67115, 1.62044, 1.57028],
}


@pytest.fixture
def example(monkeypatch):
    for folder in ("examples", "examples/benchmarks"):
        monkeypatch.syspath_prepend(ROOT / folder)
    return importlib.import_module


@pytest.mark.parametrize("name", PYTORCH_LOSSES)
def test_ten_adam_steps_give_pytorch_s_losses(name, mode, example):
    weights, data = example("networks").weights_and_data(name)
    step = example("networks_in_tensorgraph").build(name, weights)
    losses = [step(*map(Tensor, data)).item() for _ in range(10)]
    np.testing.assert_allclose(losses, PYTORCH_LOSSES[name], rtol=2e-4)


def shrunk(shapes, extents):
    return {
        name: uniform([extents.get(extent, extent) for extent in shape], 0.2 if "var" in name else -0.5, 0.5, seed=seed)
        for seed, (name, shape) in enumerate(shapes.items())
    }


def gpt2_in_numpy(weights, tokens, heads):
    def layer(name, x):
        scale, shift = (weights[f"{name}.{part}"].astype(float) for part in ("weight", "bias"))
        if scale.ndim == 2:
            return x @ scale + shift
        return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5) * scale + shift

    x = weights["wte.weight"][tokens].astype(float) + weights["wpe.weight"][: len(tokens)]
    for block in ("h.0", "h.1"):
        q, k, v = (
            layer(f"{block}.attn.c_attn", layer(f"{block}.ln_1", x)).reshape(len(x), 3, heads, -1).transpose(1, 2, 0, 3)
        )
        shares = np.tril(np.exp(q @ k.swapaxes(1, 2) / np.sqrt(q.shape[2])))
        x = x + layer(f"{block}.attn.c_proj", np.hstack(shares / shares.sum(2, keepdims=True) @ v))
        h = layer(f"{block}.mlp.c_fc", layer(f"{block}.ln_2", x))
        x = x + layer(f"{block}.mlp.c_proj", h / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (h + 0.044715 * h**3))))
    return layer("ln_f", x) @ weights["wte.weight"].T


def test_gpt2(example, tmp_path, graph_mode):
    from tokenizers import Tokenizer, models, pre_tokenizers

    weights = shrunk(example("networks").gpt2(), {768: 8, 2304: 24, 3072: 32, 50257: 26, 1024: 16})
    save_file(weights, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(
        json.dumps({"n_embd": 8, "n_head": 2, "n_layer": 2, "layer_norm_epsilon": 1e-5})
    )
    tokenizer = Tokenizer(models.WordLevel({chr(97 + number): number for number in range(26)}))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(tmp_path / "tokenizer.json"))

    net, tokens = example("gpt2").load(tmp_path, 12), [2, 0, 19, 7, 7, 25]
    want = gpt2_in_numpy(weights, tokens, 2)
    with counting() as grown:
        check(net(Tensor(tokens[:3]), Tensor(0)), want[2], scale=5)
        for place in range(3, 6):
            check(net(Tensor([tokens[place]]), Tensor(place)), want[place], scale=5)
    assert grown["traces"] == 2
    with pytest.raises(IndexError, match="index 12"):
        net(Tensor([0]), Tensor(12))
    output = run_python("examples/gpt2.py", "c a t", "--model", str(tmp_path), "--tokens", "5", "--temperature", "0")
    assert re.fullmatch(rf"c a t {chr(97 + want[2].argmax())}( \w){{4}}\n\d+ tokens per second; 2 traces", output)


def test_resnet(example, tmp_path):
    from PIL import Image

    weights = shrunk(example("networks").resnet18(), {64: 2, 128: 4, 256: 8, 512: 16, 1000: 6})
    save_file(weights, tmp_path / "model.safetensors")
    settings = {"input_size": [3, 32, 32], "crop_pct": 0.9, "mean": [0.5] * 3, "std": [0.25] * 3}
    (tmp_path / "config.json").write_text(json.dumps({"pretrained_cfg": settings}))
    Image.fromarray(uniform((40, 50, 3), 0, 255, "uint8")).save(image := tmp_path / "image.png")

    resnet = example("resnet")
    logits = resnet.with_weights(weights)(resnet.prepared(image, settings)).asnumpy()[0]  # In NumPy, being small.
    found = re.findall(r"([\d.]+)%  class (\d)", run_python("examples/resnet.py", str(image), "--model", str(tmp_path)))
    assert [int(number) for _, number in found] == np.argsort(-logits)[:5].tolist()
    assert float(found[0][0]) == pytest.approx(100 * np.exp(logits).max() / np.exp(logits).sum(), abs=0.06)


def test_physics_informed_network(tmp_path):
    output = run_python("examples/pinn.py", "--steps", "6000", "--plot", str(tmp_path / "u.png"))
    assert float(re.search(r"largest error (\S+);", output)[1]) < 0.02
    assert (tmp_path / "u.png").read_bytes().startswith(b"\x89PNG")
