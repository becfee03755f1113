"""Compare the logits of the GPT-2 and ResNet-18 examples with those of transformers and timm."""

import sys
from pathlib import Path

import numpy as np
import timm
import torch
import transformers

import tensorgraph as tg

sys.path.insert(0, str(Path(__file__).parent.parent))
import gpt2
import resnet
from pretrained import weights_of

LANGUAGE, VISION, TOLERANCE = "distilbert/distilgpt2", "timm/resnet18.a1_in1k", 1e-3

tg.set_context(mode=tg.GRAPH_MODE)
torch.set_grad_enabled(False)

tokens = transformers.AutoTokenizer.from_pretrained(LANGUAGE)(
    "A compiler turns a network into a few fused kernels."
).input_ids
want = transformers.AutoModelForCausalLM.from_pretrained(LANGUAGE).eval()(torch.tensor([tokens])).logits[0, 3:].numpy()
net = gpt2.load(LANGUAGE, 64)
pieces = [(tokens[:4], 0), *(([token], place) for place, token in enumerate(tokens[4:], 4))]
errors = {LANGUAGE: abs(np.stack([net(*map(tg.Tensor, piece)).asnumpy() for piece in pieces]) - want).max()}

images = np.random.default_rng(0).standard_normal((2, 3, 224, 224), np.float32)
want = timm.create_model(f"hf-hub:{VISION}", pretrained=True).eval()(torch.tensor(images)).numpy()
errors[VISION] = abs(resnet.with_weights(weights_of(VISION))(tg.Tensor(images)).asnumpy() - want).max()

for name, error in errors.items():
    print(f"{name}: the logits differ by at most {error:.1e}")
sys.exit(int(max(errors.values()) > TOLERANCE))
