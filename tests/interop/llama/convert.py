"""Fetches SmolLM2-135M-Instruct from Hugging Face and writes it as the GGUF file that argv[1] names.

It uses llama.cpp's `gguf` library; llama.cpp's general converter would need PyTorch.
"""

import hashlib
import json
import os
import sys

import gguf
import numpy
import requests

HUB = os.environ.get("HF_ENDPOINT", "https://huggingface.co")
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
WEIGHTS_SHA256 = "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c"


def fetch(name):
    response = requests.get(f"{HUB}/{MODEL}/resolve/main/{name}", timeout=300)
    response.raise_for_status()
    return response.content


def tensors(safetensors):
    """Each weight by name. They are stored as bfloat16, the upper half of a float32."""
    start = 8 + int.from_bytes(safetensors[:8], "little")
    for name, entry in json.loads(safetensors[8:start]).items():
        if name != "__metadata__":
            first, end = (start + offset for offset in entry["data_offsets"])
            halves = numpy.frombuffer(safetensors[first:end], "<u2").astype(numpy.uint32)
            yield name, (halves << 16).view(numpy.float32).reshape(entry["shape"])


def interleave(weight, heads):
    """llama.cpp rotates neighbouring rows of a head, where the original pairs its two halves."""
    return weight.reshape(heads, 2, -1, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)


def add_shape(writer, config):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def add_tokenizer(writer, config):
    tokenizer = json.loads(fetch("tokenizer.json"))
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(json.loads(fetch("tokenizer_config.json"))["chat_template"])


def add_weights(writer, config):
    safetensors = fetch("model.safetensors")
    if hashlib.sha256(safetensors).hexdigest() != WEIGHTS_SHA256:
        sys.exit(f"error: The weights of {MODEL} are not the ones that this was written for.")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weight in tensors(safetensors):
        if name.endswith("q_proj.weight"):
            weight = interleave(weight, config["num_attention_heads"])
        elif name.endswith("k_proj.weight"):
            weight = interleave(weight, config["num_key_value_heads"])
        if weight.ndim > 1:
            weight = weight.astype(numpy.float16)
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), weight)


def main():
    config = json.loads(fetch("config.json"))
    writer = gguf.GGUFWriter(sys.argv[1], "llama")
    add_shape(writer, config)
    add_tokenizer(writer, config)
    add_weights(writer, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


main()
