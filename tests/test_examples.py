"""The examples at toy size, with no download, and training steps against PyTorch's losses."""

import importlib
import json
import re

import ml_dtypes
import numpy as np
import pytest
from helpers import ROOT, check, counting, run_python, uniform
from PIL import Image
from safetensors.numpy import save_file

from tensorgraph import Tensor, quantize, set_seed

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


TINY_LLAMA = {
    "hidden_size": 24,
    "intermediate_size": 20,
    "num_hidden_layers": 2,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "vocab_size": 26,
    "rms_norm_eps": 1e-2,
    "rope_theta": 50,
    "tie_word_embeddings": True,
}


@pytest.fixture
def llama_weights(example):
    return shrunk(example("sequences").llama_shapes(TINY_LLAMA), {})


def llama_in_numpy(weights, tokens):
    weights = {name.removeprefix("model.").removesuffix(".weight"): x.astype(float) for name, x in weights.items()}

    def norm(name, x):
        return x / np.sqrt((x**2).mean(1, keepdims=True) + 1e-2) * weights[name]

    def heads(name, x):
        return (x @ weights[name].T).reshape(len(x), -1, 4).swapaxes(0, 1)

    def rotated(x):
        points = (x[..., :2] + 1j * x[..., 2:]) * np.exp(1j * np.outer(range(len(tokens)), [1, 50**-0.5]))
        return np.concatenate([points.real, points.imag], 2)

    x = weights["embed_tokens"][tokens]
    for block in ("layers.0", "layers.1"):
        q, k, v = (heads(f"{block}.self_attn.{kind}_proj", norm(f"{block}.input_layernorm", x)) for kind in "qkv")
        shares = np.tril(np.exp(rotated(q) @ rotated(k).repeat(3, 0).swapaxes(1, 2) / 2))
        attended = np.hstack(shares / shares.sum(2, keepdims=True) @ v.repeat(3, 0))
        x = x + attended @ weights[f"{block}.self_attn.o_proj"].T
        h = norm(f"{block}.post_attention_layernorm", x)
        gate, up = (h @ weights[f"{block}.mlp.{kind}_proj"].T for kind in ("gate", "up"))
        x = x + gate / (1 + np.exp(-gate)) * up @ weights[f"{block}.mlp.down_proj"].T
    return norm("norm", x) @ weights["embed_tokens"].T


def test_llama_with_a_cache_gives_the_logits_of_the_whole_text(example, llama_weights, mode):
    net, tokens = example("llama").Llama(TINY_LLAMA, llama_weights), [2, 0, 19, 7, 7, 25]
    want, cache = llama_in_numpy(llama_weights, tokens), net.empty_cache()
    for start, end in [(0, 3), (3, 4), (4, 6)]:
        logits, cache = net(Tensor(tokens[start:end]), cache)
        check(logits, want[end - 1], scale=5)
        assert [x.shape for pair in cache for x in pair] == [(2, end, 4)] * 4


def test_llama_generates_the_likeliest_tokens_until_the_end(example, llama_weights):
    llama, text = example("llama"), [2, 0, 19]
    for _ in range(5):
        text.append(int(llama_in_numpy(llama_weights, text)[-1].argmax()))
    net, prompt, answer = llama.Llama(TINY_LLAMA, llama_weights), text[:3], text[3:]
    assert list(llama.generate(net, prompt, 5)) == answer
    assert list(llama.generate(net, prompt, 5, end=answer[-1])) == answer[: answer.index(answer[-1])]


@pytest.mark.parametrize("change", [{"tie_word_embeddings": False}, {"rope_scaling": {"factor": 8}}])
def test_llama_refuses_a_config_that_it_would_misread(example, llama_weights, change):
    with pytest.raises(ValueError, match="tied embeddings"):
        example("llama").Llama(TINY_LLAMA | change, llama_weights)


def test_a_quantized_llama_has_the_perplexity_of_its_weights_and_takes_lora(example, llama_weights, mode):
    llama, tokens = example("llama"), [2, 0, 19, 7, 25]
    net = quantize(llama.Llama(TINY_LLAMA, llama_weights), "int4")
    logits = llama_in_numpy({name: x.asnumpy() for name, x in net.parameters_and_names()}, tokens)[:-1]
    loss = np.mean(np.log(np.exp(logits).sum(1)) - logits[range(4), tokens[1:]])
    assert llama.perplexity(net, tokens) == pytest.approx(np.exp(loss), rel=1e-4)
    set_seed(0)
    llama.add_lora(net, rank=2)
    first, *_, last = llama.fine_tune(net, [(tokens[:1], tokens[1:])], 15, rate=0.02)
    assert first == pytest.approx(loss, rel=1e-5)
    assert last < 0.9 * first


def test_lora_lowers_the_loss_and_leaves_the_base_weights(example, llama_weights, mode):
    llama, examples = example("llama"), [([2, 0, 19], [7, 25]), ([4, 1], [9, 9, 3, 25])]
    net = llama.Llama(TINY_LLAMA, llama_weights)
    base = dict(net.parameters_and_names())
    set_seed(0)
    llama.add_lora(net, rank=2)

    (prompt, answer), *_ = examples
    logits = llama_in_numpy(llama_weights, prompt + answer)[len(prompt) - 1 : -1]
    untrained = np.mean(np.log(np.exp(logits).sum(1)) - logits[range(len(answer)), answer])
    assert next(llama.fine_tune(net, examples[:1], 1, rate=0.02)) == pytest.approx(untrained, rel=1e-5)
    losses = list(llama.fine_tune(net, examples, 15, rate=0.02))
    assert losses[-1] < 0.9 * losses[0]
    assert len(net.trainable_params()) == 8
    for name, parameter in base.items():
        np.testing.assert_array_equal(parameter.asnumpy(), llama_weights[f"model.{name}"])


