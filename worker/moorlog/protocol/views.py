"""Memories as their owner sees them: what the API sends, and the SDK reads."""

from collections.abc import Sequence
from datetime import datetime
from typing import Self

import msgspec

from moorlog.proof.bundle import Count, Hash, Salt
from moorlog.proof.leaf import Metadata

EXCERPT_CHARACTERS = 1_000


class Receipt(msgspec.Struct, frozen=True, rename="camel"):
    id: Hash
    leaf_hash: Hash
    leaf_index: Count
    salt: Salt
    # As it is stored, so with Moorlog's own member.
    metadata: Metadata

    def __hash__(self) -> int:
        return hash(self.id)


class Receipts(msgspec.Struct, frozen=True):
    receipts: list[Receipt]


class Fact(Receipt, frozen=True, rename="camel"):
    """The receipt of a memory that the server worded, with what it takes to recompute it."""

    content: str

    @classmethod
    def of(cls, view: "MemoryView") -> Self:
        return cls(view.id, view.leaf_hash, view.leaf_index, view.salt, view.metadata, view.content)


class Ingested(msgspec.Struct, frozen=True):
    receipts: list[Fact]


class Entry(msgspec.Struct, frozen=True, rename="camel"):
    """A place in a log. If its memory was erased, the content, metadata and salt are null."""

    id: Hash
    content: str | None
    metadata: Metadata | None
    salt: Salt | None
    leaf_hash: Hash
    leaf_index: Count
    batch_id: str | None
    anchored: bool
    created_at: datetime
    # The first memory that replaced this one, by its id or by its key. None while this one is live.
    superseded_by: Hash | None = None
    # The id of the erasure record.
    erased_by: Hash | None = None


class MemoryView(Entry, frozen=True, rename="camel"):
    """A memory that has not been erased."""

    content: str
    metadata: Metadata
    salt: Salt


class Hit(MemoryView, frozen=True, rename="camel", kw_only=True):
    score: float
    # The part of `content` that matched, if that is longer than `EXCERPT_CHARACTERS`.
    excerpt: str | None = None


class MemoryPage(msgspec.Struct, frozen=True):
    memories: Sequence[Entry]
    next: str | None


class HitPage(msgspec.Struct, frozen=True, omit_defaults=True):
    hits: list[Hit]
    next: str | None
    # How many memories ranked recall could match only by their words, until they are embedded.
    unembedded: int = 0
    # How many further matches ranked recall found, beyond those that it returned.
    more: int = 0


class UserView(msgspec.Struct, frozen=True, rename="camel"):
    """One of a tenant's users."""

    name: str
    owner: str
    memory_count: int


class UserPage(msgspec.Struct, frozen=True):
    users: list[UserView]
    next: str | None


class UserToken(msgspec.Struct, frozen=True, rename="camel"):
    token: str
    owner: str
    expires_at: datetime

    def __repr__(self) -> str:
        return f"UserToken(owner={self.owner!r})"  # the token is a secret


class Consistency(msgspec.Struct, frozen=True):
    proof: list[Hash]
