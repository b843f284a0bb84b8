"""A run of one log's memories, in the form that is searched."""

import sys
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from moorlog.memory import reading
from moorlog.memory.reading import Plain
from moorlog.proof.leaf import OWN_MEMBER, SALT_SIZE
from moorlog.protocol.fields import place_of, time_of
from moorlog.recall.ranking.converting import Floats
from moorlog.recall.ranking.index import COMPONENT, NUMBER, IndexEntry
from moorlog.recall.ranking.passages import MOST_EMBEDDED
from moorlog.recall.ranking.terms import Terms, holds_phrase
from moorlog.recall.substring import fold

Mask = NDArray[np.bool_]
Integers = NDArray[np.int64]

BLOCK = 1024
# What a block's own objects and a log's entry in the cache take, rounded up.
_OVERHEAD = 4096
_NO_SPACE = -1  # which `hash` never gives
_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)
_BLANK = IndexEntry.of("")
_OWN_MEMBER = f'"{OWN_MEMBER}":'.encode()


def microseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


@dataclass(frozen=True)
class Block:
    """Ids, spaces and keys are kept as their `hash`, which has 64 bits and a random key."""

    start: int
    # The last memory's leaf hash and time, which show later whether a restore has moved it.
    last_write: tuple[bytes, datetime]

    # One row for each memory.
    leaves: NDArray[np.uint8]
    salts: NDArray[np.uint8]  # which open the stored entries
    ids: Integers
    text_sizes: Integers
    metadata: list[bytes]  # as canonical JSON, which is far smaller than what it parses to
    spaces: Integers
    keys: Integers  # of its space and key together, or 0 if it has no key
    times: Integers
    gists: Integers
    metadata_hashes: Integers
    speakers: Terms
    asks: Mask
    is_embedded: Mask
    passage_counts: Integers
    superseded_counts: Integers

    # One row for each passage.
    lengths: Integers

    # One row for each passage that is worth embedding: its vector, which is zero until it has been
    # made, and its number among its memory's passages.
    vectors: Floats
    embedded: Integers

    # Each memory's folded text, each passage's terms, and the ids that each memory supersedes,
    # end to end.
    texts: bytes
    terms: Terms
    superseded: Integers

    @classmethod
    def of(
        cls, start: int, memories: Sequence[Plain], stored: Mapping[bytes, IndexEntry], width: int
    ) -> Self:
        """Erased memories and erasure records are empty, and in no space."""
        count = len(memories)
        is_hidden = np.array([not it.is_ordinary for it in memories])
        leaves, created = [it.leaf for it in memories], [it.created_at for it in memories]
        metadata = [it.metadata for it in memories]
        texts = [fold(it.content).encode() if it.is_ordinary else b"" for it in memories]
        entries = [
            stored.get(it.leaf) or IndexEntry.of(it.content) if it.is_ordinary else _BLANK
            for it in memories
        ]
        spaces, keys = np.full(count, hash("")), np.zeros(count, np.int64)
        times, superseded_counts = list(created), np.zeros(count, np.int64)
        superseded: list[int] = []
        for row, spelled in enumerate(metadata):
            if _OWN_MEMBER in spelled or b'"supersedes":' in spelled:  # most need no parsing
                members = msgspec.json.decode(spelled)
                place, gone = place_of(members), members.get("supersedes", ())
                spaces[row], keys[row] = hash(place.space), hash(place) if place.key else 0
                times[row], superseded_counts[row] = time_of(members, created[row]), len(gone)
                superseded += map(hash, gone)
        spaces[is_hidden] = _NO_SPACE
        lengths = _joined(each.lengths for each in entries).astype(np.int64)
        passage_counts = np.array([len(each.lengths) for each in entries]) // NUMBER.itemsize
        vector_count = passage_counts.clip(max=MOST_EMBEDDED).sum()
        block = cls(
            start=start,
            last_write=(leaves[-1], created[-1]),
            leaves=_joined(leaves, np.uint8).reshape(count, -1),
            salts=_joined((it.salt for it in memories), np.uint8).reshape(count, SALT_SIZE),
            ids=np.array([hash(leaf.hex()) for leaf in leaves]),
            text_sizes=np.array(list(map(len, texts))),
            metadata=metadata,
            spaces=spaces,
            keys=keys,
            times=np.array(list(map(microseconds, times))),
            gists=np.array([each.gist for each in entries], np.int64),
            metadata_hashes=np.array(list(map(hash, metadata))),
            speakers=np.array([each.speaker for each in entries], np.uint32),
            asks=np.array([each.asks for each in entries]),
            is_embedded=is_hidden,
            passage_counts=passage_counts,
            superseded_counts=superseded_counts,
            lengths=lengths,
            vectors=np.zeros((vector_count, width), np.float32),
            embedded=np.zeros(vector_count, np.int64),
            texts=b"".join(texts),
            terms=_joined(each.terms for each in entries),
            superseded=np.array(superseded, np.int64),
        )
        block.fill({row: each for row, each in enumerate(entries) if each.embedded})
        return block

    @cached_property
    def size(self) -> int:
        """The bytes that it takes."""
        arrays = sum(each.nbytes for each in vars(self).values() if isinstance(each, np.ndarray))
        objects = [self.texts, self.metadata, *self.metadata]
        return _OVERHEAD + arrays + sum(map(sys.getsizeof, objects))

    @property
    def end(self) -> int:
        return self.start + len(self.ids)

    @property
    def room(self) -> int:
        """How many more memories it should take."""
        return BLOCK - len(self.ids) if self.size < reading.PAGE_BYTES else 0

    def followed_by(self, other: Self) -> Self:
        joined: dict[str, Any] = {}
        for name in _COLUMNS:
            ours, theirs = getattr(self, name), getattr(other, name)
            is_array = isinstance(ours, np.ndarray)
            joined[name] = np.concat([ours, theirs]) if is_array else ours + theirs
        return type(self)(self.start, other.last_write, **joined)

    def before(self, end: int) -> Self:
        """Without the memories from index `end` on. It serves one question, and is not cached."""
        count = end - self.start
        passages, vectors = self.passage_counts[:count].sum(), self._vector_counts[:count].sum()
        rows = {
            "lengths": passages,
            "vectors": vectors,
            "embedded": vectors,
            "texts": self.text_sizes[:count].sum(),
            "terms": self.lengths[:passages].sum(),
            "superseded": self.superseded_counts[:count].sum(),
        }
        kept = {name: getattr(self, name)[: rows.get(name, count)] for name in _COLUMNS}
        return type(self)(self.start, self.last_write, **kept)

    def fill(self, entries: Mapping[int, IndexEntry]) -> None:
        """Take in the vectors of the memories in these rows."""
        if not entries:
            return
        is_filled = np.zeros(len(self.ids), np.bool_)
        is_filled[list(entries)] = True
        ordered = [entries[row] for row in sorted(entries)]
        places = np.repeat(is_filled, self._vector_counts)
        self.embedded[places] = _joined(each.embedded for each in ordered)
        vectors = _joined((each.vectors for each in ordered), COMPONENT)
        self.vectors[places] = vectors.reshape(-1, self.vectors.shape[1])
        self.is_embedded[is_filled] = True

    def cosines(self, asked: Floats) -> Floats:
        """Of each passage with each of these vectors, or zero where the passage has none."""
        # Not a matrix product, for which BLAS would wake a thread on every core.
        found: Floats = np.vecdot(self.vectors[:, None], asked)
        if len(found) == len(self.lengths):
            return found
        firsts = np.cumsum(self.passage_counts) - self.passage_counts
        cosines = np.zeros((len(self.lengths), len(asked)), np.float32)
        cosines[np.repeat(firsts, self._vector_counts) + self.embedded] = found
        return cosines

    def holders_of(self, phrase: str) -> Iterator[int]:
        """The rows whose text holds this folded phrase as whole words."""
        spelled = phrase.encode(errors="surrogatepass")
        if (place := self.texts.find(spelled)) < 0:
            return
        starts = [0, *self.text_sizes.cumsum().tolist()]
        while place >= 0:
            row = bisect_right(starts, place) - 1
            if holds_phrase(self.texts[starts[row] : starts[row + 1]].decode(), phrase):
                yield row
            place = self.texts.find(spelled, starts[row + 1])

    @property
    def _vector_counts(self) -> Integers:
        return self.passage_counts.clip(max=MOST_EMBEDDED)


_COLUMNS = [each.name for each in fields(Block) if each.name not in ("start", "last_write")]


def _joined(parts: Iterable[bytes], kind: Any = NUMBER) -> NDArray[Any]:
    return np.frombuffer(b"".join(parts), kind)
