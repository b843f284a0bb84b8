"""A memory's index entry: all that ranking works out from its text, in the form that is stored."""

from collections.abc import Sequence
from hashlib import blake2b
from itertools import chain
from typing import Self

import msgspec
import numpy as np
import regex

from moorlog.memory import priority
from moorlog.recall.ranking.models import Embedder
from moorlog.recall.ranking.passages import asks, passages_of, worth_embedding
from moorlog.recall.ranking.terms import terms_of
from moorlog.recall.substring import fold

# Raise it with any change to how a text becomes passages or terms. Entries are then made anew.
VERSION = 1
NUMBER = np.dtype("<u4")
# Half precision moves a cosine by less than 0.001, and halves the table.
COMPONENT = np.dtype("<f2")

_SPEAKER = regex.compile(r"(\p{L}[\w.'-]{0,24}(?: [\w.'-]{1,24}){0,2})(?::\s|：)")


class IndexEntry(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Arrays are kept as bytes, so that those of a thousand entries can be joined in one step."""

    # Equal for texts that differ only in case, spacing or their final stop.
    gist: int
    # The first term of a label such as "Ann: ", or 0.
    speaker: int
    asks: bool
    # How many terms each passage has, and then all of those terms, with their repeats.
    lengths: bytes
    terms: bytes
    # The numbers of the passages that have vectors, and those vectors. Empty until it is embedded.
    embedded: bytes = b""
    vectors: bytes = b""

    @classmethod
    def of(cls, content: str) -> Self:
        """Without vectors."""
        terms, spaced = [], []
        for passage in passages_of(content):
            priority.give_way()
            terms.append(_pack(terms_of(folded := fold(passage))))
            spaced.append(" ".join(folded.split()))
        digest = blake2b(" ".join(spaced).rstrip(".!。 ").encode(), digest_size=8).digest()
        label = _SPEAKER.match(content)
        speaker = terms_of(fold(label[1]))[:1] if label else []
        lengths = _pack([len(each) // NUMBER.itemsize for each in terms])
        gist = int.from_bytes(digest, signed=True)
        return cls(gist, sum(speaker), asks(content), lengths, b"".join(terms))


def embed(embedder: Embedder, contents: Sequence[str]) -> list[IndexEntry]:
    """Whole entries. The passages of all of these memories share the model's batches."""
    passages = list(map(passages_of, contents))
    chosen = list(map(worth_embedding, passages))
    texts = [[each[n] for n in numbers] for each, numbers in zip(passages, chosen, strict=True)]
    distinct = list(dict.fromkeys(chain(*texts)))
    vectors = dict(zip(distinct, embedder.embed(distinct).astype(COMPONENT), strict=True))
    return [
        msgspec.structs.replace(
            IndexEntry.of(content),
            embedded=_pack(numbers),
            vectors=b"".join(vectors[text].tobytes() for text in own),
        )
        for content, numbers, own in zip(contents, chosen, texts, strict=True)
    ]


def _pack(numbers: list[int]) -> bytes:
    return np.array(numbers, NUMBER).tobytes()
