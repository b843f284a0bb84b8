"""What the archive's objects hold. Archives last for years, so this is a contract.

These types are used only to encode and decode. They are converted, field by field and by name, to
and from those that the rest of Moorlog works with, which are therefore free to change. A new field
goes last and has a default, so that older objects still decode.
"""

from datetime import datetime
from typing import Any, TypeVar
from uuid import UUID

import msgspec

T = TypeVar("T")

SECRET_NAME = "root-secret.json"
CLAIM_NAME = "deployment.json"
ERASURE_KEY_NAME = "erasure-key.json"
VOUCHED_NAME = "vouched-0.1"


class _Array(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Encoded as its values in order, without their names."""


class Memory(_Array, frozen=True):
    leaf_hash: bytes
    data_key_id: int
    iv: bytes
    ciphertext: bytes
    metadata: bytes
    request_key: bytes | None = None
    version: int = 1
    is_record: bool = False


class Row(_Array, frozen=True):
    leaf_index: int
    checksum: int
    created_at: datetime
    memory: Memory


class Run(_Array, frozen=True):
    owner: str
    root_before: bytes | None
    root_after: bytes | None
    rows: list[Row]


class Batch(_Array, frozen=True):
    user_id: UUID
    from_count: int
    to_count: int
    merkle_root: bytes
    tx_signature: str | None
    slot: int | None


class ApiKey(_Array, frozen=True):
    id: str
    owner: str
    digest: bytes
    created_at: datetime
    revoked_at: datetime | None
    made_with: str | None = None
    can_erase: bool = False


class Suspension(_Array, frozen=True):
    id: UUID
    owner: str
    suspended_at: datetime
    lifted_at: datetime | None


class Tenant(_Array, frozen=True):
    id: str
    label: str
    namespace: bytes
    created_at: datetime
    max_users: int
    max_bytes: int | None
    changed_at: datetime


class Name(_Array, frozen=True):
    owner: str
    tenant_id: str


class MemoryKey(_Array, frozen=True):
    user_id: UUID
    leaf_hash: bytes
    data_key_id: int


class DataKey(_Array, frozen=True):
    user_id: UUID
    id: int
    master_key_id: bytes
    wrapped: bytes
    checksum: int


class Deployment(msgspec.Struct, frozen=True):
    genesis_hash: str
    program_id: str
    registry: str


class Segment(msgspec.Struct, frozen=True):
    deployment: Deployment | None = None
    runs: list[Run] = []
    batches: list[Batch] = []
    api_keys: list[ApiKey] = []
    writes_off: list[str] = []
    suspensions: list[Suspension] = []
    tenants: list[Tenant] = []
    key_file: str | None = None


class KeyList(msgspec.Struct, frozen=True):
    """The sealed part of a key file."""

    keys: list[DataKey]
    names: list[Name] = []
    memory_keys: list[MemoryKey] = []


class Part(_Array, frozen=True):
    """A sealed `Segment` or `KeyList`, or some of the ledger's entries."""

    body: bytes
    slots: dict[bytes, bytes] = {}  # by tag, the ciphertext of each name and memory key in a list


class Contents(msgspec.Struct, frozen=True):
    """What a signed object holds. A pack has many parts."""

    parts: list[Part]
    replaces: list[str] = []  # the names of all the objects that were packed into this one
    is_old: bool = False  # release 0.1 wrote one of its parts, or encrypted a memory in one


class ErasureKey(msgspec.Struct, frozen=True):
    public_key: bytes
    signature: bytes


class RootSecret(msgspec.Struct, frozen=True):
    master_key_id: bytes
    wrapped: bytes
    archive_public_key: bytes
    signing_check: bytes = b""
    replica_check: bytes = b""


class Claim(msgspec.Struct, frozen=True):
    deployment: Deployment
    earlier: list[Deployment]  # those that `moorlog reanchor` has left, the oldest first
    signature: bytes


def convert(value: Any, shape: type[T]) -> T:
    return msgspec.convert(value, shape, from_attributes=True)
