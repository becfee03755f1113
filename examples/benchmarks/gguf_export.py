"""Write a Llama's weights as a GGUF file, for llama.cpp."""

import gguf
from networks import CACHE_LENGTH
from sequences import LLAMA

HEAD_WIDTH = LLAMA["hidden_size"] // LLAMA["num_attention_heads"]


def interleaved(weight):
    """Reorder each head's rows: llama.cpp rotates neighbouring features, where we pair those of the two halves."""
    return weight.reshape(-1, 2, HEAD_WIDTH // 2, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)


def write(path, weights, storage):
    """Store every matrix in the type that GGUF names `storage`, and the vectors in float32."""
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(CACHE_LENGTH)
    writer.add_embedding_length(LLAMA["hidden_size"])
    writer.add_feed_forward_length(LLAMA["intermediate_size"])
    writer.add_block_count(LLAMA["num_hidden_layers"])
    writer.add_head_count(LLAMA["num_attention_heads"])
    writer.add_head_count_kv(LLAMA["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(LLAMA["rms_norm_eps"])
    writer.add_rope_freq_base(LLAMA["rope_theta"])
    writer.add_vocab_size(LLAMA["vocab_size"])
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, LLAMA["num_hidden_layers"])
    for key, weight in weights.items():
        if key.endswith(("q_proj.weight", "k_proj.weight")):
            weight = interleaved(weight)
        kind = gguf.GGMLQuantizationType[storage if weight.ndim == 2 else "F32"]
        writer.add_tensor(names.get_name(key, [".weight"]), gguf.quantize(weight, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
