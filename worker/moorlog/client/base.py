"""The constructor that the blocking client and the asyncio client share."""

from abc import ABC, abstractmethod

from moorlog.client.http import Http
from moorlog.client.verifier import Key, Verifier
from moorlog.errors import InputError


class Client(ABC):
    def __init__(
        self,
        url: str,
        api_key: str | None = None,
        *,
        rpc_url: str | None = None,
        registry: Key | None = None,
        owner: Key | None = None,
        program_id: Key | None = None,
        timeout: float = 30,
        retries: int = 5,
    ) -> None:
        """`api_key` may also be a sign-in's token. Only verifying needs `rpc_url` and the keys."""
        self._http = Http(url, api_key, retries)
        self._verifier = None
        if rpc_url is not None:
            self._verifier = Verifier(
                rpc_url, owner or "", registry=registry, program_id=program_id
            )
        self._open(timeout)

    @abstractmethod
    def _open(self, timeout: float) -> None: ...

    @property
    def verifier(self) -> Verifier:
        if self._verifier is None:
            raise InputError("to verify, give the client your own rpc_url, registry and owner")
        return self._verifier
