"""Object storage, behind the few calls that the archive needs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Literal, NamedTuple, Protocol
from urllib.parse import urlsplit
from urllib.request import url2pathname

from obstore import exceptions
from obstore.store import LocalStore, ObjectStore, S3Store
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_random_exponential

from moorlog.errors import ArchiveError, InputError

# A request to S3 is tried again only within this time, and obstore ends each try after 30 s
# (AWS_TIMEOUT). Its `client_options` can't shorten that: they void AWS_ALLOW_HTTP and the like.
_RETRY_SECONDS = 5


class Listed(NamedTuple):
    name: str
    size: int
    version: str  # changes whenever the object is written


class Bucket(Protocol):
    def create(self) -> None:
        """Make the archive's folder, if it is one. No other call does."""

    def put(self, name: str, data: bytes, *, replace: bool = False) -> None:
        """Store an object whole and durably. Without `replace`, one already there stays."""

    def get(self, name: str) -> bytes | None: ...

    def delete(self, *names: str) -> None:
        """Only for objects whose successor is stored. One that is not there is no error."""

    def listing(self, folder: str) -> Iterator[Listed]:
        """The objects under a folder, in no set order."""

    def harmful_rules(self) -> dict[str, str]:
        """The store's own rules that would put objects out of reach, and what each would do."""


class _S3Bucket:
    def __init__(self, store: S3Store) -> None:
        self._store = store

    def create(self) -> None:
        pass  # a prefix needs no making

    def put(self, name: str, data: bytes, *, replace: bool = False) -> None:
        retrying = Retrying(
            retry=retry_if_exception_type(exceptions.AlreadyExistsError),
            wait=wait_random_exponential(0.1, max=2),
            stop=stop_after_delay(_RETRY_SECONDS),
            reraise=True,
        )
        with _reported():
            retrying(self._put_once, name, data, replace)

    def _put_once(self, name: str, data: bytes, replace: bool) -> None:
        try:
            mode: Literal["overwrite", "create"] = "overwrite" if replace else "create"
            self._store.put(name, data, mode=mode, use_multipart=False)
        except exceptions.AlreadyExistsError:
            # obstore raises this for 412, "it is there", but also for 409, "try again".
            if replace or not self._has(name):
                raise

    def _has(self, name: str) -> bool:
        with suppress(FileNotFoundError):
            return bool(self._store.head(name))
        return False

    def get(self, name: str) -> bytes | None:
        return _get(self._store, name)

    def delete(self, *names: str) -> None:
        with _reported():
            self._store.delete(names)

    def listing(self, folder: str) -> Iterator[Listed]:
        last = ""
        with _reported():
            try:
                for page in self._store.list(folder, chunk_size=1000):
                    for each in page:
                        version = each["e_tag"] or each["last_modified"].isoformat()
                        yield Listed(last := each["path"], each["size"], version)
            except exceptions.InvalidPathError:
                # obstore gives up at a name like "a\tb", which anyone who can write here can add.
                from moorlog.archive.s3_client import list_plain_names

                yield from map(Listed._make, list_plain_names(self._store, folder, after=last))

    def harmful_rules(self) -> dict[str, str]:
        from moorlog.archive.lifecycle import harmful_rules  # it loads botocore, which is slow

        return harmful_rules(self._store)


class _Folder:
    """The folder is looked up at each call, since its volume can go away and come back."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def create(self) -> None:
        with _reported():
            self._root.mkdir(mode=0o700, parents=True, exist_ok=True)

    def put(self, name: str, data: bytes, *, replace: bool = False) -> None:
        if (store := self._open()) is None:
            raise ArchiveError(f"the archive can't be used: there is no folder {self._root}")
        # obstore does not flush, and a power cut must not take what Postgres calls archived.
        path = self._root / name
        with _reported():
            if replace:
                store.put(f"staging/{path.name}", data, use_multipart=False)
                path.parent.mkdir(parents=True, exist_ok=True)
                _flush(self._root / "staging" / path.name).replace(path)
            else:
                with suppress(exceptions.AlreadyExistsError):
                    store.put(name, data, mode="create", use_multipart=False)
            for part in (Path(name), *Path(name).parents):
                _flush(self._root / part)

    def get(self, name: str) -> bytes | None:
        return _get(store, name) if (store := self._open()) else None

    def delete(self, *names: str) -> None:
        with _reported():
            for name in names:
                (self._root / name).unlink(missing_ok=True)
            for folder in filter(Path.exists, {(self._root / name).parent for name in names}):
                _flush(folder)

    def listing(self, folder: str) -> Iterator[Listed]:
        with _reported(), suppress(FileNotFoundError, NotADirectoryError):
            for entry in list(os.scandir(self._root / folder)):
                if entry.is_dir():
                    yield from self.listing(f"{folder}/{entry.name}".lstrip("/"))
                elif entry.name.isprintable() and folder.isprintable():
                    with suppress(FileNotFoundError):  # it may just have been packed
                        file, name = entry.stat(), f"{folder}/{entry.name}".lstrip("/")
                        yield Listed(name, file.st_size, f"{file.st_ino}-{file.st_mtime_ns}")

    def harmful_rules(self) -> dict[str, str]:
        return {}

    def _open(self) -> LocalStore | None:
        with _reported():
            return LocalStore(self._root) if self._root.exists() else None


def _get(store: ObjectStore, name: str) -> bytes | None:
    with _reported(), suppress(FileNotFoundError):
        return store.get(name).bytes().to_bytes()
    return None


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
        retries = {"max_retries": 3, "retry_timeout": timedelta(seconds=_RETRY_SECONDS)}
        return _S3Bucket(S3Store.from_url(url, retry_config=retries))  # type: ignore[arg-type]


@contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except (exceptions.BaseError, OSError) as error:
        reason = str(error).partition("\n")[0][:300]
        raise ArchiveError(f"the archive can't be used: {reason}") from None
