"""llama.cpp's own benchmark of batches, built for this CPU, on a shape with random weights.

It is spared all but the model's arithmetic: the prompt's fixed start, text, and choosing a token.
All its sentences have one length, so its batch is full to the end.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from bench.decoders.shapes import FOLDER, Shape
from lenbeam._util import machine
from tests.support.paths import ROOT

SOURCE = ROOT / "build" / "llama.cpp"
PROGRAM = SOURCE / "build" / "bin" / "llama-batched-bench"
ARCHITECTURES = {"llama": "llama", "qwen3": "qwen3", "hunyuan_v1_dense": "hunyuan-dense"}
NAMES = {
    "self_attention.query": "attn_q",
    "self_attention.key": "attn_k",
    "self_attention.value": "attn_v",
    "self_attention.out": "attn_output",
    "self_attention.norm": "attn_norm",
    "self_attention.query_norm": "attn_q_norm",
    "self_attention.key_norm": "attn_k_norm",
    "feed_forward.hidden": "ffn_gate",
    "feed_forward.linear": "ffn_up",
    "feed_forward.out": "ffn_down",
    "feed_forward.norm": "ffn_norm",
}
SCALE = np.array([2e-4], np.float16).view(np.uint8)  # Each block of weights begins with one.


def seconds_a_sentence(model: Path, prompt: int, output: int, batch: int) -> float:
    """Each sentence has so many tokens of its own in the prompt, and writes so many."""
    # Its prompt's pass gives the first token, and it counts only the steps after that.
    sizes = ["-npp", prompt, "-ntg", output - 1, "-npl", batch, "-c", 256 * batch]
    command = [PROGRAM, "-m", model, "-t", machine.usable_cores(), *sizes]
    command += ["--flash-attn", "on", "--output-format", "jsonl"]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    (line,) = (each for each in done.stdout.splitlines() if each.startswith("{"))
    return json.loads(line)["t"] / batch


def saved(name: str, shape: Shape, kind: str) -> Path:
    """Returns a file whose matrices are all of one kind, such as Q8_0."""
    path = FOLDER / f"{name}-{kind}.gguf"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        _write(partial := path.with_suffix(".partial"), shape, kind)
        partial.rename(path)
    return path


def _write(path: Path, shape: Shape, kind: str) -> None:
    sys.path.append(str(SOURCE / "gguf-py"))
    import gguf

    writer = gguf.GGUFWriter(path, ARCHITECTURES[shape.family])
    writer.add_block_count(shape.layers)
    writer.add_context_length(4096)
    writer.add_embedding_length(shape.width)
    writer.add_feed_forward_length(shape.hidden_width)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.key_heads)
    writer.add_key_length(shape.head_width)
    writer.add_value_length(shape.head_width)
    writer.add_layer_norm_rms_eps(1e-6)
    writer.add_vocab_size(shape.vocabulary)
    writer.add_tokenizer_model("none")

    stored = gguf.GGMLQuantizationType[kind]
    block_size, block_bytes = gguf.GGML_QUANT_SIZES[stored]
    random = np.random.default_rng(0)

    def matrix(outputs, inputs):
        blocks = random.integers(256, size=(outputs, inputs // block_size, block_bytes), dtype="u1")
        blocks[..., : len(SCALE)] = SCALE
        return blocks.reshape(outputs, -1)

    writer.add_tensor("token_embd.weight", matrix(shape.vocabulary, shape.width), raw_dtype=stored)
    writer.add_tensor("output_norm.weight", np.ones(shape.width, np.float32))
    matrices = {name: matrix(*size) for name, size in shape.matrices().items()}
    for layer in range(shape.layers):
        for name, values in matrices.items():
            writer.add_tensor(f"blk.{layer}.{NAMES[name]}.weight", values, raw_dtype=stored)
        for name, size in shape.norms().items():
            writer.add_tensor(f"blk.{layer}.{NAMES[name]}.weight", np.ones(size, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
