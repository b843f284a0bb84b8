"""Memories as their owner sees them: what the API sends, and the SDK reads."""

from datetime import datetime

import msgspec

from moorlog.proof.bundle import Count, Hash, Salt
from moorlog.proof.leaf import Metadata


class Receipt(msgspec.Struct, frozen=True, rename="camel"):
    id: Hash
    leaf_hash: Hash
    leaf_index: Count
    salt: Salt


class MemoryView(msgspec.Struct, frozen=True, rename="camel"):
    id: Hash
    content: str
    metadata: Metadata
    salt: Salt
    leaf_hash: Hash
    leaf_index: Count
    batch_id: str | None
    anchored: bool
    created_at: datetime


class Hit(MemoryView, frozen=True, rename="camel"):
    score: float


class MemoryPage(msgspec.Struct, frozen=True):
    memories: list[MemoryView]
    next: str | None


class HitPage(msgspec.Struct, frozen=True):
    hits: list[Hit]
    next: str | None


class Consistency(msgspec.Struct, frozen=True):
    proof: list[Hash]
