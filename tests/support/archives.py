"""Archives as a forger and as release 0.1 would leave them, and writes to a bucket that fail."""

import json
import os
from base64 import b64decode
from contextlib import contextmanager
from hashlib import sha256
from itertools import count
from unittest.mock import patch

import msgspec
from nacl.public import PublicKey, SealedBox

from moorlog.archive import formats, objects, secret, segment
from moorlog.archive.bucket import _Folder, open_bucket
from moorlog.cli.init import initialise
from moorlog.crypto.keys import MasterKeys, RootSecret, WrappedSecret
from moorlog.errors import ArchiveError
from moorlog.ops.upkeep import keep_up
from moorlog.store import keys
from tests.support.logs import query, vault_of
from tests.support.recovery import objects as files


def archive_of(stack):
    with stack.engine.connect() as db:
        return secret.open_archive(db, open_bucket(stack.settings.archive_url))


def compact(stack):
    return keep_up(stack.engine, open_bucket(stack.settings.archive_url), now=True)


def names(stack, *folders):
    found = (path for folder in folders or objects.FOLDERS for path in files(stack, folder))
    return [str(path.relative_to(stack.archive)) for path in found]


def segments_of(stack):
    archive, root = archive_of(stack), vault_of(stack).secret
    stored = map(archive.read, names(stack, "segments"))
    return [each for contents in stored for each in segment.unpack(contents, root)]


def passed_over(report):
    return {each.detail.split()[0] for each in report.warnings if each.kind == "foreign_object"}


def sealed_by_anyone(stack, contents):
    """With nothing but what the bucket shows."""
    public_key = json.loads((stack.archive / secret.NAME).read_bytes())["archive_public_key"]
    return SealedBox(PublicKey(b64decode(public_key))).encrypt(msgspec.msgpack.encode(contents))


def unsigned(sealed):
    return (body := b"moorlog\x01" + sealed) + sha256(body).digest()


def plant(stack, stem, data):
    """Returns its name."""
    (path := stack.archive / f"{stem}-{sha256(data).hexdigest()}").parent.mkdir(0o700, True, True)
    path.write_bytes(data)
    return str(path.relative_to(stack.archive))


@contextmanager
def written_by_0_1(stack):
    """Whatever is archived inside this is left as by release 0.1, with Postgres just migrated."""
    seed, master_keys = os.urandom(32), MasterKeys(stack.settings.master_key)
    public_key = bytes(segment.private_key(RootSecret(seed)).public_key)
    wrapped = master_keys.wrap(master_keys.current_id, seed, public_key)
    wide = WrappedSecret(master_keys.current_id, wrapped, public_key)

    def go_back():
        for name in (formats.CLAIM_NAME, formats.ERASURE_KEY_NAME):
            (stack.archive / name).unlink()
        (stack.archive / secret.NAME).write_bytes(msgspec.json.encode(wide))
        with stack.engine.begin() as db:
            keys.replace_secret(db, wide, None)
        query(stack, "UPDATE root_secret SET has_archived_erasure_key = false")

    go_back()
    initialise(stack.settings)
    yield
    archive = archive_of(stack)
    for name in names(stack):
        data = unsigned(archive.read(name).parts[0].body)
        (stack.archive / name).unlink()
        table = "key_files" if name.startswith("keys") else "segments"
        new = plant(stack, objects.stem_of(name), data)
        query(stack, f"UPDATE {table} SET name = :new WHERE name = :old", new=new, old=name)
    query(stack, "UPDATE segments SET is_old = true; DELETE FROM key_places")
    go_back()


@contextmanager
def failing_write(fatal_step, happens):
    """Fail a folder's Nth put or delete, before or after it happens. Yields a list of what failed.

    A delete that fails before it has happened has still removed the first of its objects.
    """
    steps, failed = count(), []

    def failing(kind, write):
        def call(bucket, *arguments, **options):
            if next(steps) != fatal_step:
                return write(bucket, *arguments, **options)
            if happens:
                write(bucket, *arguments, **options)
            elif kind == "delete":
                write(bucket, *arguments[:-1][:1])
            failed.append(kind)
            raise ArchiveError("the archive can't be used: it was made to fail")

        return call

    with (
        patch.object(_Folder, "put", failing("put", _Folder.put)),
        patch.object(_Folder, "delete", failing("delete", _Folder.delete)),
    ):
        yield failed