def test_llama_script_reads_a_folder_of_bfloat16_weights(example, llama_weights, tmp_path):
    from tokenizers import Tokenizer, models, pre_tokenizers

    weights = {name: array.astype(ml_dtypes.bfloat16) for name, array in llama_weights.items()}
    save_file(weights, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps(TINY_LLAMA))
    tokenizer = Tokenizer(models.WordLevel({chr(97 + number): number for number in range(26)}, unk_token="z"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(tmp_path / "tokenizer.json"))

    first = llama_in_numpy(weights, tokenizer.encode(example("llama").PROMPT.format("c a t")).ids)[-1].argmax()
    output = run_python("examples/llama.py", "c a t", "--model", tmp_path, "--tokens", "2", "--epochs", "1", "--eager")
    assert re.match(rf"> c a t\n{chr(97 + first)} \w\n.*\nepoch 1: loss [\d.]+\n> c a t\n\w \w\n", output)


def tiny_resnet(example, folder):
    weights = shrunk(example("networks").resnet18(), {64: 2, 128: 4, 256: 8, 512: 16, 1000: 6})
    save_file(weights, folder / "model.safetensors")
    settings = {"input_size": [3, 32, 32], "crop_pct": 0.9, "mean": [0.5] * 3, "std": [0.25] * 3}
    (folder / "config.json").write_text(json.dumps({"pretrained_cfg": settings}))
    return weights, settings


def test_from_a_folder_of_images_to_a_deployed_model(example, tmp_path):
    tiny_resnet(example, tmp_path)
    for number in range(20):
        (folder := tmp_path / "images" / ("dark", "light")[number % 2]).mkdir(parents=True, exist_ok=True)
        pixels = uniform((40, 30 + number, 3), 0, 100, "uint8", number) + np.uint8(number % 2 * 150)
        Image.fromarray(pixels).save(folder / f"{number}.JPG")
    arguments = tmp_path / "images", "--model", tmp_path, "--out", tmp_path / "out", "--epochs", 1, "--batch", 4
    text = run_python("examples/fine_tune.py", *map(str, arguments))
    accuracy, right = re.search(r"'accuracy': ([\d.]+).* classifies (\d) of 4", text, re.DOTALL).groups()
    assert float(accuracy) == int(right) / 4
    assert json.loads((tmp_path / "out" / "classes.json").read_text()) == ["dark", "light"]
    assert b"eval/accuracy" in next((tmp_path / "out" / "curves").iterdir()).read_bytes()


def test_resnet(example, tmp_path):
    weights, settings = tiny_resnet(example, tmp_path)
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


@pytest.mark.parametrize("name", ["stream_requests", "stream_steps"])
def test_a_stream_never_repeats_a_length(name, example):
    _, calls = example("streams").weights_and_calls(name)
    rows, lengths = np.transpose([tokens.shape for tokens, *_ in calls])
    assert len(set(lengths)) == len(calls) > 100
    assert np.diff(rows).all() if name == "stream_steps" else set(rows) == {1}


def test_benchmark_times_one_stream():
    arguments = "examples/benchmarks/run.py", "stream_tokens", "--contenders", "tensorgraph"
    output = run_python(*arguments, BENCHMARK_SIZES="rehearsal")
    assert re.findall(r"^\| (\w+) +\| tensorgraph \| [\d.,]+ +\| [\d.,]+ ", output, re.MULTILINE) == ["stream_tokens"]
    assert re.search(r"traces [1-9]\d* times, 0 of them after call 10. A call at a new size takes [\d.]+ ", output)


def test_benchmark_gives_ratios_only_between_streams_that_agree(example):
    def figures(mean, median, answer):
        counts = {"traces": 2, "late_traces": 0, "new_over_repeated": 1.1}
        return {"mean": mean, "median": median, "answers": [1.0, answer], "version": "1"} | counts

    results = {"device": "CPU", "cores": 2}
    for name, answer in [("stream_tokens", 2.0), ("stream_steps", 2.1)]:
        found = {"tensorgraph": figures(0.002, 0.001, 2.0), "eager torch": figures(0.003, 0.004, answer)}
        example("run").record_stream(results, name, found | {"torch.compile": {"failure": "No compiler"}})
    assert results["errors"] == {"stream_steps": {"eager torch": "its results differ from ours by 0.048"}}
    text = re.sub(" +", " ", example("tables").as_markdown(results))
    assert "| stream_tokens | tensorgraph | 2 | 1 | 1.50 | 4.00 |" in text
    assert "| stream_steps | tensorgraph | 2 | 1 | | |" in text
    assert "stream_tokens: torch.compile is unavailable. No compiler" in text


def test_first_step_is_timed_with_a_warm_cache():
    output = run_python("examples/benchmarks/first_step.py", "--layers", "1", "--width", "32", "--runs", "1")
    empty, warm = map(int, re.findall(r"(\d+) kernels compiled", output))
    assert empty > warm == 0


def test_benchmark_shows_each_whole_network_beside_its_fastest_peer(example):
    steady = {
        "tensorgraph": {"lstm": 0.004, "unet": 0.002, "token_int4": 0.005},
        "eager tensorgraph": {"lstm": 0.001},
        "eager torch": {"lstm": 0.003, "unet": 0.016},
        "OpenVINO": {"lstm": 0.002},
    }
    results = {"device": "CPU", "cores": 2, "steady": steady, "first": steady}
    text = re.sub(" +", " ", example("tables").as_markdown(results))
    assert "| unet | 2 | eager torch | 16 | 8.00 |\n| lstm | 4 | OpenVINO | 2 | 0.50 |" in text
    assert "| token_int4 | 5 | | | |" in text
    assert "Inference: geometric mean 2.00, least 0.50." in text
