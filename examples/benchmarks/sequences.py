"""The sizes of the networks that read sequences, and the shapes of their weights."""

from typing import NamedTuple

from weights import layer, sized, transformer

PADDING, IGNORED = 0, -100  # The token and the label that fill a row up to the longest of its batch.
LLAMA = {  # As SmolLM2-135M.
    "hidden_size": sized(576, 576, 36),
    "intermediate_size": sized(1536, 1536, 48),
    "num_hidden_layers": sized(30, 30, 1),
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "vocab_size": sized(49152, 49152, 50),
    "rms_norm_eps": 1e-5,
    "rope_theta": 100_000,
    "tie_word_embeddings": True,
}


class TransformerSizes(NamedTuple):
    layers: int
    width: int
    vocabulary: int
    length: int  # The most tokens in a row.
    head_width: int = 32
    hides: str | None = None  # From attention: "padding" or "future".
    classes: int = 0  # One that is trained ends in a classifier of each token.


class LSTMSizes(NamedTuple):
    layers: int
    width: int
    vocabulary: int = 0  # Of a language model.


BERT = TransformerSizes(layers=6, width=384, vocabulary=30522, length=512, hides="padding")
TRANSFORMERS = {
    "bert_sentence": BERT,
    "bert_batch": BERT,
    "causal_2048": TransformerSizes(layers=2, width=256, vocabulary=2000, length=2048, head_width=64, hides="future"),
    "step_gpt": TransformerSizes(layers=4, width=192, vocabulary=2000, length=128, hides="future", classes=2000),
}
LSTMS = {"lstm": LSTMSizes(layers=2, width=256), "step_lstm": LSTMSizes(layers=2, width=200, vocabulary=2000)}


def transformer_shapes(sizes):
    shapes = {"tokens.weight": (sizes.vocabulary, sizes.width), "places.weight": (sizes.length, sizes.width)}
    shapes |= layer("norm", sizes.width)
    for number in range(sizes.layers):
        shapes |= {f"blocks.{number}.{name}": shape for name, shape in transformer(sizes.width).items()}
    return shapes | layer("classify", sizes.classes, sizes.width) if sizes.classes else shapes


def lstm_shapes(sizes):
    matrix, vector = (4 * sizes.width, sizes.width), (4 * sizes.width,)
    block = {"weight_ih": matrix, "weight_hh": matrix, "bias_ih": vector, "bias_hh": vector}
    shapes = {f"lstm.{name}_l{number}": shape for number in range(sizes.layers) for name, shape in block.items()}
    if sizes.vocabulary:
        shapes |= {"tokens.weight": (sizes.vocabulary, sizes.width)} | layer("classify", sizes.vocabulary, sizes.width)
    return shapes


def llama_shapes(config: dict) -> dict[str, tuple]:
    """Return the shapes of a Llama's weights, under the names that its checkpoints use."""
    width, inner = config["hidden_size"], config["intermediate_size"]
    shared = width // config["num_attention_heads"] * config["num_key_value_heads"]
    block = {
        "input_layernorm": (width,),
        "self_attn.q_proj": (width, width),
        "self_attn.k_proj": (shared, width),
        "self_attn.v_proj": (shared, width),
        "self_attn.o_proj": (width, width),
        "post_attention_layernorm": (width,),
        "mlp.gate_proj": (inner, width),
        "mlp.up_proj": (inner, width),
        "mlp.down_proj": (width, inner),
    }
    shapes = {"embed_tokens": (config["vocab_size"], width), "norm": (width,)}
    for number in range(config["num_hidden_layers"]):
        shapes |= {f"layers.{number}.{name}": shape for name, shape in block.items()}
    return {f"model.{name}.weight": shape for name, shape in shapes.items()}
