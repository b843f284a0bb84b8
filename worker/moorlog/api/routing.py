"""Routes that refuse whatever they would otherwise ignore."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute

from moorlog.api.wire import refuse_body
from moorlog.errors import InputError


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
                await refuse_body(request)
            return await handle(request)

        return check_and_handle


def _query_names(dependant: Dependant) -> set[str]:
    own = {parameter.alias for parameter in dependant.query_params}
    return own.union(*map(_query_names, dependant.dependencies))


def _check_query(given: list[str], known: set[str]) -> None:
    """An unknown name is the caller's text, so the error names those that are wanted."""
    if not known.issuperset(given):
        wanted = f"only these parameters: {', '.join(sorted(known))}" if known else "no parameters"
        raise InputError(f"the query takes {wanted}")
    for name in sorted(known):
        if given.count(name) > 1:
            raise InputError(f"{name}: given more than once")
