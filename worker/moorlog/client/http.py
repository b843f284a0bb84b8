"""Asking the API, with retries. Every request that the SDK makes is safe to repeat."""

import json
import random
import re
from contextlib import suppress
from copy import copy
from typing import Self, TypeVar
from urllib.parse import quote

import httpx2
import msgspec

from moorlog.chain.errors import retry_after_seconds
from moorlog.client.errors import BY_CODE, BY_STATUS, ApiError
from moorlog.client.steps import Pause, Send, Steps
from moorlog.errors import InputError
from moorlog.proof.strict_json import parse_stored
from moorlog.protocol.owners import USER_HEADER

T = TypeVar("T")

_WORTH_RETRYING = {None, 408, 429, 502, 503, 504}
_FIRST_PAUSE = 0.25
_LONGEST_BACKOFF = 8
# A server that asks for a longer pause gets none: the caller is told, and decides.
_LONGEST_PAUSE = 60
_HEADER_TEXT = re.compile("[!-~]+")


def parse_url(url: str, field: str) -> httpx2.URL:
    with suppress(httpx2.InvalidURL, TypeError):
        if (parsed := httpx2.URL(url)).scheme in ("http", "https") and parsed.host:
            return parsed
    raise InputError(f"{field} must be an http:// or https:// address")


def header_text(text: str, field: str) -> str:
    """Checked here, since the HTTP library's own complaint would quote it."""
    if not _HEADER_TEXT.fullmatch(text):
        raise InputError(f"{field} must be printable ASCII, without spaces, and not empty")
    return text


class Http:
    def __init__(self, url: str, token: str | None, retries: int) -> None:
        self.domain = parse_url(url, "url").netloc.decode()
        self.token = None if token is None else header_text(token.strip(), "api_key")
        self._url = url.rstrip("/")
        self._retries = retries
        self._user: str | None = None

    def as_user(self, name: str) -> Self:
        other = copy(self)
        other._user = quote(name, safe="")
        return other

    def ask(
        self, shape: type[T], path: str, body: object = None, idempotency_key: str | None = None
    ) -> Steps[T]:
        """POST the body, or GET if there is none."""
        text = yield from self.ask_text(path, body, idempotency_key)
        try:
            return msgspec.convert(parse_stored(text), shape)
        except (msgspec.ValidationError, InputError, UnicodeError):
            raise ApiError(f"the server's answer is not a {shape.__name__}") from None

    def ask_text(
        self, path: str, body: object = None, idempotency_key: str | None = None
    ) -> Steps[str]:
        request = self._request(path, body, idempotency_key)
        tried = 0
        while True:
            try:
                return (yield from _send(request))
            except ApiError as error:
                is_hopeless = error.status not in _WORTH_RETRYING
                if is_hopeless or tried >= self._retries or error.retry_after > _LONGEST_PAUSE:
                    raise
                backoff = min(_FIRST_PAUSE * 2**tried, _LONGEST_BACKOFF) * random.uniform(0.5, 1)
                pause = Pause(error.retry_after + backoff)
            yield pause
            tried += 1

    def _request(self, path: str, body: object, idempotency_key: str | None) -> Send:
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        if self._user:
            headers[USER_HEADER] = self._user
        if idempotency_key is not None:
            headers["Idempotency-Key"] = header_text(idempotency_key, "idempotency_key")
        if body is None:
            return Send("GET", self._url + path, headers, None)
        # A lone surrogate comes out as its JSON escape.
        encoded = json.dumps(body, ensure_ascii=False).encode(errors="backslashreplace")
        return Send(
            "POST", self._url + path, headers | {"Content-Type": "application/json"}, encoded
        )


def _send(request: Send) -> Steps[str]:
    try:
        response: httpx2.Response = yield request
    except httpx2.RequestError as error:
        raise ApiError(f"the server did not answer ({type(error).__name__})") from None
    if response.is_success:
        return response.text
    status, said = response.status_code, {}
    with suppress(msgspec.DecodeError, UnicodeError):
        said = msgspec.json.decode(response.content, type=dict[str, str])
    reason = said.get("error", response.reason_phrase)
    kind = BY_CODE.get(said.get("code", "")) or BY_STATUS.get(status, ApiError)
    raise kind(
        f"{''.join(filter(str.isprintable, reason[:300]))} (HTTP {status})",
        status,
        retry_after_seconds(response.headers.get("Retry-After", "0")),
    )
