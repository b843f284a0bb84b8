"""A BERT in safetensors, from a folder or the Hugging Face hub, run by CTranslate2.

CTranslate2's own converter needs PyTorch, only to read the weights. They are named for it here.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from hashlib import file_digest, sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import ctranslate2
import numpy as np
from ctranslate2 import specs
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import LocalEntryNotFoundError
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import Tokenizer, Truncation

from moorlog.memory import priority

Floats = NDArray[np.float32]

MAX_TOKENS = 256
# Far more text than those tokens can hold, so that a huge memory is not tokenized to its end.
MAX_CHARACTERS = 16 * MAX_TOKENS
_BATCH_TOKENS = 512
# Each runs a batch of its own, so that a question need not wait behind a backlog.
_THREADS = 4


class Output(NamedTuple):
    tokens: Floats
    pooled: Floats


def fetch(name: str, file: str) -> Path:
    """A file of the model. The hub is asked only for what has never been downloaded."""
    if Path(name).is_absolute():
        return Path(name, file)
    with suppress(LocalEntryNotFoundError):
        return Path(hf_hub_download(name, file, local_files_only=True))
    return Path(hf_hub_download(name, file))


class Bert:
    def __init__(self, name: str) -> None:
        config = json.loads(fetch(name, "config.json").read_bytes())
        kind = config["model_type"], config["hidden_act"], config.get("position_embedding_type")
        if kind not in (("bert", "gelu", "absolute"), ("bert", "gelu", None)):
            raise ValueError("it is not a plain BERT")
        files = [fetch(name, "tokenizer.json"), fetch(name, "model.safetensors")]
        self.digest = sha256(b"".join(map(_digest, files))).digest()
        self.width: int = config["hidden_size"]

        tokenizer = Tokenizer.from_file(files[0])
        tokenizer.padding = None
        tokenizer.truncation = Truncation(min(MAX_TOKENS, config["max_position_embeddings"]))
        self._tokenizer = tokenizer.compile()

        weights = {key.removeprefix("bert."): each for key, each in load_file(files[1]).items()}
        self.head = {key: each.copy() for key, each in weights.items() if "classifier" in key}
        with TemporaryDirectory() as folder:
            _describe(config, weights).save(folder)
            self._encoder = ctranslate2.Encoder(
                folder, compute_type="int8", inter_threads=_THREADS, intra_threads=1
            )

    def knows(self, character: str) -> bool:
        return self._tokenizer.token_to_id(character) is not None

    def run(self, texts: Sequence[str | tuple[str, str]]) -> Iterator[tuple[int, Output]]:
        """Each text's place and output. Those of like length go together, to spare padding."""
        encodings = [self._tokenizer.encode(text, encode_special_tokens=True) for text in texts]
        left = sorted(range(len(texts)), key=lambda place: -len(encodings[place]))
        while left:
            priority.give_way()
            count = _BATCH_TOKENS // len(encodings[left[0]])
            places, left = left[:count], left[count:]
            batch = [encodings[place] for place in places]
            output = self._encoder.forward_batch(
                [each.ids for each in batch], token_type_ids=[each.type_ids for each in batch]
            )
            tokens, pooled = np.array(output.last_hidden_state), np.array(output.pooler_output)
            for row, place in enumerate(places):
                yield place, Output(tokens[row, : len(batch[row])], pooled[row])


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return file_digest(file, "sha256").digest()


def _describe(config: dict[str, Any], weights: dict[str, Floats]) -> Any:
    def linear(part: Any, *names: str) -> None:
        part.weight = np.concatenate([weights[f"{name}.weight"] for name in names])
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
        part.weight = weights[f"embeddings.{name}_embeddings.weight"]
    encoder.position_encodings.encodings = weights["embeddings.position_embeddings.weight"]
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

    model = specs.TransformerEncoderModelSpec(encoder, pooling_layer=True)
    linear(model.pooler_dense, "pooler.dense")
    # It is given ids, never tokens, but wants a vocabulary all the same.
    model.register_vocabulary(list(map(str, range(config["vocab_size"]))))
    model.config.unk_token = "0"
    model.config.layer_norm_epsilon = config["layer_norm_eps"]
    model.validate()
    model.optimize("int8")
    return model
