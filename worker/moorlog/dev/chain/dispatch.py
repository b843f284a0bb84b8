"""JSON-RPC 2.0: from the bytes of a request to a typed call, and back."""

import inspect
import threading
import traceback
from collections.abc import Callable
from itertools import zip_longest
from typing import Any, get_type_hints

import msgspec
from pydantic.alias_generators import to_camel
from solders.hash import Hash, ParseHashError
from solders.pubkey import Pubkey
from solders.signature import Signature

from moorlog.dev.chain import errors
from moorlog.dev.chain.controls import Controls
from moorlog.dev.chain.errors import RpcError
from moorlog.dev.chain.node import Node
from moorlog.dev.chain.reads import Reads
from moorlog.dev.chain.writes import Writes


class Dispatcher:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._lock = threading.Lock()
        self._methods = {
            prefix + to_camel(name): _Method(function)
            for prefix, group in (("", Reads(node)), ("", Writes(node)), ("local_", Controls(node)))
            for name, function in inspect.getmembers(group, inspect.ismethod)
            if not name.startswith("_")
        }

    def answer(self, body: bytes) -> bytes:
        try:
            request = msgspec.json.decode(body)
        except (ValueError, RecursionError):
            return msgspec.json.encode(_failure(None, RpcError(errors.PARSE_ERROR, "Parse error")))
        if isinstance(request, list) and request:
            return msgspec.json.encode([self._answer_one(each) for each in request])
        return msgspec.json.encode(self._answer_one(request))

    def tick(self) -> None:
        with self._lock:
            self._node.tick()

    def close(self) -> None:
        """Keeps the lock, so that no request still in flight is answered afterwards."""
        self._lock.acquire()
        self._node.close()

    def _answer_one(self, request: object) -> dict[str, object]:
        match request:
            case {"jsonrpc": "2.0", "id": request_id, "method": str(name), **rest}:
                pass
            case _:
                return _failure(None, RpcError(errors.INVALID_REQUEST, "Invalid request"))
        try:
            if name not in self._methods:
                raise RpcError(errors.METHOD_NOT_FOUND, "Method not found")
            method = self._methods[name]
            arguments = method.parse(rest.get("params") or [])
            with self._lock:
                self._node.tick()
                self._node.activity.requests += not name.startswith("local_")
                return {"jsonrpc": "2.0", "result": method.call(*arguments), "id": request_id}
        except RpcError as error:
            return _failure(request_id, error)
        except BaseException:  # a panic in solders is not an Exception
            traceback.print_exc()
            return _failure(request_id, RpcError(errors.INTERNAL_ERROR, "Internal error"))


class _Method:
    """A function whose annotations say which JSON it takes."""

    def __init__(self, function: Callable[..., object]) -> None:
        self.call = function
        hints = get_type_hints(function, include_extras=True)
        self._types = [hints[name] for name in inspect.signature(function).parameters]

    def parse(self, given: object) -> list[object]:
        if not isinstance(given, list) or len(given) > len(self._types):
            message = f"Invalid params: expected an array of at most {len(self._types)}"
            raise RpcError(errors.INVALID_PARAMS, message)
        try:
            return [_convert(value, kind) for value, kind in zip_longest(given, self._types)]
        except msgspec.ValidationError as error:
            raise RpcError(errors.INVALID_PARAMS, f"Invalid params: {error}") from None


def _convert(value: object, kind: Any) -> object:
    if value is None and isinstance(kind, type) and issubclass(kind, msgspec.Struct):
        return kind()
    return msgspec.convert(_without_nulls(value), kind, dec_hook=_from_base58)


def _without_nulls(value: object) -> object:
    """Clients write null for a field that they leave to the node."""
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return value


def _from_base58(kind: type[Pubkey | Signature | Hash], text: str) -> object:
    try:
        return kind.from_string(text)
    except ParseHashError as error:
        raise ValueError(error) from None


def _failure(request_id: object, error: RpcError) -> dict[str, object]:
    return {"jsonrpc": "2.0", "error": error.to_json(), "id": request_id}
