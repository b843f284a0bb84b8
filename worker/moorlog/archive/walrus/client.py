"""Walrus's three HTTP services: a publisher stores, an aggregator reads, a storage node tells time.

No error names an address, which may hold a secret.
"""

import time
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Annotated, Generic, NamedTuple, Self, TypeVar
from uuid import uuid4

import httpx2
import jwt
import msgspec
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_random_exponential

from moorlog.errors import MoorlogError
from moorlog.settings import OptionalWalrusSettings

T = TypeVar("T")

BLOB_ID = r"[A-Za-z0-9_-]{43}"

_TRIES = 4
_FIRST_PAUSE = 1.0  # seconds
_TOKEN_SECONDS = 300
_TIMEOUT = httpx2.Timeout(120, connect=10)  # a publisher answers once the blob is certified
_WORTH_ANOTHER_TRY = {429, 500, 502, 503, 504}

_BlobId = Annotated[str, msgspec.Meta(pattern=f"^{BLOB_ID}\\Z")]
_Epoch = Annotated[int, msgspec.Meta(ge=0, lt=2**32)]


class WalrusError(MoorlogError):
    """Walrus can't be used just now."""


class _PassingError(WalrusError):
    pass


class _NotFoundError(_PassingError):
    """An aggregator's CDN may go on saying so for some seconds after a write."""


class Stored(NamedTuple):
    blob_id: str
    end_epoch: int  # the first in which the blob is gone


class _Answer(msgspec.Struct, rename="camel"):
    """Walrus's OpenAPI file gives these names in snake case, but the services use camel case."""


class _Storage(_Answer):
    end_epoch: _Epoch


class _BlobObject(_Answer):
    blob_id: _BlobId
    storage: _Storage
    deletable: bool = False


class _Created(_Answer):
    blob_object: _BlobObject


class _Certified(_Answer):
    blob_id: _BlobId
    end_epoch: _Epoch


class _StoreAnswer(_Answer):
    newly_created: _Created | None = None
    already_certified: _Certified | None = None


class _Permanent(_Answer):
    end_epoch: _Epoch
    is_certified: bool


class _Status(_Answer):
    permanent: _Permanent | None = None


class _Health(_Answer):
    epoch: _Epoch


class _Success(msgspec.Struct, Generic[T]):
    data: T


class _NodeAnswer(msgspec.Struct, Generic[T]):
    success: _Success[T]


class Walrus:
    def __init__(self, settings: OptionalWalrusSettings) -> None:
        self._settings = settings
        self._http = httpx2.Client(timeout=_TIMEOUT)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def store(self, data: bytes) -> Stored:
        """Storing the same bytes again renews the blob, if that makes it end later."""
        query = {"epochs": str(self._settings.walrus_epochs), "permanent": "true"}
        if owner := self._settings.walrus_owner:
            query["send_object_to"] = owner
        url = f"{self._settings.walrus_publisher_url}/v1/blobs"
        answer = _decode("publisher", self._ask("publisher", url, data, query), _StoreAnswer)
        if certified := answer.already_certified:
            return Stored(certified.blob_id, certified.end_epoch)
        if (created := answer.newly_created) and not created.blob_object.deletable:
            return Stored(created.blob_object.blob_id, created.blob_object.storage.end_epoch)
        raise WalrusError("Walrus's publisher answered, but did not store a permanent blob")

    def read(self, blob_id: str) -> bytes | None:
        """A CDN may serve a blob for a day after its end, so this says nothing of how it stands."""
        url = f"{self._settings.walrus_aggregator_url}/v1/blobs/{blob_id}"
        try:
            return self._ask("aggregator", url)
        except _NotFoundError:
            return None

    def check_aggregator(self) -> None:
        with suppress(_NotFoundError):
            url = f"{self._settings.walrus_aggregator_url}/v1/blobs/{'A' * 43}"
            self._ask_once("aggregator", url, None, None)

    def epoch(self) -> int:
        return self._ask_node("health", _NodeAnswer[_Health]).epoch

    def end_of(self, blob_id: str) -> int:
        """The first epoch in which the blob is gone, or 0 if it is not a permanent one now."""
        status = self._ask_node(f"blobs/{blob_id}/status", _NodeAnswer[_Status | str])
        permanent = status.permanent if isinstance(status, _Status) else None
        return permanent.end_epoch if permanent and permanent.is_certified else 0

    def _ask_node(self, path: str, shape: type[_NodeAnswer[T]]) -> T:
        answer = self._ask("storage node", f"{self._settings.walrus_node_url}/v1/{path}")
        return _decode("storage node", answer, shape).success.data

    def _ask(
        self, service: str, url: str, data: bytes | None = None, query: dict[str, str] | None = None
    ) -> bytes:
        retrying = Retrying(
            retry=retry_if_exception_type(_PassingError),
            wait=wait_random_exponential(_FIRST_PAUSE, min=_FIRST_PAUSE),
            stop=stop_after_attempt(_TRIES),
            reraise=True,
        )
        return retrying(self._ask_once, service, url, data, query)

    def _ask_once(
        self, service: str, url: str, data: bytes | None, query: dict[str, str] | None
    ) -> bytes:
        try:
            if data is None:
                response = self._http.get(url)
            else:
                response = self._http.put(url, params=query, content=data, headers=self._token())
        except httpx2.HTTPError as error:
            reason = type(error).__name__
            raise _PassingError(f"Walrus's {service} can't be reached: {reason}") from None
        if (status := response.status_code) == 200:
            return response.content
        refusal = f"Walrus's {service} answered HTTP {status}"
        if service == "aggregator" and status in (404, 451):
            raise _NotFoundError(refusal)
        raise (_PassingError if status in _WORTH_ANOTHER_TRY else WalrusError)(refusal)

    def _token(self) -> dict[str, str]:
        """A publisher takes each token only once, so every try needs its own."""
        if (secret := self._settings.walrus_jwt_secret) is None:
            return {}
        now = int(time.time())
        claims = {"iat": now, "exp": now + _TOKEN_SECONDS, "jti": str(uuid4())}
        return {"Authorization": f"Bearer {jwt.encode(claims, secret, 'HS256')}"}


def open_walrus(settings: OptionalWalrusSettings) -> AbstractContextManager[Walrus | None]:
    """None if the replica is off. Whatever keeps it up or audits it needs the storage node."""
    return Walrus(settings) if settings.walrus_node_url else nullcontext()


def _decode(service: str, answer: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(answer, type=shape)
    except (msgspec.DecodeError, UnicodeError):
        raise WalrusError(f"Walrus's {service} gave an answer that makes no sense") from None
