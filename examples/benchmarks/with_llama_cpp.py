"""A Llama's token in llama.cpp, through its C interface. Its cache has the default type, float16."""

import logging

import gguf_export
import llama_cpp
import numpy as np
from contenders import CORES
from networks import CACHE_LENGTH, CONTEXT, TOKENS
from runtimes import from_numpy, scratch_path, to_numpy, wait
from sequences import LLAMA

__all__ = ["VERSION", "from_numpy", "networks", "to_numpy", "wait"]

VERSION = llama_cpp.__version__
STORAGE = dict(zip(TOKENS, ["F32", "BF16", "Q8_0", "Q4_0"], strict=True))
logging.getLogger("llama-cpp-python").setLevel(logging.ERROR)
llama_cpp.llama_backend_init()


def logits_after(context, tokens):
    array = (llama_cpp.llama_token * len(tokens))(*tokens)  # It must outlive the batch, which only points to it.
    if status := llama_cpp.llama_decode(context, llama_cpp.llama_batch_get_one(array, len(tokens))):
        raise RuntimeError(f"llama_decode returned {status}")
    return np.ctypeslib.as_array(llama_cpp.llama_get_logits_ith(context, -1), [LLAMA["vocab_size"]])


def networks(name, weights):
    gguf_export.write(path := scratch_path(f"{name}.gguf"), weights(), STORAGE[name])
    if not (model := llama_cpp.llama_model_load_from_file(bytes(path), llama_cpp.llama_model_default_params())):
        raise RuntimeError(f"llama.cpp cannot load {path}")
    settings = llama_cpp.llama_context_default_params()
    settings.n_ctx, settings.n_threads, settings.n_threads_batch = CACHE_LENGTH, CORES, CORES
    context = llama_cpp.llama_init_from_model(model, settings)
    logits_after(context, CONTEXT)

    def next_token(token):
        llama_cpp.llama_memory_seq_rm(llama_cpp.llama_get_memory(context), 0, len(CONTEXT), -1)  # The last call's.
        return logits_after(context, token)

    yield next_token
