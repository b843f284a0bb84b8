"""JSON in and out, and its description.

FastAPI's own parsing is not used for bodies. It reads them before the caller is known, lets a key
appear twice, and quotes the input in its errors.
"""

from collections.abc import Iterator
from http import HTTPStatus
from typing import Annotated, Any

import msgspec
from anyio import to_thread
from fastapi import Depends, Header, HTTPException, Request, Response

from moorlog.errors import InputError
from moorlog.proof.strict_json import parse_input

# Room for the largest memory even if its sender escapes every character that is not ASCII.
MAX_BODY_BYTES = 4 * 1024 * 1024
# Work on a body up to this size takes less time than handing it to a thread would.
_SMALL_BODY_BYTES = 4 * 1024
MAX_PAGE = 1_000

SCHEMAS: dict[str, Any] = {}
_JSON = "application/json"

IdempotencyKey = Annotated[
    str | None, Header(alias="Idempotency-Key", min_length=1, max_length=255)
]


class Body(msgspec.Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    pass


class Failure(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    error: str
    # For programs, where one status has several causes.
    code: str | None = None
    # The damaged memory, so that a reader can go on after it.
    leaf_index: int | None = None


def answer(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type=_JSON)


def described(
    gives: type | None,
    *,
    takes: type[Body] | None = None,
    status: int = 200,
    media_type: str = _JSON,
) -> dict[str, Any]:
    """A route's options, which put its body and its answers in the OpenAPI document."""
    given = _content(gives, media_type) if gives else {}
    responses: dict[int | str, Any] = {
        status: {"description": HTTPStatus(status).phrase} | given,
        "4XX": {"description": "Refused; nothing was stored"} | _content(Failure),
        503: {"description": "Something that it needs is down; try again"} | _content(Failure),
    }
    body = {"requestBody": {"required": _is_needed(takes)} | _content(takes)} if takes else None
    return {
        "status_code": status,
        "response_class": Response,
        "responses": responses,
        "openapi_extra": body,
    }


def _is_needed(shape: type[Body]) -> bool:
    """A body that has no required field may be left out."""
    return any(field.required for field in msgspec.structs.fields(shape))


def _content(shape: type, media_type: str = _JSON) -> dict[str, Any]:
    where = "#/components/schemas/{name}"
    (schema,), named = msgspec.json.schema_components([shape], ref_template=where)
    for name, each in named.items():
        SCHEMAS[name] = _portable(each)
        if issubclass(shape, Body) or (name == shape.__name__ and _omits_defaults(shape)):
            _describe_defaults(SCHEMAS[name])
    return {"content": {media_type: {"schema": schema}}}


def _portable(schema: object) -> Any:
    text = msgspec.json.encode(schema)
    # JSON Schema's patterns are JavaScript's, which spells the two ends of a text otherwise.
    text = text.replace(rb'"\\A', b'"^').replace(rb'\\Z"', b'$"')
    # Generators of clients take a bare object for one that may have no members.
    for end in b"}", b',"default"':
        bare = b'{"type":"object"'
        text = text.replace(bare + end, bare + b',"additionalProperties":true' + end)
    return msgspec.json.decode(text)


def _omits_defaults(shape: type) -> bool:
    return issubclass(shape, msgspec.Struct) and shape.__struct_config__.omit_defaults


def _describe_defaults(schema: dict[str, Any]) -> None:
    """For fields that may be absent. Generators take one with a `default` to be always there."""
    for field in schema.get("properties", {}).values():
        if (default := field.pop("default", None)) is not None:
            field["description"] = f"If absent: {msgspec.json.encode(default).decode()}."


def body_of(shape: type[Body], limit: int = MAX_BODY_BYTES) -> Any:
    """A dependency. List it after the credential's, so that a refused body is never read."""

    async def read(request: Request) -> Body:
        too_large = HTTPException(413, f"the body is over the limit of {limit:,} bytes")
        if int(request.headers.get("Content-Length", 0)) > limit:
            raise too_large
        data = bytearray()
        async for chunk in request.stream():
            data += chunk
            if len(data) > limit:
                raise too_large
        request.state.is_small = len(data) <= _SMALL_BODY_BYTES
        return parse(data) if request.state.is_small else await to_thread.run_sync(parse, data)

    def parse(data: bytearray) -> Body:
        if not data and not _is_needed(shape):
            return shape()
        try:
            return msgspec.convert(parse_input(data.decode("utf-8-sig")), shape)
        except UnicodeError:
            raise InputError("the body is not valid UTF-8") from None
        except msgspec.ValidationError as error:
            raise InputError(_name_the_field(str(error), shape)) from None

    return Depends(read)


def had_small_body(request: Request) -> bool:
    """Whether what `body_of` read is small enough to work on in the event loop."""
    return bool(request.state.is_small)


def _name_the_field(complaint: str, shape: type[Body]) -> str:
    """Two of msgspec's complaints quote the input, and are reworded."""
    if complaint.startswith("Object contains unknown field"):
        return f"the body takes only these fields: {', '.join(_field_names(shape))}"
    reason, found, field = complaint.rpartition(" - at `$.")
    if not found:
        return f"the body: {complaint}"
    is_quoting = reason.startswith("Invalid enum value")
    return f"{field.removesuffix('`')}: {'not one of the allowed values' if is_quoting else reason}"


def _field_names(shape: type[Body]) -> Iterator[str]:
    """With those of the objects in its lists, as in `messages[].role`."""
    for field in msgspec.structs.fields(shape):
        kind = msgspec.inspect.type_info(field.type)
        if isinstance(item := getattr(kind, "item_type", None), msgspec.inspect.StructType):
            yield from (f"{field.encode_name}[].{inner.encode_name}" for inner in item.fields)
        else:
            yield field.encode_name
