"""Object storage, behind the four calls that the archive needs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Protocol
from urllib.parse import urlsplit
from urllib.request import url2pathname

from obstore import exceptions
from obstore.store import LocalStore, ObjectStore, S3Store

from moorlog.errors import InputError, MoorlogError


class ArchiveError(MoorlogError):
    """The archive can't be read or written."""


class Bucket(Protocol):
    def put(self, name: str, data: bytes, *, replace: bool = False) -> None:
        """Store an object whole and durably. Without `replace`, one already there stays."""

    def get(self, name: str) -> bytes | None: ...

    def names(self, folder: str) -> Iterator[str]:
        """The objects under a folder, in no set order."""

    def expiry_rules(self) -> list[str]:
        """The names of the store's own rules that would delete objects of the archive."""


class _ObjectBucket:
    def __init__(self, store: ObjectStore) -> None:
        self._store = store

    def put(self, name: str, data: bytes, *, replace: bool = False) -> None:
        with _reported(), suppress(exceptions.AlreadyExistsError):
            self._store.put(
                name, data, mode="overwrite" if replace else "create", use_multipart=False
            )

    def get(self, name: str) -> bytes | None:
        with _reported(), suppress(FileNotFoundError):
            return self._store.get(name).bytes().to_bytes()
        return None

    def names(self, folder: str) -> Iterator[str]:
        with _reported():
            for page in self._store.list(folder, chunk_size=1000):
                yield from (each["path"] for each in page)

    def expiry_rules(self) -> list[str]:
        if not isinstance(self._store, S3Store):
            return []
        from moorlog.archive.lifecycle import expiry_rules  # it loads botocore, which is slow

        return expiry_rules(self._store)


class _Folder(_ObjectBucket):
    def __init__(self, root: Path) -> None:
        with _reported():
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            super().__init__(LocalStore(root))
        self._root = root

    def put(self, name: str, data: bytes, *, replace: bool = False) -> None:
        # obstore does not flush, and a power cut must not take what Postgres calls archived.
        path = self._root / name
        if replace:
            super().put(f"staging/{path.name}", data, replace=True)
            with _reported():
                _flush(self._root / "staging" / path.name).replace(path)
        else:
            super().put(name, data)
        with _reported():
            for part in (Path(name), *Path(name).parents):
                _flush(self._root / part)


def _flush(path: Path) -> Path:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
    return path


def open_bucket(url: str) -> Bucket:
    """`file:///folder`, or `s3://bucket/prefix` with the usual `AWS_*` variables."""
    parts = urlsplit(url)
    if parts.scheme == "file":
        if parts.netloc not in ("", "localhost"):
            raise InputError("MOORLOG_ARCHIVE_URL: a folder is named as file:///absolute/path")
        return _Folder(Path(url2pathname(parts.path)))
    with _reported():
        patience = {"max_retries": 3, "retry_timeout": timedelta(seconds=20)}
        return _ObjectBucket(S3Store.from_url(url, retry_config=patience))  # type: ignore[arg-type]


@contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except (exceptions.BaseError, OSError) as error:
        reason = str(error).partition("\n")[0][:300]
        raise ArchiveError(f"the archive can't be used: {reason}") from None
