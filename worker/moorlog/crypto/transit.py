"""A key server: one key of the transit API of Vault or OpenBao, which wraps and unwraps a share.

An answer may hold a share, and an address a token, so no error quotes either.
"""

import re
import ssl
from base64 import b64encode
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, Self, TypeVar
from urllib.parse import parse_qsl, unquote, urlsplit

import httpx2
import msgspec

from moorlog.errors import InputError, MoorlogError

T = TypeVar("T")

TIMEOUT = 10

_KEY_PATH = re.compile(r"/v1/(?P<mount>[\w./-]+)/keys/(?P<key>[\w.-]+)", re.ASCII)
_TOKEN = re.compile("[!-~]+")
# A derived key needs a context, and any other ignores it in silence, so nothing may rest on it.
# There is no `associated_data`, with which the server's `rewrap` would fail.
_CONTEXT = b64encode(b"moorlog").decode()
_REFUSALS = {
    400: "its key is missing, is not the one that wrapped the share, or can't do this",
    403: "it refuses the token, which is wrong, has expired or lacks the right",
    404: "it has no such transit key",
    503: "it is sealed, or has no active node",
}


class KeyServerError(MoorlogError):
    """Says what is wrong with one server. The caller says which."""


class _Data(msgspec.Struct, Generic[T]):
    data: T


class _Wrapped(msgspec.Struct):
    ciphertext: str


class _Unwrapped(msgspec.Struct):
    plaintext: bytes


class _Status(msgspec.Struct):
    cluster_id: str = ""


@dataclass(frozen=True)
class KeyServer:
    origin: str
    mount: str
    key: str
    token: str | Path = field(repr=False)
    ca_file: str | None = None

    @classmethod
    def parse(cls, url: str) -> Self:
        """From `https://TOKEN@HOST/v1/MOUNT/keys/KEY`, with `token_file` and `ca_file`."""
        parts = urlsplit(url)
        if not (path := _KEY_PATH.fullmatch(parts.path)) or parts.fragment:
            raise InputError("each must be like https://TOKEN@HOST:8200/v1/transit/keys/KEY")
        options = dict(given := parse_qsl(parts.query, keep_blank_values=True))
        is_known = options.keys() <= {"token_file", "ca_file"} and all(options.values())
        if not is_known or len(options) < len(given):
            raise InputError("an address takes only token_file and ca_file, each with one path")
        token, _, host = parts.netloc.rpartition("@")
        if bool(token) == ("token_file" in options):
            raise InputError("each needs either TOKEN@ before its host, or ?token_file=PATH")
        source = unquote(token) or Path(options["token_file"])
        origin = f"{parts.scheme}://{host.lower()}"
        return cls(origin, path["mount"], path["key"], source, options.get("ca_file"))

    @property
    def address(self) -> str:
        """Without its token, so fit for a file or a message."""
        return f"{self.origin}/v1/{self.mount}/keys/{self.key}"

    def cluster_id(self) -> str:
        """The same for every name and node of one server."""
        if not (found := self._ask(_Status, "sys/seal-status").cluster_id):
            raise KeyServerError(_REFUSALS[503])
        return found

    def wrap(self, share: bytes) -> str:
        # Looked up first: for a token with `create`, encrypting makes a mistyped or deleted key.
        self._ask(_Data[object], f"{self.mount}/keys/{self.key}")
        body = {"plaintext": b64encode(share).decode(), "context": _CONTEXT}
        return self._ask(_Data[_Wrapped], f"{self.mount}/encrypt/{self.key}", body).data.ciphertext

    def unwrap(self, wrapped: str) -> bytes:
        body = {"ciphertext": wrapped, "context": _CONTEXT}
        return self._ask(_Data[_Unwrapped], f"{self.mount}/decrypt/{self.key}", body).data.plaintext

    def _ask(self, shape: type[T], path: str, body: object = None) -> T:
        """It follows no redirect, which would take the token to another host."""
        is_tls = self.origin.startswith("https:")
        try:
            response = httpx2.request(
                "GET" if body is None else "POST",
                f"{self.origin}/v1/{path}",
                json=body,
                headers={"X-Vault-Token": self._read_token(), "X-Vault-Request": "true"},
                timeout=TIMEOUT,
                verify=self._trusted() if self.ca_file else is_tls,
                trust_env=is_tls,  # a proxy would read what is sent in the clear
            )
        except httpx2.HTTPError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise KeyServerError("its certificate is not trusted: give ?ca_file=PATH") from None
            raise KeyServerError(f"it does not answer ({type(error).__name__})") from None
        if (status := response.status_code) != 200:
            raise KeyServerError(f"{_REFUSALS.get(status, 'it failed')} (HTTP {status})")
        try:
            return msgspec.json.decode(response.content, type=shape)
        except (msgspec.DecodeError, UnicodeError):
            raise KeyServerError("its answer is not that of the transit API") from None

    def _read_token(self) -> str:
        token = self.token
        try:
            text = token.read_text("utf-8-sig", "replace") if isinstance(token, Path) else token
        except OSError as error:
            raise KeyServerError(f"its token_file can't be read: {error.strerror}") from None
        if not _TOKEN.fullmatch(text.strip()):
            raise KeyServerError("its token must be one word of ASCII")
        return text.strip()

    def _trusted(self) -> ssl.SSLContext:
        try:
            return ssl.create_default_context(cafile=self.ca_file)
        except OSError:
            raise KeyServerError("its ca_file can't be read as certificates in PEM") from None
