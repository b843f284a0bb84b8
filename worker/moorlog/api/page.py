"""The web page, and the two things that only it asks for."""

from importlib.resources import files
from pathlib import PurePath
from typing import Annotated

import msgspec
from fastapi import HTTPException, Query, Request, Response
from fastapi.routing import APIRoute

from moorlog.api.callers import Owner
from moorlog.api.routing import strict_router
from moorlog.api.state import StateDep
from moorlog.api.wire import MAX_PAGE, answer, described
from moorlog.crypto.hashes import user_id_of
from moorlog.store import timeline
from moorlog.store.logs import Stall
from moorlog.store.timeline import BatchView

router = strict_router("Web page")

_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_FILES = {
    file.name: (file.read_bytes(), _TYPES[suffix])
    for file in (files("moorlog.api") / "web").iterdir()
    if (suffix := PurePath(file.name).suffix) in _TYPES
}
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    # The reader names the RPC node, so it may be anywhere that can't be tampered with on the way.
    "connect-src 'self' https: http://127.0.0.1:* http://localhost:*",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
)
_HEADERS = {"Content-Security-Policy": "; ".join(_POLICY), "Referrer-Policy": "no-referrer"}


class Site(msgspec.Struct, frozen=True, rename="camel"):
    url: str
    rpc_url: str | None
    program_id: str
    registry: str
    model: str | None


class BatchPage(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    batches: list[BatchView]
    next: str | None
    anchored_count: int
    stall: Stall | None = None


async def get_file(request: Request) -> Response:
    if (name := request.path_params.get("name", "index.html")) not in _FILES:
        raise HTTPException(404, "there is no such file")
    content, media_type = _FILES[name]
    return Response(content, headers=_HEADERS, media_type=media_type)


# These are files and not calls, so they take any query: mail and social sites add theirs to links.
for path in "/", "/web/{name}":
    router.add_api_route(path, get_file, include_in_schema=False, route_class_override=APIRoute)


@router.get("/v1/site", **described(Site))
async def get_site(state: StateDep) -> Response:
    """What the page starts with. Anyone may ask, so `rpcUrl` is only ever the public setting."""
    settings = state.settings
    program, registry = str(settings.program_id), str(settings.registry)
    node, model = settings.public_rpc_url, settings.llm_model
    return answer(Site(settings.api_url, node, program, registry, model))


@router.get("/v1/batches", **described(BatchPage))
def list_batches(
    state: StateDep,
    owner: Owner,
    cursor: Annotated[str, Query(pattern="^[0-9]{0,18}$")] = "",
    limit: Annotated[int, Query(ge=1)] = 100,
) -> Response:
    """The log's batches, newest first. Pass `next` as `cursor` until it is null."""
    user_id, end = user_id_of(owner), int(cursor) if cursor else None
    with state.vault.connect() as db:
        batches = timeline.read_batches(db, user_id, end, min(limit, MAX_PAGE))
        anchored, stall = timeline.anchored_count(db, user_id), timeline.stall_of(db, user_id)
    rest = str(batches[-1].from_count) if batches and batches[-1].from_count else None
    return answer(BatchPage(batches, rest, anchored, stall))
