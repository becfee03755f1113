"""Finding a published model's files."""

from pathlib import Path

import ml_dtypes  # noqa: F401  (It teaches NumPy bfloat16, in which many models are stored.)
from safetensors.numpy import load_file


def file_of(model, name):
    """Return the path of a file in a folder, or in a repository of the Hugging Face hub."""
    if Path(model).is_dir():
        return str(Path(model) / name)
    from huggingface_hub import hf_hub_download

    return hf_hub_download(model, name)


def weights_of(model):
    """Return a model's arrays by name."""
    return load_file(file_of(model, "model.safetensors"))
