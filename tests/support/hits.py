"""Hits for tests that need no server."""

from datetime import UTC, datetime
from hashlib import sha256

from moorlog.protocol.views import Hit

NOW = datetime(2026, 3, 5, 12, tzinfo=UTC)  # a Thursday


def hit(content, metadata=None, *, index=0, created_at=NOW, excerpt=None):
    leaf = sha256(ascii((index, content)).encode()).hexdigest()
    parts = leaf, content, metadata or {}, "00" * 16, leaf, index, None, False, created_at
    return Hit(*parts, score=1.0, excerpt=excerpt)
