"""Turning the safetensors of a BERT or an XLM-RoBERTa into CTranslate2's own format, in int8.

CTranslate2's converter needs PyTorch, only to read the weights. They are named for it here.
"""

from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (it teaches NumPy bfloat16)
import numpy as np
from ctranslate2 import specs
from numpy.typing import NDArray
from safetensors import safe_open

Floats = NDArray[np.float32]

# A multilingual vocabulary takes 400 MB as floats, so it is quantized this many rows at a time.
_ROWS_AT_ONCE = 512


class Weights:
    def __init__(self, path: Path) -> None:
        file: Any = safe_open(path, "numpy")
        self._file = file
        keys = file.keys()
        self._keys = {key.removeprefix("bert.").removeprefix("roberta."): key for key in keys}

    def __contains__(self, name: str) -> bool:
        return name in self._keys

    def __getitem__(self, name: str) -> Floats:
        return np.asarray(self._file.get_tensor(self._keys[name]), np.float32)

    def quantized(self, *names: str) -> tuple[NDArray[np.int8], Floats]:
        """These matrices, one below the other, and the factor by which each row was scaled."""
        slices = [self._file.get_slice(self._keys[name]) for name in names]
        heights = [each.get_shape()[0] for each in slices]
        matrix = np.empty((sum(heights), slices[0].get_shape()[1]), np.int8)
        scales, done = np.empty(len(matrix), np.float32), 0
        for each, height in zip(slices, heights, strict=True):
            for start in range(0, height, _ROWS_AT_ONCE):
                rows = each[start : min(start + _ROWS_AT_ONCE, height)].astype(np.float32)
                scale = 127 / np.abs(rows).max(axis=1, initial=1e-20)
                matrix[done : done + len(rows)] = np.rint(rows * scale[:, None])
                scales[done : done + len(rows)] = scale
                done += len(rows)
        return matrix, scales


def first_position(config: dict[str, Any]) -> int:
    """RoBERTa numbers its positions from after the padding token's id."""
    return int(config["pad_token_id"]) + 1 if config["model_type"] == "xlm-roberta" else 0


def convert(config: dict[str, Any], weights: Weights, folder: str) -> None:
    is_known = config["model_type"] in ("bert", "xlm-roberta") and config["hidden_act"] == "gelu"
    if not is_known or config.get("position_embedding_type") not in ("absolute", None):
        raise ValueError("it is neither a plain BERT nor an XLM-RoBERTa")

    def linear(part: Any, *names: str) -> None:
        part.weight, part.weight_scale = weights.quantized(*(f"{name}.weight" for name in names))
        part.bias = np.concatenate([weights[f"{name}.bias"] for name in names])

    def norm(part: Any, name: str) -> None:
        part.gamma, part.beta = (weights[f"{name}.LayerNorm.{end}"] for end in ("weight", "bias"))

    encoder = specs.TransformerEncoderSpec(
        config["num_hidden_layers"],
        config["num_attention_heads"],
        pre_norm=False,
        activation=specs.Activation.GELU,
        layernorm_embedding=True,
        num_source_embeddings=2,
        embeddings_merge=specs.EmbeddingsMerge.ADD,
    )
    encoder.scale_embeddings = False
    for part, name in zip(encoder.embeddings, ("word", "token_type"), strict=True):
        part.weight, part.weight_scale = weights.quantized(f"embeddings.{name}_embeddings.weight")
    positions = weights["embeddings.position_embeddings.weight"]
    encoder.position_encodings.encodings = positions[first_position(config) :]
    norm(encoder.layernorm_embedding, "embeddings")
    for number, layer in enumerate(encoder.layer):
        at, attention = f"encoder.layer.{number}", layer.self_attention
        projections = (f"{at}.attention.self.{name}" for name in ("query", "key", "value"))
        linear(attention.linear[0], *projections)
        linear(attention.linear[1], f"{at}.attention.output.dense")
        norm(attention.layer_norm, f"{at}.attention.output")
        linear(layer.ffn.linear_0, f"{at}.intermediate.dense")
        linear(layer.ffn.linear_1, f"{at}.output.dense")
        norm(layer.ffn.layer_norm, f"{at}.output")

    model = specs.TransformerEncoderModelSpec(encoder)
    # It is given ids, never tokens, but wants a vocabulary all the same.
    model.register_vocabulary(["0"] * config["vocab_size"])
    model.config.unk_token = "0"
    model.config.layer_norm_epsilon = config["layer_norm_eps"]
    model.validate()
    model.save(folder)
