"""What the blocking client and the asyncio client share: the constructor, and a tenant's users."""

import re
from abc import ABC, abstractmethod
from copy import copy
from os import PathLike
from typing import Self

from solders.pubkey import Pubkey

from moorlog.client.http import Http
from moorlog.client.last_tips import LastTips
from moorlog.client.verifier import Key, Verifier
from moorlog.errors import InputError
from moorlog.protocol.owners import owner_of_name


class Client(ABC):
    def __init__(
        self,
        url: str,
        api_key: str | None = None,
        *,
        namespace: str | None = None,
        rpc_url: str | None = None,
        registry: Key | None = None,
        owner: Key | None = None,
        program_id: Key | None = None,
        state_file: str | PathLike[str] | None = None,
        timeout: float = 30,
        retries: int = 5,
    ) -> None:
        """`api_key` may also be a token, or with `namespace`, a tenant's service key.

        Only verifying needs `rpc_url` and the keys. A log must extend the one last verified;
        with a `state_file`, that holds from one run to the next.
        """
        self._http = Http(url, api_key, retries)
        self._namespace = None if namespace is None else _parse_namespace(namespace)
        # Set on the client of one of a tenant's users, which borrows its connections.
        self._user: Pubkey | None = None
        if self._namespace:
            if owner is not None:
                raise InputError("give a namespace or an owner: a user's owner is derived")
            owner = Pubkey.default()  # `user` replaces it, and until then `verifier` refuses
        if state_file is not None and rpc_url is None:
            raise InputError("state_file keeps what was verified, so it needs rpc_url")
        self._verifier = None
        if rpc_url is not None:
            self._verifier = Verifier(
                rpc_url, owner or "", registry=registry, program_id=program_id
            )
            self._verifier.last_tips = LastTips(state_file)
        self._open(timeout)

    @abstractmethod
    def _open(self, timeout: float) -> None: ...

    def user(self, name: str) -> Self:
        """The log of one of the tenant's users. This makes no request, and needs no closing."""
        log = copy(self)
        log._user = owner_of_name(self._tenants_namespace, name)
        log._namespace = None
        log._http = self._http.as_user(name)
        log._verifier = self._verifier and self._verifier.of_owner(log._user)
        return log

    @property
    def owner(self) -> Pubkey:
        """Whose log a client from `user` works on."""
        if self._user is None:
            raise InputError("this is for one of a tenant's users: call user(name) first")
        return self._user

    @property
    def verifier(self) -> Verifier:
        if self._namespace:
            raise InputError("a tenant has no log of its own: call user(name) first")
        if self._verifier is None:
            raise InputError("to verify, give the client your own rpc_url, registry and owner")
        return self._verifier

    @property
    def _tenants_namespace(self) -> bytes:
        if self._namespace is None:
            raise InputError("this needs the client that was given the tenant's namespace")
        return self._namespace


def _parse_namespace(text: str) -> bytes:
    if not (isinstance(text, str) and re.fullmatch("[0-9a-fA-F]{64}", text.strip())):
        raise InputError("namespace must be 64 hex digits, as `moorlog tenant create` printed it")
    return bytes.fromhex(text)
