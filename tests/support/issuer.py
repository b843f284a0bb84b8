"""An OpenID Connect issuer on loopback."""

import time
from contextlib import contextmanager

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from tests.support.api import scripted_server

AUDIENCE = "moorlog-tests"
# Issuers publish several keys, not all of one kind.
_OTHER_KEY = jwt.algorithms.ECAlgorithm.to_jwk(
    ec.generate_private_key(ec.SECP256R1()).public_key(), as_dict=True
) | {"kid": "other"}


def new_key():
    return rsa.generate_private_key(public_exponent=65_537, key_size=2048)


class Issuer:
    def __init__(self):
        self.url = None
        self.key_id = 0
        self.names_keys = True
        self.rotate()

    def rotate(self):
        self.key, self.key_id = new_key(), self.key_id + 1

    def token(self, subject, key=None, algorithm="RS256", names_key=True, **changes):
        """A claim given as None is left out."""
        claims = {"iss": self.url, "aud": AUDIENCE, "sub": subject, "exp": time.time() + 600}
        claims |= {"email": f"{subject}@example.org", "email_verified": True} | changes
        claims = {name: value for name, value in claims.items() if value is not None}
        key = None if algorithm == "none" else key or self.key
        return jwt.encode(claims, key, algorithm, {"kid": str(self.key_id)} if names_key else {})

    def respond(self, request):
        if request.headers.get("User-Agent", "python").lower().startswith("python"):
            return 403, {}  # as a CDN would
        if request.path == "/.well-known/openid-configuration":
            return 200, {"issuer": self.url, "jwks_uri": f"{self.url}/keys"}
        public = jwt.algorithms.RSAAlgorithm.to_jwk(self.key.public_key(), as_dict=True)
        name = {"kid": str(self.key_id)} if self.names_keys else {}
        return 200, {"keys": [_OTHER_KEY, public | name | {"use": "sig"}]}


@contextmanager
def running_issuer():
    issuer = Issuer()
    with scripted_server(issuer.respond) as issuer.url:
        yield issuer
