"""The ways in which a request to a node can fail, and telling them apart."""

import asyncio
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Any, Protocol

import httpx2
import msgspec
from solana.rpc.jsonrpc import JsonRpcErrorCode as Code

from moorlog.errors import MoorlogError

ERROR_KINDS = (
    "garbled",
    "http_error",
    "lagging",
    "node_error",
    "rate_limited",
    "refused",
    "timeout",
    "unreachable",
)

_LONGEST_REST = 3600.0
# Asking again would get the same answer. Any other code is the node's own trouble.
_REFUSALS = {
    Code.INVALID_REQUEST,
    Code.METHOD_NOT_FOUND,
    Code.INVALID_PARAMS,
    Code.SERVER_ERROR_SEND_TRANSACTION_PREFLIGHT_FAILURE,
    Code.SERVER_ERROR_TRANSACTION_SIGNATURE_VERIFICATION_FAILURE,
    Code.SERVER_ERROR_TRANSACTION_HISTORY_NOT_AVAILABLE,
    Code.SERVER_ERROR_UNSUPPORTED_TRANSACTION_VERSION,
}
_NOT_ABOUT_THE_REQUEST = {
    HTTPStatus.UNAUTHORIZED,
    HTTPStatus.REQUEST_TIMEOUT,
    HTTPStatus.TOO_MANY_REQUESTS,
}
_OVER_PLAN_LIMIT = -32615  # QuickNode's
_LAGGING = {Code.SERVER_ERROR_NODE_UNHEALTHY, Code.SERVER_ERROR_MIN_CONTEXT_SLOT_NOT_REACHED}


class ChainError(MoorlogError):
    """The chain could not be read or written."""


class NoAnswerError(ChainError):
    """No usable answer came. The request may have taken effect all the same."""

    def __init__(self, message: str, kind: str, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after = retry_after


class RefusedError(ChainError):
    """The node understood the request, and said no."""

    kind = "refused"

    def __init__(self, message: str, code: int, data: Any) -> None:
        super().__init__(message)
        self.code = code
        self.data = data

    @property
    def may_be_size(self) -> bool:
        """Whether the same request for fewer things might be allowed."""
        return isinstance(self, DeniedError) or self.code == Code.INVALID_PARAMS


class DeniedError(RefusedError):
    """The provider does not allow this request, or not at this size. Another provider may."""


class WrongClusterError(ChainError):
    """The node serves another cluster than the one this deployment lives on."""


class _Fault(msgspec.Struct):
    code: int
    message: str = ""
    data: Any = None


class Answer(msgspec.Struct):
    result: msgspec.Raw = msgspec.Raw()
    error: _Fault | None = None


class _Node(Protocol):
    name: str

    def redact(self, text: str) -> str: ...


def from_fault(node: _Node, method: str, fault: _Fault) -> ChainError:
    code = fault.code
    message = f"{node.name} answered {method} with {code}: {node.redact(fault.message)}"
    if code in _REFUSALS:
        return RefusedError(message, code, fault.data)
    if code == _OVER_PLAN_LIMIT:
        return DeniedError(message, code, fault.data)
    kind = "lagging" if code in _LAGGING else "rate_limited" if code == 429 else "node_error"
    return NoAnswerError(message, kind)


def _from_response(node: _Node, method: str, response: httpx2.Response) -> ChainError:
    """Providers put JSON-RPC errors, their own and the node's, in bodies with a 4xx status."""
    status, fault = response.status_code, None
    message = f"{node.name} answered {method} with HTTP {status}"
    with suppress(msgspec.DecodeError):
        fault = msgspec.json.decode(response.content, type=Answer).error
    if fault:
        message += f", {fault.code}: {node.redact(fault.message)}"
    if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
        return DeniedError(message, status, None)
    if fault and response.is_client_error and status not in _NOT_ABOUT_THE_REQUEST:
        error = from_fault(node, method, fault)
        is_providers_own = isinstance(error, NoAnswerError) and error.kind == "node_error"
        return DeniedError(message, fault.code, fault.data) if is_providers_own else error
    kind = "rate_limited" if status == HTTPStatus.TOO_MANY_REQUESTS else "http_error"
    rest = retry_after_seconds(response.headers.get("Retry-After", "0"))
    return NoAnswerError(message, kind, rest)


def from_failure(node: _Node, method: str, cause: BaseException) -> ChainError:
    if isinstance(cause, httpx2.HTTPStatusError):
        return _from_response(node, method, cause.response)
    if isinstance(cause, TimeoutError | asyncio.CancelledError | httpx2.TimeoutException):
        return NoAnswerError(f"{node.name} did not answer in time", "timeout")
    return NoAnswerError(f"{node.name} can't be reached ({type(cause).__name__})", "unreachable")


def retry_after_seconds(retry_after: str) -> float:
    """`Retry-After` is a number of seconds, or a date (RFC 9110, section 10.2.3)."""
    seconds = 0.0
    with suppress(ValueError):
        seconds = (
            float(retry_after)
            if retry_after[:1].isdigit()
            else parsedate_to_datetime(retry_after).timestamp() - time.time()
        )
    return min(max(seconds, 0.0), _LONGEST_REST)
