"""The tip of each log as a client last verified it, so that it can refuse a rewritten one."""

import os
import threading
from os import PathLike
from pathlib import Path

import msgspec
from solders.pubkey import Pubkey

from moorlog.errors import InputError
from moorlog.files import write_atomically
from moorlog.proof.bundle import Count, Hash
from moorlog.proof.tree import Tip


class LastTip(msgspec.Struct, frozen=True, rename="camel", forbid_unknown_fields=True, gc=False):
    count: Count
    root: Hash
    # The count of the account that anchored it. A node that counts fewer merely lags.
    onchain_count: Count

    @property
    def tip(self) -> Tip:
        return Tip(self.count, bytes.fromhex(self.root))


class LastTips:
    """In memory, and in a JSON file if one is given. Threads may share it."""

    def __init__(self, path: str | PathLike[str] | None = None) -> None:
        self._path = None if path is None else Path(path).absolute()
        self._tips: dict[str, LastTip] = {}
        self._lock = threading.Lock()
        self._read_as: tuple[int, int] | None = None
        if self._path and not self._path.parent.is_dir():
            raise InputError(f"state_file: there is no folder {self._path.parent}")
        self._read()

    def get(self, registry: Pubkey, owner: Pubkey) -> LastTip | None:
        with self._lock:
            self._read()
            return self._tips.get(f"{registry}/{owner}")

    def keep(self, registry: Pubkey, owner: Pubkey, tip: Tip, onchain_count: int) -> None:
        with self._lock:
            self._read()
            last = LastTip(tip.size, tip.root.hex(), onchain_count)
            if self._advance(f"{registry}/{owner}", last) and self._path:
                write_atomically(self._path, msgspec.json.encode(self._tips) + b"\n")

    def _advance(self, name: str, tip: LastTip) -> bool:
        if is_newer := name not in self._tips or self._tips[name].count < tip.count:
            self._tips[name] = tip
        return is_newer

    def _read(self) -> None:
        """Take in what is new in the file, since another process may use it too."""
        if self._path is None or not self._path.exists():
            return
        try:
            with self._path.open("rb") as file:
                status = os.fstat(file.fileno())
                if (version := (status.st_ino, status.st_mtime_ns)) == self._read_as:
                    return
                data = file.read().removeprefix(b"\xef\xbb\xbf") or b"{}"
            saved = msgspec.json.decode(data, type=dict[str, LastTip])
        except (OSError, msgspec.DecodeError, UnicodeError) as error:
            raise InputError(f"state_file: {self._path} can't be read as one: {error}") from None
        for name, tip in saved.items():
            self._advance(name, tip)
        self._read_as = version
