"""Getting objects back from the archive. Without the root secret they are checked, not opened."""

import re
from collections.abc import Iterator

from moorlog.archive import key_file, segment
from moorlog.archive.bucket import Bucket
from moorlog.archive.segment import Segment
from moorlog.crypto.keys import RootSecret
from moorlog.errors import DamageError

_OURS = re.compile(r".+-[0-9a-f]{64}")


def names(bucket: Bucket, folder: str) -> Iterator[str]:
    """Leaves out what others put there, such as a console's marker for a folder."""
    return filter(_OURS.fullmatch, bucket.names(folder))


def read_segment(bucket: Bucket, name: str, secret: RootSecret | None) -> Segment | None:
    data = get(bucket, name)
    if not segment.is_intact(name, data):
        raise DamageError("it is corrupt: it does not match the hash in its name")
    return segment.unpack(data, secret) if secret else None


def read_key_file(bucket: Bucket, name: str, secret: RootSecret) -> key_file.KeyFile:
    return key_file.unpack(get(bucket, name), secret)


def get(bucket: Bucket, name: str) -> bytes:
    if (data := bucket.get(name)) is None:
        raise DamageError("it is missing")
    return data
