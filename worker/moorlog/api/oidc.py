"""E-mail sign-in: an OpenID Connect ID token stands for an owner that no wallet can sign for."""

import json
from functools import cached_property
from itertools import count
from typing import Self

import httpx2
import jwt
import structlog
from fastapi import HTTPException
from solders.pubkey import Pubkey

from moorlog.api.failures import unauthorized
from moorlog.errors import InputError
from moorlog.settings import ApiSettings, private_url
from moorlog.store.encryption import RootSecret

log = structlog.get_logger()

# None that is keyed by a shared secret: the issuer's keys are public.
_ALGORITHMS = [
    "EdDSA",
    *(f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)),
]
_TIMEOUT = 5
_CLOCK_SKEW = 5
# How soon a token with an unknown key id may make us fetch the issuer's keys again.
_REFETCH_SECONDS = 1


class Issuer:
    def __init__(self, url: str, audience: str, jwks_url: str | None) -> None:
        self._url = url
        self._audience = audience
        self._jwks_url = jwks_url

    @classmethod
    def of(cls, settings: ApiSettings) -> Self | None:
        if settings.oidc_issuer and settings.oidc_audience:
            return cls(settings.oidc_issuer, settings.oidc_audience, settings.oidc_jwks_url)
        if settings.oidc_issuer or settings.oidc_audience or settings.oidc_jwks_url:
            raise InputError("e-mail sign-in needs MOORLOG_OIDC_ISSUER and MOORLOG_OIDC_AUDIENCE")
        return None

    def owner_of(self, secret: RootSecret, id_token: str) -> Pubkey:
        try:
            claims = jwt.decode(
                id_token,
                self._key_for(jwt.get_unverified_header(id_token).get("kid", "")),
                _ALGORITHMS,
                issuer=self._url,
                audience=self._audience,
                leeway=_CLOCK_SKEW,
                options={"require": ["exp", "sub"]},
            )
        except (jwt.PyJWTError, UnicodeError) as error:
            raise unauthorized(f"idToken is not valid ({type(error).__name__})") from None
        if not claims["sub"] or claims.get("email_verified") in (False, "false"):
            raise unauthorized("the issuer has not verified this account")
        return address_of(secret, self._url, claims["sub"])

    def _key_for(self, key_id: str) -> jwt.PyJWK:
        try:
            self._keys.get_signing_keys()
        except (httpx2.HTTPError, jwt.PyJWTError, ValueError, LookupError, TypeError) as error:
            log.error("issuer_unavailable", reason=f"{type(error).__name__}: {error}")
            pause = {"Retry-After": "5"}
            raise HTTPException(503, "the issuer's keys can't be fetched", pause) from None
        return self._keys.get_signing_key(key_id)

    @cached_property
    def _keys(self) -> jwt.PyJWKClient:
        url = self._jwks_url or self._discover()
        return jwt.PyJWKClient(url, timeout=_TIMEOUT, cooldown_duration=_REFETCH_SECONDS)

    def _discover(self) -> str:
        url = f"{self._url.rstrip('/')}/.well-known/openid-configuration"
        return private_url(httpx2.get(url, timeout=_TIMEOUT).raise_for_status().json()["jwks_uri"])


def address_of(secret: RootSecret, issuer: str, subject: str) -> Pubkey:
    """A keyed hash, so unlinkable; and off the ed25519 curve, so without a private key.

    It is of the subject and not the e-mail address, which can change hands.
    """
    attempts = (json.dumps([issuer, subject, attempt]).encode() for attempt in count())
    addresses = (Pubkey(secret.digest("oidc owner", attempt)) for attempt in attempts)
    return next(address for address in addresses if not address.is_on_curve())
