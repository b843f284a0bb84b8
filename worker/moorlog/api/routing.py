"""Routes that refuse whatever they would otherwise ignore."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute

from moorlog.errors import InputError

_MAX_UNWANTED_BYTES = 1024


def strict_router(tag: str, prefix: str = "") -> APIRouter:
    return APIRouter(prefix=prefix, tags=[tag], route_class=_StrictRoute)


class _StrictRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        known = _query_names(self.dependant)
        takes_body = "requestBody" in (self.openapi_extra or {})

        async def check_and_handle(request: Request) -> Response:
            _check_query([name for name, _ in request.query_params.multi_items()], known)
            if not takes_body:
                await _refuse_body(request)
            return await handle(request)

        return check_and_handle


def _query_names(dependant: Dependant) -> set[str]:
    own = {parameter.alias for parameter in dependant.query_params}
    return own.union(*map(_query_names, dependant.dependencies))


def _check_query(given: list[str], known: set[str]) -> None:
    """Errors never quote the caller, so this lists the known names and not the unknown one."""
    if not known.issuperset(given):
        wanted = f"only these parameters: {', '.join(sorted(known))}" if known else "no parameters"
        raise InputError(f"the query takes {wanted}")
    for name in sorted(known):
        if given.count(name) > 1:
            raise InputError(f"{name}: given more than once")


async def _refuse_body(request: Request) -> None:
    """For a route that takes none. Many clients can't POST without one, so `{}` passes."""
    data = b""
    async for chunk in request.stream():
        if len(data := data + chunk) > _MAX_UNWANTED_BYTES:
            break
    if len(data) > _MAX_UNWANTED_BYTES or b"".join(data.split()) not in (b"", b"{}"):
        raise InputError("this call takes no body, or only {}")
