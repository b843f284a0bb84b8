"""E-mail sign-in: an OpenID Connect ID token stands for an owner that no wallet can sign for."""

import json
import time
from contextlib import suppress
from functools import cached_property
from importlib.metadata import version
from itertools import count
from typing import Any, Self

import httpx2
import jwt
import structlog
from solders.pubkey import Pubkey

from moorlog.crypto.keys import RootSecret
from moorlog.errors import InputError, UnavailableError
from moorlog.memory.grants import CredentialError
from moorlog.settings import ApiSettings, private_url

log = structlog.get_logger()

# No HMAC algorithm: the issuer's keys are public, so anyone could sign with one of those.
_ALGORITHMS = [
    "EdDSA",
    *(f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)),
]
_TIMEOUT = 5
_CLOCK_SKEW = 5
# How soon a token that no known key has signed may make us fetch the issuer's keys again.
_REFETCH_SECONDS = 1
# CDNs turn away the names that HTTP libraries give themselves.
_HEADERS = {"User-Agent": f"moorlog/{version('moorlog')}", "Accept": "application/json"}


class Issuer:
    def __init__(self, url: str, audience: str, jwks_url: str | None) -> None:
        self._url = url
        self._audience = audience
        self._jwks_url = jwks_url
        self._refetch_at = 0.0

    @classmethod
    def of(cls, settings: ApiSettings) -> Self | None:
        if settings.oidc_issuer and settings.oidc_audience:
            return cls(settings.oidc_issuer, settings.oidc_audience, settings.oidc_jwks_url)
        if settings.oidc_issuer or settings.oidc_audience or settings.oidc_jwks_url:
            raise InputError("e-mail sign-in needs MOORLOG_OIDC_ISSUER and MOORLOG_OIDC_AUDIENCE")
        return None

    def owner_of(self, secret: RootSecret, id_token: str) -> Pubkey:
        try:
            claims = self._verified_claims(id_token)
        except (jwt.PyJWTError, UnicodeError) as error:
            raise CredentialError(f"idToken is not valid ({type(error).__name__})") from None
        # `azp` names the client that the token was issued to. Only a sole audience implies it.
        is_ours_alone = claims["aud"] in (self._audience, [self._audience])
        if claims.get("azp", self._audience if is_ours_alone else None) != self._audience:
            raise CredentialError("idToken was not issued to this server's client id (azp)")
        if not claims["sub"] or claims.get("email_verified") in (False, "false"):
            raise CredentialError("the issuer has not verified this account")
        return address_of(secret, self._url, claims["sub"])

    def _verified_claims(self, id_token: str) -> dict[str, Any]:
        try:
            return self._decode(id_token, self._signing_keys(refresh=False))
        except jwt.InvalidSignatureError:  # the issuer may have a new key
            if time.monotonic() < self._refetch_at:
                raise
        self._refetch_at = time.monotonic() + _REFETCH_SECONDS
        return self._decode(id_token, self._signing_keys(refresh=True))

    def _decode(self, id_token: str, keys: list[jwt.PyJWK]) -> dict[str, Any]:
        """A key id is optional, in a token and in a key. Where one is missing, any key may fit."""
        key_id = jwt.get_unverified_header(id_token).get("kid")
        for key in keys:
            if key_id is None or key.key_id in (key_id, None):
                with suppress(jwt.InvalidSignatureError, jwt.InvalidAlgorithmError):
                    return jwt.decode(
                        id_token,
                        key,
                        _ALGORITHMS,
                        issuer=self._url,
                        audience=self._audience,
                        leeway=_CLOCK_SKEW,
                        options={"require": ["exp", "sub"]},
                    )
        raise jwt.InvalidSignatureError

    def _signing_keys(self, *, refresh: bool) -> list[jwt.PyJWK]:
        try:
            keys = self._key_client.get_jwk_set(refresh).keys
        except (httpx2.HTTPError, jwt.PyJWTError, ValueError, LookupError, TypeError) as error:
            log.error("issuer_unavailable", reason=f"{type(error).__name__}: {error}")
            raise UnavailableError("the issuer's keys can't be fetched", retry_after=5) from None
        return [key for key in keys if key.public_key_use in ("sig", None)]

    @cached_property
    def _key_client(self) -> jwt.PyJWKClient:
        url = self._jwks_url or self._discover()
        return jwt.PyJWKClient(url, headers=_HEADERS, timeout=_TIMEOUT)

    def _discover(self) -> str:
        url = f"{self._url.rstrip('/')}/.well-known/openid-configuration"
        found = httpx2.get(url, headers=_HEADERS, timeout=_TIMEOUT).raise_for_status()
        return private_url(found.json()["jwks_uri"])


def address_of(secret: RootSecret, issuer: str, subject: str) -> Pubkey:
    """The owner for an account. Nobody can trace it back to the account, or sign for it.

    It is a keyed hash that lies off the ed25519 curve. It hashes the subject and not the e-mail
    address, which can change hands.
    """
    attempts = (json.dumps([issuer, subject, attempt]).encode() for attempt in count())
    addresses = (Pubkey(secret.digest("oidc owner", attempt)) for attempt in attempts)
    return next(address for address in addresses if not address.is_on_curve())
