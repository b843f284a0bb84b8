"""From what requests present to what they are granted, for many requests at once."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple
from urllib.parse import unquote

from msgspec.structs import replace
from solders.pubkey import Pubkey
from sqlalchemy import Connection

from moorlog.auth import api_keys, sessions, tenants
from moorlog.auth.rates import Limiter, RateLimitError
from moorlog.crypto.names import Namespace
from moorlog.errors import InputError
from moorlog.memory.grants import BY_SQLSTATE, CredentialError
from moorlog.memory.vault import Vault
from moorlog.protocol.owners import USER_HEADER
from moorlog.settings import ApiSettings
from moorlog.store import access
from moorlog.store.access import Grant, TenantGrant
from moorlog.store.api_keys import ApiKey
from moorlog.store.tenants import is_id as is_tenant_id

_PERCENT_ENCODED = re.compile("(?:[!-$&-~]|%[0-9A-Fa-f]{2})*")


class Presented(NamedTuple):
    credential: str
    user_headers: Sequence[str]


class Verdict(NamedTuple):
    """A caller who is known and yet refused has both."""

    grant: Grant | TenantGrant | None
    refusal: Exception | None


class Authenticator:
    """It asks Postgres two things for each group of requests. It is for one thread.

    Only namespaces are remembered, which never change. So an ending of access takes effect at once.
    """

    def __init__(self, vault: Vault, settings: ApiSettings) -> None:
        self._vault = vault
        self._settings = settings
        self._limiter = Limiter()
        self._namespaces: dict[str, Namespace] = {}

    def check_all(self, requests: Sequence[Presented]) -> list[Verdict]:
        with self._vault.connect() as db:
            credentials = (each.credential for each in requests)
            keys = api_keys.look_up(db, self._vault.secret, credentials)
            verdicts = []
            for request in requests:
                try:
                    grant = self._identify(db, request, keys.get(request.credential))
                    verdicts.append(Verdict(grant, None))
                except Exception as refusal:  # whatever one caller sent must fail no other
                    verdicts.append(Verdict(None, refusal))

            known = {place: it.grant for place, it in enumerate(verdicts) if it.grant}
            standings = access.check_all(db, list(known.values())) if known else []
            over_limit: dict[str, RateLimitError] = {}
            for (place, grant), (ended, *user) in zip(known.items(), standings, strict=True):
                if ended:  # first, so that an ended token can't use up its owner's turns
                    verdicts[place] = Verdict(grant, BY_SQLSTATE[ended]())
                else:
                    grant = self._join_tenant(requests[place], grant, *user)
                    verdicts[place] = Verdict(grant, self._take_turns(db, grant, over_limit))
        return verdicts

    def _identify(
        self, db: Connection, request: Presented, key: ApiKey | None
    ) -> Grant | TenantGrant:
        """`key` is what is stored of the credential, if that is an API key."""
        granted = partial(Grant, quota_bytes=self._settings.quota_bytes)
        if key and is_tenant_id(key.owner):
            if not request.user_headers:
                return TenantGrant(key.owner, key.id)
            owner = self._namespace(db, key.owner).owner_of(_name_in(request))
            return granted(
                owner,
                key_id=key.id,
                tenant_id=key.owner,
                is_from_service_key=True,
                can_erase=key.can_erase,
            )
        if key:
            grant = granted(Pubkey.from_string(key.owner), key_id=key.id, can_erase=key.can_erase)
        elif token := sessions.read(self._vault.master_keys, request.credential):
            grant = granted(
                token.owner,
                key_id=token.key_id,
                sign_in_id=token.id,
                is_from_service_key=token.key_id is not None,
                can_erase=token.can_erase,
            )
        else:
            raise CredentialError
        if request.user_headers:
            raise InputError(f"only a tenant's service key may send {USER_HEADER}")
        return grant

    def _namespace(self, db: Connection, tenant_id: str) -> Namespace:
        if tenant_id not in self._namespaces:
            tenant = tenants.find(db, tenant_id)
            self._namespaces[tenant_id] = tenants.namespace_of(self._vault.secret, tenant)
        return self._namespaces[tenant_id]

    def _join_tenant(
        self, request: Presented, grant: Grant | TenantGrant, user_of: str | None, has_name: bool
    ) -> Grant | TenantGrant:
        """`user_of` is the tenant that has the grant's owner among its users, if any has."""
        if isinstance(grant, TenantGrant):
            return grant
        if grant.tenant_id is None:  # a user's own key or token counts against their tenant too
            return replace(grant, tenant_id=user_of)
        if not has_name:
            namespace = self._namespaces[grant.tenant_id]
            name = namespace.encrypt_name(self._vault.secret, _name_in(request))
            return replace(grant, new_name=name)
        return grant

    def _take_turns(
        self, db: Connection, grant: Grant | TenantGrant, over_limit: dict[str, RateLimitError]
    ) -> RateLimitError | None:
        """The user's comes first, so that one user's flood does not use up their tenant's turns.

        `over_limit` has those whom this group has refused, so that a flood costs one try.
        """
        limits = []
        if isinstance(grant, Grant):
            limits.append((str(grant.owner), self._settings.rate_limit, "the"))
        if grant.tenant_id:
            limits.append((grant.tenant_id, self._settings.tenant_rate_limit, "the tenant's"))
        for caller, per_minute, whose in limits:
            if caller in over_limit:
                return over_limit[caller]
            try:
                self._limiter.take_turn(db, caller, per_minute, whose)
            except RateLimitError as refusal:
                return over_limit.setdefault(caller, refusal)
        return None


def _name_in(request: Presented) -> str:
    """Each header has one reading or none. A `+` is a plus sign."""
    header, *others = request.user_headers
    if others:
        raise InputError(f"{USER_HEADER}: given more than once")
    if _PERCENT_ENCODED.fullmatch(header):
        with suppress(UnicodeError):
            return unquote(header, errors="strict")
    raise InputError(f"{USER_HEADER} must be the user's name in UTF-8, percent-encoded")
