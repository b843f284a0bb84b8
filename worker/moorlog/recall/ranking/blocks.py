"""A run of one log's memories, in the form that is searched."""

import sys
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Self

import msgspec
import numpy as np
from numpy.typing import NDArray
from solders.pubkey import Pubkey

from moorlog.memory import reading
from moorlog.proof.leaf import SALT_SIZE
from moorlog.protocol.fields import place_of, time_of
from moorlog.protocol.views import Entry
from moorlog.recall.ranking.bert import Floats
from moorlog.recall.ranking.terms import Hashes, Postings, labels_of, terms_of
from moorlog.recall.ranking.vectors import STORED, Vectors
from moorlog.recall.substring import fold

Mask = NDArray[np.bool_]

BLOCK = 1024
# What a block's own objects and a log's entry in the cache take, rounded up.
_OVERHEAD = 4096
_NO_SPACE = -1  # which `hash` never gives
_EPOCH = datetime.fromtimestamp(0, UTC)


def microseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1)


@dataclass(frozen=True)
class Block:
    start: int
    # The last memory's leaf hash and time, which show later whether a restore has moved it.
    last_write: tuple[bytes, datetime]
    leaves: NDArray[np.uint8]
    salts: NDArray[np.uint8]  # which open the stored vectors
    ids: Hashes
    texts: list[str]
    lengths: NDArray[np.int64]
    terms: Postings
    labels: Postings
    # As JSON, which is far smaller than what it parses to.
    metadata: list[bytes]
    spaces: Hashes
    # Of each memory's space and key together, or 0 if it has no key.
    keys: Hashes
    times: NDArray[np.int64]
    # The ids that each memory names in `supersedes`.
    superseded: Postings
    vectors: Floats
    is_embedded: Mask

    @classmethod
    def of(cls, views: list[Entry], width: int) -> Self:
        """Without vectors, until `fill`. Erased memories and records are empty, and in no space."""
        start, count = views[0].leaf_index, len(views)
        is_hidden = np.array([reading.ordinary(view) is None for view in views])
        texts = [
            "" if hidden else fold(it.content or "")
            for it, hidden in zip(views, is_hidden, strict=True)
        ]
        members = [view.metadata or {} for view in views]
        salts = bytes.fromhex("".join(view.salt or "00" * SALT_SIZE for view in views))
        terms = Postings.of(map(terms_of, texts), start)
        leaves = bytes.fromhex("".join(view.id for view in views))
        places = list(map(place_of, members))
        gone = (map(hash, each.get("supersedes", ())) for each in members)
        times = map(time_of, members, (view.created_at for view in views))
        return cls(
            start=start,
            last_write=(leaves[-32:], views[-1].created_at),
            leaves=np.frombuffer(leaves, np.uint8).reshape(count, 32),
            salts=np.frombuffer(salts, np.uint8).reshape(count, SALT_SIZE),
            ids=np.array([hash(view.id) for view in views]),
            texts=texts,
            lengths=np.bincount(terms.indices - start, terms.counts, count).astype(np.int64),
            terms=terms,
            labels=Postings.of(map(labels_of, members), start),
            metadata=list(map(msgspec.json.encode, members)),
            spaces=np.where(is_hidden, _NO_SPACE, [hash(place.space) for place in places]),
            keys=np.array([hash(place) if place.key else 0 for place in places]),
            times=np.array(list(map(microseconds, times))),
            superseded=Postings.of(gone, start),
            vectors=np.zeros((count, width), np.float32),
            is_embedded=is_hidden,
        )

    @cached_property
    def size(self) -> int:
        """The bytes that it takes."""
        fields = (*vars(self).values(), *self.terms, *self.labels, *self.superseded)
        arrays = sum(each.nbytes for each in fields if isinstance(each, np.ndarray))
        objects = [self.texts, *self.texts, self.metadata, *self.metadata]
        return _OVERHEAD + arrays + sum(map(sys.getsizeof, objects))

    @property
    def end(self) -> int:
        return self.start + len(self.texts)

    @property
    def room(self) -> int:
        """How many more memories it should take."""
        return BLOCK - len(self.texts) if self.size < reading.PAGE_BYTES else 0

    def followed_by(self, other: Self) -> Self:
        return type(self)(
            start=self.start,
            last_write=other.last_write,
            leaves=np.concatenate([self.leaves, other.leaves]),
            salts=np.concatenate([self.salts, other.salts]),
            ids=np.concatenate([self.ids, other.ids]),
            texts=self.texts + other.texts,
            lengths=np.concatenate([self.lengths, other.lengths]),
            terms=Postings.join([self.terms, other.terms]),
            labels=Postings.join([self.labels, other.labels]),
            metadata=self.metadata + other.metadata,
            spaces=np.concatenate([self.spaces, other.spaces]),
            keys=np.concatenate([self.keys, other.keys]),
            times=np.concatenate([self.times, other.times]),
            superseded=Postings.join([self.superseded, other.superseded]),
            vectors=np.concatenate([self.vectors, other.vectors]),
            is_embedded=np.concatenate([self.is_embedded, other.is_embedded]),
        )

    def before(self, end: int) -> Self:
        """Without the memories from index `end` on. It serves one question, and is not cached."""
        count = end - self.start
        return type(self)(
            start=self.start,
            last_write=self.last_write,
            leaves=self.leaves[:count],
            salts=self.salts[:count],
            ids=self.ids[:count],
            texts=self.texts[:count],
            lengths=self.lengths[:count],
            terms=self.terms.before(end),
            labels=self.labels.before(end),
            metadata=self.metadata[:count],
            spaces=self.spaces[:count],
            keys=self.keys[:count],
            times=self.times[:count],
            superseded=self.superseded.before(end),
            vectors=self.vectors[:count],
            is_embedded=self.is_embedded[:count],
        )

    def fill(self, vectors: Vectors, owner: Pubkey) -> None:
        """Take in the vectors that have been stored since the last call."""
        rows = {self.leaves[row].tobytes(): row for row in np.flatnonzero(~self.is_embedded)}
        salts = {leaf: self.salts[row].tobytes() for leaf, row in rows.items()}
        if rows and (found := vectors.read(owner, salts)):
            filled = [rows[leaf] for leaf in found]
            stored = np.frombuffer(b"".join(found.values()), STORED)
            self.vectors[filled] = stored.reshape(len(filled), -1)
            self.is_embedded[filled] = True
