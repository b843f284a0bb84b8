"""A BERT or an XLM-RoBERTa, from a folder or the Hugging Face hub, run by CTranslate2."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from hashlib import file_digest, sha256
from pathlib import Path
from tempfile import TemporaryDirectory

import ctranslate2
import numpy as np
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import LocalEntryNotFoundError
from tokenizers import Tokenizer, Truncation

from moorlog.memory import priority
from moorlog.recall.ranking.converting import Floats, Weights, convert, first_position

MAX_TOKENS = 256
# Far more text than those tokens can hold, so that a huge question is not tokenized to its end.
MAX_CHARACTERS = 16 * MAX_TOKENS
_BATCH_TOKENS = 512
# Each runs a batch of its own, so that a question need not wait behind a backlog.
_THREADS = 4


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
        files = [fetch(name, "tokenizer.json"), fetch(name, "model.safetensors")]
        self.digest = sha256(b"".join(map(_digest, files))).digest()
        self.width: int = config["hidden_size"]

        with TemporaryDirectory() as folder:
            convert(config, Weights(files[1]), folder)
            self._encoder = ctranslate2.Encoder(
                folder, compute_type="int8", inter_threads=_THREADS, intra_threads=1
            )

        # Second, so that what the conversion takes has been freed.
        tokenizer = Tokenizer.from_file(files[0])
        tokenizer.padding = None
        positions = config["max_position_embeddings"] - first_position(config)
        tokenizer.truncation = Truncation(min(MAX_TOKENS, positions))
        self._tokenizer = tokenizer.compile()

    def knows(self, character: str) -> bool:
        return self._tokenizer.token_to_id(character) is not None

    def run(self, texts: Sequence[str | tuple[str, str]]) -> Iterator[tuple[int, Floats]]:
        """Each text's place, and a vector for each token. Like lengths share a batch."""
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
            tokens = np.array(output.last_hidden_state)
            for row, place in enumerate(places):
                yield place, tokens[row, : len(batch[row])]


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return file_digest(file, "sha256").digest()
