"""What Postgres knows of a memory's metadata, which is otherwise encrypted.

Labels are worked out from the metadata alone. So they are not archived, and a restore makes them
again.
"""

from collections.abc import Collection
from hashlib import blake2b
from uuid import UUID

import msgspec
from msgspec.structs import replace

from moorlog.crypto.keys import RootSecret
from moorlog.proof.leaf import canonical
from moorlog.proof.strict_json import parse_stored
from moorlog.protocol.fields import Place, place_of

EVERY_MEMBER = "*"


class Labels(msgspec.Struct, frozen=True, gc=False):
    # The members that the operator wants to query, as canonical JSON.
    plain: bytes = b"{}"
    space_digest: bytes | None = None
    key_digest: bytes | None = None
    supersedes: list[str] | None = None


NO_LABELS = Labels()


class Labeller:
    def __init__(self, secret: RootSecret, plain_members: Collection[str] = ()) -> None:
        self._key = secret.key("place digest")
        self._plain_members = plain_members

    def labels(self, user_id: UUID, metadata: bytes) -> Labels:
        """`metadata` is in canonical form. Most has no label, and need not be parsed."""
        if not (self._plain_members or b'"moorlog"' in metadata or b'"supersedes"' in metadata):
            return NO_LABELS
        members = parse_stored(metadata.decode())
        wanted = members if EVERY_MEMBER in self._plain_members else self._plain_members
        space, key = place = place_of(members)
        return Labels(
            canonical({name: members[name] for name in wanted if name in members}),
            self.digest(user_id, Place(space)) if space else None,
            self.digest(user_id, place) if key else None,
            members.get("supersedes") or None,
        )

    def corrected(self, user_id: UUID, metadata: bytes, stored: Labels) -> Labels:
        """The right labels. Plain members that are true are kept, whatever the setting is now."""
        right = self.labels(user_id, metadata)
        if stored.plain in (right.plain, NO_LABELS.plain) or not _is_part(stored.plain, metadata):
            return right
        return replace(right, plain=stored.plain)

    def digest(self, user_id: UUID, place: Place) -> bytes:
        """What an index holds for a space, or for a key in one. Keyed BLAKE2 is a quick HMAC."""
        named = user_id.bytes + f"{place.space}\0{place.key}".encode()
        return blake2b(named, key=self._key, digest_size=16).digest()


def _is_part(part: bytes, whole: bytes) -> bool:
    names = msgspec.json.decode(part, type=dict[str, msgspec.Raw]) if part[:1] == b"{" else {}
    members = parse_stored(whole.decode())
    return part == canonical({name: members[name] for name in names if name in members})
