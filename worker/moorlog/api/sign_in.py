"""Signing in, by wallet or by e-mail, and signing out."""

from typing import Annotated

from fastapi import Depends, HTTPException, Request, Response

from moorlog.api.callers import Bearer, credential_in, limit_by_address, user_headers
from moorlog.api.routing import strict_router
from moorlog.api.state import StateDep
from moorlog.api.wire import Body, answer, body_of, described
from moorlog.auth import api_keys, sessions, wallets
from moorlog.auth.sessions import Session
from moorlog.auth.wallets import Challenge
from moorlog.chain.keys import parse_pubkey
from moorlog.errors import InputError
from moorlog.memory.grants import CredentialError
from moorlog.protocol.owners import USER_HEADER
from moorlog.store import sign_ins

router = strict_router("Sign-in", "/v1/auth")

_LIMITED = [Depends(limit_by_address)]
_MAX_BYTES = 32 * 1024


class Wallet(Body, frozen=True):
    owner: str


class SignedChallenge(Body, frozen=True):
    message: str
    signature: str


class IdToken(Body, frozen=True):
    id_token: str


@router.post("/challenge", dependencies=_LIMITED, **described(Challenge, takes=Wallet))
def get_challenge(
    state: StateDep, body: Annotated[Wallet, body_of(Wallet, _MAX_BYTES)]
) -> Response:
    """A Sign-In-With-Solana message for the wallet to sign. It works once, within five minutes."""
    owner = parse_pubkey(body.owner)
    return answer(wallets.issue(state.vault.secret, state.settings.api_url, owner))


@router.post("/wallet", dependencies=_LIMITED, **described(Session, takes=SignedChallenge))
def sign_in_by_wallet(
    state: StateDep, body: Annotated[SignedChallenge, body_of(SignedChallenge, _MAX_BYTES)]
) -> Response:
    """Trade a challenge and its ed25519 signature, in base58, for a token."""
    secret, url = state.vault.secret, state.settings.api_url
    owner, nonce, expires_at = wallets.check(secret, url, body.message, body.signature)
    with state.vault.engine.begin() as db:  # a refusal undoes both, so strangers leave no row
        if not sign_ins.spend_challenge(db, nonce, expires_at):
            raise CredentialError("the challenge has expired or was already used: get a new one")
        return answer(sessions.sign_in(db, state.vault.master_keys, owner, state.settings))


@router.post("/oidc", dependencies=_LIMITED, **described(Session, takes=IdToken))
def sign_in_by_email(
    state: StateDep, body: Annotated[IdToken, body_of(IdToken, _MAX_BYTES)]
) -> Response:
    """Trade an ID token from the operator's OpenID Connect issuer for a token."""
    if state.issuer is None:
        raise HTTPException(404, "this server has no e-mail sign-in")
    owner = state.issuer.owner_of(state.vault.secret, body.id_token)
    with state.vault.engine.begin() as db:
        return answer(sessions.sign_in(db, state.vault.master_keys, owner, state.settings))


# No rate limit or suspension applies: a thief could otherwise block this by using up the limit.
@router.post("/sign-out", **described(None, status=204))
def sign_out(request: Request, state: StateDep, bearer: Bearer) -> Response:
    """End the sign-in whose token is sent. API keys that were made with it stay."""
    credential = credential_in(bearer)
    with state.vault.engine.begin() as db:
        if api_keys.look_up(db, state.vault.secret, [credential]):
            raise InputError(
                "an API key has no sign-in to end: revoke it with DELETE /v1/keys/{id}"
            )
        if (signed_in := sessions.read(state.vault.master_keys, credential)) is None:
            raise CredentialError
        request.state.owner = str(signed_in.owner)
        if user_headers(request):
            raise InputError(f"only a tenant's service key may send {USER_HEADER}")
        if not sign_ins.end(db, str(signed_in.owner), signed_in.id):
            raise CredentialError
    return Response(status_code=204)
