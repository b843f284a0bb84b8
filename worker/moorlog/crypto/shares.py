"""The shares file: a master key's shares, each as its key server wrapped it. It holds no secret."""

from pathlib import Path
from typing import Annotated, Literal, Self

import msgspec

from moorlog.errors import InputError

_Digest = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{64}\Z")]


class Share(msgspec.Struct, frozen=True):
    number: Annotated[int, msgspec.Meta(ge=1, le=255)]
    server: str
    wrapped: str
    # Of the number and the share, so that a server that gives back another is found out and named.
    check: _Digest


class Shares(msgspec.Struct, frozen=True):
    version: Literal[1]
    threshold: Annotated[int, msgspec.Meta(ge=1)]
    # Of the master key. Shamir's scheme itself gives a wrong key from wrong or too few shares.
    check: _Digest
    shares: list[Share]

    @classmethod
    def load(cls, source: str) -> Self:
        """Given the file's path, or its JSON."""
        # No message repeats `source`: it may be the key itself, in the wrong setting.
        try:
            is_json = source.lstrip().startswith("{")
            text = source if is_json else Path(source).expanduser().read_text("utf-8-sig")
            found = msgspec.json.decode(text, type=cls)
        except OSError as error:
            raise InputError(f"can't read the shares file: {error.strerror}") from None
        except ValueError as error:
            raise InputError(f"not a file from `moorlog split-key`: {error}") from None
        if not found.threshold <= len({each.number for each in found.shares}) == len(found.shares):
            raise InputError("the shares file lacks a share, or has one twice")
        return found

    def to_json(self) -> str:
        return msgspec.json.encode(self).decode()
